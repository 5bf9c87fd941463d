// Products and gathers whose weights stay as small as a file has them.

#include <string>
#include <utility>
#include <vector>

#include "plugins/opencl/steps/gemm.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"
#include "plugins/opencl/steps/movement.h"
#include "plugins/opencl/steps/narrow_weights.h"
#include "quern/composites.h"

namespace quern::opencl {
namespace {

// Tensor cores and asynchronous copies take their operands as they lie. So a launch first widens
// the weights, into a temporary whose memory all layers share.
std::vector<Variant> WidenedVariants(const Layer& layer, const NarrowWeights& weights) {
  const int64_t columns = layer.epilogue.output.columns(), depth = layer.inputs[0].columns();
  const Tensor& a = layer.inputs[0];
  const Tensor wide =
      Tensor::Temporary(layer.target.OperandType(), {RoundUp(columns, 4), RoundUp(depth, 4)});
  const Launch widen = weights.Widen(layer.target, wide, /*in_blocks=*/false);

  Shape shape(a.shape.size() - 2, 1);
  shape.insert(shape.end(), {depth, columns});
  Layer product = layer;
  product.inputs = {a, *wide.Slice(0, 0, columns).Slice(1, 0, depth).Swapped(0, 1).Reshaped(shape)};
  return Between({widen}, LowerMatMul(product).variants);
}

std::string HalvesDeclineReason(const Graph& graph, const Node& node, const Target& target) {
  const bool are_halves = IsHalf(graph.type(node.inputs[1]).element);
  return are_halves && IsHalf(target.OperandType()) ? "all weights are halves at this precision"
                                                    : "";
}

std::string NarrowConvDeclineReason(const Graph& graph, const Node& node, const Target& target) {
  constexpr int64_t kFewChannels = 4;  // Depthwise and first layers, which have their own kernels.
  if (graph.type(node.outputs[0]).count() == 0 || graph.type(node.inputs[0]).count() == 0) {
    return "its image is empty";
  }
  if (graph.shape(node.inputs[1])[1] <= kFewChannels) return "its filters have few channels";
  // A launch that widens them would take a good part of the convolution's own time.
  if (RunsOnMatrixUnits(target, /*integers=*/false)) return "tensor cores need wide weights";
  return HalvesDeclineReason(graph, node, target);
}

}  // namespace

std::string NarrowDeclineReason(const Graph& graph, const Node& node, const Target& target) {
  if (node.op == QUERN_OP_NARROW_CONV) return NarrowConvDeclineReason(graph, node, target);
  const bool multiplies = node.op == QUERN_OP_NARROW_MAT_MUL;
  const int64_t depth = graph.shape(multiplies ? node.inputs[0] : node.outputs[0]).back();
  const int64_t block = node.attributes.Int("block_size", depth);
  if (graph.type(node.outputs[0]).count() == 0 || depth == 0) return "an operand is empty";
  if (block < depth && block % 4 != 0) return "its blocks are no multiple of 4";
  if (!multiplies) return "";
  return HalvesDeclineReason(graph, node, target);
}

Lowering LowerNarrowMatMul(const Layer& layer) {
  const Target& target = layer.target;
  const int64_t columns = layer.epilogue.output.columns();
  const NarrowWeights weights(layer, columns, layer.inputs[0].columns());
  if (target.capabilities.matrix_instructions && !AreFewRows(layer.inputs[0].rows())) {
    return {"narrow_gemm", WidenedVariants(layer, weights)};
  }
  Launches before;
  Tensor x = InChunks(target, layer.inputs[0], Type::kFloat32, before);
  x = InShape(target, x, {x.rows(), x.columns()}, Type::kFloat32, before);

  std::vector<Variant> variants = GemmVariants(
      target, {.a = x,
               .b = Tensor::Dense(weights.storage, Type::kFloat32, {columns, x.columns()}),
               .b_in_blocks = true,
               .epilogue = layer.epilogue,
               .narrow = weights,
               .backwards = layer.backwards,
               .normalization = layer.normalization});
  return {"narrow_gemm", Between(before, std::move(variants))};
}

Lowering LowerNarrowGather(const Layer& layer) {
  const Tensor &indices = layer.inputs[0], &output = layer.epilogue.output;
  const int64_t extent = layer.inputs[1].shape[0];
  const NarrowWeights weights(layer, extent, output.columns());
  KernelBuilder kernel(layer.target, "narrow_gather.cl", 1);
  weights.Define(kernel);
  kernel.Define("INDEX", ScalarName(indices.type));
  kernel.Output(layer.epilogue);
  const Grid grid(output.rows(), output.columns(), 1);
  return OneWay(
      "narrow_gather",
      {kernel.Finish("gather_rows",
                     {Bytes(grid), Int(extent), weights.layout, Reads{weights.storage},
                      Reads{indices.storage}, Writes{IndexFault(*layer.anchor, {Extent(extent)})}},
                     grid.items())});
}

}  // namespace quern::opencl
