// Convolutions and matrix products, in the terms of gemm.h.

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "base/ir/window.h"
#include "plugins/opencl/steps/gemm.h"
#include "plugins/opencl/steps/layer.h"
#include "plugins/opencl/steps/movement.h"
#include "plugins/opencl/steps/weights.h"

namespace quern::opencl {
namespace {

// Up to so many outputs for each channel, a product's tiles would be mostly empty.
constexpr int64_t kLargestDepthwiseMultiplier = 8;

bool IsPointwise(const Window& window) {
  return std::ranges::all_of(std::array{window.depth, window.height, window.width},
                             [](const WindowAxis& axis) {
                               return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 &&
                                      axis.output == axis.input;
                             });
}

// The tensor in another shape, by way of a copy if it has no strides in that.
Tensor InShape(const Target& target, const Tensor& tensor, const Shape& shape, Type type,
               Launches& launches) {
  if (std::optional<Tensor> reshaped = tensor.Reshaped(shape)) return *std::move(reshaped);
  const Tensor copy = Tensor::Temporary(type, tensor.shape);
  launches.push_back(Copy(target, tensor, copy));
  return *copy.Reshaped(shape);
}

// [O][segments][taps][C] -> [O][segments][taps * C, in whole chunks].
Tensor ChunkedWeights(const Target& target, const Tensor& weights, Launches& launches) {
  const Type type = OperandType(target);
  const Shape& shape = weights.shape;
  const int64_t length = RoundUp(shape[2] * shape[3], ChunkLength(type));
  if (weights.constant) return PackWeights(weights, length, type);
  Tensor copy = Tensor::Temporary(type, {shape[0], shape[1], length});
  launches.push_back(Unfold(target, weights, {.input = shape[2], .kernel = shape[2]}, copy));
  return copy;
}

std::vector<Variant> DirectVariants(const Layer& layer, Window window) {
  const Target& target = layer.target;
  const Type type = OperandType(target);
  const int64_t groups = window.groups, channels = window.input_channels / groups;
  const int64_t outputs = window.output_channels, taps = window.taps();
  Launches before;

  // A few channels would leave most of each chunk empty, so the taps along the width join them.
  Tensor x = layer.inputs[0];
  TensorType joint = {type, x.shape};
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
  weights = ChunkedWeights(target, weights, before);

  Gemm gemm = {.a = x,
               .b = *weights.Reshaped({groups, outputs / groups, taps / joined * x.columns()}),
               .epilogue = layer.epilogue};
  if (!IsPointwise(window)) gemm.window = window;
  if (groups > 1) {
    Shape shape = layer.epilogue.output.shape;
    shape.back() = groups;
    shape.push_back(outputs / groups);
    gemm.epilogue = *layer.epilogue.Reshaped(shape);
    gemm.batches_interleave = true;
  }
  return Between(before, GemmVariants(target, gemm));
}

}  // namespace

Lowering LowerConv(const Layer& layer) {
  const Window window = WindowOf(layer.graph, *layer.anchor);
  if (window.groups > 1 && window.groups == window.input_channels &&
      window.output_channels <= kLargestDepthwiseMultiplier * window.groups) {
    return LowerDepthwise(layer);
  }
  std::vector<Variant> variants = DirectVariants(layer, window);
  if (std::vector<Variant> others = WinogradVariants(layer); !others.empty()) {
    const bool wins = others[0].microseconds < variants[0].microseconds;
    variants.insert(wins ? variants.begin() : variants.end(), others.begin(), others.end());
  }
  return {"conv", std::move(variants)};
}

Lowering LowerMatMul(const Layer& layer) {
  const Target& target = layer.target;
  const Type type = OperandType(target);
  Launches before;
  Tensor a = InChunks(target, layer.inputs[0], type, before);
  Tensor b = layer.inputs[1].Swapped(-1, -2);
  const int64_t n = layer.epilogue.output.columns(), matrices = b.rows() / n;
  const bool blocks = !b.constant && b.column_stride() != 1 && PrefersBlocks(target, b);
  if (blocks) {
    b = InBlocks(target, b, before);
  } else if (b.constant) {
    Shape shape = b.shape;
    shape.back() = a.columns();
    b = *ChunkedWeights(target, *b.Reshaped({matrices, n, 1, b.columns()}), before).Reshaped(shape);
  } else {
    b = InChunks(target, b, type, before);
  }

  Shape shape = layer.epilogue.output.shape;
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
  return {
      "gemm",
      Between(before,
              GemmVariants(target,
                           {.a = a, .b = b, .b_in_blocks = blocks, .epilogue = layer.epilogue}))};
}

}  // namespace quern::opencl
