// What kernels need of the constants of QUERN_OP_INTEGER_CONV and QUERN_OP_INTEGER_MAT_MUL, besides
// the packed weights.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_INTEGER_WEIGHTS_H_
#define QUERN_PLUGINS_OPENCL_STEPS_INTEGER_WEIGHTS_H_

#include <optional>

#include "base/ir/window.h"
#include "plugins/opencl/kernels/by_value.h"
#include "plugins/opencl/steps/layer.h"

namespace quern::opencl {

// For kernels/gemm_zero_points.cl.
struct ZeroPoints {
  std::optional<Tensor> x_zero;  // Nothing if its share is a part of the bias.
  bool weights_have_one;

  // int32 [group][row][output, in whole Vectors]. The rows are the bias, w_zero, and then for each
  // (z, y, x) from 0 to the kernel's extents, the sum of w - w_zero over all taps before those.
  Tensor entries;
  ByValue table;  // Its layout, and where the windows lie.
};

// What a kernel multiplies by where a window leaves the image.
enum class Padding { kZero, kZeroPoint };

// The window of a matrix product has only channels.
ZeroPoints ZeroPointsOf(const Layer& layer, const VaryingWindow& window,
                        Padding padding = Padding::kZero);

// That of the activations, unless the graph computes it.
std::optional<float> ConstantZeroPoint(const Layer& layer);
bool HasWeightZeroPoints(const Layer& layer);

// Up to so many taps, float32 holds every sum of a depthwise convolution exactly.
inline constexpr int64_t kMostExactTaps = (1 << 24) / (255 * 255);

// Of a depthwise convolution, in float32. The first is w - w_zero, as [tap][output]. The second is
// the bias as two rows, of its upper and of its lower 16 bits.
Tensor CenteredWeights(const Layer& layer, const VaryingWindow& window);
Tensor SplitBias(const Layer& layer, const VaryingWindow& window);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_INTEGER_WEIGHTS_H_
