#include "base/os/cgroups.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <fstream>
#include <string>
#include <utility>
#include <vector>

namespace quern::os {
namespace {

struct Case {
  // A mock of /proc/self/cgroup and /sys/fs/cgroup.
  Cgroups Make() const {
    std::string root = testing::TempDir() + "cgroupXXXXXX";
    EXPECT_NE(mkdtemp(root.data()), nullptr);
    root += '/';
    for (const char* folder : {"a", "a/b", "a:b", "cpu", "cpu/a", "memory", "memory/a"}) {
      mkdir((root + folder).c_str(), 0700);
    }
    std::ofstream(root + "membership") << membership;
    for (const auto& [path, text] : files) std::ofstream(root + path) << text;
    return {root + "membership", root};
  }

  const char* membership;
  std::vector<std::pair<std::string, const char*>> files;
  int64_t limit;  // 0 for none.
};

TEST(Cgroups, TheCpuQuotaIsTheTightestOfAllAncestorsRoundedUp) {
  const Case cases[] = {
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
  for (const Case& c : cases) EXPECT_EQ(c.Make().CpuQuota().value_or(0), c.limit) << c.membership;
}

TEST(Cgroups, TheMemoryLimitIsTheTightestOfAllAncestors) {
  const char* const none = "9223372036854771712\n";
  const Case cases[] = {
      {"0::/\n", {{"memory.max", "max\n"}}, 0},
      {"0::/\n", {{"memory.max", "8589934592\n"}}, 8589934592},
      {"0::/a/b\n", {{"a/memory.max", "3000\n"}, {"a/b/memory.max", "max\n"}}, 3000},
      {"0::/a/b\n", {{"a/memory.max", "3000\n"}, {"a/b/memory.max", "2000\n"}}, 2000},
      {"0::/a\n", {{"a/b/memory.max", "2000\n"}}, 0},
      {"0::/as/the/host/sees/it\n", {{"memory.max", "4000\n"}}, 4000},
      {"4:memory:/a\n3:cpu:/\n0::/\n",
       {{"memory/memory.limit_in_bytes", none}, {"memory/a/memory.limit_in_bytes", "5000\n"}},
       5000},
      {"4:memory:/a\n",
       {{"memory/memory.limit_in_bytes", "6000\n"}, {"memory/a/memory.limit_in_bytes", none}},
       6000},
      {"4:memory:/docker/1f\n", {{"memory/memory.limit_in_bytes", "7000\n"}}, 7000},
      {"3:cpu:/\n", {{"memory/memory.limit_in_bytes", "7000\n"}}, 0},
      {"", {}, 0},
  };
  for (const Case& c : cases)
    EXPECT_EQ(c.Make().MemoryLimit().value_or(0), c.limit) << c.membership;
}

}  // namespace
}  // namespace quern::os
