#include "base/os/cgroups.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <fstream>
#include <string>
#include <utility>
#include <vector>

namespace quern::os {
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
    EXPECT_EQ((Cgroups{root + "membership", root}).CpuQuota().value_or(0), quota) << membership;
  }
}

}  // namespace
}  // namespace quern::os
