#include "base/os/caches.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/os/kernel_file.h"

namespace quern::os {
namespace {

int64_t ReadNumber(const std::string& path) {
  return std::strtoll(ReadKernelFile(path).c_str(), nullptr, 10);
}

// In a mask of hexadecimal words, such as "00000000,0000000f".
int CountCpus(const std::string& mask) {
  int count = 0;
  for (const auto word : absl::StrSplit(mask, ',')) {
    count += std::popcount(std::strtoull(std::string(word).c_str(), nullptr, 16));
  }
  return count;
}

}  // namespace

CacheSizes CachesOfFastestCore(const std::string& root) {
  const auto capacity = [&](int cpu) {
    return ReadNumber(absl::StrCat(root, "/cpu", cpu, "/cpu_capacity"));
  };
  int fastest = 0;
  for (int cpu = 1; capacity(cpu) > 0; ++cpu) {
    if (capacity(cpu) > capacity(fastest)) fastest = cpu;
  }

  CacheSizes sizes = {};
  for (int index = 0;; ++index) {
    const std::string cache = absl::StrCat(root, "/cpu", fastest, "/cache/index", index);
    const int64_t level = ReadNumber(cache + "/level");
    if (level == 0) return sizes;
    if (ReadKernelFile(cache + "/type") == "Instruction") continue;
    const int64_t bytes = 1024 * ReadNumber(cache + "/size");  // Such as "64K".
    const int64_t share = bytes / std::max(CountCpus(ReadKernelFile(cache + "/shared_cpu_map")), 1);
    if (level == 1) sizes.l1_data = share;
    if (level == 2) sizes.l2 = share;
  }
}

}  // namespace quern::os
