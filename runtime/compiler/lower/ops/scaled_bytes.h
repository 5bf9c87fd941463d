// Quantising and dequantising, for a target that multiplies bytes.
//
// A dequantised tensor remembers its bytes. What moves or pools it does so to those, and
// dequantises afterwards; a product of two such tensors is an integer product. So the groups of a
// QDQ file need no matching: the floats that nothing reads in the end are dropped, and
// passes/requantise.cc shortens the arithmetic that is left between bytes and bytes.
//
// Activations are unsigned. A signed tensor that is quantised here has a float copy whose bytes are
// 128 higher, and the signed bytes are made only if the caller or a rare operator wants them.
//
// For any other target, nothing is remembered, and whole numbers stay floats from layer to layer.

#ifndef QUERN_RUNTIME_COMPILER_LOWER_OPS_SCALED_BYTES_H_
#define QUERN_RUNTIME_COMPILER_LOWER_OPS_SCALED_BYTES_H_

#include <string_view>

#include "runtime/compiler/lower/emitter.h"

namespace quern::ops {

inline bool IsByte(Type type) { return type == Type::kInt8 || type == Type::kUint8; }

// Whether it is a constant that is made or fetched each time that it is read.
bool IsLazy(Tensor x);

// The same constant, with one of the recipes that lower/lazy_constant.h names.
Tensor WithRecipe(Tensor x, std::string_view op, const Tensors& inputs, Attributes attributes = {});

// Zero points and scales are optional, and broadcast.

// The integers' distances from their zero point, as floats.
Tensor Centered(Tensor integers, Tensor zero);

Tensor Dequantise(Tensor integers, Tensor zero, Tensor scale);

// round(x) + zero, saturated to `type`, or to an integer of its sign and so many bits.
Tensor Quantise(Tensor x, Tensor zero, Type type, int bits = 0);

// No bytes unless the target multiplies them, and each parameter varies along one axis at most.
ScaledBytes AsScaledBytes(Tensor integers, Tensor zero, Tensor scale = {});

// The inputs of QUERN_OP_INTEGER_CONV or QUERN_OP_INTEGER_MAT_MUL, or none if those cannot take the
// operands. The weights' output channels lie along `axis`.
Tensors IntegerOperands(const ScaledBytes& x, const ScaledBytes& w, int axis);

// What a kernel has given, as `result`, but computed from its inputs' bytes. No tensor if it cannot
// be.
Tensor FromBytes(std::string_view op, const Tensors& inputs, const Attributes& attributes,
                 Tensor result);

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_COMPILER_LOWER_OPS_SCALED_BYTES_H_
