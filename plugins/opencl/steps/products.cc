// Convolutions and matrix products, in the terms of gemm.h.

#include <algorithm>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "base/ir/window.h"
#include "plugins/opencl/steps/gemm.h"
#include "plugins/opencl/steps/layer.h"
#include "plugins/opencl/steps/movement.h"
#include "plugins/opencl/steps/three_parts.h"
#include "plugins/opencl/steps/tiles.h"
#include "plugins/opencl/steps/weights.h"
#include "quern/composites.h"

namespace quern::opencl {
namespace {

// Up to so many outputs for each channel, a product's tiles would be mostly empty.
constexpr int64_t kLargestDepthwiseMultiplier = 8;

bool IsPointwise(const VaryingWindow& window) {
  return std::ranges::all_of(std::array{window.depth, window.height, window.width},
                             [](const VaryingWindowAxis& axis) {
                               return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 &&
                                      axis.output == axis.input;
                             });
}

bool IsDepthwise(const VaryingWindow& window) {
  return window.groups > 1 && window.groups == window.input_channels &&
         window.output_channels <= kLargestDepthwiseMultiplier * window.groups;
}

// That of an operand in chunks.
Type ChunkType(const Target& target, const Tensor& operand) {
  return IsByte(operand.type) ? operand.type : target.OperandType();
}

// [O][segments][taps][C] -> [O][segments][taps * C, in whole chunks].
Tensor ChunkedWeights(const Target& target, const Tensor& weights, Launches& launches) {
  const Type type = ChunkType(target, weights);
  const Shape& shape = weights.shape;
  const int64_t length = RoundUp(shape[2] * shape[3], ChunkLength(type));
  if (weights.constant) return PackWeights(weights, length, type);
  Tensor copy = Tensor::Temporary(type, {shape[0], shape[1], length});
  launches.push_back(Unfold(target, weights, {.input = shape[2], .kernel = shape[2]}, copy));
  return copy;
}

// Gives a convolution's `gemm` narrow weights, which are [O][segments][taps][C].
void SetNarrowFilters(const Layer& layer, const Tensor& levels, Gemm& gemm, Launches& launches) {
  // From so many pixels on, it takes less to widen each weight once and store it than to widen it
  // for every few pixels.
  constexpr int64_t kManyPixels = 32;
  const Target& target = layer.target;
  const int64_t groups = gemm.a.shape[0], outputs = levels.shape[0] / groups;
  const Shape shape = {groups, outputs, levels.shape[1] * gemm.a.columns()};
  const NarrowWeights weights(layer,
                              *PackWeights(levels, gemm.a.columns(), levels.type).Reshaped(shape));
  const Tensor wide = Tensor::Temporary(gemm.a.type, {groups, RoundUp(outputs, 4), shape[2]});
  if (SharesLoads(target.capabilities) || layer.epilogue.output.rows().hint() < kManyPixels ||
      !target.AffordsTemporary(wide.storage->bytes)) {
    gemm.b = Tensor::Dense(weights.storage, gemm.a.type, shape);
    gemm.b_in_blocks = true;
    gemm.narrow = weights;
  } else {
    gemm.b = wide.Slice(1, 0, outputs);
    gemm.b_in_blocks = PrefersBlocks(target, gemm.b);
    launches.push_back(weights.Widen(target, wide, gemm.b_in_blocks));
  }
}

std::vector<Variant> DirectVariants(const Layer& layer, VaryingWindow window) {
  const Target& target = layer.target;
  const Type type = ChunkType(target, layer.inputs[0]);
  const int64_t groups = window.groups, channels = window.input_channels / groups;
  const int64_t outputs = window.output_channels, taps = window.taps();
  const VaryingWindow original = window;
  Launches before;

  // A few channels would leave most of each chunk empty, so the taps along the width join them.
  Tensor x = layer.inputs[0];
  ValueType joint = {type, x.shape};
  joint.shape[x.shape.size() - 2] = window.width.output;
  joint.shape.back() = RoundUp(window.width.kernel * channels, ChunkLength(type));
  int64_t joined = 1;
  if (groups == 1 && channels < 16 && channels % ChunkLength(type) != 0 &&
      target.AffordsTemporary(joint.bytes())) {
    joined = window.width.kernel;
    const Tensor unfolded = Tensor::Temporary(type, joint.shape);
    before.push_back(Unfold(target, x, window.width, unfolded));
    x = unfolded;
    window.width = {.input = window.width.output, .output = window.width.output};
  }
  x = InShape(target, x, {x.rows(), groups, x.columns() / groups}, type, before);
  x = InChunks(target, x, type, before).Swapped(0, 1);

  Tensor weights = layer.inputs[1];
  weights.shape = {outputs, taps / joined, joined, channels};
  weights.strides = {channels * taps, joined, 1, taps};

  Gemm gemm = {.a = x, .b = {}, .epilogue = layer.epilogue, .backwards = layer.backwards};
  if (layer.anchor->op == QUERN_OP_NARROW_CONV) {
    SetNarrowFilters(layer, weights, gemm, before);
  } else {
    gemm.b = *ChunkedWeights(target, weights, before)
                  .Reshaped({groups, outputs / groups, taps / joined * x.columns()});
  }
  if (IsByte(type)) gemm.zero_points = ZeroPointsOf(layer, original);
  // A zero point needs each result's place in the image, even if the padding has been unfolded.
  if (!IsPointwise(gemm.zero_points && gemm.zero_points->x_zero ? original : window))
    gemm.window = window;
  if (groups > 1) {
    Extents shape = layer.epilogue.output.shape;
    shape.back() = groups;
    shape.push_back(outputs / groups);
    gemm.epilogue = *layer.epilogue.Reshaped(shape);
    gemm.batches_interleave = true;
  }
  std::vector<Variant> variants = FewChannelVariants(layer);
  std::ranges::copy(Between(before, GemmVariants(target, gemm)), std::back_inserter(variants));
  return variants;
}

// Of a [..., M, K] and b [..., N, K], whose other axes are broadcast. The target is the layer's
// own, unless the operands are in parts.
std::vector<Variant> ProductVariants(const Layer& layer, const Target& target, Tensor a, Tensor b) {
  const Epilogue& epilogue = layer.epilogue;
  const Type type = ChunkType(target, a);
  Launches before;
  a = InChunks(target, a, type, before);
  const Extent n = epilogue.output.columns(), matrices = b.rows() / n;
  const bool blocks = !b.constant && b.column_stride() != 1 && PrefersBlocks(target, b);
  if (blocks) {
    b = InBlocks(target, b, before);
  } else if (b.constant) {
    Extents shape = b.shape;
    shape.back() = a.columns();
    b = *ChunkedWeights(target, *b.Reshaped({matrices, n, 1, b.columns()}), before).Reshaped(shape);
  } else {
    b = InChunks(target, b, type, before);
  }

  Extents shape = epilogue.output.shape;
  shape.back() = a.columns();
  a = a.Broadcast(shape);
  shape[shape.size() - 2] = n;
  if (std::optional<Tensor> stacked = a.Reshaped({a.rows(), a.columns()});
      stacked && matrices == 1) {
    a = *std::move(stacked);
    b = *b.Reshaped({n, b.columns()});
  } else {
    b = b.Broadcast(shape);
  }
  Gemm gemm = {.a = a,
               .b = b,
               .b_in_blocks = blocks,
               .epilogue = epilogue,
               .in_parts = target.precision != layer.target.precision,
               .backwards = layer.backwards,
               .normalization = layer.normalization};
  if (IsByte(type)) {
    gemm.zero_points = ZeroPointsOf(layer, {.depth = {},
                                            .height = {},
                                            .width = {},
                                            .input_channels = layer.inputs[0].columns(),
                                            .output_channels = n});
  }
  return Between(before, GemmVariants(target, gemm));
}

// A product of float32 by way of three_parts.h. Only wgmma is fast enough to gain by that, and only
// where each number that is split serves many products.
std::vector<Variant> ThreePartVariants(const Layer& layer, const Tensor& a, const Tensor& b) {
  const Target& target = layer.target;
  constexpr int64_t kLeastSide = 256;
  constexpr double kLaunchMicroseconds = 6, kBytesPerMicrosecond = 2e6;
  const auto bytes = [](const Tensor& tensor) { return 2 * kPartSegments * Product(tensor.shape); };
  if (target.precision != Precision::kF32 || !target.capabilities.warpgroup_instructions ||
      std::min({a.rows().hint(), b.shape.end()[-2].hint(), b.columns().hint()}) < kLeastSide ||
      !Divides(8, b.columns()) || !target.AffordsTemporary(bytes(a)) ||
      !target.AffordsTemporary(bytes(b))) {
    return {};
  }
  const auto narrow = std::make_shared<Target>(target);
  narrow->precision = Precision::kBf16;
  Launches before;
  const Tensor left = InParts(target, a, Side::kLeft, before);
  const Tensor right = InParts(target, b, Side::kRight, before);
  const double splitting =
      kLaunchMicroseconds * static_cast<double>(before.size()) +
      static_cast<double>(bytes(a).hint() + bytes(b).hint()) / kBytesPerMicrosecond;

  std::vector<Variant> variants;
  for (const Variant& variant : Between(before, ProductVariants(layer, *narrow, left, right))) {
    // Its launches refer to the target.
    variants.push_back({"parts/" + variant.name,
                        [narrow, launches = variant.launches] { return launches(); },
                        variant.microseconds + splitting});
  }
  return variants;
}

// The default is the faster of the two defaults.
std::vector<Variant> Merged(std::vector<Variant> variants, const std::vector<Variant>& others) {
  const bool wins = !others.empty() && others[0].microseconds < variants[0].microseconds;
  variants.insert(wins ? variants.begin() : variants.end(), others.begin(), others.end());
  return variants;
}

}  // namespace

Lowering LowerConv(const Layer& layer) {
  const VaryingWindow window = WindowOf(layer.graph, *layer.anchor);
  if (IsDepthwise(window)) return LowerDepthwise(layer);
  return {"conv", Merged(DirectVariants(layer, window), WinogradVariants(layer))};
}

// Winograd's weights are four times as many, and cannot be narrow. It is still faster.
Lowering LowerNarrowConv(const Layer& layer) {
  Layer wide = layer;
  wide.inputs = {layer.inputs[0], WidenedFilters(layer)};
  const VaryingWindow window = WindowOf(layer.graph, *layer.anchor);
  return {"narrow_conv", Merged(DirectVariants(layer, window), WinogradVariants(wide))};
}

bool TakesNormalization(const Layer& layer) {
  const Capabilities& device = layer.target.capabilities;
  const Tensor& output = layer.epilogue.output;
  if (!device.matrix_instructions || !layer.inputs[1].constant || output.columns().varies() ||
      output.columns() % 8 != 0) {
    return false;
  }
  if (IsOneRow(output)) return true;
  // In tiles, the groups that share rows wait for each other. Even if each has only 32 columns and
  // a compute unit to itself, they take at most half of the device.
  return RunsOnMatrixUnits(layer.target, false) && !AreFewRows(output.rows()) &&
         output.columns() <= 16 * device.compute_units;
}

Lowering LowerMatMul(const Layer& layer) {
  const Tensor &a = layer.inputs[0], b = layer.inputs[1].Swapped(-1, -2);
  const bool groups_meet = layer.normalization && !IsOneRow(layer.epilogue.output);
  return {groups_meet ? "gemm_normalize" : "gemm",
          Merged(ProductVariants(layer, layer.target, a, b), ThreePartVariants(layer, a, b))};
}

Lowering LowerIntegerConv(const Layer& layer) {
  const VaryingWindow window = WindowOf(layer.graph, *layer.anchor);
  if (IsDepthwise(window) && window.taps() <= kMostExactTaps &&
      layer.epilogue.output.type != Type::kInt32) {
    return LowerDepthwise(layer);
  }
  return {"integer_conv", DirectVariants(layer, window)};
}

Lowering LowerIntegerMatMul(const Layer& layer) {
  // As for a product of floats, the operands get the rank of the result, which is at least 2.
  const auto in_rank = [rank = std::max<size_t>(layer.inputs[0].shape.size(), 2)](Extents shape) {
    shape.insert(shape.begin(), rank - shape.size(), 1);
    return shape;
  };
  const Tensor &a = layer.inputs[0], b = layer.inputs[1].Swapped(0, 1);
  Layer matrices = layer;
  matrices.epilogue = *layer.epilogue.Reshaped(in_rank(layer.epilogue.output.shape));
  return {"integer_gemm", ProductVariants(matrices, layer.target, *a.Reshaped(in_rank(a.shape)),
                                          *b.Reshaped(in_rank(b.shape)))};
}

}  // namespace quern::opencl
