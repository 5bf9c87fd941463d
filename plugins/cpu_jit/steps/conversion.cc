#include "plugins/cpu_jit/steps/conversion.h"

#include <bit>

#include "base/ir/float16.h"
#include "plugins/cpu_jit/steps/intrinsics.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

// Float16's own conversions can take as long as a model's layers.
void WidenInVectors(const void* from, void* to, int64_t count) {
  auto* floats = static_cast<float*>(to);
  const int64_t done = WidenMost(from, floats, count);
  Convert<Float16, float>(static_cast<const Float16*>(from) + done, floats + done, count - done);
}

void RoundInVectors(const void* from, void* to, int64_t count) {
  const auto* floats = static_cast<const float*>(from);
  const int64_t done = RoundMost(floats, to, count);
  Convert<float, Float16>(floats + done, static_cast<Float16*>(to) + done, count - done);
}

struct Bfloat16 {
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  uint16_t bits;
};

// Any byte but 0 is true, since callers' memory may hold any.
struct Bool {
  explicit operator float() const { return byte != 0 ? 1 : 0; }

  uint8_t byte;
};

}  // namespace

Converter ConverterFor(Isa isa, Type from, Type to) {
  if (to == Type::kBool) return Convert<float, bool>;
  if (to == Type::kFloat16) return HasFloat16(isa) ? RoundInVectors : Convert<float, Float16>;
  // clang-format off
  switch (from) {
    case Type::kBool:     return Convert<Bool, float>;
    case Type::kInt8:     return Convert<int8_t, float>;
    case Type::kUint8:    return Convert<uint8_t, float>;
    case Type::kInt32:    return Convert<int32_t, float>;
    case Type::kInt64:    return Convert<int64_t, float>;
    case Type::kFloat16:  return HasFloat16(isa) ? WidenInVectors : Convert<Float16, float>;
    case Type::kBfloat16: return Convert<Bfloat16, float>;
    default:              return Convert<float, float>;
  }
  // clang-format on
}

Conversion::Conversion(Isa isa, Type from_type, Ref from, Type to_type, Ref to, Extent count)
    : convert_(ConverterFor(isa, from_type, to_type)),
      from_bytes_(static_cast<int64_t>(ElementSize(from_type))),
      to_bytes_(static_cast<int64_t>(ElementSize(to_type))),
      from_(from),
      to_(to),
      count_(count) {}

Status Conversion::Run(RunContext& context) const {
  context.ParallelRanges(count_, 8, [&](int64_t begin, int64_t end) {
    convert_(context.At(from_) + begin * from_bytes_, context.At(to_) + begin * to_bytes_,
             end - begin);
  });
  return OkStatus();
}

StepPtr MakeRoundingToFloat16(Planner& planner, const Group& group) {
  return std::make_unique<Conversion>(planner.machine().isa, Type::kFloat32,
                                      planner.Refer(group.inputs[0]), Type::kFloat16,
                                      planner.Refer(group.destination), Product(group.shape));
}

}  // namespace quern::cpu_jit
