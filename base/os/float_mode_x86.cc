#include <xmmintrin.h>

#include "base/os/float_mode.h"

namespace quern::os {

ScopedFloatMode::ScopedFloatMode(Denormals denormals) : saved_(_mm_getcsr()) {
  _mm_setcsr(_MM_MASK_MASK | (denormals == Denormals::kFlushResults ? _MM_FLUSH_ZERO_ON : 0));
}

ScopedFloatMode::~ScopedFloatMode() { _mm_setcsr(saved_); }

}  // namespace quern::os
