#include "base/os/arm64.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace quern::os {
namespace {

// In a mock of /sys/devices/system/cpu.
std::string NameOf(const std::vector<const char*>& midrs) {
  const std::string root = testing::TempDir() + "midrs";
  std::filesystem::remove_all(root);
  for (int cpu = 0; const char* midr : midrs) {
    const std::string folder = root + "/cpu" + std::to_string(cpu++) + "/regs/identification";
    std::filesystem::create_directories(folder);
    std::ofstream(folder + "/midr_el1") << midr << '\n';
  }
  return Arm64ProcessorName(root);
}

TEST(Arm64, NamesEachKindOfCoreOnce) {
  const char *little = "0x00000000412fd050", *big = "0x00000000414fd0b0";
  EXPECT_EQ(NameOf({little, little, big, big}), "Arm Cortex-A55 + Arm Cortex-A76");
}

TEST(Arm64, GivesTheNumbersOfOtherMakersCores) {
  EXPECT_EQ(NameOf({"0x0000000051df8040"}), "AArch64 implementer 0x51 part 0x804");
}

TEST(Arm64, HasANameWhereTheSystemGivesNone) { EXPECT_EQ(NameOf({}), "AArch64"); }

}  // namespace
}  // namespace quern::os
