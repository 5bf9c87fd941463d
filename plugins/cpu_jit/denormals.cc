#include "plugins/cpu_jit/denormals.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "quern/composites.h"
#include "quern/ops.h"

namespace quern::cpu_jit {
namespace {

// Beside a number of this size, any denormal is less than a rounding error.
constexpr float kSmallestAbsorbing = 1e-30F;

// Enough for a bias, and quick to read.
constexpr int64_t kMaxReadElements = 1 << 14;

const Node* ProducerOf(const Graph& graph, const Uses& uses, ValueId value, std::string_view op) {
  const int index = uses.producer[value];
  return index >= 0 && graph.nodes[index].op == op ? &graph.nodes[index] : nullptr;
}

// As in x + 1e-8 and max(x, 1e-10).
bool AbsorbsInConstant(const Graph& graph, const Node& node) {
  if (node.op != QUERN_OP_ADD && node.op != QUERN_OP_SUB && node.op != QUERN_OP_MAX) return false;
  const auto absorbs = [&](float number) {
    return (node.op == QUERN_OP_MAX ? number : std::abs(number)) >= kSmallestAbsorbing;
  };
  return std::ranges::any_of(node.inputs, [&](ValueId input) {
    const auto& [name, type, constant] = graph.values[input];
    if (!constant || type.element != Type::kFloat32 || type.count() > kMaxReadElements) {
      return false;
    }
    const StatusOr<std::vector<float>> numbers = constant->ReadAs<float>();
    return numbers.ok() && std::ranges::all_of(*numbers, absorbs);
  });
}

// The sum of exp(x - max(x)), as in a log-softmax, has a term of 1.
bool IsSoftmaxDenominator(const Graph& graph, const Uses& uses, const Node& node) {
  if (node.op != QUERN_OP_REDUCE_SUM) return false;
  const Node* power = ProducerOf(graph, uses, node.inputs[0], QUERN_OP_EXP);
  const Node* shift = power ? ProducerOf(graph, uses, power->inputs[0], QUERN_OP_SUB) : nullptr;
  const Node* max =
      shift ? ProducerOf(graph, uses, shift->inputs[1], QUERN_OP_REDUCE_MAX) : nullptr;
  return max != nullptr && max->inputs[0] == shift->inputs[0] &&
         max->attributes.Ints("axes") == node.attributes.Ints("axes");
}

// Whether a node's result is the same for a denormal input as for 0.
bool IgnoresDenormals(const Graph& graph, const Uses& uses, const Node& node) {
  return node.op == QUERN_OP_EXP || node.op == QUERN_OP_SIGMOID || node.op == QUERN_OP_SOFTMAX ||
         node.op == QUERN_OP_COS || AbsorbsInConstant(graph, node) ||
         IsSoftmaxDenominator(graph, uses, node);
}

bool OnlyMoves(const Node& node) {
  return node.op == QUERN_OP_VIEW || node.op == QUERN_OP_RESHAPE || node.op == QUERN_OP_CONCAT ||
         node.op == QUERN_OP_GATHER || node.op == QUERN_OP_GATHER_ELEMENTS;
}

}  // namespace

std::vector<bool> FindNodesThatKeepDenormals(const Graph& graph) {
  const Uses uses(graph);
  std::vector<bool> keeps(graph.nodes.size());
  std::vector<bool> leaves = uses.is_output;  // By value.
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    if (node.op == QUERN_OP_SOFTMAX && leaves[node.outputs[0]]) keeps[index] = true;
    if (OnlyMoves(node) && leaves[node.outputs[0]]) {
      for (const ValueId input : node.inputs) leaves[input] = true;
    }
    if (node.op != QUERN_OP_LOG && (!keeps[index] || IgnoresDenormals(graph, uses, node))) continue;
    for (const ValueId input : node.inputs) {
      if (input != kNoValue && uses.producer[input] >= 0) keeps[uses.producer[input]] = true;
    }
  }
  return keeps;
}

}  // namespace quern::cpu_jit
