#include "runtime/tests/meter.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <ucontext.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <new>

namespace quern::test {
namespace {

thread_local Usage usage;
std::atomic<int64_t> allocations = 0, live_blocks = 0, successes_left = kNever;
std::atomic<bool> failure_lasts = false;

// While it says to block, the kernel turns this thread's system calls into SIGSYS.
thread_local volatile char dispatch = SYSCALL_DISPATCH_FILTER_ALLOW;

// Counts the first, and has it made again.
void OnSystemCall(int /*signal*/, siginfo_t* /*info*/, void* context) {
  constexpr int kInstructionSize = 2;
  dispatch = SYSCALL_DISPATCH_FILTER_ALLOW;
  ++usage.system_calls;
  static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP] -= kInstructionSize;
}

void CountAllocation() {
  ++usage.allocations;
  allocations.fetch_add(1, std::memory_order_relaxed);
}

// The counters are relaxed, so that they hide no race from ThreadSanitizer.
void* TryNew(size_t size, std::align_val_t alignment = std::align_val_t{16}) noexcept {
  const int64_t left = successes_left.fetch_sub(1, std::memory_order_relaxed);
  if (left == 0 || (left < 0 && failure_lasts)) return nullptr;
  void* memory = nullptr;
  if (posix_memalign(&memory, static_cast<size_t>(alignment), size) != 0) return nullptr;
  CountAllocation();
  live_blocks.fetch_add(1, std::memory_order_relaxed);
  return memory;
}

void* OrThrow(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

void Delete(void* memory) noexcept {
  live_blocks.fetch_sub(memory != nullptr, std::memory_order_relaxed);
  std::free(memory);
}

}  // namespace

bool CanCountSystemCalls() {
  return !kSanitized && prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0) == 0;
}

Usage UsageOf(const std::function<void()>& call) {
  if (CanCountSystemCalls()) {
    struct sigaction action = {};
    action.sa_sigaction = OnSystemCall;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGSYS, &action, nullptr);
    prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &dispatch);
  }
  usage = {};
  dispatch = SYSCALL_DISPATCH_FILTER_BLOCK;
  call();
  dispatch = SYSCALL_DISPATCH_FILTER_ALLOW;
  return usage;
}

int64_t AllocationsDuring(const std::function<void()>& call) {
  const int64_t before = allocations;
  call();
  return allocations - before;
}

int64_t LiveBlocks() { return live_blocks; }

int64_t FailAllocationAfter(int64_t successes, bool and_later) {
  failure_lasts = and_later;
  return successes_left.exchange(successes);
}

}  // namespace quern::test

using quern::test::Delete;
using quern::test::OrThrow;
using quern::test::TryNew;
using std::align_val_t;
using std::nothrow_t;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void* operator new(size_t size) { return OrThrow(TryNew(size)); }
void* operator new[](size_t size) { return OrThrow(TryNew(size)); }
void* operator new(size_t size, align_val_t to) { return OrThrow(TryNew(size, to)); }
void* operator new[](size_t size, align_val_t to) { return OrThrow(TryNew(size, to)); }
void* operator new(size_t size, const nothrow_t&) noexcept { return TryNew(size); }
void* operator new(size_t size, align_val_t to, const nothrow_t&) noexcept {
  return TryNew(size, to);
}
void operator delete(void* memory) noexcept { Delete(memory); }
void operator delete[](void* memory) noexcept { Delete(memory); }
void operator delete(void* memory, size_t) noexcept { Delete(memory); }
void operator delete[](void* memory, size_t) noexcept { Delete(memory); }
void operator delete(void* memory, align_val_t) noexcept { Delete(memory); }
void operator delete[](void* memory, align_val_t) noexcept { Delete(memory); }
void operator delete(void* memory, size_t, align_val_t) noexcept { Delete(memory); }

#if !QUERN_SANITIZED
extern "C" {

void* __libc_malloc(size_t size);

[[gnu::visibility("default")]] void* malloc(size_t size) noexcept {
  quern::test::CountAllocation();
  return __libc_malloc(size);
}

[[gnu::visibility("default")]] int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static void* const kNext = dlsym(RTLD_NEXT, "pthread_mutex_lock");
  ++quern::test::usage.locks;
  return reinterpret_cast<decltype(&pthread_mutex_lock)>(kNext)(mutex);
}
}
#endif
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
