#include "integrations/onnxruntime/watchdog.h"

#include <algorithm>
#include <chrono>

#include "base/os/fork.h"
#include "base/os/thread.h"

namespace quern::ort {
namespace {

// Each poll takes a core from the run for some microseconds.
constexpr std::chrono::milliseconds kPeriod(20);
constexpr int kMostIdlePolls = 50;

}  // namespace

Watchdog::Scope::Scope(const void* session, quern_instance* instance)
    : session_(session), instance_(instance) {
  Watchdog& watchdog = Get();
  const std::lock_guard lock(watchdog.mutex_);
  if (!watchdog.polling_) {
    os::Thread([&watchdog] { watchdog.Poll(); }, "quern-watchdog").Detach();
    watchdog.polling_ = true;
  }
  watchdog.idle_polls_ = 0;
  watchdog.scopes_.push_back(this);
}

Watchdog::Scope::~Scope() {
  const std::lock_guard lock(Get().mutex_);
  std::erase(Get().scopes_, this);
}

Watchdog& Watchdog::Get() {
  static Watchdog& watchdog = *new Watchdog;  // Its thread may outlive main.
  return watchdog;
}

// A forked child has none of the other threads, and so none of their runs.
Watchdog::Watchdog() {
  os::AroundForks([] { Get().mutex_.lock(); }, [] { Get().mutex_.unlock(); },
                  [] {
                    Watchdog& watchdog = Get();
                    watchdog.runs_.clear();
                    watchdog.scopes_.clear();
                    watchdog.polling_ = false;
                    watchdog.mutex_.unlock();
                  });
}

void Watchdog::BeginRun(const void* session, const bool* terminate) {
  const std::lock_guard lock(mutex_);
  runs_.push_back({session, std::this_thread::get_id(), terminate});
}

void Watchdog::EndRun(const void* session) {
  const std::lock_guard lock(mutex_);
  std::erase_if(runs_, [&](const Run& run) {
    return run.session == session && run.thread == std::this_thread::get_id();
  });
}

// An instance forgets a cancellation that comes between two calls, but the next poll repeats it.
void Watchdog::Poll() {
  std::unique_lock lock(mutex_);
  while (idle_polls_ < kMostIdlePolls) {
    lock.unlock();
    std::this_thread::sleep_for(kPeriod);
    lock.lock();
    if (scopes_.empty()) ++idle_polls_;
    for (const Scope* scope : scopes_) {
      if (IsTerminated(*scope)) quern_instance_cancel(scope->instance_);
    }
  }
  polling_ = false;
}

// In the parallel execution mode, a node may be computed on another thread than its run's. Then it
// may belong to any of the session's runs, and is cancelled only if they all are terminated.
bool Watchdog::IsTerminated(const Scope& scope) const {
  bool any = false, all = true;
  for (const Run& run : runs_) {
    if (run.session != scope.session_) continue;
    const bool terminated = __atomic_load_n(run.terminate, __ATOMIC_RELAXED);
    if (run.thread == scope.thread_) return terminated;
    any |= terminated;
    all &= terminated;
  }
  return any && all;
}

}  // namespace quern::ort
