#include "base/os/cores.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/os/kernel_file.h"

namespace quern::os {
namespace {

// Of the fastest core's speed. Arm's little cores and Intel's low-power ones lie below this, and
// Arm's middle cores and Intel's efficient ones above.
constexpr double kLeastSpeed = 0.6;

struct Core {
  std::string siblings;
  double capacity, clock;  // 0 where the system does not say.
};

}  // namespace

int CountFastCores(std::span<const int> cpus, const std::string& root) {
  std::vector<Core> cores;
  double most_capacity = 0, most_clock = 0;
  for (const int cpu : cpus) {
    const auto read = [&](const char* file) {
      return ReadKernelFile(absl::StrCat(root, "/cpu", cpu, file));
    };
    const auto number = [&](const char* file) -> double {
      return std::strtoll(read(file).c_str(), nullptr, 10);
    };
    const std::string siblings = read("/topology/thread_siblings_list");
    if (!siblings.empty() && std::ranges::count(cores, siblings, &Core::siblings) > 0) continue;
    cores.push_back({siblings, number("/cpu_capacity"), number("/cpufreq/cpuinfo_max_freq")});
    most_capacity = std::max(most_capacity, cores.back().capacity);
    most_clock = std::max(most_clock, cores.back().clock);
  }
  const auto is_fast = [](double speed, double most) {
    return speed == 0 || speed >= kLeastSpeed * most;
  };
  return std::max<int>(1, std::ranges::count_if(cores, [&](const Core& core) {
                         return is_fast(core.capacity, most_capacity) &&
                                is_fast(core.clock, most_clock);
                       }));
}

}  // namespace quern::os
