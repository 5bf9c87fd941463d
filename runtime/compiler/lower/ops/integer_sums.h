// Exact int32 sums of products of bytes, computed by plugins' float32 kernels.
//
// Each result is an ordinary int32 tensor. Its cast to float32, which is how models go on, is also
// computed in float32 alone, and is the exact sum rounded once.

#ifndef QUERN_RUNTIME_COMPILER_LOWER_OPS_INTEGER_SUMS_H_
#define QUERN_RUNTIME_COMPILER_LOWER_OPS_INTEGER_SUMS_H_

#include "runtime/compiler/lower/emitter.h"

namespace quern::ops {

// int8 or uint8, and an optional zero point that broadcasts against them.
struct Bytes {
  Tensor integers, zero;
};

// The integers' distances from their zero point, as floats.
Tensor Centered(Tensor integers, Tensor zero);

// ONNX's MatMul and Conv. The second operand's zero point does not vary along the sum.
Tensor IntegerMatMul(const Bytes& a, const Bytes& b);
Tensor IntegerConv(const Bytes& x, const Bytes& w, const Attributes& attributes);

// a + b and a - b, of any type. They keep a result of this file exact in float32.
Tensor ExactAdd(Tensor a, Tensor b);
Tensor ExactSub(Tensor a, Tensor b);

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_COMPILER_LOWER_OPS_INTEGER_SUMS_H_
