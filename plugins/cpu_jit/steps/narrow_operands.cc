#include "plugins/cpu_jit/steps/narrow_operands.h"

#include <algorithm>
#include <initializer_list>

#include "quern/composites.h"

namespace quern::cpu_jit {
namespace {

NarrowOperands::Tensor InputOf(const Graph& graph, const Node& node, size_t index) {
  const ValueId value = node.input(index);
  if (value == kNoValue) return {};
  return {value, graph.type(value).element, graph.constant(value)};
}

bool IsAbsentOrAmong(const NarrowOperands::Tensor& tensor, std::initializer_list<Type> types) {
  return tensor.value == kNoValue ||
         (tensor.constant != nullptr && std::ranges::count(types, tensor.type) != 0);
}

}  // namespace

bool HasNarrowWeights(const Node& node) {
  return node.op == QUERN_OP_NARROW_MAT_MUL || node.op == QUERN_OP_NARROW_CONV ||
         node.op == QUERN_OP_NARROW_GATHER;
}

NarrowOperands::NarrowOperands(const Graph& graph, const Node& node)
    : weights(InputOf(graph, node, 1)),
      scales(InputOf(graph, node, 2)),
      zeros(InputOf(graph, node, 3)),
      bits(static_cast<int>(node.attributes.Int("bits", 8 * weights.element_bytes()))),
      block_size(node.attributes.Int("block_size")),
      zero(node.attributes.Int("zero")),
      transposed(node.attributes.Int("transposed") != 0),
      may_quantize(node.attributes.Int("may_quantize") != 0),
      row_bytes(Product(graph.shape(weights.value).Part(1)) * weights.element_bytes()) {
  for (const ValueId value : {scales.value, zeros.value}) {
    if (value != kNoValue) blocks = graph.shape(value)[1];
  }
}

bool NarrowOperands::AreSupported() const {
  using enum Type;
  return IsAbsentOrAmong(weights, {kFloat16, kBfloat16, kInt8, kUint8}) &&
         IsAbsentOrAmong(scales, {kFloat32, kFloat16, kBfloat16}) &&
         IsAbsentOrAmong(zeros, {kFloat32, kInt8, kUint8}) &&
         (blocks == 1 || block_size % kBlockUnit == 0);
}

}  // namespace quern::cpu_jit
