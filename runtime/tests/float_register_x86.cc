#include <xmmintrin.h>

#include "runtime/tests/float_register.h"

namespace quern::test {

uint64_t FloatRegister() { return _mm_getcsr(); }
void SetFloatRegister(uint64_t bits) { _mm_setcsr(bits); }

uint64_t StrangeFloatMode() { return _MM_ROUND_UP | _MM_FLUSH_ZERO_ON; }

}  // namespace quern::test
