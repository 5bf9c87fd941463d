#include "plugins/opencl/plan/schedule.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace quern::opencl {
namespace {

using ::testing::ElementsAre;

TEST(Waves, OrderOnlyWhatConflicts) {
  const StorageRef x = InputStorage(0, 4), a = TemporaryStorage(4), b = TemporaryStorage(4),
                   y = OutputStorage(0, 4);
  const std::vector<Launch> launches = {
      {.arguments = {Reads{x}, Writes{a}}}, {.arguments = {Reads{x}, Writes{b}, Int(1)}},
      {.arguments = {Reads{a}, Writes{y}}},  // After the write of a.
      {.arguments = {Reads{x}, Writes{a}}},  // After the read of a.
      {.arguments = {Reads{x}, Writes{b}}},  // After the write of b.
  };
  std::vector<const Launch*> pointers;
  pointers.reserve(launches.size());
  for (const Launch& launch : launches) pointers.push_back(&launch);
  EXPECT_THAT(AssignWaves(pointers), ElementsAre(0, 0, 1, 2, 1));
}

}  // namespace
}  // namespace quern::opencl
