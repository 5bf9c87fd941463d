#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include "base/os/cgroups.h"
#include "base/os/resources.h"

namespace quern::os {

int UsableCpus() {
  cpu_set_t mask;
  const int cpus = sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask) : CPU_SETSIZE;
  return std::min<int64_t>(cpus, Cgroups().CpuQuota().value_or(cpus));
}

int64_t UsableMemory() {
  const int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(memory, Cgroups().MemoryLimit().value_or(memory));
}

CacheSizes GetCacheSizes() {
  return {sysconf(_SC_LEVEL1_DCACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE)};
}

}  // namespace quern::os
