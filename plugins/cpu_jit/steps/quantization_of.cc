// The scale and the zero point that a dynamic quantiser chooses.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <optional>

#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

template <typename T>
void RaiseTo(T& shared, T value) {
  const std::atomic_ref<T> highest(shared);
  T seen = highest.load(std::memory_order_relaxed);
  while (seen < value && !highest.compare_exchange_weak(seen, value, std::memory_order_relaxed)) {
  }
}

class QuantizationOf : public StepOf<QuantizationOf> {
 public:
  QuantizationOf(Planner& planner, const Group& group)
      : input_(planner.Refer(group.inputs[0])),
        count_(Product(group.inputs[0].shape)),
        kernel_(planner.KernelFor(RangeSpec{})) {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (group.outputs[i] != kNoValue)
        outputs_[i] = planner.Refer(Operand::Dense(group.outputs[i], {1}));
    }
  }

  void Resize(Sizing& sizing) override { sizing.Resize(count_); }

  Status Run(RunContext& context) const override {
    RangeSpec::Range all;
    context.ParallelRanges(count_, 4, [&](int64_t begin, int64_t end) {
      RangeSpec::Arguments part = {context.At<float>(input_) + begin, end - begin};
      kernel_(part);
      RaiseTo(all.high, part.range.high);
      RaiseTo(all.low, part.range.low);
    });

    const auto low = std::bit_cast<float>(all.low);
    const float range = std::bit_cast<float>(all.high) - low;
    const float scale = range == 0 ? 1 : range / 255;
    const std::array results = {scale, std::nearbyint(std::clamp(-low / scale, 0.F, 255.F))};
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (outputs_[i]) *context.At<float>(*outputs_[i]) = results[i];
    }
    return OkStatus();
  }

 private:
  Ref input_;
  Size count_;
  Kernel<RangeSpec> kernel_;
  std::array<std::optional<Ref>, 2> outputs_;
};

}  // namespace

StepPtr MakeQuantizationOf(Planner& planner, const Group& group) {
  planner.requirements.implementation = "range";
  return std::make_unique<QuantizationOf>(planner, group);
}

}  // namespace quern::cpu_jit
