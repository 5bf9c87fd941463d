#include "plugins/cpu_jit/steps/portable/conversions.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "plugins/cpu_jit/steps/portable/loops.h"

namespace quern::cpu_jit {
namespace {

// Any byte but 0 is true, since callers' memory may hold any.
template <typename From, typename To>
void Test(const void* __restrict from, void* __restrict to, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    static_cast<To*>(to)[i] = static_cast<const From*>(from)[i] != 0;
}

template <size_t kSize>
void Copy(const void* from, void* to, int64_t count) {
  std::memcpy(to, from, count * kSize);
}

int64_t Saturated(double x) {
  if (std::abs(x) < 0x1p63) return static_cast<int64_t>(x);
  return x > 0   ? std::numeric_limits<int64_t>::max()
         : x < 0 ? std::numeric_limits<int64_t>::min()
                 : 0;
}

// Vectors convert only to 32 bits. The rare run with a larger number is done again.
template <typename From, typename To>
void Truncate(const void* __restrict from, void* __restrict to, int64_t count) {
  const auto* x = static_cast<const From*>(from);
  auto* y = static_cast<To*>(to);
  int32_t any_large = 0;
  for (int64_t i = 0; i < count; ++i) {
    const bool fits = std::abs(x[i]) < From{0x1p31};
    any_large |= !fits;
    y[i] = static_cast<int32_t>(fits ? x[i] : 0);
  }
  if (any_large == 0) return;
  for (int64_t i = 0; i < count; ++i) y[i] = static_cast<To>(Saturated(x[i]));
}

// The types that int32 and int64 have in common.
template <typename T>
Converter Reader(Type from, const Machine& machine) {
  // clang-format off
  switch (from) {
    case Type::kBool:    return Vectorized<Test<uint8_t, T>>(machine);
    case Type::kUint8:   return Vectorized<Convert<uint8_t, T>>(machine);
    case Type::kInt8:    return kSmall<Convert<int8_t, T>>;
    case Type::kFloat32: return Vectorized<Truncate<float, T>>(machine);
    default:             return nullptr;
  }
  // clang-format on
}

template <typename T>
Converter Writer(Type to, const Machine& machine) {
  if (to == Type::kBool) return Vectorized<Test<T, uint8_t>>(machine);
  if (to != Type::kUint8 && to != Type::kInt8) return nullptr;
  return Vectorized<Convert<T, uint8_t>>(machine);
}

Converter ToInt64(Type from, const Machine& machine) {
  // clang-format off
  switch (from) {
    case Type::kInt16:   return kSmall<Convert<int16_t, int64_t>>;
    case Type::kUint16:  return kSmall<Convert<uint16_t, int64_t>>;
    case Type::kInt32:   return Vectorized<Convert<int32_t, int64_t>>(machine);
    case Type::kUint32:  return kSmall<Convert<uint32_t, int64_t>>;
    case Type::kInt64:   return Copy<8>;
    case Type::kFloat64: return kSmall<Truncate<double, int64_t>>;
    default:             return Reader<int64_t>(from, machine);
  }
  // clang-format on
}

Converter FromInt64(Type to, const Machine& machine) {
  // clang-format off
  switch (to) {
    case Type::kInt16:
    case Type::kUint16:  return kSmall<Convert<int64_t, uint16_t>>;
    case Type::kInt32:
    case Type::kUint32:  return Vectorized<Convert<int64_t, uint32_t>>(machine);
    case Type::kFloat32: return Convert<int64_t, float>;
    case Type::kFloat64: return Convert<int64_t, double>;
    default:             return Writer<int64_t>(to, machine);
  }
  // clang-format on
}

}  // namespace

Converter ConverterOf(Type from, Type to, const Machine& machine) {
  using enum Type;
  if (to == kInt64) return ToInt64(from, machine);
  if (from == kInt64) return FromInt64(to, machine);
  if (to == kInt32) return from == to ? Copy<4> : Reader<int32_t>(from, machine);
  if (from == kInt32) return Writer<int32_t>(to, machine);
  if (from == kFloat32 && to == kFloat64) return Convert<float, double>;
  if (from != kFloat64) return nullptr;
  if (to == kFloat32) return Convert<double, float>;
  if (to == kBool) return kSmall<Test<double, uint8_t>>;
  return to == kFloat64 ? Copy<8> : nullptr;
}

}  // namespace quern::cpu_jit
