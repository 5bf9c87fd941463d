// How much of the machine this process may use.

#ifndef QUERN_BASE_OS_RESOURCES_H_
#define QUERN_BASE_OS_RESOURCES_H_

#include <cstdint>

namespace quern::os {

// The least of the fast cores in the affinity mask and the container's quota.
int UsableCores();

// The least of the machine's memory and the container's limit, in bytes.
int64_t UsableMemory();

// In bytes, as the system reports them: 0 or less if it does not.
struct CacheSizes {
  int64_t l1_data, l2;
};
CacheSizes GetCacheSizes();

}  // namespace quern::os

#endif  // QUERN_BASE_OS_RESOURCES_H_
