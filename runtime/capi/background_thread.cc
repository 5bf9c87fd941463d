#include "runtime/capi/background_thread.h"

#include <condition_variable>
#include <mutex>
#include <utility>

#include "base/os/process.h"
#include "base/os/thread.h"

namespace quern {

struct BackgroundThread::State {
  void Serve() {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return next != nullptr || stopping; });
      if (next == nullptr) return;
      working = true;
      DoJobs(lock);
      working = false;
      changed.notify_all();
    }
  }

  void DoJobs(std::unique_lock<std::mutex>& lock) {
    while (const std::function<void()> job = std::exchange(next, nullptr)) {
      lock.unlock();
      job();
      lock.lock();
    }
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::function<void()> next;
  bool working = false, stopping = false;
  os::Thread thread;
  const uint32_t fork_count = os::ForkCount();
};

// The thread holds its own state, which in the child of a fork is therefore never destroyed.
bool BackgroundThread::HasThread() const {
  return state_ != nullptr && state_->fork_count == os::ForkCount();
}

BackgroundThread::~BackgroundThread() {
  if (!HasThread()) return;
  {
    const std::lock_guard lock(state_->mutex);
    state_->stopping = true;
  }
  state_->changed.notify_all();
  if (state_->thread.IsCurrent()) {
    state_->thread.Detach();
  } else {
    state_->thread.Join();
  }
}

void BackgroundThread::Post(std::function<void()> job) {
  if (!HasThread()) {
    auto started = std::make_shared<State>();
    started->thread = os::Thread([started] { started->Serve(); });
    state_ = std::move(started);
  }
  // Once the lock is free, the job may destroy this object.
  const std::shared_ptr<State> state = state_;
  const std::lock_guard lock(state->mutex);
  state->next = std::move(job);
  state->changed.notify_all();
}

void BackgroundThread::Wait() {
  if (!HasThread()) return;
  const std::shared_ptr<State> state = state_;
  std::unique_lock lock(state->mutex);
  if (state->thread.IsCurrent()) return state->DoJobs(lock);
  state->changed.wait(lock, [&] { return state->next == nullptr && !state->working; });
}

}  // namespace quern
