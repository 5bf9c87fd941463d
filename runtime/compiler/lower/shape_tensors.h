// Shape tensors: small tensors of whole numbers, computed from extents that vary.
//
// Exporters spell a shape out as Shape, Gather, Mul, Concat and the like. Where shapes are static,
// all of that folds to constants. Where they vary, it is folded on Extents instead, so that a
// Reshape or Range at the end of the chain still learns its output's shape.

#ifndef QUERN_RUNTIME_COMPILER_LOWER_SHAPE_TENSORS_H_
#define QUERN_RUNTIME_COMPILER_LOWER_SHAPE_TENSORS_H_

#include <cstdint>
#include <optional>

#include "runtime/compiler/lower/emitter.h"

namespace quern::ops {

// A Pad of the highest rank has 16 numbers.
inline constexpr int64_t kMaxShapeTensorElements = 64;

// The elements of a shape tensor, or of a constant that could be one.
std::optional<Extents> WholeElementsOf(Tensor x);

// The elements of a kernel's only output, if it has a shape tensor among its inputs, and they
// follow from those of its inputs.
std::optional<Extents> FoldShapeTensors(const Signature& node, const Tensors& inputs,
                                        const ValueType& output);

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_COMPILER_LOWER_SHAPE_TENSORS_H_
