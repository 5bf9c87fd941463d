// Keeps the child of a fork from waiting for a thread that it does not have.
//
// A child has only the thread that forked, so a lock that another thread held stays held for ever.
// Every lock that a child can meet is therefore of one of two kinds:
//   - held briefly, with no call to the application: a BriefLock, which a fork waits for;
//   - held for a compilation or a run: a ForkAwareMutex, which the child finds abandoned.
// A fork also waits for the initialisers of function-local statics, in whatever links this target.
// Windows has no fork, so there these are plain locks.

#ifndef QUERN_BASE_OS_FORK_H_
#define QUERN_BASE_OS_FORK_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>

namespace quern::os {

// While one lives, a fork on another thread waits, for at most a second. They may nest.
class ForkBarrier {
 public:
  ForkBarrier();
  ForkBarrier(const ForkBarrier&) = delete;
  ~ForkBarrier();
};

// Has each fork call these, for good: the first before it, and the others after it.
void AroundForks(void (*before)(), void (*in_parent)(), void (*in_child)());

class BriefLock {
 public:
  explicit BriefLock(std::mutex& mutex) : lock_(mutex) {}

 private:
  const ForkBarrier barrier_;
  const std::lock_guard<std::mutex> lock_;
};

class ForkAwareMutex {
 public:
  // Whether it was in use when this process was forked. What it guards may then be half changed.
  bool abandoned() const;

  // If it is abandoned, these throw the std::system_error owner_dead, which Guard reports.
  void lock();
  bool try_lock_for(std::chrono::milliseconds time);

  bool try_lock();
  void unlock();

 private:
  bool AddUser();

  std::timed_mutex mutex_;
  // The low half counts the threads that hold it or wait for it; the high half is their ForkCount.
  std::atomic<uint64_t> users_ = 0;
};

}  // namespace quern::os

#endif  // QUERN_BASE_OS_FORK_H_
