// Moves the heads of attention between their own axis and the last one.

#ifndef QUERN_RUNTIME_COMPILER_LOWER_OPS_HEADS_H_
#define QUERN_RUNTIME_COMPILER_LOWER_OPS_HEADS_H_

#include <cstdint>

#include "runtime/compiler/lower/ops/formula.h"

namespace quern::ops {

// [batch, time, heads * size] -> [batch, heads, time, size], unless it has those axes already.
inline Tensor SplitHeads(Tensor x, int64_t heads) {
  if (x.rank() == 4) return x;
  CheckedCount("the number of heads", heads);
  return Transpose(Reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), {0, 2, 1, 3});
}

inline Tensor MergeHeads(Tensor x) {
  return Reshape(Transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_COMPILER_LOWER_OPS_HEADS_H_
