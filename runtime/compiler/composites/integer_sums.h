// Exact int32 sums of products of bytes, computed by plugins' float32 kernels.
//
// Each result is an ordinary int32 tensor. Its cast to float32, which is how models go on, is also
// computed in float32 alone, and is the exact sum rounded once.

#ifndef QUERN_RUNTIME_COMPILER_COMPOSITES_INTEGER_SUMS_H_
#define QUERN_RUNTIME_COMPILER_COMPOSITES_INTEGER_SUMS_H_

#include <string_view>

#include "runtime/compiler/lower/emitter.h"

namespace quern::ops {

// int8 or uint8, and an optional zero point that broadcasts against them: a byte, or a float32 in
// the integers' range.
struct Bytes {
  Tensor integers, zero;
};

// The second operand's zero point does not vary along the sum. `op` is ONNX's "Conv", or
// QUERN_OP_CONV.
Tensor ExactMatMul(const Bytes& a, const Bytes& b);
Tensor ExactConv(std::string_view op, const Bytes& x, const Bytes& w, const Attributes& attributes);

// a + b and a - b, of any type. They keep a result of this file exact in float32.
Tensor ExactAdd(Tensor a, Tensor b);
Tensor ExactSub(Tensor a, Tensor b);

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_COMPILER_COMPOSITES_INTEGER_SUMS_H_
