#include "runtime/compiler/composites/composite.h"

#include <algorithm>
#include <string>
#include <utility>

namespace quern::ops {
namespace {

bool Folds(const Tensors& inputs) {
  return std::ranges::all_of(inputs, [](Tensor x) { return !x || x.constant() != nullptr; }) ||
         std::ranges::any_of(inputs, [](Tensor x) { return x && x.count() == 0; });
}

bool IsTaken(const Call& call, const Composite::Checked& checked, const TakesComposite& takes) {
  std::vector<const Value*> inputs;
  for (const Tensor input : call.inputs) {
    inputs.push_back(input ? &call.emitter.graph().values[input.id()] : nullptr);
  }
  const StatusOr<bool> taken =
      Ask(takes, {std::string(call.op), "", {}, {}, checked.attributes}, inputs, checked.outputs);
  RequireOk(taken.status());
  return *taken;
}

}  // namespace

const Composite* FindComposite(std::string_view op) {
  for (const auto family :
       {AttentionComposites, FourierComposites, IndexingComposites, NarrowComposites,
        QuantisedComposites, RecurrentComposites, SamplingComposites}) {
    for (const Composite& composite : family()) {
      if (composite.op == op) return &composite;
    }
  }
  return nullptr;
}

Tensors Negotiate(const Composite& composite, const Call& call, const TakesComposite& takes) {
  Composite::Checked checked = composite.check(call);
  for (const ValueType& output : checked.outputs) call.emitter.Check(output);
  if (!Folds(call.inputs) && IsTaken(call, checked, takes)) {
    return call.emitter.AddNode(call.op, call.inputs, std::move(checked.attributes),
                                checked.outputs);
  }
  checked.attributes.Set("to", static_cast<int64_t>(checked.outputs[0].element));
  return composite.decompose(
      {call.emitter, call.op, call.inputs, checked.attributes, checked.outputs.size()});
}

}  // namespace quern::ops
