#include "runtime/engine/thread_pool.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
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

TEST(ThreadPool, RunsEachTaskOnceForAnyNumberOfCallers) {
  ThreadPool pool(4);
  const auto call = [&] {
    for (size_t job = 0; job < 3000; ++job) {
      ExpectEachTaskOnce(pool, job % 11);
      if (job % 100 == 0) usleep(job / 4);  // Workers fall asleep, or are about to.
    }
  };
  call();
  const std::jthread second(call), third(call);
}

TEST(ThreadPool, RunsAJobWithinAJob) {
  ThreadPool pool(3);
  const auto inner = [](void* same, size_t index) {
    ExpectEachTaskOnce(*static_cast<ThreadPool*>(same), index + 2);
  };
  pool.ParallelFor(5, inner, &pool);
}

TEST(ThreadPool, WakesAllOfItsThreads) {
  ThreadPool pool(4);
  for (int job = 0; job < 3; ++job) {
    std::atomic<int> present = 0;
    const auto meet = [](void* count, size_t /*index*/) {
      auto& present = *static_cast<std::atomic<int>*>(count);
      for (++present; present < 4;) usleep(100);
    };
    pool.ParallelFor(4, meet, &present);
    EXPECT_EQ(present, 4);
    usleep(5000);
  }
}

}  // namespace
}  // namespace quern
