#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/engine/machine.h"
#include "runtime/engine/thread_pool.h"

namespace quern {
namespace {

TEST(CgroupQuota, IsTheTightestOfAllAncestorsRoundedUp) {
  const struct {
    const char* membership;
    std::vector<std::pair<std::string, const char*>> files;
    int quota;  // 0 for none.
  } cases[] = {
      {"0::/\n", {{"cpu.max", "max 100000\n"}}, 0},
      {"0::/\n", {{"cpu.max", "150000 100000\n"}}, 2},
      {"0::/\n", {{"cpu.max", "1000 100000\n"}}, 1},
      {"0::/a/b\n", {{"a/cpu.max", "300000 100000"}, {"a/b/cpu.max", "400000 50000"}}, 3},
      {"0::/a/b\n", {{"a/cpu.max", "max 100000"}, {"a/b/cpu.max", "400000 50000"}}, 8},
      {"0::/as/the/host/sees/it\n", {{"cpu.max", "400000 100000"}}, 4},
      {"0::/a:b\n", {{"a:b/cpu.max", "200000 100000"}}, 2},
      {"3:cpu,cpuacct:/a\n0::/\n",
       {{"cpu/a/cpu.cfs_quota_us", "250000\n"}, {"cpu/a/cpu.cfs_period_us", "100000\n"}},
       3},
      {"3:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}, 0},
      {"3:cpuset:/\n", {{"cpu/cpu.cfs_quota_us", "1\n"}, {"cpu/cpu.cfs_period_us", "1\n"}}, 0},
      {"0::/\n", {{"cpu.max", "100000 0"}}, 0},
      {"0::/\n", {{"cpu.max", "100000"}}, 0},
      {"nonsense", {}, 0},
  };
  for (const auto& [membership, files, quota] : cases) {
    std::string root = testing::TempDir() + "cgroupXXXXXX";
    ASSERT_NE(mkdtemp(root.data()), nullptr);
    root += '/';
    for (const char* folder : {"a", "a/b", "a:b", "cpu", "cpu/a"}) {
      mkdir((root + folder).c_str(), 0700);
    }
    std::ofstream(root + "membership") << membership;
    for (const auto& [path, text] : files) std::ofstream(root + path) << text;
    EXPECT_EQ(CgroupQuota(root + "membership", root).value_or(0), quota) << membership;
  }
}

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
