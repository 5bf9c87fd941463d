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
  constexpr int kSpinsPerClockReading = 64;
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

// Where threads wait for a condition. Ringing costs one load unless somebody sleeps.
class Bell {
 public:
  template <typename Ready>
  void WaitUntil(Ready ready) {
    while (!Spin(ready)) {
      const uint32_t rings = rings_;
      sleepers_ = true;
      if (ready()) return;
      os::WaitWhileEqual(rings_, rings);
    }
  }

  // To be called after a sequentially consistent change to the condition.
  void Ring() {
    if (!sleepers_) return;
    sleepers_ = false;
    ++rings_;
    os::WakeAll(rings_);
  }

 private:
  std::atomic<uint32_t> rings_ = 0;
  std::atomic<bool> sleepers_ = false;
};

}  // namespace

// A job is dealt into lanes, one for each thread. Its ticket holds a serial number above the count
// of its lanes, so that a late worker learns from one load whether a lane is still its to claim.
class ThreadPool::Crew {
 public:
  explicit Crew(size_t threads) : lanes_(threads) { workers_.reserve(threads); }

  ~Crew() {
    job_.ticket = kDismissed;
    job_bell_.Ring();
    for (std::thread& worker : workers_) worker.join();
  }

  void Hire() noexcept {
    try {
      for (size_t lane = 1; lane < lanes_.size(); ++lane) {
        workers_.push_back(os::StartThread([this, lane] { Serve(lane); }));
      }
    } catch (const std::exception&) {
      return;  // Callers take the lanes that have no worker.
    }
  }

  bool IsInherited() const { return fork_count_ != os::ForkCount(); }

  bool TryRun(size_t count, Task task, void* argument) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    const size_t lanes = std::min(count, lanes_.size());
    const uint64_t ticket = (++serial_ << kLaneBits) | lanes;
    if (count > lanes) next_task_.store(lanes, std::memory_order_relaxed);
    job_.task = task;
    job_.argument = argument;
    job_.count = count;
    job_.ticket = ticket;
    job_bell_.Ring();

    Work(0);
    for (size_t lane = 1; lane < lanes; ++lane) TryLane(lane, ticket);
    for (size_t lane = 1; lane < lanes; ++lane) {
      done_bell_.WaitUntil([&] { return lanes_[lane].done == ticket; });
    }
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  static constexpr int kLaneBits = 12;
  static constexpr uint64_t kDismissed = UINT64_MAX;

  // The tickets of the last jobs in which it was claimed and finished.
  struct alignas(os::kCacheLine) Lane {
    std::atomic<uint64_t> claimed = 0, done = 0;
  };

  struct alignas(os::kCacheLine) Job {
    std::atomic<uint64_t> ticket = 0;
    Task task = nullptr;
    void* argument = nullptr;
    size_t count = 0;
  };

  void Serve(size_t lane) {
    for (uint64_t ticket = 0;;) {
      job_bell_.WaitUntil([&] { return job_.ticket != ticket; });
      ticket = job_.ticket;
      if (ticket == kDismissed) return;
      if (lane < ticket % (1 << kLaneBits) && TryLane(lane, ticket)) done_bell_.Ring();
    }
  }

  // A job cannot end while a claimed lane is not done, so its fields hold still for the claimant.
  bool TryLane(size_t lane, uint64_t ticket) {
    std::atomic<uint64_t>& claimed = lanes_[lane].claimed;
    uint64_t last = claimed.load(std::memory_order_relaxed);
    if (last >= ticket || !claimed.compare_exchange_strong(last, ticket)) return false;
    Work(lane);
    lanes_[lane].done = ticket;
    return true;
  }

  // The lane's own task, and then any that no lane owns.
  void Work(size_t lane) {
    job_.task(job_.argument, lane);
    if (job_.count <= lanes_.size()) return;
    for (size_t index = next_task_++; index < job_.count; index = next_task_++) {
      job_.task(job_.argument, index);
    }
  }

  Job job_;
  alignas(os::kCacheLine) std::atomic<size_t> next_task_ = 0;

  // Only callers touch this line.
  alignas(os::kCacheLine) std::atomic<bool> busy_ = false;
  uint64_t serial_ = 0;
  std::vector<std::thread> workers_;

  // And this one is seldom written.
  alignas(os::kCacheLine) std::vector<Lane> lanes_;
  Bell job_bell_, done_bell_;
  const uint32_t fork_count_ = os::ForkCount();
};

// A crew that was inherited through a fork has no threads to join, and is abandoned.
ThreadPool::~ThreadPool() {
  Crew* crew = crew_;
  if (crew != nullptr && !crew->IsInherited()) delete crew;
}

ThreadPool::Crew* ThreadPool::CrewOfThisProcess() noexcept {
  Crew* crew = crew_.load(std::memory_order_acquire);
  if (crew != nullptr && !crew->IsInherited()) return crew;
  try {
    auto fresh = std::make_unique<Crew>(threads_);
    if (!crew_.compare_exchange_strong(crew, fresh.get())) return crew;
    fresh->Hire();
    return fresh.release();
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void ThreadPool::ParallelFor(size_t count, Task task, void* argument) noexcept {
  Crew* crew = count > 1 && threads_ > 1 ? CrewOfThisProcess() : nullptr;
  if (crew != nullptr && crew->TryRun(count, task, argument)) return;
  for (size_t index = 0; index < count; ++index) task(argument, index);
}

}  // namespace quern
