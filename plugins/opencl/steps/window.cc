// Pooling and depthwise convolution.

#include "base/ir/window.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "plugins/opencl/steps/integer_weights.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"
#include "plugins/opencl/steps/movement.h"
#include "plugins/opencl/steps/weights.h"
#include "quern/ops.h"

namespace quern::opencl {
namespace {

// Small windows are unrolled, where that is worth a program for each size.
bool Unrolls(const Target& target, const VaryingWindow& window) {
  return target.capabilities.gpu && window.depth.kernel == 1 && window.taps() <= 49 &&
         window.width.dilation == 1 && window.width.stride <= 2;
}

Launch Slide(KernelBuilder kernel, const Target& target, const VaryingWindow& window,
             const Tensor& x, const Epilogue& epilogue, int width, int strip,
             bool count_padding = false) {
  kernel.Define("STRIP", strip);
  if (Unrolls(target, window)) {
    kernel.Define("TAPS_DOWN", window.height.kernel);
    kernel.Define("TAPS_ACROSS", window.width.kernel);
    kernel.Define("STRIDE", strip > 1 ? window.width.stride : 0);
  }
  kernel.Input("x", x);
  kernel.Output(epilogue);
  const Extent strips = DivideUp(window.width.output, strip);
  const Grid grid(window.output_pixels() / window.width.output * strips, epilogue.output.columns(),
                  width);
  return kernel.Finish(
      "slide_window",
      {Bytes(grid), Bytes(Divisor(strips)), WindowArgument(target, window), Int(count_padding)},
      grid.items());
}

}  // namespace

Lowering LowerPool(const Layer& layer) {
  Tensor x = layer.inputs[0];
  Epilogue epilogue = layer.epilogue;
  const bool bits = x.type == Type::kBits;
  if (bits) {
    x = x.BitsAsBytes();
    epilogue.output = epilogue.output.BitsAsBytes();
  }
  const int width = WidthFor(epilogue.output);
  KernelBuilder kernel(layer.target, "window.cl", width, bits ? Type::kUint8 : Type::kFloat32);
  const VaryingWindow window = WindowOf(layer.graph, *layer.anchor);
  const bool average = layer.anchor->op == QUERN_OP_AVERAGE_POOL;
  kernel.Define(average ? "AVERAGE_POOL" : bits ? "OR_POOL" : "MAX_POOL", 1);
  kernel.Define("LONG_SUM", average && window.taps() > kLongestSerialSum);
  return OneWay("pool",
                {Slide(kernel, layer.target, window, x, epilogue, width,
                       /*strip=*/1, layer.anchor->attributes.Int("count_include_pad") != 0)});
}

Lowering LowerMaxPoolIndices(const Layer& layer) {
  const Tensor& output = layer.epilogue.output;
  KernelBuilder kernel(layer.target, "window_indices.cl", /*width=*/1, Type::kInt32);
  kernel.Input("x", layer.inputs[0].AsIntegers());
  kernel.Output(layer.epilogue);
  const Grid grid(output.rows(), output.columns(), /*width=*/1);
  const Argument window = WindowArgument(layer.target, WindowOf(layer.graph, *layer.anchor));
  return OneWay("max_pool_indices",
                {kernel.Finish("find_maxima", {Bytes(grid), window}, grid.items())});
}

Lowering LowerDepthwise(const Layer& layer) {
  const VaryingWindow window = WindowOf(layer.graph, *layer.anchor);
  const int64_t channels = window.output_channels;
  Launches before;

  // With several outputs for each channel, each gets a copy of it.
  Tensor x = layer.inputs[0];
  if (channels > window.input_channels) {
    Extents shape = x.shape, repeated = x.shape;
    shape.back() = channels;
    repeated.push_back(1);
    const Tensor source = *x.Reshaped(repeated);
    repeated.back() = channels / window.input_channels;
    x = Tensor::Temporary(x.type, shape);
    before.push_back(Copy(layer.target, source.Broadcast(repeated), *x.Reshaped(repeated)));
  }

  Tensor weights = layer.inputs[1].Reshaped({1, channels, 1, window.taps()})->Swapped(1, 3);
  const bool integers = weights.type == Type::kInt8;
  if (weights.constant) {
    weights =
        integers ? CenteredWeights(layer, window) : PackWeights(weights, channels, Type::kFloat32);
  }
  const Tensor bias = integers ? SplitBias(layer, window) : Tensor();

  const auto variant = [&](int strip, int width) -> Variant {
    return {absl::StrCat("strip", strip, "x", width), [=] {
              KernelBuilder kernel(layer.target, "window.cl", width);
              kernel.Define("DEPTHWISE", 1);
              kernel.Define("LONG_SUM", window.taps() > kLongestSerialSum);
              kernel.Input("w", weights);
              if (integers) {
                kernel.Define("INTEGERS", 1);
                kernel.ScalarInput("x_zero", *layer.inputs[2].Reshaped({1}));
                kernel.Input("bias", bias);
              }
              return Launches{Slide(kernel, layer.target, window, x, layer.epilogue, width, strip)};
            }};
  };
  const int widest = WidthFor(layer.epilogue.output);
  if (!Unrolls(layer.target, window)) return {"depthwise", Between(before, {variant(1, widest)})};

  // Strips save loads, but small layers need all the work-items that they can get.
  constexpr int64_t kUnitResults = 8192;
  const Extent results = window.output_pixels() * channels;
  layer.target.GuardNearHint(results, kUnitResults);
  const bool large = results.hint() > layer.target.capabilities.compute_units * kUnitResults;
  std::vector<Variant> variants;
  for (const int strip : {large ? 4 : 1, 2, large ? 1 : 4}) {
    variants.push_back(variant(strip, widest));
    if (widest == 8 && layer.epilogue.output.type != Type::kBits) {
      variants.push_back(variant(strip, 4));
    }
  }
  return {"depthwise", Between(before, std::move(variants))};
}

}  // namespace quern::opencl
