#include "runtime/engine/thread_pool.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <functional>
#include <thread>
#include <vector>

namespace quern {
namespace {

// The counts are plain, so that ThreadSanitizer sees a job that ends before its tasks.
void ExpectEachTaskOnce(ThreadPool& pool, size_t count) {
  std::vector<int> runs(count);
  pool.ParallelFor(
      count, [](void* counts, size_t index) { ++static_cast<int*>(counts)[index]; }, runs.data());
  ASSERT_EQ(runs, std::vector<int>(count, 1));
}

void ParallelFor(ThreadPool& pool, size_t count, std::function<void(size_t)> task) {
  pool.ParallelFor(
      count, [](void* given, size_t index) { (*static_cast<decltype(task)*>(given))(index); },
      &task);
}

// Returns once `count` threads have come, and so never if the pool withholds one.
void Meet(std::atomic<size_t>& present, size_t count) {
  for (++present; present < count;) usleep(100);
}

TEST(ThreadPool, RunsEachTaskOnceForAnyNumberOfCallers) {
  for (const auto& [threads, callers, jobs] :
       {std::array<size_t, 3>{2, 2, 1500}, {4, 1, 1500}, {4, 3, 1500}, {7, 2, 300}, {64, 20, 10}}) {
    ThreadPool pool(threads);
    const auto call = [&, most = 3 * threads, end = jobs] {
      for (size_t job = 0; job < end; ++job) {
        ExpectEachTaskOnce(pool, job * 29 % most);
        if (job % 100 == 0) usleep(job / 2);  // Workers fall asleep, or are about to.
      }
    };
    std::vector<std::jthread> all;
    while (all.size() < callers) all.emplace_back(call);
  }
}

TEST(ThreadPool, RunsAJobWithinAJob) {
  ThreadPool pool(3);
  const auto inner = [](void* same, size_t index) {
    ExpectEachTaskOnce(*static_cast<ThreadPool*>(same), index + 2);
  };
  pool.ParallelFor(5, inner, &pool);
}

TEST(ThreadPool, WakesAllThatAJobNeeds) {
  ThreadPool pool(23);
  for (const size_t count : {23, 3, 7, 23}) {
    std::atomic<size_t> present = 0;
    ParallelFor(pool, count, [&](size_t /*index*/) { Meet(present, count); });
    EXPECT_EQ(present, count);
    usleep(20'000);
  }
}

TEST(ThreadPool, ServesTwoCallersAtOnce) {
  ThreadPool pool(8);
  std::atomic<size_t> present = 0;
  const auto call = [&] { ParallelFor(pool, 4, [&](size_t /*index*/) { Meet(present, 8); }); };
  {
    const std::jthread second(call);
    call();
  }
  EXPECT_EQ(present, 8);
}

TEST(ThreadPool, LendsTheWorkersOfALongJobAndTakesThemBack) {
  constexpr size_t kThreads = 8, kTasks = 100'000;
  ThreadPool pool(kThreads);
  std::atomic<size_t> at_first = 0, in_between = 0, at_last = 0, runs = 0;
  std::atomic<bool> has_lent = false;
  const std::jthread other([&] {
    while (at_first < kThreads) usleep(100);
    ParallelFor(pool, 3, [&](size_t /*index*/) { Meet(in_between, 3); });
    has_lent = true;
  });
  ParallelFor(pool, kTasks, [&](size_t index) {
    ++runs;
    if (index < kThreads) return Meet(at_first, kThreads);
    if (!has_lent) usleep(100);
    if (has_lent && at_last < kThreads) Meet(at_last, kThreads);
  });
  EXPECT_EQ(at_last, kThreads);
  EXPECT_EQ(runs, kTasks);
}

}  // namespace
}  // namespace quern
