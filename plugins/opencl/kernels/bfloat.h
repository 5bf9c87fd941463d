// The host's side of the bfloats in halves.cl.

#ifndef QUERN_PLUGINS_OPENCL_KERNELS_BFLOAT_H_
#define QUERN_PLUGINS_OPENCL_KERNELS_BFLOAT_H_

#include <bit>
#include <cmath>
#include <cstdint>

namespace quern::opencl {

struct Bfloat16 {
  // It rounds to the nearest, ties to even, and keeps finite numbers finite.
  explicit Bfloat16(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    bits = static_cast<uint16_t>((word + 0x7fff + (word >> 16 & 1)) >> 16);
    if (std::isinf(static_cast<float>(*this))) bits = static_cast<uint16_t>(word >> 16);
    if (std::isnan(value)) bits = 0x7fc0;
  }

  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  uint16_t bits;
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_KERNELS_BFLOAT_H_
