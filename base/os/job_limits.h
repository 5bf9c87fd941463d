// What Windows' processor groups, affinity masks and job objects leave a process.

#ifndef QUERN_BASE_OS_JOB_LIMITS_H_
#define QUERN_BASE_OS_JOB_LIMITS_H_

#include <windows.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace quern::os {

// A group has at most 64 processors.
struct Affinity {
  std::vector<USHORT> groups;  // In which the process has threads, or may have them.
  KAFFINITY mask;              // Of use only if that is one.
  USHORT own_group;            // The calling thread's.
  bool threads_span_groups;    // From Windows 11 on. Before, one stays in its creator's group.
};

// Where the threads that this one starts may run.
std::vector<GROUP_AFFINITY> AllowedProcessors(const Affinity& process);

// How many cores have a processor among those allowed. Hyperthreads count once.
int CountCores(std::span<const GROUP_AFFINITY> cores, std::span<const GROUP_AFFINITY> allowed);

// In processors, of which the machine has so many, rounded up.
std::optional<int64_t> CpuQuota(const JOBOBJECT_CPU_RATE_CONTROL_INFORMATION& job, int processors);

// In bytes.
std::optional<int64_t> MemoryLimit(const JOBOBJECT_EXTENDED_LIMIT_INFORMATION& job);

}  // namespace quern::os

#endif  // QUERN_BASE_OS_JOB_LIMITS_H_
