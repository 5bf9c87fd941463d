// The scale and the zero point that a dynamic quantiser chooses. The range that they follow from
// comes out of the epilogue of the layer before, if that has one, and otherwise from a pass of its
// own.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

// Widens the planner's range by a tensor, and writes nothing else.
class RangePass : public StepOf<RangePass> {
 public:
  RangePass(Planner& planner, const Operand& input)
      : input_(planner.Refer(input)),
        range_(*planner.range),
        count_(Product(input.shape)),
        kernel_(planner.KernelFor(ElementwiseSpec{.columns = kGiven, .result_stride = 1},
                                  {.widens_range = true, .stores = false})) {}

  void Resize(Sizing& sizing) override { sizing.Resize(count_); }

  Status Run(RunContext& context) const override {
    context.ParallelRanges(count_, 4, [&](int64_t begin, int64_t end) {
      float* first = context.At<float>(input_) + begin;
      kernel_({{first, {}, nullptr, context.At<Range>(range_)}, 1, end - begin, first});
    });
    return OkStatus();
  }

 private:
  Ref input_, range_;
  Size count_;
  Kernel<ElementwiseSpec> kernel_;
};

class QuantizationOf : public Step {
 public:
  using Outputs = std::array<std::optional<Ref>, 2>;

  QuantizationOf(StepPtr measure, Ref range, const Outputs& outputs)
      : measure_(std::move(measure)), range_(range), outputs_(outputs) {}

  StepPtr Copy() const override {
    return std::make_unique<QuantizationOf>(measure_->Copy(), range_, outputs_);
  }

  void Resize(Sizing& sizing) override { measure_->Resize(sizing); }

  Status Run(RunContext& context) const override {
    Range& ends = *context.At<Range>(range_) = {};
    QUERN_TRY(measure_->Run(context));
    const auto low = std::bit_cast<float>(ends.low);
    const float range = std::bit_cast<float>(ends.high) - low;
    const float scale = range == 0 ? 1 : range / 255;
    const std::array results = {scale, std::nearbyint(std::clamp(-low / scale, 0.F, 255.F))};
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (outputs_[i]) *context.At<float>(*outputs_[i]) = results[i];
    }
    return OkStatus();
  }

 private:
  StepPtr measure_;
  Ref range_;
  Outputs outputs_;
};

}  // namespace

StepPtr MakeQuantizationAfter(Planner& planner, absl::FunctionRef<StepPtr()> make_layer,
                              const Group& group) {
  planner.range = planner.BookShared(sizeof(Range));
  StepPtr layer = make_layer();
  std::string& name = planner.requirements.implementation;
  name += name.empty() ? "range" : "+range";
  QuantizationOf::Outputs outputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (group.outputs[i] != kNoValue)
      outputs[i] = planner.Refer(Operand::Dense(group.outputs[i], {1}));
  }
  return std::make_unique<QuantizationOf>(std::move(layer), *planner.range, outputs);
}

StepPtr MakeQuantizationOf(Planner& planner, const Group& group) {
  const auto make_pass = [&]() -> StepPtr {
    return std::make_unique<RangePass>(planner, group.inputs[0]);
  };
  return MakeQuantizationAfter(planner, make_pass, group);
}

}  // namespace quern::cpu_jit
