#include "runtime/reference/kernels/elements.h"

#include <bit>
#include <limits>

#include "base/ir/float16.h"
#include "runtime/reference/refusal.h"

namespace quern::ops {
namespace {

// Any byte but 0 is true, since callers' memory may hold any.
struct Bool {
  uint8_t byte;
};
struct Bfloat16 {
  uint16_t bits;
};

template <typename T>
T Decode(T element) {
  return element;
}

int Decode(Bool element) { return element.byte != 0; }
float Decode(Bfloat16 element) { return std::bit_cast<float>(uint32_t{element.bits} << 16); }
float Decode(Float16 element) { return static_cast<float>(element); }

Bfloat16 RoundToBfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value)) return {static_cast<uint16_t>(bits >> 16 | 0x40)};
  return {static_cast<uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
}

template <typename To, typename From>
To Convert(From value) {
  if constexpr (std::is_same_v<To, Bool>) {
    return {value != 0};
  } else if constexpr (std::is_same_v<To, Float16> && std::is_same_v<From, float>) {
    return Float16(value);
  } else if constexpr (std::is_same_v<To, Float16>) {
    return std::bit_cast<Float16>(static_cast<_Float16>(static_cast<double>(value)));
  } else if constexpr (std::is_same_v<To, Bfloat16>) {
    return RoundToBfloat16(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Wide = std::conditional_t<std::is_same_v<To, uint64_t>, uint64_t, int64_t>;
    constexpr Wide kLeast = std::numeric_limits<Wide>::min();
    constexpr Wide kMost = std::numeric_limits<Wide>::max();
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(kLeast)) return static_cast<To>(kLeast);
    return static_cast<To>(value >= static_cast<From>(kMost) ? kMost : static_cast<Wide>(value));
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number.
  }
}

template <typename Body>
void WithElementType(Type type, Body body) {
  // clang-format off
  switch (type) {
    case Type::kFloat32: return body(float{});
    case Type::kFloat64: return body(double{});
    case Type::kFloat16: return body(Float16{});
    case Type::kBfloat16: return body(Bfloat16{});
    case Type::kBool: return body(Bool{});
    case Type::kInt8: return body(int8_t{});
    case Type::kInt16: return body(int16_t{});
    case Type::kInt32: return body(int32_t{});
    case Type::kInt64: return body(int64_t{});
    case Type::kUint8: return body(uint8_t{});
    case Type::kUint16: return body(uint16_t{});
    case Type::kUint32: return body(uint32_t{});
    case Type::kUint64: return body(uint64_t{});
    default: Unsupported("arithmetic on ", type);
  }
  // clang-format on
}

}  // namespace

template <typename T>
void Load(Type type, const void* tensor, Line line, std::span<T> values) {
  WithElementType(type, [&]<typename Element>(Element) {
    const auto* elements = static_cast<const Element*>(tensor);
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      values[i] = Convert<T>(Decode(elements[line.start + i * line.step]));
    }
  });
}

template <typename T>
void Store(std::span<const T> values, Type type, void* tensor, Line line) {
  WithElementType(type, [&]<typename Element>(Element) {
    auto* elements = static_cast<Element*>(tensor);
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      elements[line.start + i * line.step] = Convert<Element>(values[i]);
    }
  });
}

template void Load(Type, const void*, Line, std::span<float>);
template void Load(Type, const void*, Line, std::span<double>);
template void Load(Type, const void*, Line, std::span<int64_t>);
template void Load(Type, const void*, Line, std::span<uint64_t>);
template void Store(std::span<const float>, Type, void*, Line);
template void Store(std::span<const double>, Type, void*, Line);
template void Store(std::span<const int64_t>, Type, void*, Line);
template void Store(std::span<const uint64_t>, Type, void*, Line);

bool IsSignedInteger(Type type) {
  return type == Type::kInt8 || type == Type::kInt16 || type == Type::kInt32 ||
         type == Type::kInt64;
}

}  // namespace quern::ops
