#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/os/thread.h"

namespace quern::os {

struct Thread::State {
  std::thread thread;
};

Thread::Thread(std::function<void()> body, const char* name) : state_(std::make_shared<State>()) {
  // A new thread inherits the mask. Faults and the profiler's signal are meant for the thread.
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  const absl::Cleanup restore = [&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); };
  state_->thread = std::thread([body = std::move(body), name] {
    pthread_setname_np(pthread_self(), name);
    body();
  });
}

bool Thread::IsCurrent() const { return state_->thread.get_id() == std::this_thread::get_id(); }

void Thread::Join() { state_->thread.join(); }

void Thread::Detach() { state_->thread.detach(); }

void WaitWhileEqual(std::atomic<uint32_t>& word, uint32_t value) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, nullptr, nullptr, 0);
}

void WakeAll(std::atomic<uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

}  // namespace quern::os
