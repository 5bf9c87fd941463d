// The passes that rewrite elementwise arithmetic and reductions.

#include <algorithm>
#include <cmath>

#include "quern/ops.h"
#include "runtime/compiler/passes/families.h"
#include "runtime/compiler/passes/rewrites.h"

namespace quern::passes {
namespace {

bool IsPowerOfTwo(float number) {
  int exponent = 0;
  return std::abs(std::frexp(number, &exponent)) == 0.5F;
}

void SimplifyWithConstant(Editor& editor, const Node& node, bool sensitive) {
  const std::optional<WithConstant> operands = SplitOffConstant(editor, node);
  const bool adds = node.op == QUERN_OP_ADD || node.op == QUERN_OP_SUB;
  if (!operands || (!adds && node.op != QUERN_OP_MUL && node.op != QUERN_OP_DIV)) return;
  if (operands->constant_first && (node.op == QUERN_OP_SUB || node.op == QUERN_OP_DIV)) return;
  std::optional<std::vector<float>> numbers = editor.Floats(operands->constant);
  if (!numbers) return;

  const ValueId output = node.outputs[0];
  const float neutral = adds ? 0 : 1;
  if (std::ranges::count(*numbers, neutral) == std::ssize(*numbers) &&
      editor.shape(operands->variable) == editor.shape(output)) {
    return editor.Replace(output, operands->variable);
  }
  if (node.op != QUERN_OP_DIV) return;
  for (float& number : *numbers) {
    if (sensitive && !IsPowerOfTwo(number)) return;
    if (!std::isnormal(number) || !std::isnormal(1 / number)) return;
    number = 1 / number;
  }
  const ValueId factor = editor.AddConstant(editor.type(operands->constant), numbers->data());
  editor.Replace(output,
                 editor.Add(QUERN_OP_MUL, {operands->variable, factor}, {}, editor.type(output)));
}

// A Where whose condition is the same everywhere, as a mask of a full sequence is.
void SimplifyWhere(Editor& editor, const Node& node) {
  const ConstantPtr& condition = editor.value(node.inputs[0]).constant;
  if (condition == nullptr || condition->resident() == nullptr) return;
  const std::span flags(static_cast<const uint8_t*>(condition->resident()), condition->size());
  if (std::ranges::count(flags, flags[0]) != std::ssize(flags)) return;
  const ValueId chosen = node.inputs[flags[0] != 0 ? 1 : 2];
  if (editor.shape(chosen) == editor.shape(node.outputs[0]))
    editor.Replace(node.outputs[0], chosen);
}

bool ReducesNothing(const Editor& editor, const Node& node) {
  return FamilyOf(node.op) == Family::kAlongAxes && node.op != QUERN_OP_SOFTMAX &&
         node.op != QUERN_OP_NORMALIZE && node.op != QUERN_OP_ARG_EXTREME &&
         editor.type(node.inputs[0]) == editor.type(node.outputs[0]);
}

// A Concat takes over the inputs of those along the same axis that only it reads.
void FlattenConcat(Editor& editor, const Node& node) {
  const auto absorbs = [&](const Node* outer, const Node* inner) {
    return outer != nullptr && inner != nullptr && editor.OnlyReader(inner->outputs[0]) == outer &&
           inner->attributes.Int("axis") == outer->attributes.Int("axis") &&
           std::ranges::count(outer->inputs, inner->outputs[0]) == 1;
  };
  if (absorbs(editor.OnlyReader(node.outputs[0], QUERN_OP_CONCAT), &node)) return;
  std::vector<ValueId> inputs;
  std::vector<std::pair<const Node*, size_t>> path = {{&node, 0}};
  while (!path.empty()) {
    auto& [outer, next] = path.back();
    if (next == outer->inputs.size()) {
      path.pop_back();
      continue;
    }
    const ValueId input = outer->inputs[next++];
    const Node* inner = editor.Producer(input, QUERN_OP_CONCAT);
    if (absorbs(outer, inner)) {
      path.emplace_back(inner, 0);
    } else if (editor.type(input).count() != 0) {
      inputs.push_back(input);
    }
  }
  const ValueId output = node.outputs[0];
  if (inputs.size() == 1) return editor.Replace(output, inputs[0]);
  if (inputs == node.inputs) return;
  editor.Replace(output, editor.Add(node.op, inputs, node.attributes, editor.type(output)));
}

// The value that a node divides by, if it is x / y, x * (1 / y) or the like, and x.
struct Quotient {
  ValueId dividend, divisor;
};

std::optional<Quotient> AsQuotient(const Editor& editor, const Node& node) {
  if (node.op == QUERN_OP_DIV) return Quotient{node.inputs[0], node.inputs[1]};
  if (node.op != QUERN_OP_MUL) return std::nullopt;
  for (const int side : {0, 1}) {
    const Node* inverse = editor.Producer(node.inputs[side]);
    if (inverse == nullptr) continue;
    if (inverse->op == QUERN_OP_RECIPROCAL ||
        (inverse->op == QUERN_OP_DIV && editor.Scalar(inverse->inputs[0]) == 1.0F)) {
      return Quotient{node.inputs[1 - side], inverse->inputs.back()};
    }
  }
  return std::nullopt;
}

// v, given v or Where(condition, |v|, v), which is how Pow prepares to take a root.
ValueId WithoutOptionalAbs(const Editor& editor, ValueId value) {
  const Node* choice = editor.Producer(value, QUERN_OP_WHERE);
  const Node* abs = choice != nullptr ? editor.Producer(choice->inputs[1], QUERN_OP_ABS) : nullptr;
  return abs != nullptr && abs->inputs[0] == choice->inputs[2] ? abs->inputs[0] : value;
}

// d / sqrt(mean(d * d) + epsilon), where d is x - mean(x) or just x.
void RaiseNormalisation(Editor& editor, const Node& node, const Quotient& quotient) {
  const Node* root = editor.Producer(quotient.divisor, QUERN_OP_SQRT);
  if (root == nullptr) return;
  const Node* sum = editor.Producer(WithoutOptionalAbs(editor, root->inputs[0]), QUERN_OP_ADD);
  const auto terms = sum != nullptr ? SplitOffConstant(editor, *sum) : std::nullopt;
  const std::optional<float> epsilon = terms ? editor.Scalar(terms->constant) : std::nullopt;
  if (!epsilon || *epsilon < 0) return;
  const Node* variance = editor.Producer(terms->variable, QUERN_OP_REDUCE_MEAN);
  if (variance == nullptr) return;
  const Node* square = editor.Producer(variance->inputs[0], QUERN_OP_MUL);
  if (square == nullptr || std::ranges::count(square->inputs, quotient.dividend) != 2) return;

  const std::vector<int64_t>& axes = variance->attributes.Ints("axes");
  const Node* difference = editor.Producer(quotient.dividend, QUERN_OP_SUB);
  const Node* mean = difference != nullptr
                         ? editor.Producer(difference->inputs[1], QUERN_OP_REDUCE_MEAN)
                         : nullptr;
  const bool centered = mean != nullptr && mean->inputs[0] == difference->inputs[0] &&
                        mean->attributes.Ints("axes") == axes;
  const ValueId output = node.outputs[0];
  editor.StandIn(node);
  editor.Replace(
      output, editor.Add(QUERN_OP_NORMALIZE, {centered ? mean->inputs[0] : quotient.dividend},
                         {{"axes", axes}, {"epsilon", *epsilon}, {"centered", int64_t{centered}}},
                         editor.type(output)));
}

}  // namespace

void SimplifyArithmetic(Editor& editor) {
  const std::vector<bool> sensitive = FindRoundingSensitiveValues(editor.graph());
  for (const Node& node : editor.graph().nodes) {
    editor.StandIn(node);
    if (node.op == QUERN_OP_WHERE) {
      SimplifyWhere(editor, node);
    } else if (node.op == QUERN_OP_CONCAT) {
      FlattenConcat(editor, node);
    } else if (ReducesNothing(editor, node)) {
      editor.Replace(node.outputs[0], node.inputs[0]);
    } else if (FamilyOf(node.op) == Family::kElementwise) {
      // The Erf of a GELU is approximated, and so would lose what an exact quotient has kept.
      const ValueId output = node.outputs[0];
      const bool feeds_erf = editor.OnlyReader(output, QUERN_OP_ERF) != nullptr;
      SimplifyWithConstant(editor, node, sensitive[output] && !feeds_erf);
    }
  }
}

void RaiseNormalisations(Editor& editor) {
  for (const Node& node : editor.graph().nodes) {
    if (const auto quotient = AsQuotient(editor, node)) RaiseNormalisation(editor, node, *quotient);
  }
}

}  // namespace quern::passes
