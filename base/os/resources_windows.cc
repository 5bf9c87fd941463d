#include <windows.h>

#include <algorithm>
#include <cstddef>
#include <vector>

#include "base/os/job_limits.h"
#include "base/os/resources.h"

namespace quern::os {
namespace {

using Record = SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX;

// Of the whole machine, whichever groups this process has. The records differ in size.
template <typename Visit>
void ForEachRecord(LOGICAL_PROCESSOR_RELATIONSHIP kind, Visit visit) {
  DWORD size = 0;
  GetLogicalProcessorInformationEx(kind, nullptr, &size);
  std::vector<std::byte> bytes(size);
  const auto record = [&](size_t at) { return reinterpret_cast<Record*>(bytes.data() + at); };
  if (!GetLogicalProcessorInformationEx(kind, record(0), &size)) return;
  for (size_t at = 0; at < size; at += record(at)->Size) visit(*record(at));
}

// A group has at most 64 processors. Windows 10 keeps a process to one group, and Windows 11 gives
// it all. Only within one group can it have a mask.
std::vector<GROUP_AFFINITY> AllowedProcessors() {
  USHORT groups[64], count = std::size(groups);
  if (!GetProcessGroupAffinity(GetCurrentProcess(), &count, groups)) count = 0;
  std::vector<GROUP_AFFINITY> allowed;
  if (count > 1) {
    for (const USHORT group : std::span(groups, count))
      allowed.push_back({~KAFFINITY{0}, group, {}});
  } else {
    GROUP_AFFINITY& own = allowed.emplace_back();
    DWORD_PTR system_mask = 0;
    GetThreadGroupAffinity(GetCurrentThread(), &own);
    GetProcessAffinityMask(GetCurrentProcess(), &own.Mask, &system_mask);
  }
  return allowed;
}

// Zeros, which are no limit, if the process is in no job.
template <typename Information>
Information OfOwnJob(JOBOBJECTINFOCLASS kind) {
  Information information = {};
  QueryInformationJobObject(nullptr, kind, &information, sizeof(information), nullptr);
  return information;
}

}  // namespace

// Windows ranks kinds of core, but does not say how slow one is, so all count.
int UsableCores() {
  std::vector<GROUP_AFFINITY> all;
  ForEachRecord(RelationProcessorCore,
                [&](const Record& core) { all.push_back(core.Processor.GroupMask[0]); });
  const int cores = std::max(CountCores(all, AllowedProcessors()), 1);
  const auto job =
      OfOwnJob<JOBOBJECT_CPU_RATE_CONTROL_INFORMATION>(JobObjectCpuRateControlInformation);
  const auto quota = CpuQuota(job, GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
  return std::min<int64_t>(cores, quota.value_or(cores));
}

int64_t UsableMemory() {
  MEMORYSTATUSEX status = {};
  status.dwLength = sizeof(status);
  GlobalMemoryStatusEx(&status);
  const auto memory = static_cast<int64_t>(status.ullTotalPhys);
  const auto job =
      OfOwnJob<JOBOBJECT_EXTENDED_LIMIT_INFORMATION>(JobObjectExtendedLimitInformation);
  return std::min(memory, MemoryLimit(job).value_or(memory));
}

// The first core's.
CacheSizes GetCacheSizes() {
  CacheSizes sizes = {};
  ForEachRecord(RelationCache, [&](const Record& record) {
    const CACHE_RELATIONSHIP& cache = record.Cache;
    if (cache.Type == CacheInstruction || cache.Level > 2) return;
    int64_t& size = cache.Level == 1 ? sizes.l1_data : sizes.l2;
    if (size == 0) size = cache.CacheSize;
  });
  return sizes;
}

}  // namespace quern::os
