// Weighted sums of pixels, along their channels.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_BLEND_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_BLEND_H_

#include <cstdint>

namespace quern::cpu_jit {

// Channels go in runs of at most so many.
inline constexpr int64_t kBlendChannels = 256;

inline constexpr float kZeros[kBlendChannels] = {};

template <int kCount>
struct Blend {
  // A pixel without weight may be infinite or NaN, so zeros are read in its place.
  void Set(int tap, const float* pixel, float weight) {
    pixels[tap] = weight != 0 ? pixel : kZeros;
    weights[tap] = weight;
  }

  float Term(int tap, int64_t channel) const { return weights[tap] * pixels[tap][channel]; }

  float Sum(int64_t channel) const {
    static_assert(kCount == 1 || kCount == 4);
    if constexpr (kCount == 1) {
      return Term(0, channel);
    } else {
      return (Term(0, channel) + Term(1, channel)) + (Term(2, channel) + Term(3, channel));
    }
  }

  void Write(float* __restrict y, int64_t channels) const {
    for (int64_t c = 0; c < channels; ++c) y[c] = Sum(c);
  }
  void Add(float* __restrict y, int64_t channels) const {
    for (int64_t c = 0; c < channels; ++c) y[c] += Sum(c);
  }

  const float* pixels[kCount];
  float weights[kCount];
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_BLEND_H_
