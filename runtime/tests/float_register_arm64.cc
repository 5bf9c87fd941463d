#include "runtime/tests/float_register.h"

namespace quern::test {

// FPCR, and above it the flags of FPSR.
uint64_t FloatRegister() {
  return __builtin_aarch64_get_fpcr() | __builtin_aarch64_get_fpsr64() << 32;
}

void SetFloatRegister(uint64_t bits) {
  __builtin_aarch64_set_fpcr(bits);
  __builtin_aarch64_set_fpsr64(bits >> 32);
}

uint64_t StrangeFloatMode() {
  constexpr uint64_t kRoundUp = 1 << 22, kFlush = 1 << 24, kDefaultNan = 1 << 25;
  return kRoundUp | kFlush | kDefaultNan;
}

}  // namespace quern::test
