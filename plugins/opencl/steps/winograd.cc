// 3x3 convolution by Winograd's F(4x4, 3x3): a quarter of the multiplications, for two more trips
// through memory.

#include "plugins/common/winograd.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/ir/window.h"
#include "plugins/opencl/steps/gemm.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"
#include "plugins/opencl/steps/weights.h"

namespace quern::opencl {
namespace {

constexpr int64_t kPoints = WinogradPositions(4);

// Below this, the transforms cost more than the products save.
constexpr int64_t kFewestChannels = 32;

// What the transforms cost: a time for each float that a compute unit moves, and one for two
// launches and for the three programs that small images can do without.
constexpr double kFloatMicroseconds = 2.6e-4, kFixedMicroseconds = 25;

// [O][C][3][3] -> [36][O][C], where C is a multiple of 4.
Tensor TransformWeights(const Tensor& weights) {
  const int64_t filters = weights.shape[0] * weights.shape[1];
  const auto fill = [filters](const std::byte* source, std::byte* result) {
    constexpr int64_t kBlock = 256;  // Filters whose taps are transposed within the first cache.
    const WinogradWeights transform(4);
    std::array<float, 9 * kBlock> taps;
    for (int64_t first = 0; first < filters; first += kBlock) {
      const int64_t count = std::min(kBlock, filters - first);
      const float* block = reinterpret_cast<const float*>(source) + first * 9;
      for (int64_t i = 0; i < count; ++i) {
        for (int64_t tap = 0; tap < 9; ++tap) taps[tap * count + i] = block[i * 9 + tap];
      }
      transform.ToPositions(taps.data(), count, reinterpret_cast<float*>(result) + first, filters);
    }
  };
  return DerivedConstant(weights, "winograd", Type::kFloat32,
                         {kPoints, weights.shape[0], weights.shape[1]}, fill);
}

// The output's transform if there are `products`, or else the input's.
Launch Transform(const Layer& layer, const VaryingWindow& window, const Tensor* products,
                 const Epilogue& epilogue) {
  KernelBuilder kernel(layer.target, "winograd.cl", 1);
  kernel.Define("TO_POINTS", products == nullptr);
  kernel.Define("NEAR", absl::StrCat(kWinograd4Points[0], "f"));
  kernel.Define("FAR", absl::StrCat(kWinograd4Points[1], "f"));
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
  const VaryingWindow window = WindowOf(layer.graph, *layer.anchor);
  const int64_t channels = window.input_channels, outputs = window.output_channels;
  const auto fits = [](const VaryingWindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!target.winograd || layer.anchor->attributes.Int("exact") != 0 || !target.capabilities.gpu ||
      target.precision != Precision::kF32 || layer.inputs[0].shape.size() != 4 ||
      !fits(window.height) || !fits(window.width) || window.groups > 1 ||
      std::min(channels, outputs) < kFewestChannels || channels % 4 != 0 ||
      !layer.inputs[1].constant || layer.epilogue.output.type == Type::kBits) {
    return {};
  }
  const Extent tiles =
      window.batch * DivideUp(window.height.output, 4) * DivideUp(window.width.output, 4);
  const size_t tile_bytes = kPoints * std::max(channels, outputs) * sizeof(float);
  if (!target.AffordsTemporary(tiles * tile_bytes) ||
      !target.AffordsTemporary(std::min(channels, outputs) * tile_bytes)) {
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
  const double floats = static_cast<double>(tiles.hint() * (kPoints + 16) * (channels + outputs));
  for (Variant& variant : variants) {
    variant.name = "winograd/" + variant.name;
    variant.microseconds +=
        kFixedMicroseconds + floats * kFloatMicroseconds / target.capabilities.compute_units;
  }
  return variants;
}

}  // namespace quern::opencl
