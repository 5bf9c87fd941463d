// Runs that a command buffer replays, on the first OpenCL device.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "base/os/file_system.h"
#include "quern/quern.hpp"

namespace quern {
namespace {

TEST(CommandBuffers, ReplayOnNewInputsAndFollowNewShapes) {
  constexpr int64_t kColumns = 8;
  const std::string log = ::testing::TempDir() + "/replay.log";
  Builder b;
  const int32_t x = b.Input("x", QUERN_FLOAT32, {-1, kColumns});
  b.Output("y", b.Op("Softmax", {b.Op("Neg", {x})}));
  const Engine engine(Options({{"target", "opencl"},
                               {"fallback", "false"},
                               {"disk_cache", "false"},
                               {"self_check", "false"},
                               {"log", log}}));
  Instance instance(Program(engine, b.Finish()));

  // Each row has its least number in another place each time.
  int run = 0;
  for (const int64_t rows : {5, 5, 5, 5, 7, 7, 7, 5, 5, 5}) {
    std::vector<float> given(rows * kColumns), expected(given.size(), 0.1f);
    for (int64_t row = 0; row < rows; ++row) {
      given[row * kColumns + (row + run) % kColumns] = -std::log(3.0f);
      expected[row * kColumns + (row + run) % kColumns] = 0.3f;
    }
    instance.SetInput("x", {given, {rows, kColumns}});
    instance.Run();
    const std::span<const float> y = instance.Output().elements<const float>();
    EXPECT_THAT(std::vector(y.begin(), y.end()),
                ::testing::Pointwise(::testing::FloatNear(1e-6f), expected))
        << "in run " << run;
    ++run;
  }

  const std::string text = os::ReadFile(log).value();
  if (text.find("command buffer") == std::string::npos) GTEST_SKIP() << "the driver has none";
  EXPECT_THAT(text, ::testing::HasSubstr("recorded a command buffer"));
}

}  // namespace
}  // namespace quern
