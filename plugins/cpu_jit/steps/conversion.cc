#include "plugins/cpu_jit/steps/conversion.h"

#include <algorithm>

#include "base/ir/float16.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

template <typename From, typename To>
void Convert(const std::byte* from, std::byte* to, int64_t begin, int64_t end) {
  std::transform(reinterpret_cast<const From*>(from) + begin,
                 reinterpret_cast<const From*>(from) + end, reinterpret_cast<To*>(to) + begin,
                 [](From x) { return static_cast<To>(x); });
}

// Any byte but 0 is true, since callers' memory may hold any.
struct Bool {
  explicit operator float() const { return byte != 0 ? 1 : 0; }

  uint8_t byte;
};

auto ConverterFor(Type from, Type to) {
  // clang-format off
  switch (from) {
    case Type::kBool:    return Convert<Bool, float>;
    case Type::kInt32:   return Convert<int32_t, float>;
    case Type::kInt64:   return Convert<int64_t, float>;
    case Type::kFloat16: return Convert<Float16, float>;
    default:             return to == Type::kBool ? Convert<float, bool> : Convert<float, Float16>;
  }
  // clang-format on
}

}  // namespace

Conversion::Conversion(Type from_type, Ref from, Type to_type, Ref to, Extent count)
    : convert_(ConverterFor(from_type, to_type)), from_(from), to_(to), count_(count) {}

Status Conversion::Run(RunContext& context) const {
  context.ParallelRanges(count_, 8, [&](int64_t begin, int64_t end) {
    convert_(context.At(from_), context.At(to_), begin, end);
  });
  return OkStatus();
}

StepPtr MakeRoundingToFloat16(Planner& planner, const Group& group) {
  return std::make_unique<Conversion>(Type::kFloat32, planner.Refer(group.inputs[0]),
                                      Type::kFloat16, planner.Refer(group.destination),
                                      Product(group.shape));
}

}  // namespace quern::cpu_jit
