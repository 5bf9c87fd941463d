// The limits that Linux's control groups, of version 1 or 2, put on a process. A group is bound by
// its ancestors' limits too, so each figure is the tightest on the way to the root.

#ifndef QUERN_BASE_OS_CGROUPS_H_
#define QUERN_BASE_OS_CGROUPS_H_

#include <cstdint>
#include <optional>
#include <string>

namespace quern::os {

struct Cgroups {
  // In processors, rounded up.
  std::optional<int64_t> CpuQuota() const;

  // In bytes. Version 1 gives a huge number for no limit.
  std::optional<int64_t> MemoryLimit() const;

  std::string membership = "/proc/self/cgroup";  // The file that lists the process's groups.
  std::string root = "/sys/fs/cgroup";
};

}  // namespace quern::os

#endif  // QUERN_BASE_OS_CGROUPS_H_
