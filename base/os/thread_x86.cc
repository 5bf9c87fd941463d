#include "base/os/thread.h"

namespace quern::os {

void SpinPause() { __builtin_ia32_pause(); }

}  // namespace quern::os
