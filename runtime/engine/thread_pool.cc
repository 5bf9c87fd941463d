#include "runtime/engine/thread_pool.h"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <utility>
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
class alignas(os::kCacheLine) EventCount {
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
// Each caller takes one of a few job records. Its job has a slot for each thread that may help, up
// to its count of tasks. Whoever claims slot i runs task i, and then takes the tasks beyond the
// slots from a shared counter. The caller runs slot 0 and then tries all the others, so a job never
// waits for a worker to wake.
//
// A worker has one slot in each job, and goes to the job in which that is lowest. The records
// number their slots from workers that lie far apart, so concurrent jobs divide the workers among
// them, and none is idle while a job could use it. Nothing is written that all threads contend for.
//
// A job's id holds a serial number above its count of slots, so a worker that wakes late learns
// from one load whether it has a slot, and cannot claim one of a job that has ended.
class ThreadPool::Workers {
 public:
  explicit Workers(size_t threads) : wake_ups_(threads - 1) {
    threads_.reserve(threads);
    for (size_t record = 0; record < kRecords; ++record) {
      jobs_[record].slots = std::vector<Slot>(threads);
      jobs_[record].start = kStarts[record];
    }
  }

  ~Workers() {
    stopping_ = true;
    for (EventCount& wake_up : wake_ups_) wake_up.NotifyAll();
    for (os::Thread& worker : threads_) worker.Join();
  }

  void Start() noexcept {
    try {
      for (size_t worker = 0; worker < wake_ups_.size(); ++worker) {
        threads_.emplace_back([this, worker] { WorkerLoop(worker); });
      }
    } catch (const std::exception&) {
      return;  // Callers take the slots that have no worker.
    }
  }

  bool IsInherited() const { return fork_count_ != os::ForkCount(); }

  void Run(size_t count, Task task, void* argument) {
    uint64_t before = callers_.load(std::memory_order_relaxed), share = 0;
    do {
      const uint64_t lowest_free = ~before & (before + 1) & (kOneCaller - 1);
      share = kOneCaller + lowest_free;
    } while (!callers_.compare_exchange_weak(before, before + share, std::memory_order_acquire));

    // Each further caller stands in for a worker, so that threads do not outnumber the cores.
    const size_t record = std::countr_zero(share), others = before / kOneCaller;
    if (record < kRecords && others < wake_ups_.size()) {
      for (size_t used = records_used_; used <= record;) {
        if (records_used_.compare_exchange_weak(used, record + 1)) break;
      }
      RunShared(jobs_[record], wake_ups_.size() - others, count, task, argument);
    } else {
      for (size_t index = 0; index < count; ++index) task(argument, index);
    }
    callers_.fetch_sub(share, std::memory_order_release);
  }

 private:
  static constexpr size_t kRecords = 16;  // Further callers work alone.
  static constexpr uint64_t kOneCaller = 1 << kRecords;
  static constexpr int kSlotBits = 12;  // The option "threads" is at most 1,024.

  // Where each record's slots begin among the workers, in sixteenths.
  static constexpr size_t kStarts[kRecords] = {0, 8, 4, 12, 2, 10, 6, 14,
                                               1, 9, 5, 13, 3, 11, 7, 15};

  // Waking a thread is a system call, so each makes at most so many, and those wake the rest.
  static constexpr size_t kWakeUpsPerThread = 4;

  // The ids of the last jobs in which it was claimed and finished, and its own task was run.
  struct alignas(os::kCacheLine) Slot {
    std::atomic<uint64_t> claimed = 0, done = 0;
    uint64_t begun = 0;
  };

  // It cannot end while a slot is claimed and not done, so its fields do not change meanwhile.
  struct Job {
    alignas(os::kCacheLine) std::atomic<uint64_t> id = 0;
    std::atomic<size_t> helpers = 0;  // The workers from 0 up to here may have slots.
    Task task = nullptr;
    void* argument = nullptr;
    size_t count = 0, start = 0;
    std::vector<Slot> slots;

    alignas(os::kCacheLine) std::atomic<size_t> next_task = 0;
    EventCount slot_ended;
  };

  // A slot that was free when a worker looked. Without a job, it is worse than any.
  struct Offer {
    Job* job = nullptr;
    uint64_t id = 0;
    size_t slot = SIZE_MAX;

    bool operator==(const Offer&) const = default;
  };

  static size_t SlotCount(uint64_t id) { return id % (1 << kSlotBits); }
  static size_t FirstWorker(const Job& job, size_t helpers) {
    return job.start * helpers / kRecords;
  }

  void RunShared(Job& job, size_t helpers, size_t count, Task task, void* argument) {
    const size_t slots = std::min(count, 1 + helpers);
    const uint64_t serial = job.id.load(std::memory_order_relaxed) >> kSlotBits;
    const uint64_t id = (serial + 1) << kSlotBits | slots;
    if (count > slots) job.next_task.store(slots, std::memory_order_relaxed);
    job.helpers.store(helpers, std::memory_order_relaxed);
    job.task = task;
    job.argument = argument;
    job.count = count;
    job.id = id;
    WakeFollowers({&job, id, 0});

    RunSlot({&job, id, 0}, [] { return false; });
    const auto try_slot = [&](size_t slot) {
      if (!Claim({&job, id, slot})) return;
      RunSlot({&job, id, slot}, [] { return false; });
      job.slots[slot].done = id;
    };
    for (size_t slot = 1; slot < slots; ++slot) try_slot(slot);
    for (size_t slot = 1; slot < slots; ++slot) {
      for (const Slot& state = job.slots[slot]; state.done != id; try_slot(slot)) {
        job.slot_ended.WaitUntil([&] { return state.done == id || state.claimed < id; });
      }
    }
  }

  // A worker leaves a long job, such as a compilation, between two tasks if it is wanted more in
  // another. It comes back once it has been idle for as long as the gaps within a run.
  void WorkerLoop(size_t worker) {
    for (Offer left;;) {
      Offer offer;
      wake_ups_[worker].WaitUntil([&] { return stopping_ || (offer = BestOffer(worker)).job; });
      if (stopping_) return;
      if (offer == left && Spin([&] { return BestOffer(worker) != left; })) continue;
      if (!Claim(offer)) continue;
      WakeFollowers(offer);
      Slot& state = offer.job->slots[offer.slot];
      if (RunSlot(offer, [&] { return BestOffer(worker).slot < offer.slot; })) {
        state.done = offer.id;
      } else {
        state.claimed = offer.id - 1;
        left = offer;
      }
      offer.job->slot_ended.NotifyAll();
    }
  }

  // If `helpers` is of a later job than `id`, the offer is of one that has ended, and is not free.
  Offer BestOffer(size_t worker) {
    Offer best;
    for (Job& job : std::span(jobs_).first(records_used_)) {
      const uint64_t id = job.id;
      const size_t helpers = job.helpers.load(std::memory_order_relaxed);
      if (worker >= helpers) continue;
      const size_t first = FirstWorker(job, helpers);
      const size_t slot = 1 + (worker >= first ? worker : worker + helpers) - first;
      if (slot < std::min(SlotCount(id), best.slot) && job.slots[slot].claimed < id) {
        best = {&job, id, slot};
      }
    }
    return best;
  }

  static bool Claim(const Offer& offer) {
    std::atomic<uint64_t>& claimed = offer.job->slots[offer.slot].claimed;
    uint64_t last = claimed.load(std::memory_order_relaxed);
    return last < offer.id && claimed.compare_exchange_strong(last, offer.id);
  }

  void WakeFollowers(const Offer& offer) {
    const size_t helpers = offer.job->helpers.load(std::memory_order_relaxed);
    const size_t begin = offer.slot * kWakeUpsPerThread + 1;
    for (size_t slot = begin; slot < std::min(begin + kWakeUpsPerThread, SlotCount(offer.id));
         ++slot) {
      wake_ups_[(FirstWorker(*offer.job, helpers) + slot - 1) % helpers].NotifyAll();
    }
  }

  // The slot's own task, and then any that no slot owns. False if it has left some of those.
  template <typename Leaves>
  static bool RunSlot(const Offer& offer, Leaves leaves) {
    Job& job = *offer.job;
    if (std::exchange(job.slots[offer.slot].begun, offer.id) != offer.id) {
      job.task(job.argument, offer.slot);
    }
    if (job.count == SlotCount(offer.id)) return true;
    while (job.next_task < job.count) {
      if (leaves()) return false;
      if (const size_t index = job.next_task++; index < job.count) job.task(job.argument, index);
    }
    return true;
  }

  std::array<Job, kRecords> jobs_;

  // Only callers touch this cache line. It counts them, above a bit for each record that is taken.
  alignas(os::kCacheLine) std::atomic<uint64_t> callers_ = 0;
  std::vector<os::Thread> threads_;

  // All threads read this one, and it is seldom written.
  alignas(os::kCacheLine) std::atomic<size_t> records_used_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<EventCount> wake_ups_;  // By worker.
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
  if (workers != nullptr) return workers->Run(count, task, argument);
  for (size_t index = 0; index < count; ++index) task(argument, index);
}

}  // namespace quern
