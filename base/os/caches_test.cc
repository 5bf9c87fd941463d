#include "base/os/caches.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace quern::os {
namespace {

// On a mock of /sys/devices/system/cpu.
class Caches : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void Write(int cpu, const std::string& file, const std::string& text) {
    const std::filesystem::path path = root_ + "/cpu" + std::to_string(cpu) + "/" + file;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  }

  void AddCore(int cpu, const char* capacity, const char* l1, const char* l2, const char* sharers) {
    if (capacity != nullptr) Write(cpu, "cpu_capacity", capacity);
    const char* caches[][4] = {{"1", "Data", l1, "1"},
                               {"1", "Instruction", "48K", "1"},
                               {"2", "Unified", l2, sharers},
                               {"3", "Unified", "4096K", "ff"}};
    for (int index = 0; const auto& [level, type, size, map] : caches) {
      const std::string folder = "cache/index" + std::to_string(index++);
      Write(cpu, folder + "/level", level);
      Write(cpu, folder + "/type", type);
      Write(cpu, folder + "/size", size);
      Write(cpu, folder + "/shared_cpu_map", map);
    }
  }

  const std::string root_ = testing::TempDir() + "caches";
};

TEST_F(Caches, AreThoseOfABigCore) {
  AddCore(0, "414", "32K", "128K", "1");
  AddCore(1, "1024", "64K", "512K", "2");
  AddCore(2, "414", "32K", "128K", "4");
  EXPECT_EQ(CachesOfFastestCore(root_).l1_data, 64 << 10);
  EXPECT_EQ(CachesOfFastestCore(root_).l2, 512 << 10);
}

TEST_F(Caches, ASharedOneIsDivided) {
  AddCore(0, nullptr, "32K", "1024K", "00000003,00000003");
  EXPECT_EQ(CachesOfFastestCore(root_).l2, 256 << 10);
}

TEST_F(Caches, MayBeUnknown) {
  EXPECT_EQ(CachesOfFastestCore(root_).l1_data, 0);
  EXPECT_EQ(CachesOfFastestCore(root_).l2, 0);
}

}  // namespace
}  // namespace quern::os
