// The zero points and the bias of an integer convolution or product. See QUERN_OP_INTEGER_CONV.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_INTEGER_OPERANDS_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_INTEGER_OPERANDS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "plugins/common/fusion.h"
#include "plugins/cpu_jit/steps/planner.h"

namespace quern::cpu_jit {

struct IntegerOperands {
  IntegerOperands(Planner& planner, const Group& group) : x_zero(planner.Refer(group.inputs[2])) {
    const auto has = [&](size_t i) {
      return i < group.inputs.size() && group.inputs[i].value != kNoValue;
    };
    if (has(3)) {
      w_zero = reinterpret_cast<const int8_t*>(planner.Refer(group.inputs[3]).constant);
      w_zero_id = absl::StrCat(planner.graph.constant(group.inputs[3].value)->id());
    }
    if (has(4)) bias = reinterpret_cast<const int32_t*>(planner.Refer(group.inputs[4]).constant);
  }

  // The input's zero point: if it is a constant, and in one run.
  std::optional<uint8_t> KnownZero() const {
    if (x_zero.constant == nullptr) return std::nullopt;
    return AsByte(*reinterpret_cast<const float*>(x_zero.constant));
  }
  uint8_t Zero(const RunContext& context) const { return AsByte(*context.At<float>(x_zero)); }

  int32_t WeightZero(int64_t column) const { return w_zero != nullptr ? w_zero[column] : 0; }
  int32_t Bias(int64_t column) const { return bias != nullptr ? bias[column] : 0; }

  Ref x_zero;
  const int8_t* w_zero = nullptr;
  const int32_t* bias = nullptr;
  std::string w_zero_id;  // For the name of a packed format that depends on it.

 private:
  // A zero point is NaN if its tensor holds one. So is the scale then, and all that follows.
  static uint8_t AsByte(float zero) {
    return zero >= 0 && zero <= 255 ? static_cast<uint8_t>(zero) : 0;
  }
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_INTEGER_OPERANDS_H_
