#include "runtime/cancellation.h"

#include <chrono>
#include <utility>

namespace quern {
namespace {

// Too short for a person to notice, and long enough that waiting costs nothing.
constexpr std::chrono::milliseconds kPollingPeriod(10);

thread_local const int32_t* current_flag = nullptr;

}  // namespace

CancellationScope::CancellationScope(const int32_t* flag)
    : outer_(std::exchange(current_flag, flag)) {}

CancellationScope::~CancellationScope() { current_flag = outer_; }

const int32_t* CancellationScope::Flag() { return current_flag; }

Status CheckCancelled() {
  return IsSet(current_flag) ? Error(QUERN_CANCELLED, "cancelled while compiling") : OkStatus();
}

Status LockUnlessCancelled(std::unique_lock<os::ForkAwareMutex>& lock, const int32_t* flag) {
  while (!lock.try_lock_for(kPollingPeriod)) {
    if (IsSet(flag)) return Error(QUERN_CANCELLED, "cancelled while waiting for another instance");
  }
  return OkStatus();
}

}  // namespace quern
