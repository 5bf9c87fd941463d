#include "runtime/compiler/passes/families.h"

#include <algorithm>
#include <initializer_list>
#include <unordered_map>

#include "quern/ops.h"
#include "runtime/compiler/lower/operators.h"
#include "runtime/reference/kernels/kernel.h"

namespace quern::passes {
namespace {

constexpr std::string_view kSteppedOps[] = {
    QUERN_OP_CEIL, QUERN_OP_FLOOR, QUERN_OP_ROUND,         QUERN_OP_SIGN,
    QUERN_OP_LESS, QUERN_OP_EQUAL, QUERN_OP_LESS_OR_EQUAL, QUERN_OP_BINARIZE};

std::unordered_map<std::string_view, Family> ListFamilies() {
  std::unordered_map<std::string_view, Family> families;
  const auto add = [&](Family family, std::initializer_list<const char*> ops) {
    for (const char* op : ops) families[op] = family;
  };
  add(Family::kElementwise,
      {QUERN_OP_ABS,        QUERN_OP_CEIL,    QUERN_OP_COS,           QUERN_OP_ERF,  QUERN_OP_EXP,
       QUERN_OP_FLOOR,      QUERN_OP_IS_NAN,  QUERN_OP_LOG,           QUERN_OP_NEG,  QUERN_OP_NOT,
       QUERN_OP_RECIPROCAL, QUERN_OP_RELU,    QUERN_OP_ROUND,         QUERN_OP_SIGN, QUERN_OP_SIN,
       QUERN_OP_SQRT,       QUERN_OP_SIGMOID, QUERN_OP_TANH,          QUERN_OP_CAST, QUERN_OP_ADD,
       QUERN_OP_AND,        QUERN_OP_DIV,     QUERN_OP_EQUAL,         QUERN_OP_LESS, QUERN_OP_MAX,
       QUERN_OP_MIN,        QUERN_OP_MUL,     QUERN_OP_LESS_OR_EQUAL, QUERN_OP_OR,   QUERN_OP_POW,
       QUERN_OP_PRELU,      QUERN_OP_SUB,     QUERN_OP_WHERE});
  add(Family::kMovement, {QUERN_OP_RESHAPE, QUERN_OP_VIEW, kTransposeOp, kSliceOp, kExpandOp});
  add(Family::kAlongAxis, {QUERN_OP_CONCAT, QUERN_OP_GATHER, QUERN_OP_RESAMPLE});
  add(Family::kAlongAxes, {QUERN_OP_REDUCE_MAX, QUERN_OP_REDUCE_MEAN, QUERN_OP_REDUCE_MIN,
                           QUERN_OP_REDUCE_SUM, QUERN_OP_SOFTMAX, QUERN_OP_NORMALIZE});
  add(Family::kPad, {QUERN_OP_PAD});
  add(Family::kPool, {QUERN_OP_MAX_POOL, QUERN_OP_AVERAGE_POOL});
  add(Family::kProduct, {QUERN_OP_CONV, QUERN_OP_MAT_MUL, QUERN_OP_BINARY_CONV});
  add(Family::kBinarize, {QUERN_OP_BINARIZE});
  return families;
}

}  // namespace

Family FamilyOf(std::string_view op) {
  static const auto& kFamilies = *new auto(ListFamilies());  // Threads may outlive main.
  const auto found = kFamilies.find(op);
  return found != kFamilies.end() ? found->second : Family::kOther;
}

std::optional<WithConstant> SplitOffConstant(const Editor& editor, const Node& node) {
  if (node.inputs.size() != 2 || FamilyOf(node.op) != Family::kElementwise) return std::nullopt;
  const bool first = editor.IsConstant(node.inputs[0]);
  if (first == editor.IsConstant(node.inputs[1])) return std::nullopt;
  return WithConstant{node.inputs[first ? 1 : 0], node.inputs[first ? 0 : 1], first};
}

ValueId AddElementwise(Editor& editor, std::string_view op, const std::vector<ValueId>& inputs,
                       Type element) {
  ValueType type = {element, editor.shape(inputs[0])};
  for (const ValueId input : inputs) {
    type.shape = ops::BroadcastShapes(type.shape, editor.shape(input));
  }
  return std::ranges::all_of(inputs, [&](ValueId input) { return editor.IsConstant(input); })
             ? editor.Fold(op, inputs, {}, type)
             : editor.Add(op, inputs, {}, type);
}

bool HasConstantWeights(const Editor& editor, const Node& node) {
  if (node.op != QUERN_OP_CONV && node.op != QUERN_OP_MAT_MUL) return false;
  const auto& [name, type, constant] = editor.value(node.inputs[1]);
  if (constant == nullptr || type.element != Type::kFloat32 || type.count() == 0) return false;
  return node.op == QUERN_OP_CONV || Product(type.shape.Part(type.rank() - 2)) == type.count();
}

std::vector<bool> FindRoundingSensitiveValues(const Graph& graph) {
  std::vector<bool> sensitive(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const Family family = FamilyOf(node->op);
    if (family == Family::kProduct || IsComposite(node->op)) continue;
    if (family == Family::kOther || sensitive[node->outputs[0]] ||
        std::ranges::count(kSteppedOps, node->op) != 0 ||
        (node->op == QUERN_OP_CAST && !IsFloat(graph.type(node->outputs[0]).element))) {
      for (const ValueId input : node->inputs) {
        if (input != kNoValue) sensitive[input] = true;
      }
    }
  }
  return sensitive;
}

}  // namespace quern::passes
