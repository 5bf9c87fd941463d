#include "runtime/compiler/lower/ops/lowering.h"

#include <memory>

namespace quern::ops {

const std::unordered_map<std::string_view, const Lowering*>& AllLowerings() {
  // Never destroyed, since threads may still compile while the process exits.
  static const auto* const kLowerings = [] {
    auto lowerings = std::make_unique<std::unordered_map<std::string_view, const Lowering*>>();
    for (const auto family : {ArithmeticLowerings,
                              AttentionLowerings,
                              ExperimentalLowerings,
                              GeneratorLowerings,
                              IndexingLowerings,
                              LinearLowerings,
                              OrtBlockLowerings,
                              OrtDecoderLowerings,
                              OrtFusedLowerings,
                              OrtQuantisedLowerings,
                              QuantisedLowerings,
                              RecurrentLowerings,
                              ReductionLowerings,
                              ResizeLowerings,
                              SamplingLowerings,
                              SelectionLowerings,
                              ShapeLowerings,
                              SignalLowerings,
                              TransposedConvolutionLowerings,
                              WindowLowerings}) {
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

}  // namespace quern::ops
