#include "runtime/compiler/passes/families.h"

#include <algorithm>
#include <utility>

#include "quern/composites.h"
#include "quern/ops.h"
#include "runtime/reference/kernels/kernel.h"

namespace quern::passes {

std::optional<WithConstant> SplitOffConstant(const Editor& editor, const Node& node) {
  if (node.inputs.size() != 2 || FamilyOf(node.op) != Family::kElementwise) return std::nullopt;
  const bool first = editor.IsConstant(node.inputs[0]);
  if (first == editor.IsConstant(node.inputs[1])) return std::nullopt;
  return WithConstant{node.inputs[first ? 1 : 0], node.inputs[first ? 0 : 1], first};
}

bool IsByChannel(const Editor& editor, const Node& node) {
  const std::optional<WithConstant> operands = SplitOffConstant(editor, node);
  if (!operands || editor.shape(operands->variable) != editor.shape(node.outputs[0])) return false;
  const ValueType& type = editor.type(operands->constant);
  return type.count() == 1 || type.count() == type.shape.back();
}

ValueId AddElementwise(Editor& editor, std::string_view op, const std::vector<ValueId>& inputs,
                       Type element, Attributes attributes) {
  ValueType type = {element, editor.shape(inputs[0])};
  for (const ValueId input : inputs) {
    type.shape = ops::BroadcastShapes(type.shape, editor.shape(input));
  }
  if (!std::ranges::all_of(inputs, [&](ValueId input) { return editor.IsConstant(input); })) {
    return editor.Add(op, inputs, std::move(attributes), type);
  }
  return editor.Fold(op, inputs, attributes.Set("to", static_cast<int64_t>(element)), type);
}

bool HasConstantWeights(const Editor& editor, const Node& node) {
  if (node.op != QUERN_OP_CONV && node.op != QUERN_OP_MAT_MUL) return false;
  const auto& [name, type, constant] = editor.value(node.inputs[1]);
  if (constant == nullptr || type.element != Type::kFloat32 || type.count() == 0) return false;
  return node.op == QUERN_OP_CONV || Product(type.shape.Part(type.rank() - 2)) == type.count();
}

bool IsIntegerProduct(const Node& node) {
  return node.op == QUERN_OP_INTEGER_CONV || node.op == QUERN_OP_INTEGER_MAT_MUL;
}

std::vector<bool> FindRoundingSensitiveValues(const Graph& graph) {
  std::vector<bool> sensitive(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const Family family = FamilyOf(node->op);
    const bool has_products = family == Family::kProduct || family == Family::kComposite;
    if (has_products && !IsDiscontinuous(node->op)) continue;
    if (family == Family::kOther || sensitive[node->outputs[0]] || IsDiscontinuous(node->op) ||
        (node->op == QUERN_OP_CAST && !IsFloat(graph.type(node->outputs[0]).element))) {
      for (const ValueId input : node->inputs) {
        if (input != kNoValue) sensitive[input] = true;
      }
    }
  }
  return sensitive;
}

}  // namespace quern::passes
