#include "plugins/cpu_jit/steps/conversion.h"

#include <immintrin.h>

#include <bit>

#include "base/ir/float16.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

// No compiler vectorises Float16's own conversions, which can take as long as a model's layers.
constexpr int64_t kF16cLanes = 8;

[[gnu::target("f16c")]] void WidenWithF16c(const void* from, void* to, int64_t count) {
  const auto* halves = static_cast<const Float16*>(from);
  auto* floats = static_cast<float*>(to);
  int64_t i = 0;
  for (; i + kF16cLanes <= count; i += kF16cLanes) {
    const __m128i some = _mm_loadu_si128(reinterpret_cast<const __m128i*>(halves + i));
    _mm256_storeu_ps(floats + i, _mm256_cvtph_ps(some));
  }
  _mm256_zeroupper();
  Convert<Float16, float>(halves + i, floats + i, count - i);
}

[[gnu::target("f16c")]] void RoundWithF16c(const void* from, void* to, int64_t count) {
  const auto* floats = static_cast<const float*>(from);
  auto* halves = static_cast<Float16*>(to);
  int64_t i = 0;
  for (; i + kF16cLanes <= count; i += kF16cLanes) {
    const __m128i some = _mm256_cvtps_ph(_mm256_loadu_ps(floats + i), _MM_FROUND_TO_NEAREST_INT);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(halves + i), some);
  }
  _mm256_zeroupper();
  Convert<float, Float16>(floats + i, halves + i, count - i);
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
  const bool has_f16c = isa.width >= Width::k256;
  if (to == Type::kBool) return Convert<float, bool>;
  if (to == Type::kFloat16) return has_f16c ? RoundWithF16c : Convert<float, Float16>;
  // clang-format off
  switch (from) {
    case Type::kBool:     return Convert<Bool, float>;
    case Type::kInt8:     return Convert<int8_t, float>;
    case Type::kUint8:    return Convert<uint8_t, float>;
    case Type::kInt32:    return Convert<int32_t, float>;
    case Type::kInt64:    return Convert<int64_t, float>;
    case Type::kFloat16:  return has_f16c ? WidenWithF16c : Convert<Float16, float>;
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
