#include <memory>

#include "plugins/opencl/tests/fixture.h"

namespace quern::testing {
namespace {

using ::testing::ElementsAre;
using KernelPtr = std::unique_ptr<quern_opencl_kernel, void (*)(quern_opencl_kernel*)>;

constexpr char kRamp[] = R"(
  kernel void ramp(global int* y, int start) { y[get_global_id(0)] = start + STEP * get_global_id(0); })";

class Library : public PlatformTest {
 protected:
  static KernelPtr Create(const Engine& engine, const char* name, const char* options,
                          const char* source, std::string_view binary = {}) {
    const quern_opencl_kernel_args args = {sizeof args, name,          options,
                                           source,      binary.data(), binary.size()};
    quern_opencl_kernel* kernel = nullptr;
    Check(quern_opencl_kernel_create(OpenClOf(engine), &args, &kernel));
    return {kernel, quern_opencl_kernel_release};
  }

  static std::vector<int> Ramp(const Engine& engine, const KernelPtr& kernel, size_t count = 3) {
    std::vector<int> y(count);
    const Buffer buffer(engine, count * sizeof(int));
    const cl_int start = 10;
    Check(quern_opencl_kernel_set_buffer(kernel.get(), 0, buffer.get()));
    Check(quern_opencl_kernel_set_argument(kernel.get(), 1, sizeof start, &start));
    Check(quern_opencl_kernel_launch(kernel.get(), 1, &count, nullptr, nullptr));
    Check(quern_opencl_finish(OpenClOf(engine)));
    buffer.Read(std::as_writable_bytes(std::span(y)));
    return y;
  }
};
QUERN_TEST_ON_BOTH_PLATFORMS(Library);

TEST_P(Library, ProgramsAreCachedBySourceAndOptionsUntilCleared) {
  const Engine engine = Open();
  const KernelPtr two = Create(engine, "ramp", "-DSTEP=2", kRamp);
  EXPECT_STREQ(two->source, kRamp);
  EXPECT_THAT(Ramp(engine, Create(engine, "ramp", "-DSTEP=3", kRamp)), ElementsAre(10, 13, 16));
  Log();
  EXPECT_NE(Create(engine, "ramp", "-DSTEP=2", kRamp)->native, two->native);
  EXPECT_THAT(Log(), IsEmpty());
  EXPECT_EQ(quern_opencl_program_count(OpenClOf(engine)), 2);

  quern_opencl_clear_programs(OpenClOf(engine));
  EXPECT_EQ(quern_opencl_program_count(OpenClOf(engine)), 0);
  EXPECT_THAT(Ramp(engine, two), ElementsAre(10, 12, 14));
  Create(engine, "ramp", "-DSTEP=2", kRamp);
  EXPECT_THAT(Log(), HasSubstr("from source"));
}

TEST_P(Library, AKernelIsFoundInTheFolderWithItsIncludes) {
  const std::string folder = folder_ + "/my kernels";
  WriteText(folder + "/ramps.cl", std::string("#include \"parts/step.h\"\n") + kRamp);
  WriteText(folder + "/parts/step.h", "#define STEP 4\n");
  const Engine engine = Open({{"disk_cache", "true"}});
  EXPECT_THAT(Failure(QUERN_NOT_FOUND, [&] { Create(engine, "ramp", nullptr, nullptr); }),
              HasSubstr("no kernel folder"));
  Check(quern_opencl_set_kernel_folder(OpenClOf(engine), folder.c_str()));
  EXPECT_THAT(Ramp(engine, Create(engine, "ramp", nullptr, nullptr)), ElementsAre(10, 14, 18));

  WriteText(folder + "/parts/step.h", "#define STEP 5\n");
  const Engine later = Open({{"disk_cache", "true"}, {"kernel_dir", folder}});
  EXPECT_THAT(Ramp(later, Create(later, "ramp", nullptr, nullptr)), ElementsAre(10, 15, 20));
}

TEST_P(Library, AKernelComesBackFromItsBinary) {
  const Engine engine = Open();
  const KernelPtr built = Create(engine, "ramp", "-DSTEP=2", kRamp);
  const void* binary = nullptr;
  size_t size = 0;
  Check(quern_opencl_kernel_binary(built.get(), &binary, &size));
  const KernelPtr loaded =
      Create(engine, "ramp", nullptr, nullptr, {static_cast<const char*>(binary), size});
  EXPECT_THAT(Ramp(engine, loaded), ElementsAre(10, 12, 14));
}

TEST_P(Library, AFailedBuildReturnsTheDriversLog) {
  const Engine engine = Open();
  EXPECT_THAT(
      Failure(QUERN_INVALID_ARGUMENT, [&] { Create(engine, "ramp", "-DSTEP=misspelt", kRamp); }),
      HasSubstr("undeclared identifier 'misspelt'"));
  EXPECT_EQ(quern_opencl_program_count(OpenClOf(engine)), 0);
}

TEST_P(Library, TheDefaultLocalRangeDividesAndFits) {
  const Engine engine = Open();
  const KernelPtr kernel = Create(engine, "ramp", "-DSTEP=2", kRamp);
  const size_t global[] = {24, 7, 1024};
  size_t local[3];
  Check(quern_opencl_kernel_default_local_range(kernel.get(), 3, global, local));
  EXPECT_THAT(local, ElementsAre(8, 1, 16));
  EXPECT_GE(kernel->max_work_group_size, 128);
  Failure(QUERN_INVALID_ARGUMENT,
          [&] { Check(quern_opencl_kernel_launch(kernel.get(), 4, global, nullptr, nullptr)); });
}

TEST_P(Library, AKernelOutlivesItsEngine) {
  const KernelPtr kernel = Create(Open(), "ramp", "-DSTEP=2", kRamp);
  const cl_int start = 0;
  Check(quern_opencl_kernel_set_argument(kernel.get(), 1, sizeof start, &start));
  EXPECT_THAT(
      Failure(
          QUERN_INVALID_ARGUMENT,
          [&] { Check(quern_opencl_kernel_set_argument(kernel.get(), 2, sizeof start, &start)); }),
      HasSubstr("argument 2 of \"ramp\""));
}

TEST_P(Library, PrintfReachesTheLog) {
  if (GetParam() != "clvk") GTEST_SKIP() << "PoCL lacks cl_arm_printf";
  const Engine engine = Open();
  Ramp(engine,
       Create(engine, "say", nullptr,
              R"(kernel void say(global int* y, int n) { printf("n=%d\n", n); })"),
       1);
  EXPECT_THAT(Log(), HasSubstr("kernel: n=10\n"));
}

// y = factor * x[..., ::2]
constexpr quern_operator kThin = {
    .struct_size = sizeof(quern_operator),
    .op = "test::Thin",
    .context = nullptr,
    .infer = [](void*, const quern_node*, const quern_tensor_type* inputs,
                quern_tensor_type* outputs) -> quern_error* {
      outputs[0] = inputs[0];
      outputs[0].shape[1] /= 2;
      return nullptr;
    },
    .evaluate = nullptr};

quern_error* LaunchThin(void*, const quern_node* node, const quern_tensor_type*,
                        const quern_tensor_type* outputs, quern_opencl_launch* launch) {
  launch->global[0] = outputs[0].shape[0] * outputs[0].shape[1];
  launch->scalars[launch->scalar_count++].as_float =
      *static_cast<const float*>(node->attributes[0]->values);
  return nullptr;
}

void RegisterThin(const Engine& engine, const char* source) {
  const quern_opencl_kernel_args kernel = {sizeof kernel, "thin", nullptr, source, nullptr, 0};
  const quern_opencl_operator op = {sizeof op, &kThin, &kernel, LaunchThin};
  Check(quern_opencl_register_operator(OpenClOf(engine), &op));
}

std::vector<float> RunThin(const Engine& engine) {
  const quern_operator* const operators[] = {&kThin};
  const quern_load_args args = {sizeof args, 1, operators, nullptr, 0, 0, nullptr, nullptr};
  Builder b(&args);
  const int32_t x = b.Op("Neg", {b.Input("x", QUERN_FLOAT32, {1, 6})});
  b.Output("y", b.Op("Relu", {b.Op("test::Thin", {x}, "factor=1.5 name=thinner")}));
  Instance instance(engine, b);
  std::vector<float> input = {-2, 9, 4, 9, -6, 9};
  instance.SetInput("x", {input, {1, 6}});
  instance.Run();
  const std::span<float> y = instance.Output().elements<float>();
  return {y.begin(), y.end()};
}

TEST_P(Library, ACustomOperatorRunsBetweenTheBuiltInOnes) {
  constexpr char kSource[] =
      R"(kernel void thin(global const float* x, global float* y, float factor) {
    y[get_global_id(0)] = factor * x[2 * get_global_id(0)]; })";
  const Engine engine = Open({{"fallback", "false"},
                              {"dump_custom_programs", folder_ + "/custom"},
                              {"compiler_options", "-DMARK"}});
  RegisterThin(engine, kSource);
  EXPECT_THAT(RunThin(engine), ElementsAre(3, 0, 9));
  const std::vector<std::string> dumped = FilesIn(folder_ + "/custom");
  ASSERT_THAT(dumped, SizeIs(1));
  EXPECT_THAT(ReadText(dumped[0]), AllOf(HasSubstr("// Options: -DMARK\n"), HasSubstr(kSource)));
  Failure(QUERN_FAILED_PRECONDITION, [&] { RegisterThin(engine, kSource); });
}

TEST_P(Library, ACustomKernelIsNeverRunPastARangeThatHasNoLocalOne) {
  const auto run_in_groups_of = [&](const std::string& size) {
    const std::string source = "kernel __attribute__((reqd_work_group_size(" + size + R"(, 1, 1)))
      void thin(global const float* x, global float* y, float factor) {
        y[get_global_id(0)] = factor * x[2 * get_global_id(0)]; })";
    const Engine engine = Open();
    RegisterThin(engine, source.c_str());
    return RunThin(engine);
  };
  EXPECT_THAT(run_in_groups_of("3"), ElementsAre(3, 0, 9));
  EXPECT_THAT(Failure(QUERN_INVALID_ARGUMENT, [&] { run_in_groups_of("2"); }),
              AllOf(HasSubstr("thinner"), HasSubstr("2x1x1, which do not divide its range of 3")));
}

TEST_P(Library, ACustomKernelWithTheWrongParametersIsNamed) {
  const Engine engine = Open();
  RegisterThin(engine, "kernel void thin(global float* y) { y[0] = 0; }");
  EXPECT_THAT(Failure(QUERN_INVALID_ARGUMENT, [&] { RunThin(engine); }),
              AllOf(HasSubstr("thinner"), HasSubstr("has 1 parameters, but gets 3")));
}

}  // namespace
}  // namespace quern::testing
