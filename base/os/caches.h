// The caches as Linux's sysfs has them. On Arm, the C library knows none.

#ifndef QUERN_BASE_OS_CACHES_H_
#define QUERN_BASE_OS_CACHES_H_

#include <string>

#include "base/os/resources.h"

namespace quern::os {

// Threads go to the fast cores (see cores.h), so work is blocked for those. A cache that several
// share counts by one's part of it.
CacheSizes CachesOfFastestCore(const std::string& root = "/sys/devices/system/cpu");

}  // namespace quern::os

#endif  // QUERN_BASE_OS_CACHES_H_
