#include "plugins/opencl/steps/placement.h"

#include <ranges>

#include "plugins/opencl/steps/operators.h"
#include "quern/ops.h"

namespace quern::opencl {
namespace {

// Halves are for what products and windows read and write, and for what is merely moved on to them.
// Whatever is summed up, normalised, thresholded or given to a user's kernel keeps its range.
std::vector<bool> ChooseHalves(const Graph& graph, std::span<const Group> groups) {
  std::vector<bool> wanted(graph.values.size()), barred(graph.values.size());
  const Uses uses(graph);
  for (const Group& group : std::views::reverse(groups)) {
    if (group.anchor == nullptr) continue;
    const Operator* op = FindOperator(graph, *group.anchor);
    // A Round follows the sums of a quantised layer, which are far beyond a half's range.
    const ValueId result = group.anchor->outputs[0];
    const int reader = result != kNoValue ? uses.OnlyReader(result) : -1;
    const bool exact = group.anchor->attributes.Int("exact") != 0 ||
                       (reader >= 0 && graph.nodes[reader].op == QUERN_OP_ROUND);
    const Halves use = op != nullptr && !exact ? op->halves : Halves::kNever;
    for (const ValueId output : group.outputs) {
      if (output == kNoValue) continue;
      if (use == Halves::kAlways || use == Halves::kFirstThree) wanted[output] = true;
      if (use == Halves::kNever) barred[output] = true;
      wanted[output] = wanted[output] && !barred[output];
    }
    for (size_t i = 0; i < group.inputs.size(); ++i) {
      const Operand& input = group.inputs[i];
      if (input.value == kNoValue) continue;
      if (use == Halves::kFirstThree) (i < 3 ? wanted : barred)[input.value] = true;
      if (use == Halves::kNever || use == Halves::kOutputOnly) barred[input.value] = true;
      if (group.anchor->op == QUERN_OP_RESAMPLE && i > 0) barred[input.value] = true;
      if (use == Halves::kAlways) wanted[input.value] = true;
      if (use == Halves::kLikeOutput && wanted[group.outputs[0]]) wanted[input.value] = true;
    }
  }
  for (size_t value = 0; value < wanted.size(); ++value) {
    wanted[value] = wanted[value] && !barred[value];
  }
  return wanted;
}

}  // namespace

Placement::Placement(const Graph& graph, const Target& target, std::span<const Group> groups)
    : graph_(graph), target_(target) {
  std::vector<bool> halves(graph.values.size());
  if (target.OperandType() != Type::kFloat32) halves = ChooseHalves(graph, groups);

  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    const auto& [element, shape] = graph.type(id);
    if (const ConstantPtr& constant = graph.constant(id)) {
      values_.push_back(Tensor::OfConstant(constant, element, shape));
    } else {
      const bool narrowed = halves[id] && element == Type::kFloat32;
      values_.push_back(Tensor::Temporary(narrowed ? target.OperandType() : element, shape));
      values_.back().narrowed = narrowed;
    }
  }
  const auto bind = [&](const std::vector<ValueId>& ids, StorageRef (*storage)(int, Extent)) {
    for (int i = 0; i < std::ssize(ids); ++i) {
      const ValueType& type = graph.type(ids[i]);
      values_[ids[i]] = Tensor::Dense(storage(i, type.bytes()), type.element, type.shape);
    }
  };
  bind(graph.inputs, InputStorage);
  bind(graph.outputs, OutputStorage);
}

StorageRef Placement::StorageOf(ValueId value) const {
  return value == kNoValue ? nullptr : values_[value].storage;
}

Tensor Placement::TensorOf(const Operand& operand) const {
  if (operand.value == kNoValue) return {};
  Tensor tensor = values_[operand.value];
  tensor.shape = operand.shape;
  tensor.strides = tensor.type == Type::kBits
                       ? Tensor::Dense(nullptr, Type::kBits, operand.shape).strides
                       : operand.strides;
  tensor.offset = operand.offset;
  // A part of a constant that differs from run to run cannot be packed.
  if (operand.shape.varies() || operand.strides.varies() || operand.offset.varies())
    tensor.constant = nullptr;
  return tensor;
}

Layer Placement::LayerOf(const Group& group) const {
  Layer layer = {graph_, target_, group.anchor, {}, {}};
  for (const Operand& input : group.inputs) layer.inputs.push_back(TensorOf(input));
  for (const ValueId output : group.outputs | std::views::drop(1)) {
    layer.other_outputs.push_back(StorageOf(output));
  }

  Epilogue& epilogue = layer.epilogue;
  epilogue.terms = group.expression.terms;
  for (const Operand& operand : group.expression.operands) {
    epilogue.operands.push_back(TensorOf(operand));
  }
  epilogue.output = TensorOf(group.destination);

  // Binarization is two more operators, whose truth values are stored as bits.
  const bool is_binarize = group.anchor != nullptr && group.anchor->op == QUERN_OP_BINARIZE;
  if (const Node* binarize = is_binarize ? group.anchor : group.binarize) {
    const auto per_channel = [&](ValueId value) {
      Shape strides(group.shape.size());
      strides.back() = 1;
      return epilogue.AddOperand(TensorOf({value, group.shape, strides}));
    };
    const int x = static_cast<int>(epilogue.terms.size()) - 1;
    const bool inclusive = binarize->attributes.Int("inclusive") != 0;
    const int above = epilogue.Add({inclusive ? Function::kLessOrEqual : Function::kLess,
                                    {per_channel(binarize->inputs[1]), x}});
    epilogue.Add({Function::kEqual, {above, per_channel(binarize->inputs[2])}});
  }
  return layer;
}

}  // namespace quern::opencl
