#include <algorithm>

#include "base/os/job_limits.h"

namespace quern::os {

std::vector<GROUP_AFFINITY> AllowedProcessors(const Affinity& process) {
  if (process.groups.size() <= 1) return {{process.mask, process.own_group, {}}};
  std::vector<GROUP_AFFINITY> allowed;
  for (const USHORT group : process.groups) {
    if (process.threads_span_groups || group == process.own_group) {
      allowed.push_back({~KAFFINITY{0}, group, {}});
    }
  }
  return allowed;
}

int CountCores(std::span<const GROUP_AFFINITY> cores, std::span<const GROUP_AFFINITY> allowed) {
  return std::ranges::count_if(cores, [&](const GROUP_AFFINITY& core) {
    return std::ranges::any_of(allowed, [&](const GROUP_AFFINITY& some) {
      return some.Group == core.Group && (some.Mask & core.Mask) != 0;
    });
  });
}

// A rate is in ten-thousandths of the whole machine. Other rates than these only share out a busy
// one.
std::optional<int64_t> CpuQuota(const JOBOBJECT_CPU_RATE_CONTROL_INFORMATION& job, int processors) {
  constexpr DWORD kMinMaxRate = 0x10;  // MinGW lacks it, and its MaxRate in CpuRate's upper half.
  constexpr int64_t kWhole = 10'000;
  const DWORD flags = job.ControlFlags;
  int64_t rate = 0;
  if (flags & kMinMaxRate) {
    rate = job.CpuRate >> 16;
  } else if ((flags & JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP) &&
             !(flags & JOB_OBJECT_CPU_RATE_CONTROL_WEIGHT_BASED)) {
    rate = job.CpuRate;
  }
  if (!(flags & JOB_OBJECT_CPU_RATE_CONTROL_ENABLE) || rate == 0) return std::nullopt;
  return (rate * processors + kWhole - 1) / kWhole;
}

std::optional<int64_t> MemoryLimit(const JOBOBJECT_EXTENDED_LIMIT_INFORMATION& job) {
  const DWORD flags = job.BasicLimitInformation.LimitFlags;
  const size_t limit =
      std::min(flags & JOB_OBJECT_LIMIT_JOB_MEMORY ? job.JobMemoryLimit : SIZE_MAX,
               flags & JOB_OBJECT_LIMIT_PROCESS_MEMORY ? job.ProcessMemoryLimit : SIZE_MAX);
  return limit <= INT64_MAX ? std::optional<int64_t>(limit) : std::nullopt;
}

}  // namespace quern::os
