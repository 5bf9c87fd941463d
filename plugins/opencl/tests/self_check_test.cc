#include "plugins/opencl/tests/fixture.h"

namespace quern::testing {
namespace {

class SelfCheck : public MockTest {
 protected:
  SelfCheck() { base_["self_check"] = base_["disk_cache"] = "true"; }

  // Its Softmax has the wrong base.
  static MockPlatform Miscompiling(cl_device_type type) {
    return {.device_type = type,
            .miscompilation = {"#if SOFTMAX", "#if SOFTMAX\n#define exp exp2"}};
  }

  // Returns the target that it ran on.
  static std::string Run(const Engine& engine, const char* op) {
    Builder b;
    b.Output("y", b.Op(op, {b.Input("x", QUERN_FLOAT32, {1, 4})}));
    Instance instance(engine, b);
    std::vector<float> x = {0.25f, 0.25f, 0.25f, 0.25f};
    instance.SetInput("x", {x, {1, 4}});
    instance.Run();
    EXPECT_FLOAT_EQ(instance.Output().elements<float>()[3], 0.25f);
    return instance.steps().at(0)->target;
  }
};

TEST_F(SelfCheck, AGpuWithOneWrongKernelIsPassedOverAndThenRefusedAtOnce) {
  mock_.Reset({Miscompiling(CL_DEVICE_TYPE_GPU)});
  EXPECT_EQ(Run(Open({{"target", "auto"}}), "Softmax"), "cpu");
  EXPECT_THAT(Log(), HasSubstr("in the self-check of softmax"));

  mock_.ForgetCalls();
  EXPECT_THAT(Failure(QUERN_UNAVAILABLE, [&] { Open(); }),
              AllOf(HasSubstr("Mock GPU"), HasSubstr("softmax"), HasSubstr("should be")));
  EXPECT_STREQ(Open({{"target", "auto"}}).device().target, "cpu");
  EXPECT_EQ(SourceBuilds(), 0);

  EXPECT_EQ(Run(Open({{"self_check", "false"}}), "Relu"), "opencl");
  mock_.Reset({{.driver_version = "2.0"}});
  EXPECT_EQ(Run(Open(), "Softmax"), "opencl");
  EXPECT_THAT(Log(), HasSubstr("passed the self-check of softmax"));
}

TEST_F(SelfCheck, FamiliesAreCheckedAsModelsNeedThem) {
  mock_.Reset({Miscompiling(CL_DEVICE_TYPE_CPU)});
  const Engine engine = Open({{"disk_cache", "false"}});
  EXPECT_EQ(Run(engine, "Relu"), "opencl");
  EXPECT_THAT(Failure(QUERN_UNAVAILABLE, [&] { Run(engine, "Softmax"); }), HasSubstr("softmax"));
  Failure(QUERN_UNAVAILABLE, [&] { Run(engine, "Relu"); });
}

TEST_F(SelfCheck, AVerdictIsCachedAndShipsWithTheBinaries) {
  mock_.Reset({{.device_type = CL_DEVICE_TYPE_CPU}});
  Run(Open(), "Softmax");
  mock_.ForgetCalls();
  const Engine warm = Open();
  Run(warm, "Softmax");
  const std::string file = folder_ + "/shipped.bin";
  Check(quern_opencl_save_binaries(OpenClOf(warm), file.c_str()));

  const Engine customers = Open({{"disk_cache", "false"}});
  size_t usable = 0;
  Check(quern_opencl_load_binaries(OpenClOf(customers), file.c_str(), &usable));
  EXPECT_EQ(usable, 1);
  Run(customers, "Softmax");
  EXPECT_EQ(SourceBuilds(), 0);
  EXPECT_THAT(mock_.Calls("clEnqueueNDRangeKernel"), SizeIs(2));
}

TEST_F(SelfCheck, AnErrorIsNoVerdict) {
  const MockPlatform sound = {.device_type = CL_DEVICE_TYPE_CPU};
  MockPlatform failing = sound;
  failing.failures["clEnqueueReadBuffer"] = CL_OUT_OF_HOST_MEMORY;
  mock_.Reset({failing});
  const Engine engine = Open();
  EXPECT_THAT(Failure(QUERN_OUT_OF_MEMORY, [&] { Run(engine, "Relu"); }), HasSubstr("self-check"));
  mock_.Replace(0, sound);
  EXPECT_EQ(Run(engine, "Relu"), "opencl");
  EXPECT_THAT(Log(), HasSubstr("passed the self-check"));
}

}  // namespace
}  // namespace quern::testing
