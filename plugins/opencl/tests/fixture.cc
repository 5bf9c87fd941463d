#include "plugins/opencl/tests/fixture.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>

namespace quern::testing {
namespace {

std::string NewFolder() {
  std::string path = ::testing::TempDir() + "/test_XXXXXX";
  return mkdtemp(path.data());
}

}  // namespace

std::vector<float> Noise(size_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<float> noise(count);
  for (float& value : noise) value = std::uniform_real_distribution<float>(-1, 1)(random);
  return noise;
}

Graph Network() {
  Builder b;
  unsigned seed = 1;
  const auto layer = [&](int32_t x, const std::string& name) {
    std::vector<float> weights = Noise(kChannels * kChannels, ++seed);
    const int32_t w = b.Constant({weights, {kChannels, kChannels, 1, 1}});
    return b.Op("Relu", {b.Op("Conv", {x, w}, "name=" + name)});
  };
  const int32_t stem = layer(b.Input("x", QUERN_FLOAT32, {1, kChannels, -1, -1}), kStem);
  const int32_t left = layer(layer(stem, kLeft), "left2");
  const int32_t right = layer(layer(stem, kRight), "right2");
  b.Output("y", b.Op("Sub", {left, right}));
  return b.Finish();
}

std::vector<float> RunOn(Instance& instance, int64_t size) {
  std::vector<float> x = Image(size);
  instance.SetInput("x", {x, ImageShape(size)});
  instance.Run();
  const std::span<const float> y = instance.Output("y").elements<const float>();
  return {y.begin(), y.end()};
}

std::vector<float> RunNetwork(const Engine& engine) {
  Instance instance(Program(engine, Network()));
  return RunOn(instance);
}

::testing::AssertionResult IsRight(std::span<const float> y, int64_t size) {
  Instance reference(Program(Engine({{"target", "reference"}}), Network()));
  const std::vector<float> expected = RunOn(reference, size);
  if (y.size() != expected.size()) return ::testing::AssertionFailure() << y.size() << " elements";
  for (size_t i = 0; i < y.size(); ++i) {
    if (std::abs(y[i] - expected[i]) <= 1e-4f) continue;
    return ::testing::AssertionFailure() << "y[" << i << "] is " << y[i] << ", not " << expected[i];
  }
  return ::testing::AssertionSuccess();
}

std::string Failure(int32_t code, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "it did not fail";
  return "";
}

const quern_opencl* OpenClOf(const Engine& engine) {
  const quern_opencl* cl = nullptr;
  Check(quern_opencl_get(engine.get(), &cl));
  return cl;
}

std::string ReadText(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void WriteText(const std::string& path, std::string_view text) {
  std::filesystem::create_directories(std::filesystem::path(path).parent_path());
  std::ofstream(path, std::ios::binary) << text;
}

std::vector<std::string> FilesIn(const std::string& folder) {
  std::error_code missing;
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder, missing)) {
    paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

const std::string& RealClvk() {
  static const std::string kLibrary = [] {
    const char* const set = std::getenv("QUERN_CLVK_LIBRARY");
    const std::string library = set != nullptr ? set : "";
    unsetenv("QUERN_CLVK_LIBRARY");
    return library;
  }();
  return kLibrary;
}

MockTest::MockTest()
    : folder_(NewFolder()),
      base_{{"target", "opencl"},
            {"cache_dir", folder_ + "/cache"},
            {"disk_cache", "false"},
            {"self_check", "false"}},
      references_(mock_.LiveReferences()) {
  RealClvk();
  mock_.Reset({MockPlatform()});
}

MockTest::~MockTest() { EXPECT_EQ(mock_.LiveReferences(), references_); }

Options MockTest::With(const OptionValues& values) {
  Options options;
  for (const auto& [name, value] : base_) options.Set(name, value);
  for (const auto& [name, value] : values) options.Set(name, value);
  quern_callbacks callbacks = {};
  callbacks.context = this;
  callbacks.log = [](void* context, int32_t /*level*/, const char* message) {
    MockTest& self = *static_cast<MockTest*>(context);
    const std::lock_guard lock(self.mutex_);
    self.log_.append(message).append("\n");
  };
  callbacks.progress = [](void* context, const char* activity, size_t done, size_t) -> int32_t {
    MockTest& self = *static_cast<MockTest*>(context);
    const std::lock_guard lock(self.mutex_);
    return self.cancel_ && self.cancel_(activity, done);
  };
  options.SetCallbacks(callbacks);
  return options;
}

std::string MockTest::Log() {
  const std::lock_guard lock(mutex_);
  return std::exchange(log_, "");
}

void PlatformTest::SetUp() {
  if (GetParam() != "clvk") return;
  if (RealClvk().empty()) GTEST_SKIP() << "QUERN_CLVK_LIBRARY is not set";
  base_["target"] = "clvk";
  base_["clvk_library"] = RealClvk();
}

}  // namespace quern::testing
