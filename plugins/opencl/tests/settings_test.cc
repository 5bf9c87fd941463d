#include <CL/cl_ext.h>

#include "plugins/opencl/tests/fixture.h"

namespace quern::testing {
namespace {

using ::testing::Each;
using ::testing::Field;
using ::testing::MatchesRegex;
using ::testing::Pair;
using ::testing::StartsWith;

using Settings = MockTest;
using Runs = PlatformTest;
QUERN_TEST_ON_BOTH_PLATFORMS(Runs);

auto QueueHas(uint64_t key, uint64_t value) {
  return Field(&MockCall::properties, Contains(Pair(key, value)));
}

TEST_P(Runs, AreRightAtEverySizeAndRepeatTheirBits) {
  Instance instance(Program(Open({{"fallback", "false"}}), Network()));
  for (const int64_t size : {6, 1, 13, 6}) {
    const std::vector<float> y = RunOn(instance, size);
    EXPECT_TRUE(IsRight(y, size));
    for (int run = 0; run < 3; ++run) EXPECT_EQ(RunOn(instance, size), y);
  }
}

TEST_P(Runs, AreProfiledUnderTheModelsOwnNames) {
  Instance instance(Program(Open({{"profile", "true"}}), Network()));
  EXPECT_TRUE(IsRight(RunOn(instance)));
  std::map<std::string, const quern_step*> steps;
  for (const quern_step* step : instance.steps()) {
    for (size_t i = 0; i < step->node_count; ++i) {
      if (std::string_view(step->ops).find("Conv") != std::string::npos)
        steps[step->node_names[i]] = step;
    }
  }
  for (const char* name : {kStem, kLeft, kRight}) {
    ASSERT_TRUE(steps.contains(name)) << name;
    EXPECT_GT(steps[name]->duration_us, 0) << name;
  }
  EXPECT_GT(steps[kRight]->start_us, steps[kStem]->start_us);
}

TEST_P(Runs, HaveTheSameBitsHoweverTheyAreArranged) {
  const std::vector<float> y = RunNetwork(Open());
  EXPECT_EQ(RunNetwork(Open({{"memory_pool", "false"}})), y);
  EXPECT_EQ(RunNetwork(Open({{"parallel_branches", "true"}})), y);
}

TEST_F(Settings, ARepeatedRunOnlyEnqueues) {
  Instance instance(Program(Open(), Network()));
  for (int run = 0; run < 3; ++run) RunOn(instance);
  mock_.ForgetCalls();
  RunOn(instance);
  EXPECT_THAT(mock_.Calls("clEnqueueNDRangeKernel"), Not(IsEmpty()));
  for (const char* function :
       {"clSetKernelArg", "clCreateBuffer", "clCreateSubBuffer", "clFinish"}) {
    EXPECT_THAT(mock_.Calls(function), IsEmpty()) << function;
  }
  EXPECT_THAT(mock_.Calls("clWaitForEvents"), SizeIs(1));
  EXPECT_THAT(mock_.Calls("clEnqueueWriteBuffer"), SizeIs(1));
  EXPECT_THAT(mock_.Calls("clEnqueueReadBuffer"), SizeIs(1));
}

TEST_F(Settings, MeaningfulNamesReachTheDriverAsIdentifiers) {
  EXPECT_TRUE(IsRight(RunNetwork(Open({{"meaningful_kernel_names", "true"}}))));
  const std::vector<MockCall> kernels = mock_.Calls("clCreateKernel");
  EXPECT_THAT(kernels, Contains(Field(&MockCall::text, StartsWith("stem_Conv_"))));
  EXPECT_THAT(kernels, Contains(Field(&MockCall::text, StartsWith("n0left_"))));
  EXPECT_THAT(kernels, Each(Field(&MockCall::text, MatchesRegex("[a-zA-Z][a-zA-Z0-9_]*"))));
}

TEST_F(Settings, CompilerOptionsReachEveryBuild) {
  EXPECT_TRUE(IsRight(RunNetwork(Open({{"compiler_options", "-DMARK=7 -cl-mad-enable"}}))));
  EXPECT_THAT(
      mock_.Calls("clBuildProgram"),
      AllOf(Not(IsEmpty()), Each(Field(&MockCall::text, HasSubstr("-DMARK=7 -cl-mad-enable")))));
  EXPECT_THAT(Failure(QUERN_INVALID_ARGUMENT,
                      [&] { RunNetwork(Open({{"compiler_options", "-fno-such"}})); }),
              HasSubstr("-fno-such"));
}

TEST_F(Settings, ASingleKernelRunsAloneAndSpoilsTheOutputs) {
  Instance instance(Program(Open({{"single_kernel", kRight}, {"profile", "true"}}), Network()));
  EXPECT_THAT(Failure(QUERN_FAILED_PRECONDITION, [&] { RunOn(instance); }), HasSubstr("not valid"));
  EXPECT_THAT(mock_.Calls("clEnqueueNDRangeKernel"), SizeIs(1));
  for (const quern_step* step : instance.steps()) {
    EXPECT_EQ(step->duration_us > 0, step->name == std::string(kRight)) << step->name;
  }
}

TEST_F(Settings, BranchesShareAWaveOnAnOutOfOrderQueue) {
  EXPECT_TRUE(IsRight(RunNetwork(Open({{"parallel_branches", "true"}}))));
  EXPECT_THAT(mock_.Calls("clCreateCommandQueue"),
              Contains(QueueHas(CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)));
  constexpr size_t kTransfers = 2;
  EXPECT_LT(mock_.Calls("clEnqueueBarrierWithWaitList").size() - kTransfers,
            mock_.Calls("clEnqueueNDRangeKernel").size());

  mock_.Reset({{.out_of_order_queues = false}});
  EXPECT_TRUE(IsRight(RunNetwork(Open({{"parallel_branches", "true"}}))));
  EXPECT_THAT(mock_.Calls("clCreateCommandQueue"), Each(QueueHas(CL_QUEUE_PROPERTIES, 0)));
  EXPECT_THAT(Log(), HasSubstr("no out-of-order queue"));
}

TEST_F(Settings, TheLogGoesToAFileAndToTheCallback) {
  RunNetwork(Open({{"log", folder_ + "/engine.log"}}));
  EXPECT_THAT(ReadText(folder_ + "/engine.log"), HasSubstr("from source"));
  EXPECT_THAT(Log(), HasSubstr("from source"));
}

TEST_F(Settings, DumpedSourcesBuildByThemselves) {
  RunNetwork(
      Open({{"dump_sources", folder_ + "/all"}, {"dump_custom_programs", folder_ + "/custom"}}));
  EXPECT_THAT(FilesIn(folder_ + "/custom"), IsEmpty());
  ASSERT_THAT(FilesIn(folder_ + "/all"), SizeIs(SourceBuilds()));

  const Engine engine = Open();
  const quern_opencl* cl = OpenClOf(engine);
  const cl_icd_dispatch& driver = DriverOf(cl->context);
  for (const std::string& path : FilesIn(folder_ + "/all")) {
    const std::string text = ReadText(path), prefix = "// Options: ";
    ASSERT_THAT(text, StartsWith(prefix));
    const std::string options = text.substr(prefix.size(), text.find('\n') - prefix.size());
    const char* source = text.c_str();
    cl_program program =
        driver.clCreateProgramWithSource(cl->context, 1, &source, nullptr, nullptr);
    EXPECT_EQ(driver.clBuildProgram(program, 1, &cl->device, options.c_str(), nullptr, nullptr),
              CL_SUCCESS)
        << path;
    driver.clReleaseProgram(program);
  }
}

TEST_F(Settings, HintsReachEveryQueue) {
  const std::vector<std::string> extensions = {"cl_khr_priority_hints", "cl_khr_throttle_hints",
                                               "cl_khr_create_command_queue"};
  for (const char* version : {"OpenCL 3.0", "OpenCL 1.2"}) {
    mock_.Reset({{.version = version, .added_extensions = extensions}});
    RunNetwork(Open({{"priority", "high"}, {"throttle", "low"}}));
    EXPECT_THAT(
        mock_.Calls("clCreateCommandQueue"),
        AllOf(Not(IsEmpty()), Each(QueueHas(CL_QUEUE_PRIORITY_KHR, CL_QUEUE_PRIORITY_HIGH_KHR)),
              Each(QueueHas(CL_QUEUE_THROTTLE_KHR, CL_QUEUE_THROTTLE_LOW_KHR))));
  }
  for (const auto& [level, bit] : {std::pair("low", 4), {"medium", 2}, {"high", 1}}) {
    mock_.ForgetCalls();
    Open({{"priority", level}, {"throttle", level}});
    EXPECT_THAT(mock_.Calls("clCreateCommandQueue"),
                Contains(AllOf(QueueHas(CL_QUEUE_PRIORITY_KHR, bit),
                               QueueHas(CL_QUEUE_THROTTLE_KHR, bit))));
  }
  mock_.ForgetCalls();
  Open();
  EXPECT_THAT(mock_.Calls("clCreateCommandQueue"), Each(Field(&MockCall::properties, SizeIs(1))));
}

TEST_F(Settings, AHintWithoutItsExtensionIsAnError) {
  EXPECT_THAT(Failure(QUERN_UNSUPPORTED, [&] { Open({{"priority", "low"}}); }),
              HasSubstr("cl_khr_priority_hints"));
  EXPECT_THAT(Failure(QUERN_UNSUPPORTED, [&] { Open({{"throttle", "low"}}); }),
              HasSubstr("cl_khr_throttle_hints"));
  // This driver has no function that could take the hint.
  mock_.Reset({{.version = "OpenCL 1.2",
                .added_extensions = {"cl_khr_priority_hints"},
                .hidden_extensions = {"cl_khr_create_command_queue"}}});
  Failure(QUERN_UNSUPPORTED, [&] { Open({{"priority", "low"}}); });
}

TEST_F(Settings, WithoutThePoolEachTensorHasABuffer) {
  RunNetwork(Open());
  const size_t pooled = mock_.Calls("clCreateBuffer").size();
  mock_.ForgetCalls();
  RunNetwork(Open({{"memory_pool", "false"}}));
  EXPECT_GT(mock_.Calls("clCreateBuffer").size(), pooled);
}

TEST_F(Settings, ThePoolIsSplitToFitTheLargestBuffer) {
  constexpr size_t kTensorBytes = kChannels * 32 * 32 * sizeof(float);
  mock_.Reset({{.max_buffer_bytes = kTensorBytes * 3 / 2}});
  Instance instance(Program(Open(), Network()));
  EXPECT_TRUE(IsRight(RunOn(instance, 32), 32));
  EXPECT_THAT(mock_.Calls("clCreateBuffer"),
              Each(Field(&MockCall::bytes, ::testing::Le(kTensorBytes * 3 / 2))));

  // A tensor that fits no buffer is declined.
  EXPECT_TRUE(IsRight(RunOn(instance, 64), 64));
  Instance strict(Program(Open({{"fallback", "false"}}), Network()));
  EXPECT_THAT(Failure(QUERN_UNSUPPORTED, [&] { RunOn(strict, 64); }), HasSubstr("large"));
}

TEST_F(Settings, ATensorMayFillTheLargestBuffer) {
  mock_.Reset({{.max_buffer_bytes = kChannels * 32 * 32 * sizeof(float)}});
  Instance instance(Program(Open({{"fallback", "false"}}), Network()));
  EXPECT_TRUE(IsRight(RunOn(instance, 32), 32));
}

// OpenCL leaves it undefined to use a buffer while one of its sub-buffers is written.
TEST_F(Settings, AnInputGetsASubBufferOnceAnOutputJoinsIt) {
  const Engine engine = Open();
  Buffer memory(engine, 1 << 16);
  const std::vector<float> x = Image();
  memory.Write(std::as_bytes(std::span(x)));
  Instance instance(Program(engine, Network()));
  instance.SetInput("x", {QUERN_FLOAT32, ImageShape(), memory});
  const Buffer apart(engine, x.size() * sizeof(float));
  instance.SetOutput("y", {QUERN_FLOAT32, ImageShape(), apart});
  instance.Run();
  mock_.ForgetCalls();
  instance.SetOutput("y", Tensor(QUERN_FLOAT32, ImageShape(), memory).At(1 << 15));
  instance.Run();
  EXPECT_THAT(mock_.Calls("clCreateSubBuffer"), SizeIs(2));
}

TEST_F(Settings, NvidiasDriverIsNeverAskedForASubBuffer) {
  constexpr int64_t kBytes = 1 << 20, kInputAt = kBytes + 4096;
  mock_.Reset({{.added_extensions = {"cl_nv_device_attribute_query"}}});
  const Engine engine = Open();
  Buffer memory(engine, 2 * kBytes);
  const std::vector<float> x = Image();
  memory.Write(std::as_bytes(std::span(x)), kInputAt);
  Instance instance(Program(engine, Network()));
  instance.SetScratchpad({QUERN_UINT8, {kBytes}, memory});
  instance.SetInput("x", Tensor(QUERN_FLOAT32, ImageShape(), memory).At(kInputAt));
  instance.Run();
  EXPECT_TRUE(IsRight(instance.Output().elements<float>()));
  EXPECT_THAT(mock_.Calls("clCreateSubBuffer"), IsEmpty());
}

TEST_F(Settings, PrintfReachesTheLogWhileTheEngineLives) {
  mock_.Reset({{.added_extensions = {"cl_arm_printf"}}});
  {
    const Engine engine = Open();
    EXPECT_TRUE(mock_.Print("one\ntwo\n"));
    EXPECT_THAT(Log(), HasSubstr("kernel: one\nkernel: two\n"));
  }
  mock_.Print("late\n");
  EXPECT_THAT(Log(), Not(HasSubstr("late")));
}

}  // namespace
}  // namespace quern::testing
