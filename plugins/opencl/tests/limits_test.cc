// Devices whose work-groups and buffers are small, or of other makers.

#include "plugins/opencl/tests/fixture.h"

namespace quern::testing {
namespace {

using ::testing::FloatNear;
using ::testing::Pointwise;

class Limits : public MockTest {
 protected:
  // Of a graph from "x" to "y". Returns the target of its last step.
  std::string ExpectRight(const Graph& graph, const Extents& shape, size_t count) {
    std::vector<float> x = Noise(count);
    Instance reference(Program(Engine({{"target", "reference"}}), graph));
    Instance instance(Program(Open(), graph));
    for (Instance* each : {&reference, &instance}) {
      each->SetInput("x", {x, shape});
      each->Run();
    }
    const auto y = [](Instance& of) {
      const std::span<const float> elements = of.Output().elements<const float>();
      return std::vector(elements.begin(), elements.end());
    };
    EXPECT_THAT(y(instance), Pointwise(FloatNear(1e-4f), y(reference)));
    implementations_.clear();
    for (const auto* step : instance.steps()) implementations_.emplace_back(step->implementation);
    return instance.steps().back()->target;
  }

  std::string ExpectRightFilter(int64_t samples, int64_t taps) {
    std::vector<float> w = Noise(taps, 2);
    Builder b;
    const Extents shape = {1, 1, samples};
    b.Output("y",
             b.Op("Conv", {b.Input("x", QUERN_FLOAT32, shape), b.Constant({w, {1, 1, taps}})}));
    return ExpectRight(b.Finish(), shape, samples);
  }

  std::vector<std::string> implementations_;  // Of the last graph's steps.
};

TEST_F(Limits, KernelsMayAllowSmallerGroupsThanTheDevice) {
  std::vector<float> w = Noise(300 * 24, 2);
  Builder b;
  const int32_t x = b.Op("Softmax", {b.Op("Relu", {b.Input("x", QUERN_FLOAT32, {5, 300})})});
  base_["self_check"] = "true";
  b.Output("y", b.Op("MatMul", {x, b.Constant({w, {300, 24}})}));
  mock_.Reset({{.local_memory_bytes = 8 << 10, .kernel_group_size = 64}});
  EXPECT_EQ(ExpectRight(b.Finish(), {5, 300}, 1500), "opencl");
}

TEST_F(Limits, EachMakerHasItsTiles) {
  struct Gpu {
    cl_uint vendor_id;
    cl_ulong local_memory_bytes;
    size_t group_size;
    const char* tile;
  };
  constexpr Gpu kGpus[] = {{0x1002, 64 << 10, 256, "64x64/4x4/4x2"},
                           {0x8086, 64 << 10, 256, "64x32/4x4/4x2"},
                           {0x13b5, 32 << 10, 256, "32x32/4x4"},
                           {0x5143, 32 << 10, 512, "(128x32/8x4|64x32/4x4)"}};
  std::vector<float> w = Noise(44 * 8 * 9, 2);
  Builder b;
  const Extents shape = {1, 8, 9, 7};
  b.Output("y", b.Op("Conv", {b.Input("x", QUERN_FLOAT32, shape), b.Constant({w, {44, 8, 3, 3}})}));
  const Graph graph = b.Finish();
  for (const Gpu& gpu : kGpus) {
    mock_.Reset({{.local_memory_bytes = gpu.local_memory_bytes,
                  .kernel_group_size = gpu.group_size,
                  .vendor_id = gpu.vendor_id}});
    ExpectRight(graph, shape, 8 * 9 * 7);
    EXPECT_THAT(implementations_,
                Contains(::testing::ContainsRegex(std::string("conv:") + gpu.tile)));
  }
}

// Unfolded, its windows would take 1.3 MB.
TEST_F(Limits, ALongFilterDoesWithoutUnfolding) {
  mock_.Reset({{.max_buffer_bytes = 100'000}});
  EXPECT_EQ(ExpectRightFilter(5000, 65), "opencl");
}

// The samples fit a buffer, but not once their one channel is padded to four.
TEST_F(Limits, ALayerWhoseCopiesFitNoBufferIsDeclined) {
  mock_.Reset({{.max_buffer_bytes = 40'000}});
  ExpectRightFilter(5000, 65);
  base_["fallback"] = "false";
  EXPECT_THAT(Failure(QUERN_UNSUPPORTED, [&] { ExpectRightFilter(5000, 65); }),
              HasSubstr("80000 bytes"));
}

// The input's share of the gates takes 300 KB, and so goes in four blocks, the last of which
// overlaps. A work-group holds the sums of 32 units, so there is a launch for each time step.
TEST_F(Limits, ARecurrentLayerGoesInBlocksAndSlices) {
  constexpr int64_t kSteps = 115, kBatch = 2, kInputs = 4, kUnits = 40;
  std::vector<float> w = Noise(2 * 4 * kUnits * kInputs, 2), r = Noise(2 * 4 * kUnits * kUnits, 3);
  for (float& weight : r) weight /= 8;
  Builder b;
  const Extents shape = {kSteps, kBatch, kInputs};
  b.Output("y", b.Op("LSTM",
                     {b.Input("x", QUERN_FLOAT32, shape), b.Constant({w, {2, 4 * kUnits, kInputs}}),
                      b.Constant({r, {2, 4 * kUnits, kUnits}})},
                     "direction=bidirectional"));
  base_["parallel_branches"] = "true";  // Its queue is out of order.
  mock_.Reset({{.device_type = CL_DEVICE_TYPE_CPU, .max_buffer_bytes = 80'000}});
  EXPECT_EQ(ExpectRight(b.Finish(), shape, kSteps * kBatch * kInputs), "opencl");
  // The others are the products, the first state, and the transposition of y.
  EXPECT_EQ(mock_.Calls("clEnqueueNDRangeKernel").size(), kSteps + 4 + 1 + 1);
}

}  // namespace
}  // namespace quern::testing
