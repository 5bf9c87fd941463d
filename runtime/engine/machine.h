// What the operating system gives this process: processors, their state, and memory.

#ifndef QUERN_RUNTIME_ENGINE_MACHINE_H_
#define QUERN_RUNTIME_ENGINE_MACHINE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace quern {

inline constexpr size_t kCacheLine = 64;

// The least of the affinity mask and the cgroups' quotas.
int UsableCpus();

// The tightest quota, in processors and rounded up, of the cgroups that the file `membership` lists
// and of their ancestors under `root`.
std::optional<int> CgroupQuota(const std::string& membership, const std::string& root);

int64_t PhysicalMemory();

// Aligned to a cache line; null on failure. Large blocks get huge pages, which saves page faults
// when a model loads and TLB misses when it runs.
void* AllocateAligned(size_t size);
void FreeAligned(void* memory, size_t size);

// Changes in the child of a fork, where the parent's threads are gone.
uint32_t ForkCount();

// While it lives, the thread rounds to nearest, keeps denormals and traps nothing, whatever the
// application has set. Its own mode and flags then come back.
class StandardFloatMode {
 public:
  StandardFloatMode();
  StandardFloatMode(const StandardFloatMode&) = delete;
  ~StandardFloatMode();

 private:
  const unsigned applications_;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_ENGINE_MACHINE_H_
