// What Windows' processor groups, affinity masks and job objects leave a process.

#ifndef QUERN_BASE_OS_JOB_LIMITS_H_
#define QUERN_BASE_OS_JOB_LIMITS_H_

#include <windows.h>

#include <cstdint>
#include <optional>
#include <span>

namespace quern::os {

// How many cores have a processor among those allowed. Hyperthreads count once.
int CountCores(std::span<const GROUP_AFFINITY> cores, std::span<const GROUP_AFFINITY> allowed);

// In processors, of which the machine has so many, rounded up.
std::optional<int64_t> CpuQuota(const JOBOBJECT_CPU_RATE_CONTROL_INFORMATION& job, int processors);

// In bytes.
std::optional<int64_t> MemoryLimit(const JOBOBJECT_EXTENDED_LIMIT_INFORMATION& job);

}  // namespace quern::os

#endif  // QUERN_BASE_OS_JOB_LIMITS_H_
