#include "runtime/tests/meter.h"

#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <ucontext.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <new>
#include <span>
#include <string_view>

namespace quern::test {
namespace {

thread_local Usage usage;
std::atomic<int64_t> allocations = 0, live_blocks = 0, successes_left = kNever;
std::atomic<bool> failure_lasts = false;

// Linux 5.11's syscall user dispatch, which is newer than the headers that quern is built with.
constexpr int kSetDispatch = 59, kDispatchOff = 0, kDispatchOn = 1;
constexpr char kAllow = 0, kBlock = 1;

// While it says to block, the kernel turns this thread's system calls into SIGSYS.
thread_local volatile char dispatch = kAllow;

// Counts the first, and has it made again.
void OnSystemCall(int /*signal*/, siginfo_t* /*info*/, void* context) {
  constexpr int kInstructionSize = 2;
  dispatch = kAllow;
  ++usage.system_calls;
  static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP] -= kInstructionSize;
}

void CountAllocation() {
  ++usage.allocations;
  allocations.fetch_add(1, std::memory_order_relaxed);
}

// Whether operator new may have its block. The counters are relaxed, so that they hide no race
// from ThreadSanitizer.
bool GrantBlock() {
  const int64_t left = successes_left.fetch_sub(1, std::memory_order_relaxed);
  if (left == 0 || (left < 0 && failure_lasts)) return false;
  CountAllocation();
  live_blocks.fetch_add(1, std::memory_order_relaxed);
  return true;
}

void ReleaseBlock() { live_blocks.fetch_sub(1, std::memory_order_relaxed); }

}  // namespace

bool CanCountSystemCalls() {
  return !kSanitized && prctl(kSetDispatch, kDispatchOff, 0, 0, 0) == 0;
}

Usage UsageOf(const std::function<void()>& call) {
  if (CanCountSystemCalls()) {
    struct sigaction action = {};
    action.sa_sigaction = OnSystemCall;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGSYS, &action, nullptr);
    prctl(kSetDispatch, kDispatchOn, 0, 0, &dispatch);
  }
  usage = {};
  dispatch = kBlock;
  call();
  dispatch = kAllow;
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

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#if QUERN_SANITIZED

// A sanitizer has malloc for itself. But all then share one C++ library, and so one operator new.
using std::align_val_t;
using std::nothrow_t;

namespace {

void* TryNew(size_t size, align_val_t alignment = align_val_t{16}) noexcept {
  void* memory = nullptr;
  if (!quern::test::GrantBlock()) return nullptr;
  if (posix_memalign(&memory, static_cast<size_t>(alignment), size) == 0) return memory;
  quern::test::ReleaseBlock();
  return nullptr;
}

void* OrThrow(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

void Delete(void* memory) noexcept {
  if (memory != nullptr) quern::test::ReleaseBlock();
  std::free(memory);
}

}  // namespace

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

#else

// Each shared object has a hidden operator new of its own. It is known here by its call of malloc,
// which does not come from the C library.
extern "C" void* __libc_memalign(size_t alignment, size_t size);
extern "C" void __libc_free(void* memory);

namespace {

// Where the loaded object with that in its name lies.
struct Mapping {
  explicit Mapping(std::string_view name_part) : name_part(name_part) {
    const auto visit = [](dl_phdr_info* object, size_t /*size*/, void* mapping) {
      Mapping& self = *static_cast<Mapping*>(mapping);
      if (std::string_view(object->dlpi_name).find(self.name_part) == std::string_view::npos)
        return 0;
      self.begin = object->dlpi_addr;
      for (const auto& part : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
        self.size = std::max(self.size, part.p_vaddr + part.p_memsz);
      }
      return 1;
    };
    dl_iterate_phdr(visit, this);
  }

  bool Holds(void* address) const { return reinterpret_cast<uintptr_t>(address) - begin < size; }

  std::string_view name_part;
  uintptr_t begin = 0, size = 0;
};

bool IsInCLibrary(void* address) {
  static const Mapping kLibrary("/libc.so"), kLoader("/ld-linux");
  return kLibrary.Holds(address) || kLoader.Holds(address);
}

// The last word of a block holds this while the block is one of operator new's.
constexpr uint64_t kMark = 0x9e3779b97f4a7c15;

uint64_t& MarkOf(void* memory) {
  return static_cast<uint64_t*>(memory)[malloc_usable_size(memory) / sizeof(kMark) - 1];
}

void* Allocate(size_t alignment, size_t size, void* caller) {
  if (size > INT64_MAX || IsInCLibrary(caller)) {
    quern::test::CountAllocation();
    return __libc_memalign(alignment, size);
  }
  if (!quern::test::GrantBlock()) return nullptr;
  void* memory = __libc_memalign(alignment, size + sizeof(kMark));
  if (memory != nullptr) MarkOf(memory) = kMark;
  if (memory == nullptr) quern::test::ReleaseBlock();
  return memory;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void* malloc(size_t size) noexcept { return Allocate(16, size, __builtin_return_address(0)); }

int posix_memalign(void** memory, size_t alignment, size_t size) noexcept {
  *memory = Allocate(alignment, size, __builtin_return_address(0));
  return *memory != nullptr ? 0 : ENOMEM;
}

void free(void* memory) noexcept {
  if (memory != nullptr && MarkOf(memory) == kMark) {
    MarkOf(memory) = 0;
    quern::test::ReleaseBlock();
  }
  __libc_free(memory);
}

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static void* const kNext = dlsym(RTLD_NEXT, "pthread_mutex_lock");
  ++quern::test::usage.locks;
  return reinterpret_cast<decltype(&pthread_mutex_lock)>(kNext)(mutex);
}
}
#pragma GCC visibility pop

#endif
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
