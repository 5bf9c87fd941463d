#include "plugins/cpu_jit/steps/depthwise_filter.h"

#include <algorithm>
#include <cstdlib>

#include "plugins/cpu_jit/steps/copy.h"
#include "plugins/cpu_jit/steps/integer_operands.h"
#include "quern/ops.h"

namespace quern::cpu_jit {

DepthwiseFilter::DepthwiseFilter(Planner& planner, const Group& group, const Window& window,
                                 int64_t stride)
    : taps_(window.taps()) {
  const int64_t taps = window.taps(), channels = window.input_channels;
  const ValueId weights = group.inputs[1].value;
  if (group.anchor->op == QUERN_OP_CONV) {
    weights_ =
        planner.Packed<float>(weights, absl::StrCat("depthwise ", taps), taps * stride,
                              [&](const void* plain, void* packed) {
                                CopyMatrix(packed, {stride, 1}, plain, {1, taps}, taps, channels);
                              });
    return;
  }

  const IntegerOperands operands(planner, group);
  bias_ = operands.bias;
  if (operands.KnownZero() != 0) zero_ = operands.x_zero;
  const auto pack = [&](const void* plain, void* packed) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      const int8_t* from = static_cast<const int8_t*>(plain) + channel * taps;
      for (int64_t tap = 0; tap < taps; ++tap) {
        static_cast<float*>(packed)[tap * stride + channel] =
            static_cast<float>(from[tap] - operands.WeightZero(channel));
      }
    }
  };
  weights_ = planner.Packed<float>(
      weights, absl::StrCat("depthwise ", taps, " less ", operands.w_zero_id), taps * stride, pack);
}

void DepthwiseFilter::Describe(WindowSpec& spec) const {
  spec.has_zero = zero_.has_value();
  if (bias_ == nullptr) return;
  const int64_t room = (1 << 24) - taps_ * 255 * 255;
  const bool is_small = std::all_of(bias_, bias_ + spec.channels,
                                    [&](int64_t bias) { return std::abs(bias) <= room; });
  spec.bias = is_small ? WindowSpec::kSmallBias : WindowSpec::kLargeBias;
}

void DepthwiseFilter::Bind(const RunContext& context, WindowSpec::Arguments& arguments) const {
  if (zero_) arguments.zero = *context.At<float>(*zero_);
  arguments.bias = bias_;
}

}  // namespace quern::cpu_jit
