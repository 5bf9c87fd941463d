// Threads that go through many short phases together. A phase is divided into parts, and begins
// when all parts of the phase before are done.
//
// A barrier would not do, because the host may run the threads' tasks one after another. Instead,
// each part of each phase is claimed. A thread claims its own part first, which keeps that part's
// data in one cache, and then any part that nobody has claimed. So it waits only for work that is
// under way, any one thread finishes the job alone, and others may join or leave at any time.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_LOCKSTEP_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_LOCKSTEP_H_

#include <atomic>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"

namespace quern::cpu_jit {

// How many phases of a part have been begun and finished. The other threads poll `done`. They
// seldom look at `claimed`, so on a line of its own it stays in its owner's cache.
struct PartProgress {
  alignas(64) std::atomic<int64_t> claimed = 0;
  alignas(64) std::atomic<int64_t> done = 0;
};

// Returns when all phases are done, or when `work` has returned false on this thread. Unless it has
// to wait for another thread, it makes no system call.
void RunInLockstep(std::span<PartProgress> parts, int64_t own_part, int64_t phases,
                   absl::FunctionRef<bool(int64_t phase, int64_t part)> work);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_LOCKSTEP_H_
