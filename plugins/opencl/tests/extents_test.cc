// One plan for many shapes. The conformance suite has such cases for each kernel.

#include "plugins/opencl/tests/fixture.h"

namespace quern::testing {
namespace {

using ::testing::FloatNear;
using ::testing::Pointwise;

std::vector<float> FloatsOf(const Tensor& tensor) {
  const std::span<const float> elements = tensor.elements<const float>();
  return {elements.begin(), elements.end()};
}

class ManyShapes : public PlatformTest {
 protected:
  ManyShapes() {
    base_["fallback"] = "false";
    cancel_ = [this](std::string_view /*activity*/, size_t /*done*/) {
      ++reports_;
      return false;
    };
  }

  size_t reports_ = 0;  // Each compilation makes some.
};
QUERN_TEST_ON_BOTH_PLATFORMS(ManyShapes);

TEST_P(ManyShapes, NewOnesCompileNothingAndAllocateOnlyToGrow) {
  for (const char* pool : {"true", "false"}) {
    Instance instance(Program(Open({{"memory_pool", pool}}), Network()));
    for (const int64_t size : {6, 4}) RunOn(instance, size);
    const size_t reports = reports_;
    for (const int64_t size : {5, 8, 8}) EXPECT_TRUE(IsRight(RunOn(instance, size), size));
    mock_.ForgetCalls();
    for (const int64_t size : {3, 7, 7, 7, 2}) EXPECT_TRUE(IsRight(RunOn(instance, size), size));
    EXPECT_EQ(reports_, reports);
    EXPECT_THAT(mock_.Calls("clCreateBuffer"), IsEmpty());
  }
}

// From the third run on, these pass through pinned memory in several parts, on several threads.
TEST_P(ManyShapes, LargeImagesArriveWhole) {
  Instance instance(Program(Open({{"threads", "3"}}), Network()));
  for (const int64_t size : {190, 183, 187, 70})
    EXPECT_TRUE(IsRight(RunOn(instance, size), size)) << size;
}

TEST_P(ManyShapes, AreEachTunedAndKeepTheirWinners) {
  mock_.Reset({{.device_type = CL_DEVICE_TYPE_CPU}});  // It has few variants.
  for (const char* tune : {"true", "false"}) {
    Instance instance(Program(Open({{"tune", tune}}), Network()));
    for (const int64_t size : {6, 4, 5}) {
      const size_t reports = reports_;
      EXPECT_TRUE(IsRight(RunOn(instance, size), size));
      EXPECT_GT(reports_, reports) << "a plan for another size has served " << size;
    }
  }
}

// Its gates take 1,280 bytes for each step, so that the longer sequences go in four blocks.
TEST_P(ManyShapes, ARecurrentLayerInBlocksTakesNewLengths) {
  constexpr int64_t kUnits = 40;
  std::vector<float> w = Noise(2 * 4 * kUnits * 4, 2), r = Noise(2 * 4 * kUnits * kUnits, 3);
  for (float& weight : r) weight /= 8;
  Builder b;
  b.Output("y", b.Op("LSTM",
                     {b.Input("x", QUERN_FLOAT32, {-1, 1, 4}), b.Constant({w, {2, 4 * kUnits, 4}}),
                      b.Constant({r, {2, 4 * kUnits, kUnits}})},
                     "direction=bidirectional"));
  const Graph graph = b.Finish();
  MockPlatform platform = GetParam() == "clvk" ? MockClvk() : MockPlatform();
  platform.device_type = CL_DEVICE_TYPE_CPU;
  platform.max_buffer_bytes = 80'000;
  mock_.Reset({platform});
  Instance instance(Program(Open(), graph));
  Instance reference(Program(Engine({{"target", "reference"}}), graph));
  const auto expect_right = [&](int64_t steps) {
    std::vector<float> x = Noise(4 * steps);
    for (Instance* each : {&instance, &reference}) {
      each->SetInput("x", {x, {steps, 1, 4}});
      each->Run();
    }
    EXPECT_THAT(FloatsOf(instance.Output()),
                Pointwise(FloatNear(1e-4f), FloatsOf(reference.Output())));
  };
  for (const int64_t steps : {20, 150}) expect_right(steps);
  const size_t reports = reports_;
  for (const int64_t steps : {187, 131, 42, 160}) expect_right(steps);
  EXPECT_EQ(reports_, reports);
  expect_right(5);
}

using WindowsInBuffers = MockTest;

TEST_F(WindowsInBuffers, FollowTheShape) {
  mock_.Reset({MockClvk(CL_DEVICE_TYPE_CPU)});
  Builder b;
  const int32_t x = b.Input("x", QUERN_FLOAT32, {1, kChannels, -1, -1});
  b.Output("y", b.Op("MaxPool", {x}, "kernel_shape=[3,3] strides=[2,2] auto_pad=SAME_UPPER"));
  const Graph graph = b.Finish();
  Instance instance(Program(Open({{"target", "clvk"}, {"fallback", "false"}}), graph));
  Instance reference(Program(Engine({{"target", "reference"}}), graph));
  for (const int64_t size : {6, 8, 11, 11, 5, 8})
    EXPECT_EQ(RunOn(instance, size), RunOn(reference, size));
}

using Clvk = MockTest;

TEST_F(Clvk, LeavesInexactFunctionsToTheCpu) {
  mock_.Reset({MockClvk(CL_DEVICE_TYPE_CPU)});
  Builder b;
  const int32_t x = b.Input("x", QUERN_FLOAT32, {3, 9});
  b.Output("y", b.Op("ArgMax", {b.Op("Sinh", {x})}, "axis=1"));
  Instance instance(Program(Open({{"target", "clvk"}}), b.Finish()));
  instance.Prepare();
  EXPECT_STREQ(instance.steps().front()->target, "cpu");
  EXPECT_STREQ(instance.steps().back()->target, "clvk");
}

// (x [2, 3, N, 4], past [2, 3, P, 4]) -> (present [2, 3, P + N, 4], y: its mean plus its length)
Graph Cache() {
  Builder b;
  const int32_t x = b.Input("x", QUERN_FLOAT32, {2, 3, -1, 4});
  const int32_t all = b.Op("Concat", {b.Input("past", QUERN_FLOAT32, {2, 3, -1, 4}), x}, "axis=2");
  const int32_t length = b.Op("Cast", {b.Op("Shape", {all}, "start=2 end=3")}, "to=1");
  b.Output("present", all);
  b.Output("y", b.Op("Add", {b.Op("ReduceMean", {all, b.Ints({2})}), length}));
  return b.Finish();
}

TEST_P(ManyShapes, ATiedCacheGrowsInPlace) {
  const Graph graph = Cache();
  Instance tied(Program(Open(), graph));
  Instance fed(Program(Engine({{"target", "reference"}}), graph));
  tied.Tie("present", "past", Tensor(QUERN_FLOAT32, {2, 3, 0, 4}));
  std::vector<float> past;
  for (int64_t token = 0, length = 0; token < 150; ++token) {
    const int64_t added = token == 0 ? 5 : token == 100 ? 90 : 1;
    std::vector<float> x = Noise(24 * added, token + 1);
    fed.SetInput("past", {past, {2, 3, length, 4}});
    mock_.ForgetCalls();
    for (Instance* instance : {&tied, &fed}) {
      instance->SetInput("x", {x, {2, 3, added, 4}});
      instance->Run();
    }
    length += added;
    past = FloatsOf(fed.Output("present"));
    ASSERT_THAT(FloatsOf(tied.Output("y")), Pointwise(FloatNear(1e-4f), FloatsOf(fed.Output("y"))))
        << "at token " << token;
    if (token % 50 != 49) continue;
    if (GetParam() == "opencl") {
      // For the new token, the length, a dense copy to take the mean of, and that mean.
      EXPECT_THAT(mock_.Calls("clEnqueueNDRangeKernel"), SizeIs(4));
    }
    ASSERT_EQ(FloatsOf(tied.State("past")), past);
  }
}

}  // namespace
}  // namespace quern::testing
