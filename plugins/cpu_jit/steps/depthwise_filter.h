// The weights of a depthwise convolution, packed for the window kernel.
//
// Those of int8 become floats too. A depthwise layer has few weights and no sum across channels, so
// a multiply-add of floats is as quick as one of integers, and its short sums are exact.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_DEPTHWISE_FILTER_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_DEPTHWISE_FILTER_H_

#include <cstdint>
#include <optional>

#include "base/ir/window.h"
#include "plugins/common/fusion.h"
#include "plugins/cpu_jit/steps/planner.h"

namespace quern::cpu_jit {

// So many products of two differences of bytes add up to less than 2^24.
inline constexpr int64_t kMaxIntegerDepthwiseTaps = 256;

class DepthwiseFilter {
 public:
  // Taps lie `stride` floats apart.
  DepthwiseFilter(Planner& planner, const Group& group, const Window& window, int64_t stride);

  const float* weights() const { return weights_; }

  // Both fill in what belongs to integers.
  void Describe(WindowSpec& spec) const;
  void Bind(const RunContext& context, WindowSpec::Arguments& arguments) const;

 private:
  int64_t taps_;
  const float* weights_ = nullptr;
  const int32_t* bias_ = nullptr;
  std::optional<Ref> zero_;  // Unless it is known to be 0.
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_DEPTHWISE_FILTER_H_
