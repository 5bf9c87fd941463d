// The attributes that ONNX's convolutions and poolings share.

#ifndef QUERN_RUNTIME_COMPILER_LOWER_OPS_WINDOW_H_
#define QUERN_RUNTIME_COMPILER_LOWER_OPS_WINDOW_H_

#include <vector>

#include "base/ir/window.h"
#include "runtime/compiler/lower/ops/lowering.h"

namespace quern::ops {

using WindowAxes = std::vector<VaryingWindowAxis>;

// Checks them, fills in defaults, resolves `auto_pad`, and counts the windows.
WindowAxes ReadWindow(const Call& call, const Extents& image, const Shape& kernel);

// The same for ConvTranspose, whose pads crop its output.
WindowAxes ReadTransposedWindow(const Call& call);

// QUERN_OP_INTEGER_CONV to int32, in the window that ONNX's attributes describe.
Tensor ConvolveIntegers(const Call& call, const Tensors& operands);

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_COMPILER_LOWER_OPS_WINDOW_H_
