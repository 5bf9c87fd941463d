// Whether strided tensors put two elements in one place. The answers are exact, so tensors may
// interleave in any way. Neither function allocates.

#ifndef QUERN_RUNTIME_EXECUTOR_OVERLAP_H_
#define QUERN_RUNTIME_EXECUTOR_OVERLAP_H_

#include <cstdint>

#include "runtime/compiler/layout.h"

namespace quern {

enum class Overlap {
  kNo,
  kYes,
  kUnknown,  // The search has reached its limit.
};

// A layout spans at most 2^48 bytes.
Overlap FindSelfOverlap(const TensorLayout& layout);

// The lowest element of `b` lies `distance` bytes above that of `a`.
Overlap FindOverlap(const TensorLayout& a, const TensorLayout& b, int64_t distance);

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_OVERLAP_H_
