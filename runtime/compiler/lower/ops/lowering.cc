#include "runtime/compiler/lower/ops/lowering.h"

#include <memory>

#include "runtime/compiler/lower/ops/formula.h"

namespace quern::ops {

int64_t Call::Int(std::string_view name, int64_t otherwise) const {
  return attributes.Int(name, otherwise);
}

bool Call::Flag(std::string_view name, bool otherwise) const { return Int(name, otherwise) != 0; }

float Call::Float(std::string_view name, float otherwise) const {
  return attributes.Float(name, otherwise);
}

std::string_view Call::Choice(std::string_view name,
                              std::initializer_list<const char*> choices) const {
  const std::string_view text = attributes.Text(name, *choices.begin());
  for (const char* choice : choices) {
    if (text == choice || text.empty()) return choice;
  }
  Unsupported(name, " \"", text, "\"");
}

int Call::Axis(int64_t otherwise) const {
  return CheckedAxis(Int("axis", otherwise), (*this)[0].rank());
}

const std::unordered_map<std::string_view, const Lowering*>& AllLowerings() {
  // Never destroyed, since threads may still compile while the process exits.
  static const auto* const kLowerings = [] {
    auto lowerings = std::make_unique<std::unordered_map<std::string_view, const Lowering*>>();
    for (const auto family :
         {ArithmeticLowerings, AttentionLowerings, GeneratorLowerings, IndexingLowerings,
          LinearLowerings, OrtFusedLowerings, OrtQuantisedLowerings, QuantisedLowerings,
          RecurrentLowerings, ReductionLowerings, ResizeLowerings, SamplingLowerings,
          SelectionLowerings, ShapeLowerings, SignalLowerings, WindowLowerings}) {
      for (const Lowering& lowering : family()) lowerings->emplace(lowering.op, &lowering);
    }
    return lowerings.release();
  }();
  return *kLowerings;
}

const Lowering* FindLowering(std::string_view op) {
  const auto found = AllLowerings().find(op);
  return found != AllLowerings().end() ? found->second : nullptr;
}

Tensors Apply(const Call& call) {
  if (const Lowering* lowering = FindLowering(call.op)) return lowering->lower(call);
  if (FindKernel(call.op) == nullptr) Unsupported("the operator");
  if (IsElementwise(call.op)) return {Elementwise(call.op, call.inputs)};
  return call.emitter.AddKernel(call.op, call.inputs, call.attributes);
}

}  // namespace quern::ops
