#include "base/os/cores.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

namespace quern::os {
namespace {

// A null text is a missing file.
struct Cpu {
  const char* siblings;
  const char* capacity = nullptr;
  const char* clock = nullptr;
};

// In a mock of /sys/devices/system/cpu.
int Count(const std::vector<Cpu>& machine, const std::vector<int>& allowed) {
  std::string root = testing::TempDir() + "cpusXXXXXX";
  EXPECT_NE(mkdtemp(root.data()), nullptr);
  for (int index = 0; const Cpu& cpu : machine) {
    const std::string folder = root + "/cpu" + std::to_string(index++);
    for (const char* part : {"", "/topology", "/cpufreq"}) mkdir((folder + part).c_str(), 0700);
    const auto write = [&](const char* file, const char* text) {
      if (text != nullptr) std::ofstream(folder + file) << text << '\n';
    };
    write("/topology/thread_siblings_list", cpu.siblings);
    write("/cpu_capacity", cpu.capacity);
    write("/cpufreq/cpuinfo_max_freq", cpu.clock);
  }
  return CountFastCores(allowed, root);
}

TEST(Cores, HyperthreadsCountOnce) {
  const std::vector<Cpu> machine = {{"0,2"}, {"1,3"}, {"0,2"}, {"1,3"}};
  EXPECT_EQ(Count(machine, {0, 1, 2, 3}), 2);
  EXPECT_EQ(Count(machine, {0, 2}), 1);
  EXPECT_EQ(Count(machine, {2, 3}), 2);
}

TEST(Cores, SlowOnesCountOnlyAmongThemselves) {
  const std::vector<Cpu> board = {{"0", "414"}, {"1", "414"}, {"2", "870"}, {"3", "1024"}};
  EXPECT_EQ(Count(board, {0, 1, 2, 3}), 2);
  EXPECT_EQ(Count(board, {0, 1}), 2);
  EXPECT_EQ(Count(board, {0, 1, 3}), 1);
  const std::vector<Cpu> laptop = {{"0-1", "1024", "4800000"},
                                   {"0-1", "1024", "4800000"},
                                   {"2", "1024", "3800000"},
                                   {"3", "1024", "2500000"}};
  EXPECT_EQ(Count(laptop, {0, 1, 2, 3}), 2);
}

TEST(Cores, AllCountWhereTheSystemSaysNothing) { EXPECT_EQ(Count({{nullptr}}, {0, 1, 2}), 3); }

}  // namespace
}  // namespace quern::os
