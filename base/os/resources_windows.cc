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

Affinity OwnAffinity() {
  std::vector<USHORT> groups(GetMaximumProcessorGroupCount());
  USHORT count = groups.size();
  groups.resize(GetProcessGroupAffinity(GetCurrentProcess(), &count, groups.data()) ? count : 0);
  DWORD_PTR mask = 0, system_mask = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &mask, &system_mask);
  GROUP_AFFINITY own = {};
  GetThreadGroupAffinity(GetCurrentThread(), &own);
  // This function came with that change. Windows tells its version only to some applications.
  const bool threads_span_groups =
      GetProcAddress(GetModuleHandleW(L"kernel32.dll"), "GetProcessDefaultCpuSetMasks") != nullptr;
  return {groups, mask, own.Group, threads_span_groups};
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
  const int cores = std::max(CountCores(all, AllowedProcessors(OwnAffinity())), 1);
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
