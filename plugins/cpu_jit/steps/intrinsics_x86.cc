#include <immintrin.h>

#include "plugins/cpu_jit/steps/intrinsics.h"

namespace quern::cpu_jit {

// Each store spills into the next pixels, before those are written.
[[gnu::target("sse4.2")]] int64_t InterleaveMost(uint8_t* to, const uint8_t* from, int64_t plane,
                                                 int64_t pixels) {
  const __m128i first_three = _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0);
  int64_t pixel = 0;
  for (; pixel + 18 <= pixels; pixel += 16) {
    const auto* source = from + pixel;
    const __m128i a = _mm_loadu_si128(reinterpret_cast<const __m128i*>(source));
    const __m128i b = _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + plane));
    const __m128i c = _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + 2 * plane));
    for (const int half : {0, 1}) {
      const __m128i ab = half == 0 ? _mm_unpacklo_epi8(a, b) : _mm_unpackhi_epi8(a, b);
      const __m128i cc = half == 0 ? _mm_unpacklo_epi8(c, c) : _mm_unpackhi_epi8(c, c);
      uint8_t* target = to + 3 * (pixel + 8 * half);
      _mm_storeu_si128(reinterpret_cast<__m128i*>(target),
                       _mm_shuffle_epi8(_mm_unpacklo_epi16(ab, cc), first_three));
      _mm_storeu_si128(reinterpret_cast<__m128i*>(target + 12),
                       _mm_shuffle_epi8(_mm_unpackhi_epi16(ab, cc), first_three));
    }
  }
  return pixel;
}

[[gnu::target("f16c")]] int64_t WidenMost(const void* halves, float* floats, int64_t count) {
  for (int64_t i = 0; i < count / 8; ++i) {
    const __m128i some = _mm_loadu_si128(static_cast<const __m128i*>(halves) + i);
    _mm256_storeu_ps(floats + 8 * i, _mm256_cvtph_ps(some));
  }
  _mm256_zeroupper();
  return count / 8 * 8;
}

[[gnu::target("f16c")]] int64_t RoundMost(const float* floats, void* halves, int64_t count) {
  for (int64_t i = 0; i < count / 8; ++i) {
    const __m128i some =
        _mm256_cvtps_ph(_mm256_loadu_ps(floats + 8 * i), _MM_FROUND_TO_NEAREST_INT);
    _mm_storeu_si128(static_cast<__m128i*>(halves) + i, some);
  }
  _mm256_zeroupper();
  return count / 8 * 8;
}

}  // namespace quern::cpu_jit
