// 3x3 convolution by Winograd's F(4x4, 3x3): a quarter of the multiplications, for two more trips
// through memory.

#include <algorithm>
#include <array>
#include <utility>

#include "base/ir/window.h"
#include "plugins/opencl/steps/gemm.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"
#include "plugins/opencl/steps/weights.h"

namespace quern::opencl {
namespace {

// As in kernels/winograd.cl.
constexpr float kNear = 0.625f, kFar = 1.5f;
constexpr int64_t kPoints = 36;

// Below this, the transforms cost more than the products save.
constexpr int64_t kFewestChannels = 32;

// What the transforms cost: a time for each float that a compute unit moves, and one for two
// launches and for the three programs that small images can do without.
constexpr double kFloatMicroseconds = 2.6e-4, kFixedMicroseconds = 25;

std::array<float, 6> TransformTaps(float g0, float g1, float g2) {
  constexpr float kNear2 = kNear * kNear, kFar2 = kFar * kFar;
  constexpr float kNearScale = 1 / (2 * kNear2 * (kNear2 - kFar2));
  constexpr float kFarScale = 1 / (2 * kFar2 * (kFar2 - kNear2));
  const float near_even = g0 + kNear2 * g2, far_even = g0 + kFar2 * g2;
  return {g0 * (1 / (kNear2 * kFar2)),           (near_even + kNear * g1) * kNearScale,
          (near_even - kNear * g1) * kNearScale, (far_even + kFar * g1) * kFarScale,
          (far_even - kFar * g1) * kFarScale,    g2};
}

// [O][C][3][3] -> [36][O][C].
Tensor TransformWeights(const Tensor& weights) {
  const int64_t filters = weights.shape[0] * weights.shape[1];
  const auto fill = [filters](const std::byte* source, std::byte* result) {
    // In blocks, since the 36 results of a filter may all lie in one set of the cache.
    constexpr int64_t kBlock = 64;
    for (int64_t first = 0; first < filters; first += kBlock) {
      const int64_t count = std::min(kBlock, filters - first);
      float block[kPoints][kBlock];
      for (int64_t i = 0; i < count; ++i) {
        const float* g = reinterpret_cast<const float*>(source) + (first + i) * 9;
        const std::array rows = {TransformTaps(g[0], g[1], g[2]), TransformTaps(g[3], g[4], g[5]),
                                 TransformTaps(g[6], g[7], g[8])};
        for (int x = 0; x < 6; ++x) {
          const std::array column = TransformTaps(rows[0][x], rows[1][x], rows[2][x]);
          for (int y = 0; y < 6; ++y) block[6 * y + x][i] = column[y];
        }
      }
      for (int64_t point = 0; point < kPoints; ++point) {
        std::copy_n(block[point], count,
                    reinterpret_cast<float*>(result) + point * filters + first);
      }
    }
  };
  return DerivedConstant(weights, "winograd", Type::kFloat32,
                         {kPoints, weights.shape[0], weights.shape[1]}, fill);
}

// The output's transform if there are `products`, or else the input's.
Launch Transform(const Layer& layer, const Window& window, const Tensor* products,
                 const Epilogue& epilogue) {
  KernelBuilder kernel(layer.target, "winograd.cl", 1);
  kernel.Define("TO_POINTS", products == nullptr);
  kernel.Input("x", layer.inputs[0]);
  if (products != nullptr) {
    kernel.Input("products", *products);
    kernel.Input("w",
                 *layer.inputs[1].Reshaped({window.output_channels, window.input_channels * 9}));
  }
  kernel.Output(epilogue);
  const Divisor across(DivideUp(window.width.output, 4)), down(DivideUp(window.height.output, 4));
  const Grid grid(window.batch * down.value * across.value, epilogue.output.columns(), 1);
  return kernel.Finish("winograd_transform",
                       {Bytes(grid), Bytes(across), Bytes(down), Bytes(Axis(window.height)),
                        Bytes(Axis(window.width)), Int(window.input_channels)},
                       grid.items());
}

}  // namespace

std::vector<Variant> WinogradVariants(const Layer& layer) {
  const Target& target = layer.target;
  const Window window = WindowOf(layer.graph, *layer.anchor);
  const int64_t channels = window.input_channels, outputs = window.output_channels;
  const int64_t tiles =
      window.batch * DivideUp(window.height.output, 4) * DivideUp(window.width.output, 4);
  const auto fits = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const size_t largest_bytes = kPoints * std::max(tiles, std::min(channels, outputs)) *
                               std::max(channels, outputs) * sizeof(float);
  if (!target.winograd || layer.anchor->attributes.Int("exact") != 0 || !target.capabilities.gpu ||
      target.precision != Precision::kF32 || layer.inputs[0].shape.size() != 4 ||
      !fits(window.height) || !fits(window.width) || window.groups > 1 ||
      std::min(channels, outputs) < kFewestChannels || channels % 4 != 0 ||
      !layer.inputs[1].constant || layer.epilogue.output.type == Type::kBits ||
      !target.AffordsTemporary(largest_bytes)) {
    return {};
  }

  const Tensor points = Tensor::Temporary(Type::kFloat32, {kPoints, tiles, channels});
  const Tensor products = Tensor::Temporary(Type::kFloat32, {kPoints, tiles, outputs});
  std::vector<Variant> variants =
      Between({Transform(layer, window, nullptr, Epilogue::Plain(points))},
              GemmVariants(target, {.a = points,
                                    .b = TransformWeights(layer.inputs[1]),
                                    .epilogue = Epilogue::Plain(products)}),
              {Transform(layer, window, &products, layer.epilogue)});
  const double floats = static_cast<double>(tiles * (kPoints + 16) * (channels + outputs));
  for (Variant& variant : variants) {
    variant.name = "winograd/" + variant.name;
    variant.microseconds +=
        kFixedMicroseconds + floats * kFloatMicroseconds / target.capabilities.compute_units;
  }
  return variants;
}

}  // namespace quern::opencl
