#include "runtime/capi/errands.h"

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "base/os/process.h"
#include "base/os/thread.h"

namespace quern {

struct Errands::Thread {
  void Serve() {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return next != nullptr || dismissed; });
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

  bool IsCurrent() const { return thread.get_id() == std::this_thread::get_id(); }

  std::mutex mutex;
  std::condition_variable changed;
  std::function<void()> next;
  bool working = false, dismissed = false;
  std::thread thread;
  const uint32_t fork_count = os::ForkCount();
};

// The thread holds its own state, which in the child of a fork is therefore never destroyed.
bool Errands::HasThread() const {
  return thread_ != nullptr && thread_->fork_count == os::ForkCount();
}

Errands::~Errands() {
  if (!HasThread()) return;
  {
    const std::lock_guard lock(thread_->mutex);
    thread_->dismissed = true;
  }
  thread_->changed.notify_all();
  if (thread_->IsCurrent()) {
    thread_->thread.detach();
  } else {
    thread_->thread.join();
  }
}

void Errands::Post(std::function<void()> job) {
  if (!HasThread()) {
    auto started = std::make_shared<Thread>();
    started->thread = os::StartThread([started] { started->Serve(); });
    thread_ = std::move(started);
  }
  // Once the lock is free, the job may destroy this object.
  const std::shared_ptr<Thread> thread = thread_;
  const std::lock_guard lock(thread->mutex);
  thread->next = std::move(job);
  thread->changed.notify_all();
}

void Errands::Wait() {
  if (!HasThread()) return;
  const std::shared_ptr<Thread> thread = thread_;
  std::unique_lock lock(thread->mutex);
  if (thread->IsCurrent()) return thread->DoJobs(lock);
  thread->changed.wait(lock, [&] { return thread->next == nullptr && !thread->working; });
}

}  // namespace quern
