// Counts what the libraries in this process ask of the system, and makes allocations fail. It
// stands in for operator new, malloc and pthread_mutex_lock.

#ifndef QUERN_RUNTIME_TESTS_METER_H_
#define QUERN_RUNTIME_TESTS_METER_H_

#include <cstdint>
#include <functional>

namespace quern::test {

// Sanitizers have their own malloc, make system calls, and hold freed memory back.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define QUERN_SANITIZED true
#else
#define QUERN_SANITIZED false
#endif
inline constexpr bool kSanitized = QUERN_SANITIZED;

struct Usage {
  int64_t allocations = 0, locks = 0, system_calls = 0;
};

// What a call uses on this thread. System calls are counted only if CanCountSystemCalls.
Usage UsageOf(const std::function<void()>& call);
bool CanCountSystemCalls();

// How many allocations there are during a call, on any thread.
int64_t AllocationsDuring(const std::function<void()>& call);

// What operator new has given out and not got back.
int64_t LiveBlocks();

// Lets so many more allocations by operator new succeed, on any thread, and then fails one; or with
// `and_later`, all from then on. Returns how many were still to succeed, which is negative once one
// has failed.
inline constexpr int64_t kNever = INT64_MAX;
int64_t FailAllocationAfter(int64_t successes, bool and_later = false);

}  // namespace quern::test

#endif  // QUERN_RUNTIME_TESTS_METER_H_
