#include "runtime/engine/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <thread>
#include <vector>

#include "base/os/memory.h"
#include "base/os/process.h"
#include "base/os/thread.h"

namespace quern {
namespace {

// Long enough to bridge the gaps within a run, short enough to cost an idle process nothing.
constexpr std::chrono::microseconds kSpinTime(200);

// Returns whether `ready` came true in that time.
template <typename Ready>
bool Spin(Ready ready) {
  constexpr int kSpinsPerClockReading = 64;  // Reading the clock costs several spins.
  const auto burst = [&] {
    for (int spin = 0; spin < kSpinsPerClockReading; ++spin) {
      if (ready()) return true;
      os::SpinPause();
    }
    return false;
  };
  if (burst()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (std::chrono::steady_clock::now() < deadline) {
    if (burst()) return true;
  }
  return false;
}

// Lets threads wait for a condition without a lock: they spin, and then sleep until the epoch
// changes. Notifying costs one load unless a thread sleeps.
class EventCount {
 public:
  template <typename Ready>
  void WaitUntil(Ready ready) {
    while (!Spin(ready)) {
      const uint32_t epoch = epoch_;
      has_sleepers_ = true;
      if (ready()) return;
      os::WaitWhileEqual(epoch_, epoch);
    }
  }

  // To be called after a sequentially consistent change to the condition.
  void NotifyAll() {
    if (!has_sleepers_) return;
    has_sleepers_ = false;
    ++epoch_;
    os::WakeAll(epoch_);
  }

 private:
  std::atomic<uint32_t> epoch_ = 0;
  std::atomic<bool> has_sleepers_ = false;
};

}  // namespace

// The worker threads of one process.
//
// A job has a slot for each thread, up to its count of tasks. Whoever claims slot i runs task i,
// and then takes the tasks beyond the slots from a shared counter. Worker i tries slot i only. The
// caller runs slot 0 and then tries all the others, so a job never waits for a worker to wake. A
// job's id holds a serial number above its count of slots, so a worker that wakes late learns from
// one load whether it has a slot, and cannot claim one of a job that has ended.
class ThreadPool::Workers {
 public:
  explicit Workers(size_t threads) : slots_(threads) { threads_.reserve(threads); }

  ~Workers() {
    job_.id = kShutdown;
    job_posted_.NotifyAll();
    for (std::thread& worker : threads_) worker.join();
  }

  void Start() noexcept {
    try {
      for (size_t slot = 1; slot < slots_.size(); ++slot) {
        threads_.push_back(os::StartThread([this, slot] { WorkerLoop(slot); }));
      }
    } catch (const std::exception&) {
      return;  // Callers take the slots that have no worker.
    }
  }

  bool IsInherited() const { return fork_count_ != os::ForkCount(); }

  bool TryRun(size_t count, Task task, void* argument) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    const size_t slots = std::min(count, slots_.size());
    const uint64_t id = (++serial_ << kSlotBits) | slots;
    if (count > slots) next_task_.store(slots, std::memory_order_relaxed);
    job_.task = task;
    job_.argument = argument;
    job_.count = count;
    job_.id = id;
    job_posted_.NotifyAll();

    RunSlot(0);
    for (size_t slot = 1; slot < slots; ++slot) TryRunSlot(slot, id);
    for (size_t slot = 1; slot < slots; ++slot) {
      slot_done_.WaitUntil([&] { return slots_[slot].done == id; });
    }
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  static constexpr int kSlotBits = 12;  // The option "threads" is at most 1,024.
  static constexpr uint64_t kShutdown = UINT64_MAX;

  // The ids of the last jobs in which it was claimed and finished.
  struct alignas(os::kCacheLine) Slot {
    std::atomic<uint64_t> claimed = 0, done = 0;
  };

  struct alignas(os::kCacheLine) Job {
    std::atomic<uint64_t> id = 0;
    Task task = nullptr;
    void* argument = nullptr;
    size_t count = 0;
  };

  void WorkerLoop(size_t slot) {
    for (uint64_t id = 0;;) {
      job_posted_.WaitUntil([&] { return job_.id != id; });
      id = job_.id;
      if (id == kShutdown) return;
      if (slot < id % (1 << kSlotBits) && TryRunSlot(slot, id)) slot_done_.NotifyAll();
    }
  }

  // A job cannot end while a claimed slot is not done, so its fields do not change meanwhile.
  bool TryRunSlot(size_t slot, uint64_t id) {
    std::atomic<uint64_t>& claimed = slots_[slot].claimed;
    uint64_t last = claimed.load(std::memory_order_relaxed);
    if (last >= id || !claimed.compare_exchange_strong(last, id)) return false;
    RunSlot(slot);
    slots_[slot].done = id;
    return true;
  }

  // The slot's own task, and then any that no slot owns.
  void RunSlot(size_t slot) {
    job_.task(job_.argument, slot);
    if (job_.count <= slots_.size()) return;
    for (size_t index = next_task_++; index < job_.count; index = next_task_++) {
      job_.task(job_.argument, index);
    }
  }

  Job job_;
  alignas(os::kCacheLine) std::atomic<size_t> next_task_ = 0;

  // Only callers touch this cache line.
  alignas(os::kCacheLine) std::atomic<bool> busy_ = false;
  uint64_t serial_ = 0;
  std::vector<std::thread> threads_;

  // All threads read this one, and it is seldom written.
  alignas(os::kCacheLine) std::vector<Slot> slots_;
  EventCount job_posted_, slot_done_;
  const uint32_t fork_count_ = os::ForkCount();
};

// Workers that were inherited through a fork have no threads to join, and are leaked.
ThreadPool::~ThreadPool() {
  Workers* workers = workers_;
  if (workers != nullptr && !workers->IsInherited()) delete workers;
}

ThreadPool::Workers* ThreadPool::WorkersOfThisProcess() noexcept {
  Workers* workers = workers_.load(std::memory_order_acquire);
  if (workers != nullptr && !workers->IsInherited()) return workers;
  try {
    auto fresh = std::make_unique<Workers>(threads_);
    if (!workers_.compare_exchange_strong(workers, fresh.get())) return workers;
    fresh->Start();
    return fresh.release();
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void ThreadPool::ParallelFor(size_t count, Task task, void* argument) noexcept {
  Workers* workers = count > 1 && threads_ > 1 ? WorkersOfThisProcess() : nullptr;
  if (workers != nullptr && workers->TryRun(count, task, argument)) return;
  for (size_t index = 0; index < count; ++index) task(argument, index);
}

}  // namespace quern
