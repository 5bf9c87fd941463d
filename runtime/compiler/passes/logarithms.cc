// Takes the logarithm of a softmax, a sigmoid or an exponential without computing that first.
//
// Such a probability is denormal from e^-87 on and 0 from e^-104 on, and many devices flush it to 0
// sooner. Its logarithm is then inexact or infinite, though the true one is an ordinary number. A
// logarithm commutes with operators that only pick elements, so those may lie between the two.

#include <map>
#include <vector>

#include "quern/composites.h"
#include "quern/ops.h"
#include "runtime/compiler/passes/families.h"
#include "runtime/compiler/passes/rewrites.h"

namespace quern::passes {
namespace {

// (x - max) - log(sum(exp(x - max))).
ValueId LogSoftmax(Editor& editor, ValueId x, const Attributes& along) {
  const ValueType& type = editor.type(x);
  ValueType reduced = type;
  for (const int64_t axis : along.Ints("axes")) reduced.shape[axis] = 1;
  const ValueId largest = editor.Add(QUERN_OP_REDUCE_MAX, {x}, along, reduced);
  const ValueId shifted = editor.Add(QUERN_OP_SUB, {x, largest}, {}, type);
  const ValueId powers = editor.Add(QUERN_OP_EXP, {shifted}, {}, type);
  const ValueId sum = editor.Add(QUERN_OP_REDUCE_SUM, {powers}, along, reduced);
  return editor.Add(QUERN_OP_SUB, {shifted, editor.Add(QUERN_OP_LOG, {sum}, {}, reduced)}, {},
                    type);
}

// min(x, 0) - log(1 + exp(-|x|)).
ValueId LogSigmoid(Editor& editor, ValueId x) {
  const ValueType& type = editor.type(x);
  const auto apply = [&](const char* op, const std::vector<ValueId>& inputs) {
    return editor.Add(op, inputs, {}, type);
  };
  const auto scalar = [&](float number) {
    return editor.AddConstant({Type::kFloat32, Shape(type.rank(), 1)}, &number);
  };
  const ValueId power = apply(QUERN_OP_EXP, {apply(QUERN_OP_NEG, {apply(QUERN_OP_ABS, {x})})});
  const ValueId excess = apply(QUERN_OP_LOG, {apply(QUERN_OP_ADD, {power, scalar(1)})});
  return apply(QUERN_OP_SUB, {apply(QUERN_OP_MIN, {x, scalar(0)}), excess});
}

// The logarithm of a node's result, or kNoValue if the node has no formula for it.
ValueId LogarithmOf(Editor& editor, const Node* node) {
  if (node == nullptr) return kNoValue;
  if (node->op == QUERN_OP_SOFTMAX) return LogSoftmax(editor, node->inputs[0], node->attributes);
  if (node->op == QUERN_OP_SIGMOID) return LogSigmoid(editor, node->inputs[0]);
  return node->op == QUERN_OP_EXP ? node->inputs[0] : kNoValue;
}

bool PicksFromFirstInput(const Node* node) {
  return node != nullptr && (FamilyOf(node->op) == Family::kMovement ||
                             node->op == QUERN_OP_GATHER || node->op == QUERN_OP_GATHER_ELEMENTS);
}

}  // namespace

void StabiliseLogarithms(Editor& editor) {
  std::map<ValueId, ValueId> logarithms;  // Of the values that have been looked at.
  for (const Node& node : editor.graph().nodes) {
    if (node.op != QUERN_OP_LOG || editor.type(node.inputs[0]).element != Type::kFloat32) continue;
    editor.StandIn(node);

    ValueId source = node.inputs[0];
    std::vector<const Node*> picks;
    while (!logarithms.contains(source) && PicksFromFirstInput(editor.Producer(source))) {
      source = picks.emplace_back(editor.Producer(source))->inputs[0];
    }
    if (!logarithms.contains(source)) {
      logarithms[source] = LogarithmOf(editor, editor.Producer(source));
    }

    ValueId logarithm = logarithms[source];
    for (; !picks.empty(); picks.pop_back()) {
      const Node& pick = *picks.back();
      if (logarithm != kNoValue) {
        std::vector<ValueId> inputs = pick.inputs;
        inputs[0] = logarithm;
        logarithm = editor.Add(pick.op, inputs, pick.attributes, editor.type(pick.outputs[0]));
      }
      logarithms[pick.outputs[0]] = logarithm;
    }
    if (logarithm != kNoValue) editor.Replace(node.outputs[0], logarithm);
  }
}

}  // namespace quern::passes
