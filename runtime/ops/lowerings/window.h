// The attributes that ONNX's convolutions and poolings share.

#ifndef QUERN_RUNTIME_OPS_LOWERINGS_WINDOW_H_
#define QUERN_RUNTIME_OPS_LOWERINGS_WINDOW_H_

#include <vector>

#include "base/window.h"
#include "runtime/ops/lowerings/lowering.h"

namespace quern::ops {

using WindowAxes = std::vector<WindowAxis>;

// Checks them, fills in defaults, resolves `auto_pad`, and counts the windows.
WindowAxes ReadWindow(const Call& call, const Shape& image, const Shape& kernel);

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_OPS_LOWERINGS_WINDOW_H_
