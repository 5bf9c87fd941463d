#include "plugins/cpu_jit/steps/lockstep.h"

#include <algorithm>
#include <thread>

#include "base/os/thread.h"

namespace quern::cpu_jit {
namespace {

// A microsecond or two. Threads that keep pace finish their parts closer together than that.
constexpr int kSpinsBeforeStealing = 64;

// Some tens of microseconds. A thread that is later than that may be waiting for this one's core.
constexpr int kSpinsBeforeYielding = 2048;

bool IsDoneWithin(int spins, const PartProgress& part, int64_t phase) {
  while (part.done.load(std::memory_order_acquire) <= phase) {
    if (spins-- == 0) return false;
    os::SpinPause();
  }
  return true;
}

bool Claim(PartProgress& part, int64_t phase) {
  return part.claimed.load(std::memory_order_relaxed) == phase &&
         part.claimed.compare_exchange_strong(phase, phase + 1, std::memory_order_relaxed);
}

}  // namespace

void RunInLockstep(std::span<PartProgress> parts, int64_t own_part, int64_t phases,
                   absl::FunctionRef<bool(int64_t phase, int64_t part)> work) {
  const int64_t count = std::ssize(parts);
  // A thread that comes late skips to the last phase that is known to have begun.
  int64_t phase = std::max<int64_t>(parts[own_part].done.load(std::memory_order_acquire) - 1, 0);
  for (bool all_present = false; phase < phases; ++phase) {
    bool stole = false;
    for (int64_t turn = 0, index = own_part; turn < count; ++turn, ++index) {
      if (index == count) index = 0;
      PartProgress& part = parts[index];
      if (turn > 0 && all_present && IsDoneWithin(kSpinsBeforeStealing, part, phase)) continue;
      if (!Claim(part, phase)) continue;
      stole |= turn > 0;
      const bool goes_on = work(phase, index);
      part.done.store(phase + 1, std::memory_order_release);
      if (!goes_on) return;
    }
    all_present = !stole;
    for (const PartProgress& part : parts) {
      while (!IsDoneWithin(kSpinsBeforeYielding, part, phase)) std::this_thread::yield();
    }
  }
}

}  // namespace quern::cpu_jit
