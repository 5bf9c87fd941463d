#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/os/cgroups.h"
#include "base/os/cores.h"
#include "base/os/resources.h"

namespace quern::os {

int UsableCores() {
  cpu_set_t mask;
  const bool has_mask = sched_getaffinity(0, sizeof(mask), &mask) == 0;
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!has_mask || CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  const int cores = CountFastCores(cpus);
  return std::min<int64_t>(cores, Cgroups().CpuQuota().value_or(cores));
}

int64_t UsableMemory() {
  const int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(memory, Cgroups().MemoryLimit().value_or(memory));
}

CacheSizes GetCacheSizes() {
  return {sysconf(_SC_LEVEL1_DCACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE)};
}

}  // namespace quern::os
