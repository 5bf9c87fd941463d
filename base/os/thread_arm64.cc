#include "base/os/thread.h"

namespace quern::os {

// `yield` takes no time on most cores, but callers count on a short wait.
void SpinPause() { asm volatile("isb"); }

}  // namespace quern::os
