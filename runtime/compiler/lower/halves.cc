#include "runtime/compiler/lower/halves.h"

#include <algorithm>

#include "base/ir/operator_table.h"
#include "runtime/compiler/composites/composite.h"
#include "runtime/compiler/lower/ops/lowering.h"

namespace quern::ops {
namespace {

bool NeedsRoundedInputs(const Call& call, const Lowering* lowering) {
  if (call.op == "MaxPool") return call.output_count > 1;  // In its indices.
  if (lowering != nullptr && (lowering->flags & kDiscontinuous) != 0) return true;
  return IsDiscontinuous(call.op);
}

}  // namespace

Tensors ApplyInFloat32(Call call) {
  const Lowering* lowering = FindLowering(call.op);
  if (lowering != nullptr && (lowering->flags & kTakesHalves) != 0) return Apply(call);
  const Composite* composite = lowering == nullptr ? FindComposite(call.op) : nullptr;
  if (composite != nullptr && composite->takes_halves) return Apply(call);
  const bool rounds = NeedsRoundedInputs(call, lowering);
  Type type = Type::kUnknown;
  for (Tensor& input : call.inputs) {
    if (input && type == Type::kUnknown && IsFloat(input.element())) type = input.element();
    input = rounds ? call.emitter.WidenRounded(input) : call.emitter.Widen(input);
  }
  Tensors outputs = Apply(call);
  outputs.resize(std::min(outputs.size(), call.output_count));
  for (Tensor& output : outputs) {
    Require(!!output, "an input is missing");  // It was handed on unread.
    output = call.emitter.Narrow(output, type);
  }
  return outputs;
}

}  // namespace quern::ops
