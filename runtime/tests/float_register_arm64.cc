#include "runtime/tests/float_register.h"

namespace quern::test {

// FPCR, and above it the flags of FPSR.
uint64_t FloatRegister() {
  uint64_t control = 0, status = 0;
  asm volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(control), "=r"(status));
  return control | status << 32;
}

void SetFloatRegister(uint64_t bits) {
  asm volatile("msr fpcr, %0\n\tmsr fpsr, %1" : : "r"(bits & 0xFFFF'FFFF), "r"(bits >> 32));
}

uint64_t StrangeFloatMode() {
  constexpr uint64_t kRoundUp = 1 << 22, kFlush = 1 << 24, kDefaultNan = 1 << 25;
  return kRoundUp | kFlush | kDefaultNan;
}

}  // namespace quern::test
