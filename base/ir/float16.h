// IEEE half precision. The compiler's own conversions are a library call for each element.

#ifndef QUERN_BASE_IR_FLOAT16_H_
#define QUERN_BASE_IR_FLOAT16_H_

#include <bit>
#include <cmath>
#include <cstdint>

namespace quern {

struct Float16 {
  Float16() = default;

  // Below the normal numbers, adding 0.5 has the processor do the rounding.
  explicit Float16(float value) {
    const uint32_t word = std::bit_cast<uint32_t>(value), magnitude = word & 0x7fffffffU;
    const uint32_t rounded =
        std::isnan(value)          ? 0x7e00
        : std::abs(value) >= 65536 ? 0x7c00
        : std::abs(value) < 0x1p-14F
            ? std::bit_cast<uint32_t>(std::abs(value) + 0.5F) - std::bit_cast<uint32_t>(0.5F)
            : (magnitude - kRebias + 0xfff + (magnitude >> 13 & 1)) >> 13;
    bits = static_cast<uint16_t>(rounded | (word >> 16 & 0x8000));
  }

  explicit operator float() const {
    const uint32_t magnitude = bits & 0x7fffU;
    const float value = magnitude < 0x400    ? static_cast<float>(magnitude) * 0x1p-24F
                        : magnitude < 0x7c00 ? std::bit_cast<float>((magnitude << 13) + kRebias)
                                             : std::bit_cast<float>(magnitude << 13 | 0x7f800000U);
    return std::bit_cast<float>(std::bit_cast<uint32_t>(value) | (bits & 0x8000U) << 16);
  }

  static constexpr uint32_t kRebias = (127 - 15) << 23;

  uint16_t bits;
};

}  // namespace quern

#endif  // QUERN_BASE_IR_FLOAT16_H_
