// What the tests of the OpenCL plugins share. They go through the public API, as an application
// does, and watch from below through the mock driver.

#ifndef QUERN_PLUGINS_OPENCL_TESTS_FIXTURE_H_
#define QUERN_PLUGINS_OPENCL_TESTS_FIXTURE_H_

#include <CL/cl_icd.h>

#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "quern/opencl.h"
#include "quern/quern.hpp"
#include "testing/mock_opencl/mock_opencl.h"

namespace quern::testing {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

using OptionValues = std::map<std::string, std::string>;

// The layers of Network(), under names as awkward as exporters' are.
inline constexpr char kStem[] = "/stem/Conv";
inline constexpr char kLeft[] = "0left;\"*/\xC3\xA9";
inline constexpr char kRight[] = "right";
inline constexpr int64_t kChannels = 16;

// "x" [1, 16, H, W] goes through a convolution and two branches, which join in "y" of that shape.
Graph Network();
std::vector<float> Noise(size_t count, unsigned seed = 1);
inline Extents ImageShape(int64_t size = 6) { return {1, kChannels, size, size}; }
inline std::vector<float> Image(int64_t size = 6) { return Noise(kChannels * size * size); }

std::vector<float> RunOn(Instance& instance, int64_t size = 6);
std::vector<float> RunNetwork(const Engine& engine);
// Whether `y` is what the reference evaluator makes of Image(size).
::testing::AssertionResult IsRight(std::span<const float> y, int64_t size = 6);

// The message of the error with which `action` must fail.
std::string Failure(int32_t code, const std::function<void()>& action);

const quern_opencl* OpenClOf(const Engine& engine);
// OpenCL's functions, from whichever driver made the object.
inline const cl_icd_dispatch& DriverOf(const void* object) {
  return **static_cast<const cl_icd_dispatch* const*>(object);
}

std::string ReadText(const std::string& path);
void WriteText(const std::string& path, std::string_view text);
std::vector<std::string> FilesIn(const std::string& folder);

// QUERN_CLVK_LIBRARY as the test was started with it. The variable is then unset.
const std::string& RealClvk();

inline MockPlatform MockClvk(cl_device_type type = CL_DEVICE_TYPE_GPU) {
  return {.name = "clvk", .device_name = "Vulkan device", .device_type = type};
}

// One mock GPU, an empty cache folder and no self-check. No test may leak an OpenCL object.
class MockTest : public ::testing::Test {
 protected:
  MockTest();
  ~MockTest() override;

  // These values, on top of `base_`; the log goes to Log().
  Options With(const OptionValues& values = {});
  Engine Open(const OptionValues& values = {}) { return Engine(With(values)); }
  std::string Log();
  size_t SourceBuilds() const { return mock_.Calls("clCreateProgramWithSource").size(); }

  MockOpenCl& mock_ = MockOpenCl::Install();
  const std::string folder_;
  OptionValues base_;
  std::function<bool(std::string_view activity, size_t done)> cancel_;  // Sees all progress.

 private:
  const int references_;
  std::mutex mutex_;
  std::string log_;
};

// Runs on the target `opencl` over the mock, and on `clvk` over a real CLVK if there is one.
class PlatformTest : public MockTest, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override;
};

#define QUERN_TEST_ON_BOTH_PLATFORMS(suite)                                \
  INSTANTIATE_TEST_SUITE_P(On, suite, ::testing::Values("opencl", "clvk"), \
                           [](const auto& test) { return test.param; })

}  // namespace quern::testing

#endif  // QUERN_PLUGINS_OPENCL_TESTS_FIXTURE_H_
