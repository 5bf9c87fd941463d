// Barriers share a readers' lock, and a fork takes it as the writer. Each library has its own.

#include <cxxabi.h>
#include <pthread.h>

#include <ctime>

#include "base/os/fork.h"

namespace quern::os {
namespace {

// A barrier may stand around foreign code, such as a driver's, which in turn may wait for something
// that the forking thread holds. So the fork goes ahead in the end.
constexpr time_t kMaxWaitSeconds = 1;

pthread_rwlock_t barriers = PTHREAD_RWLOCK_INITIALIZER;
thread_local int depth = 0;
thread_local bool is_writer = false;

void EnterBarrier() {
  if (depth++ == 0 && !is_writer) pthread_rwlock_rdlock(&barriers);
}

void LeaveBarrier() {
  if (--depth == 0 && !is_writer) pthread_rwlock_unlock(&barriers);
}

void BeforeFork() {
  timespec deadline = {};
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += kMaxWaitSeconds;
  is_writer = depth == 0 && pthread_rwlock_timedwrlock(&barriers, &deadline) == 0;
}

void AfterForkInParent() {
  if (is_writer) pthread_rwlock_unlock(&barriers);
  is_writer = false;
}

// The lock may count readers that are not here, and this thread has another id now.
void AfterForkInChild() {
  pthread_rwlock_init(&barriers, nullptr);
  is_writer = false;
  if (depth != 0) pthread_rwlock_rdlock(&barriers);
}

[[gnu::constructor]] void WatchForks() {
  pthread_atfork(BeforeFork, AfterForkInParent, AfterForkInChild);
}

}  // namespace

ForkBarrier::ForkBarrier() { EnterBarrier(); }

ForkBarrier::~ForkBarrier() { LeaveBarrier(); }

void AroundForks(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

// The compiler calls these around the initialiser of a function-local static, and the linker's
// --wrap sends those calls here.
extern "C" {

using __cxxabiv1::__guard;

int __real___cxa_guard_acquire(__guard* guard);
void __real___cxa_guard_release(__guard* guard);
void __real___cxa_guard_abort(__guard* guard);

int __wrap___cxa_guard_acquire(__guard* guard) {
  EnterBarrier();
  const int must_initialise = __real___cxa_guard_acquire(guard);
  if (must_initialise == 0) LeaveBarrier();
  return must_initialise;
}

void __wrap___cxa_guard_release(__guard* guard) {
  __real___cxa_guard_release(guard);
  LeaveBarrier();
}

void __wrap___cxa_guard_abort(__guard* guard) {
  __real___cxa_guard_abort(guard);
  LeaveBarrier();
}

}  // extern "C"

}  // namespace quern::os
