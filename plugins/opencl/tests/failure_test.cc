#include <iostream>
#include <optional>

#include "plugins/opencl/tests/fixture.h"

namespace quern::testing {
namespace {

using Failures = MockTest;
using enum MockOpenCl::Lasting;

// y[i] = -x[indices[i]]: two small kernels, a temporary and a fault flag.
Graph Lookup() {
  Builder b;
  const int32_t x = b.Op("Neg", {b.Input("x", QUERN_FLOAT32, {4})});
  b.Output("y", b.Op("Gather", {x, b.Input("indices", QUERN_INT32, {2})}));
  return b.Finish();
}

float LookUp(Instance& instance, int32_t index) {
  std::vector<float> x = {1, 2, 3, 4};
  std::vector<int32_t> indices = {0, index};
  instance.SetInput("x", {x, {4}});
  instance.SetInput("indices", {indices, {2}});
  instance.Run();
  return instance.Output().elements<float>()[1];
}

// Some failures cost only a short cut, such as a cached binary. None may give a wrong answer.
TEST_F(Failures, AnyCallMayFailAndTheNextAttemptWorks) {
  const Graph graph = Lookup();
  const int references = mock_.LiveReferences();
  int errors = 0, n = 0;
  for (;; ++n) {
    SCOPED_TRACE(n);
    {
      std::optional<Engine> engine;
      std::optional<Program> program;
      std::optional<Instance> instance;
      const auto attempt = [&] {
        if (!engine) engine = Open({{"disk_cache", "true"}, {"threads", "1"}});
        if (!program) program.emplace(*engine, graph);
        if (!instance) instance.emplace(*program);
        for (int run = 0; run < 3; ++run) EXPECT_EQ(LookUp(*instance, run), -1 - run);
      };
      mock_.FailNthCall(n, CL_OUT_OF_HOST_MEMORY, kOnce);
      try {
        attempt();
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), HasSubstr("CL_OUT_OF_HOST_MEMORY"));
        ++errors;
        ASSERT_NO_THROW(attempt());
      }
    }
    ASSERT_EQ(mock_.LiveReferences(), references);
    if (mock_.FailurePending()) break;
  }
  EXPECT_GT(errors, 50);
  std::cout << errors << " of " << n - 1 << " failed calls gave an error\n";
}

TEST_F(Failures, ALostDeviceHasItsOwnCode) {
  for (const cl_int code : {CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, CL_OUT_OF_RESOURCES}) {
    mock_.Reset({MockPlatform()});
    Instance instance(Program(Open(), Lookup()));
    EXPECT_EQ(LookUp(instance, 1), -2);
    mock_.Replace(0, {.failures = {{"clWaitForEvents", code}, {"clFinish", code}}});
    EXPECT_THAT(Failure(QUERN_DEVICE_LOST, [&] { LookUp(instance, 1); }), HasSubstr("Mock GPU"));
  }
}

TEST_F(Failures, ADeviceMayBeLostAtAnyPointOfARun) {
  const Graph graph = Lookup();
  int n = 1;
  for (;; ++n) {
    SCOPED_TRACE(n);
    mock_.Reset({MockPlatform()});
    Instance instance(Program(Open({{"disk_cache", "true"}}), graph));
    for (int run = 0; run < 3; ++run) ASSERT_EQ(LookUp(instance, run), -1 - run);
    mock_.FailNthCall(n, CL_OUT_OF_RESOURCES, kForever);
    try {
      EXPECT_EQ(LookUp(instance, 3), -4);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), QUERN_DEVICE_LOST) << error.what();
    }
    if (mock_.FailurePending()) break;
    Failure(QUERN_DEVICE_LOST, [&] { LookUp(instance, 1); });
  }
  EXPECT_GT(n, 5);
}

TEST_F(Failures, ABadIndexFailsOnlyItsOwnRun) {
  Instance instance(Program(Open({{"fallback", "false"}}), Lookup()));
  for (int round = 0; round < 3; ++round) {
    Failure(QUERN_OUT_OF_RANGE, [&] { LookUp(instance, 4); });
    EXPECT_EQ(LookUp(instance, -1), -4);
  }
}

}  // namespace
}  // namespace quern::testing
