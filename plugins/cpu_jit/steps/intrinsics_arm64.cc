#include <arm_neon.h>

#include "plugins/cpu_jit/steps/intrinsics.h"

namespace quern::cpu_jit {

int64_t InterleaveMost(uint8_t* to, const uint8_t* from, int64_t plane, int64_t pixels) {
  int64_t pixel = 0;
  for (; pixel + 16 <= pixels; pixel += 16) {
    const uint8_t* first = from + pixel;
    const uint8x16x3_t planes = {
        {vld1q_u8(first), vld1q_u8(first + plane), vld1q_u8(first + 2 * plane)}};
    vst3q_u8(to + 3 * pixel, planes);
  }
  return pixel;
}

int64_t WidenMost(const void* halves, float* floats, int64_t count) {
  for (int64_t i = 0; i + 4 <= count; i += 4) {
    const uint16x4_t some = vld1_u16(static_cast<const uint16_t*>(halves) + i);
    vst1q_f32(floats + i, vcvt_f32_f16(vreinterpret_f16_u16(some)));
  }
  return count / 4 * 4;
}

int64_t RoundMost(const float* floats, void* halves, int64_t count) {
  for (int64_t i = 0; i + 4 <= count; i += 4) {
    const float16x4_t some = vcvt_f16_f32(vld1q_f32(floats + i));
    vst1_u16(static_cast<uint16_t*>(halves) + i, vreinterpret_u16_f16(some));
  }
  return count / 4 * 4;
}

}  // namespace quern::cpu_jit
