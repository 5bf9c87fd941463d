#include "runtime/engine/machine.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <limits>
#include <new>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/ir/tensor.h"

namespace quern {
namespace {

constexpr size_t kPage = 4096;
constexpr size_t kHugePage = size_t{2} << 20;

std::atomic<uint32_t> fork_count = 0;

// The number in a file's word of that index, or 0 for "max", a missing file and the like.
int64_t NumberIn(const std::string& path, int index = 0) {
  std::ifstream file(path);
  std::string word;
  for (int i = 0; i <= index; ++i) file >> word;
  int64_t number = 0;
  return file && absl::SimpleAtoi(word, &number) ? number : 0;
}

std::optional<int> QuotaIn(const std::string& folder, bool unified) {
  const int64_t quota = NumberIn(folder + (unified ? "/cpu.max" : "/cpu.cfs_quota_us"));
  if (quota <= 0) return std::nullopt;
  const int64_t period =
      unified ? NumberIn(folder + "/cpu.max", 1) : NumberIn(folder + "/cpu.cfs_period_us");
  if (period <= 0) return std::nullopt;
  return DivideUp(quota, period);
}

}  // namespace

std::optional<int> CgroupQuota(const std::string& membership, const std::string& root) {
  std::optional<int> tightest;
  std::ifstream file(membership);
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const bool unified = fields[1].empty();
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    if (!unified && std::ranges::count(controllers, "cpu") == 0) continue;

    std::string folder = unified ? root : root + "/cpu";
    for (const std::string_view part : absl::StrSplit(fields[2], '/')) {
      folder.append("/").append(part);
      const std::optional<int> quota = QuotaIn(folder, unified);
      if (quota && (!tightest || quota < tightest)) tightest = quota;
    }
  }
  return tightest;
}

int UsableCpus() {
  cpu_set_t mask;
  const int cpus = sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask) : CPU_SETSIZE;
  return std::min(cpus, CgroupQuota("/proc/self/cgroup", "/sys/fs/cgroup").value_or(cpus));
}

int64_t PhysicalMemory() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

void* AllocateAligned(size_t size) {
  if (size < kHugePage) return operator new(size, std::align_val_t{kCacheLine}, std::nothrow);
  if (size > std::numeric_limits<int64_t>::max() / 2) return nullptr;

  // Maps a huge page too much, and trims both ends.
  const size_t length = RoundUp(size, kPage);
  void* mapping =
      mmap(nullptr, length + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const size_t lead = -reinterpret_cast<uintptr_t>(mapping) % kHugePage;
  std::byte* memory = static_cast<std::byte*>(mapping) + lead;
  if (lead != 0) munmap(mapping, lead);
  munmap(memory + length, kHugePage - lead);
  madvise(memory, length, MADV_HUGEPAGE);
  return memory;
}

void FreeAligned(void* memory, size_t size) {
  if (size < kHugePage) {
    operator delete(memory, std::align_val_t{kCacheLine});
  } else {
    munmap(memory, size);
  }
}

uint32_t ForkCount() {
  [[maybe_unused]] static const int kWatching =
      pthread_atfork(nullptr, nullptr, [] { ++fork_count; });
  return fork_count.load(std::memory_order_relaxed);
}

StandardFloatMode::StandardFloatMode() : applications_(_mm_getcsr()) { _mm_setcsr(_MM_MASK_MASK); }

StandardFloatMode::~StandardFloatMode() { _mm_setcsr(applications_); }

}  // namespace quern
