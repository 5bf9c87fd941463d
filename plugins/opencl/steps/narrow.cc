// Products and gathers whose weights stay as small as a file has them.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "plugins/opencl/steps/gemm.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"
#include "plugins/opencl/steps/movement.h"
#include "plugins/opencl/steps/narrow_weights.h"
#include "quern/composites.h"

namespace quern::opencl {
namespace {

// kernels/narrow_rows.cl widens each weight once for each row, and a tile once for many.
constexpr int64_t kFewRows = 4;

Variant RowByRow(const Layer& layer, const Tensor& x, const NarrowWeights& weights) {
  // Sixteen work-items read a cache line of four-bit weights at each step.
  const int group = std::min(GroupSize(layer.target), 64);
  const int team = layer.target.capabilities.gpu ? std::min(group, 16) : 1;
  KernelBuilder kernel(layer.target, "narrow_rows.cl", 4);
  weights.Define(kernel);
  kernel.Define("ITEMS", group);
  kernel.Define("TEAM", team);
  kernel.Input("x", x);
  kernel.Output(layer.epilogue);
  const Extent bands = DivideUp(layer.epilogue.output.columns(), 4);
  const Launch launch = kernel.Finish("multiply_rows",
                                      {Bytes(Divisor(x.rows())), Int(bands), Int(x.columns()),
                                       weights.layout, Reads{weights.storage}},
                                      x.rows() * bands * team, group);
  return {"rows", [launch] { return Launches{launch}; }};
}

}  // namespace

std::string NarrowDeclineReason(const Graph& graph, const Node& node, const Target& target) {
  const bool multiplies = node.op == QUERN_OP_NARROW_MAT_MUL;
  const int64_t depth = graph.shape(multiplies ? node.inputs[0] : node.outputs[0]).back();
  const int64_t block = node.attributes.Int("block_size", depth);
  if (graph.type(node.outputs[0]).count() == 0 || depth == 0) return "an operand is empty";
  if (block < depth && block % 4 != 0) return "its blocks are no multiple of 4";
  if (!multiplies) return "";
  if (target.capabilities.matrix_instructions) return "the device's tiles copy weights unchanged";
  const bool are_halves = IsHalf(graph.type(node.inputs[1]).element);
  return are_halves && IsHalf(target.OperandType()) ? "all weights are halves at this precision"
                                                    : "";
}

Lowering LowerNarrowMatMul(const Layer& layer) {
  const Target& target = layer.target;
  const int64_t columns = layer.epilogue.output.columns();
  const NarrowWeights weights(layer, columns, layer.inputs[0].columns());
  Launches before;
  Tensor x = InChunks(target, layer.inputs[0], Type::kFloat32, before);
  x = InShape(target, x, {x.rows(), x.columns()}, Type::kFloat32, before);

  std::vector<Variant> variants = GemmVariants(
      target, {.a = x,
               .b = Tensor::Dense(weights.storage, Type::kFloat32, {columns, x.columns()}),
               .b_in_blocks = true,
               .epilogue = layer.epilogue,
               .narrow = weights,
               .backwards = layer.backwards});
  if (!x.rows().varies() && x.rows() <= kFewRows) {
    variants.insert(variants.begin(), RowByRow(layer, x, weights));
  }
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
