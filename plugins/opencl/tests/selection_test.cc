#include <cstdlib>

#include "plugins/opencl/tests/fixture.h"

namespace quern::testing {
namespace {

class Selection : public MockTest {
 protected:
  std::string Chosen(const OptionValues& values) {
    const Engine engine = Open(values);
    return std::string(engine.device().target) + ": " + engine.device().name;
  }
  std::string TargetOfAuto(std::vector<MockPlatform> platforms) {
    mock_.Reset(std::move(platforms));
    return Open({{"target", "auto"}}).device().target;
  }
  static MockPlatform Failing(MockPlatform platform, const char* function, cl_int code) {
    platform.failures[function] = code;
    return platform;
  }

  const MockPlatform gpu_;
  const MockPlatform emulator_ = {
      .name = "Soft", .device_name = "Soft CPU", .device_type = CL_DEVICE_TYPE_CPU};
};

TEST_F(Selection, TheLoadersOrderDoesNotMatter) {
  for (const auto& platforms :
       {std::vector{MockClvk(), emulator_, gpu_}, {gpu_, emulator_, MockClvk()}}) {
    mock_.Reset(platforms);
    EXPECT_EQ(Chosen({{"target", "opencl"}}), "opencl: Mock GPU");
    EXPECT_EQ(Chosen({{"target", "clvk"}}), "clvk: Vulkan device");
    EXPECT_EQ(Chosen({{"target", "auto"}}), "opencl: Mock GPU");
  }
}

TEST_F(Selection, ClvkAloneIsNeverNative) {
  mock_.Reset({MockClvk(CL_DEVICE_TYPE_CPU)});
  EXPECT_EQ(Chosen({{"target", "clvk"}}), "clvk: Vulkan device");
  EXPECT_THAT(Failure(QUERN_UNAVAILABLE, [&] { Open(); }), HasSubstr("no native OpenCL device"));
}

TEST_F(Selection, AbsentClvkSaysWhereItWasSoughtAndHowToGetIt) {
  EXPECT_THAT(
      Failure(QUERN_UNAVAILABLE, [&] { Open({{"target", "clvk"}}); }),
      AllOf(HasSubstr("ICD loader"), HasSubstr("QUERN_CLVK_LIBRARY"), HasSubstr("kpet/clvk")));
  for (const std::string& library : {folder_ + "/missing.so", MockOpenCl::LibraryPath()}) {
    EXPECT_THAT(
        Failure(QUERN_UNAVAILABLE, [&] { Open({{"target", "clvk"}, {"clvk_library", library}}); }),
        HasSubstr(library));
  }
}

TEST_F(Selection, AutoRanksNativeGpuThenClvkGpuThenCpu) {
  EXPECT_EQ(TargetOfAuto({emulator_, MockClvk()}), "clvk");
  Log();
  EXPECT_EQ(TargetOfAuto({emulator_, MockClvk(CL_DEVICE_TYPE_CPU)}), "cpu");
  EXPECT_THAT(Log(), AllOf(HasSubstr("Soft CPU"), HasSubstr("Vulkan device")));
  EXPECT_EQ(TargetOfAuto({}), "cpu");
}

TEST_F(Selection, AutoMovesOnWhenADeviceFailsToStart) {
  const MockPlatform broken = Failing(gpu_, "clCreateContext", CL_DEVICE_NOT_AVAILABLE);
  EXPECT_EQ(TargetOfAuto({broken, MockClvk()}), "clvk");
  EXPECT_THAT(Log(), AllOf(HasSubstr("Mock GPU"), HasSubstr("CL_DEVICE_NOT_AVAILABLE")));
  EXPECT_EQ(TargetOfAuto({broken, Failing(MockClvk(), "clCreateContext", CL_OUT_OF_HOST_MEMORY)}),
            "cpu");
  EXPECT_THAT(Failure(QUERN_OUT_OF_MEMORY, [&] { Open({{"target", "clvk"}}); }),
              HasSubstr("create a context"));
  EXPECT_EQ(TargetOfAuto({Failing(gpu_, "clGetDeviceIDs", CL_OUT_OF_RESOURCES), gpu_}), "opencl");
}

TEST_F(Selection, AutoMovesOnWhenADeviceFailsToBuild) {
  mock_.Reset({Failing(gpu_, "clBuildProgram", CL_BUILD_PROGRAM_FAILURE), MockClvk()});
  const Program program(Open({{"target", "auto"}}), Network());
  Instance instance(program);
  EXPECT_TRUE(IsRight(RunOn(instance)));
  EXPECT_STREQ(instance.steps().at(0)->target, "clvk");
  EXPECT_STREQ(program.device().target, "clvk");
  EXPECT_THAT(Log(), HasSubstr("CL_BUILD_PROGRAM_FAILURE"));
}

TEST_F(Selection, AutoTakesEachHintAsAWish) {
  mock_.Reset({{.added_extensions = {"cl_khr_priority_hints"}}});
  const OptionValues wishes = {{"target", "auto"}, {"priority", "low"}, {"throttle", "low"}};
  EXPECT_EQ(Chosen(wishes), "opencl: Mock GPU");
  EXPECT_THAT(mock_.Calls("clCreateCommandQueue").at(0).properties, SizeIs(2));
  EXPECT_THAT(Log(), HasSubstr("cl_khr_throttle_hints"));
  mock_.Reset({});
  EXPECT_STREQ(Open(wishes).device().target, "cpu");
}

TEST_F(Selection, DeviceNarrowsByIndexOrName) {
  mock_.Reset({emulator_, MockClvk(), gpu_});
  EXPECT_EQ(Chosen({{"device", "0"}}), "opencl: Soft CPU");
  EXPECT_EQ(Chosen({{"device", "1"}}), "opencl: Mock GPU");
  EXPECT_EQ(Chosen({{"device", "soft"}}), "opencl: Soft CPU");
  EXPECT_THAT(Failure(QUERN_NOT_FOUND, [&] { Open({{"device", "Vulkan"}}); }),
              AllOf(HasSubstr("Soft CPU"), HasSubstr("Mock GPU")));
  EXPECT_THAT(Failure(QUERN_NOT_FOUND, [&] { Open({{"target", "cuda"}}); }),
              AllOf(HasSubstr("cpu"), HasSubstr("opencl"), HasSubstr("clvk")));
}

TEST_F(Selection, OneProcessUsesAllThreeTargets) {
  mock_.Reset({MockClvk(), gpu_});
  std::vector<Instance> instances;
  for (const char* target : {"clvk", "opencl", "cpu"}) {
    instances.emplace_back(
        Program(Open({{"target", target}, {"clvk_library", RealClvk()}}), Network()));
  }
  for (Instance& instance : instances) EXPECT_TRUE(IsRight(RunOn(instance)));
}

// A loader reads its drivers once, so these run in a process of their own.
void ExpectInChild(const char* variable, const std::string& value, void (*checks)()) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const char* const set = std::getenv(variable);
  const std::string before = set != nullptr ? set : "";
  setenv(variable, value.c_str(), 1);
  EXPECT_EXIT((checks(), _exit(::testing::Test::HasFailure())), ::testing::ExitedWithCode(0), "");
  set != nullptr ? setenv(variable, before.c_str(), 1) : unsetenv(variable);
}

void ExpectOnlyTheCpu(const char* missing) {
  RealClvk();
  EXPECT_THAT(Failure(QUERN_UNAVAILABLE, [] { Engine({{"target", "opencl"}}); }),
              HasSubstr(missing));
  const Engine engine({{"target", "auto"}});
  EXPECT_STREQ(engine.device().target, "cpu");
  EXPECT_TRUE(IsRight(RunNetwork(engine)));
}

TEST(BareMachine, HasNoDriver) {
  const std::string vendors = ::testing::TempDir() + "/no_vendors";
  WriteText(vendors + "/README", "");
  ExpectInChild("OCL_ICD_VENDORS", vendors, [] { ExpectOnlyTheCpu("no OpenCL driver"); });
}

TEST(BareMachine, HasNoLoaderButMayHaveClvk) {
  const std::string folder = ::testing::TempDir() + "/no_loader";
  WriteText(folder + "/libOpenCL.so.1", "This hides the system's.");
  ExpectInChild("LD_LIBRARY_PATH", folder, [] {
    ExpectOnlyTheCpu("ICD loader");
    MockOpenCl::Install().Reset({MockClvk()});
    setenv("QUERN_CLVK_LIBRARY", MockOpenCl::LibraryPath().c_str(), 1);
    EXPECT_TRUE(IsRight(RunNetwork(
        Engine({{"target", "clvk"}, {"disk_cache", "false"}, {"self_check", "false"}}))));
  });
}

}  // namespace
}  // namespace quern::testing
