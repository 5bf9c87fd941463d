// A thread needs the loader's lock to start and to exit. That lock is held while a DLL's static
// objects are destroyed, and one of them may own an engine. So joining waits only for the body. The
// thread exits later, through code that is never unloaded.

#include <system_error>
#include <utility>

#include "base/os/thread.h"
#include "base/os/windows_api.h"

namespace quern::os {
namespace {

// As on Linux. The default is the application's, and often 1 MB.
constexpr size_t kStackBytes = size_t{8} << 20;

[[noreturn]] void ThrowLastError() {
  throw std::system_error(static_cast<int>(GetLastError()), std::system_category());
}

}  // namespace

struct Thread::State {
  ~State() {
    for (HANDLE handle : {body_ended, thread}) {
      if (handle != nullptr) CloseHandle(handle);
    }
  }

  static DWORD WINAPI Run(void* argument) noexcept {
    const std::shared_ptr<State> state = std::move(static_cast<State*>(argument)->for_thread);
    if (state->body_taken.exchange(true)) return 0;
    SetThreadDescription(GetCurrentThread(), state->name.c_str());
    std::exchange(state->body, nullptr)();
    SetEvent(state->body_ended);
    return 0;
  }

  std::function<void()> body;
  std::wstring name;
  std::shared_ptr<State> for_thread;
  std::atomic<bool> body_taken = false;
  HANDLE body_ended = nullptr, thread = nullptr;
  DWORD id = 0;
};

Thread::Thread(std::function<void()> body, const char* name) : state_(std::make_shared<State>()) {
  state_->body = std::move(body);
  state_->name = Wide(name);
  state_->body_ended = CreateEventW(nullptr, TRUE, FALSE, nullptr);
  if (state_->body_ended == nullptr) ThrowLastError();
  state_->for_thread = state_;
  state_->thread = CreateThread(nullptr, kStackBytes, State::Run, state_.get(),
                                STACK_SIZE_PARAM_IS_A_RESERVATION, &state_->id);
  if (state_->thread != nullptr) return;
  state_->for_thread = nullptr;
  ThrowLastError();
}

bool Thread::IsCurrent() const { return state_->id == GetCurrentThreadId(); }

// At the process's exit, Windows has ended the thread in the midst of its body.
void Thread::Join() {
  if (state_->body_taken.exchange(true)) {
    const HANDLE either[] = {state_->body_ended, state_->thread};
    WaitForMultipleObjects(std::size(either), either, FALSE, INFINITE);
  } else {
    state_->body = nullptr;
  }
}

void Thread::Detach() { state_ = nullptr; }

void WaitWhileEqual(std::atomic<uint32_t>& word, uint32_t value) {
  WaitOnAddress(&word, &value, sizeof(value), INFINITE);
}

void WakeAll(std::atomic<uint32_t>& word) { WakeByAddressAll(&word); }

}  // namespace quern::os
