#include "base/os/cgroups.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/os/kernel_file.h"

namespace quern::os {
namespace {

using Limit = std::optional<int64_t>;

// The positive number in a file's word of that index; nothing for "max", -1 or a missing file.
Limit NumberIn(const std::string& path, size_t index = 0) {
  const std::vector<std::string> words = absl::StrSplit(ReadKernelFile(path), ' ');
  int64_t number = 0;
  const bool parsed = index < words.size() && absl::SimpleAtoi(words[index], &number);
  return parsed && number > 0 ? Limit(number) : std::nullopt;
}

// `limit_in` reads one group's folder; `unified` means version 2.
Limit Tightest(const Cgroups& cgroups, std::string_view controller,
               Limit (*limit_in)(const std::string& folder, bool unified)) {
  Limit tightest;
  const std::string membership = ReadKernelFile(cgroups.membership);
  for (const std::string_view line : absl::StrSplit(membership, '\n')) {  // "ID:CONTROLLERS:PATH"
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const bool unified = fields[1].empty();
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    if (!unified && std::ranges::count(controllers, controller) == 0) continue;

    std::string folder = unified ? cgroups.root : absl::StrCat(cgroups.root, "/", controller);
    for (const std::string_view part : absl::StrSplit(fields[2], '/')) {
      folder.append("/").append(part);
      const Limit limit = limit_in(folder, unified);
      if (limit && (!tightest || limit < tightest)) tightest = limit;
    }
  }
  return tightest;
}

}  // namespace

Limit Cgroups::CpuQuota() const {
  return Tightest(*this, "cpu", [](const std::string& folder, bool unified) -> Limit {
    const Limit quota = NumberIn(folder + (unified ? "/cpu.max" : "/cpu.cfs_quota_us"));
    if (!quota) return std::nullopt;
    const Limit period =
        unified ? NumberIn(folder + "/cpu.max", 1) : NumberIn(folder + "/cpu.cfs_period_us");
    return period ? Limit((*quota - 1) / *period + 1) : std::nullopt;
  });
}

Limit Cgroups::MemoryLimit() const {
  return Tightest(*this, "memory", [](const std::string& folder, bool unified) {
    return NumberIn(folder + (unified ? "/memory.max" : "/memory.limit_in_bytes"));
  });
}

}  // namespace quern::os
