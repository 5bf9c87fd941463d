#include <thread>

#include "plugins/opencl/tests/fixture.h"

namespace quern::testing {
namespace {

// An application with a context, a queue and buffers of its own.
class Interop : public PlatformTest {
 protected:
  void SetUp() override {
    PlatformTest::SetUp();
    if (IsSkipped()) return;
    device_ = OpenClOf(Open())->device;
    cl_ = &DriverOf(device_);
    context_ = NewContext();
    queue_ = NewQueue(context_);
  }
  ~Interop() override {
    for (; !releases_.empty(); releases_.pop_back()) releases_.back()();
  }

  template <typename T>
  T Own(T object, cl_int (*release)(T)) {
    releases_.emplace_back([=] { release(object); });
    return object;
  }
  cl_context NewContext() {
    return Own(cl_->clCreateContext(nullptr, 1, &device_, nullptr, nullptr, nullptr),
               cl_->clReleaseContext);
  }
  cl_command_queue NewQueue(cl_context context) {
    return Own(cl_->clCreateCommandQueue(context, device_, 0, nullptr), cl_->clReleaseCommandQueue);
  }
  cl_mem NewMemory(cl_context context, size_t bytes) {
    return Own(cl_->clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, nullptr),
               cl_->clReleaseMemObject);
  }
  Engine OpenIn(cl_context context, cl_command_queue queue, const OptionValues& values = {}) {
    Options options = With(values);
    options.SetPointer("opencl.context", context);
    options.SetPointer("opencl.queue", queue);
    return Engine(options);
  }
  std::vector<float> Read(cl_mem memory, size_t offset = 0) {
    std::vector<float> y(x_.size());
    EXPECT_EQ(cl_->clEnqueueReadBuffer(queue_, memory, CL_TRUE, offset, bytes_, y.data(), 0,
                                       nullptr, nullptr),
              CL_SUCCESS);
    return y;
  }

  const std::vector<float> x_ = Image();
  const size_t bytes_ = x_.size() * sizeof(float);
  std::vector<float> host_memory_[2];  // It outlives the buffers that are made of it.
  const cl_icd_dispatch* cl_ = nullptr;
  cl_device_id device_ = nullptr;
  cl_context context_ = nullptr;
  cl_command_queue queue_ = nullptr;
  std::vector<std::function<void()>> releases_;
};
QUERN_TEST_ON_BOTH_PLATFORMS(Interop);

TEST_P(Interop, RunsWaitForEventsAndNeverBlock) {
  for (cl_command_queue queue : {queue_, cl_command_queue{}}) {
    const Engine engine = OpenIn(context_, queue);
    const quern_opencl* cl = OpenClOf(engine);
    EXPECT_EQ(cl->context, context_);
    EXPECT_EQ(cl->device, device_);
    cl_mem x = NewMemory(context_, bytes_), y = NewMemory(context_, bytes_);
    Instance instance(Program(engine, Network()));
    EXPECT_EQ(quern_opencl_instance_queue(cl, instance.get()) == queue_, queue != nullptr);
    const Buffer input(engine, x, bytes_), output(engine, y, bytes_);
    EXPECT_EQ(quern_opencl_memory(input.get()), x);
    instance.SetInput("x", {QUERN_FLOAT32, ImageShape(), input});
    instance.SetOutput("y", {QUERN_FLOAT32, ImageShape(), output});

    // The input arrives only after both runs have been started. A start that waited would hang.
    mock_.ForgetCalls();
    cl_event gate = Own(cl_->clCreateUserEvent(context_, nullptr), cl_->clReleaseEvent),
             done = nullptr;
    Check(quern_opencl_start(cl, instance.get(), 1, &gate, nullptr));
    Check(quern_opencl_start(cl, instance.get(), 0, nullptr, &done));
    Own(done, cl_->clReleaseEvent);
    for (const char* copy :
         {"clEnqueueCopyBuffer", "clEnqueueReadBuffer", "clEnqueueWriteBuffer"}) {
      EXPECT_THAT(mock_.Calls(copy), IsEmpty());
    }
    cl_int state = CL_COMPLETE;
    cl_->clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, nullptr);
    EXPECT_GT(state, CL_RUNNING);
    cl_->clEnqueueWriteBuffer(NewQueue(context_), x, CL_TRUE, 0, bytes_, x_.data(), 0, nullptr,
                              nullptr);
    cl_->clSetUserEventStatus(gate, CL_COMPLETE);
    ASSERT_EQ(cl_->clWaitForEvents(1, &done), CL_SUCCESS);
    EXPECT_TRUE(IsRight(Read(y)));
  }
}

TEST_P(Interop, BindingsMayLieAnywhereInABufferOrSubBuffer) {
  const Engine engine = OpenIn(context_, queue_);
  Instance instance(Program(engine, Network()));
  cl_mem whole = NewMemory(context_, 1 << 16);
  const cl_buffer_region region = {4096, 1 << 15};
  cl_mem part =
      Own(cl_->clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr),
          cl_->clReleaseMemObject);
  for (cl_mem memory : {whole, part}) {
    Buffer buffer(engine, memory, region.size);
    for (const size_t offset : {4, 1024}) {
      const size_t y_offset = offset + (memory == whole ? 20480 : 8192);
      buffer.Write(std::as_bytes(std::span(x_)), offset);
      instance.SetInput("x", Tensor(QUERN_FLOAT32, ImageShape(), buffer).At(offset));
      instance.SetOutput("y", Tensor(QUERN_FLOAT32, ImageShape(), buffer).At(y_offset));
      instance.Run();
      EXPECT_TRUE(IsRight(Read(memory, y_offset))) << offset;
    }
  }
}

TEST_P(Interop, HostMemoryNeedBeAlignedOnlyForFloats) {
  const Engine engine = OpenIn(context_, queue_);
  const auto wrap = [&](std::vector<float>& host, size_t bytes) {
    host.resize(bytes / sizeof(float) + 1);
    const cl_mem_flags flags = CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR;
    return Own(cl_->clCreateBuffer(context_, flags, bytes, &host[1], nullptr),
               cl_->clReleaseMemObject);
  };
  // Without images, nothing is transposed, and kernels load and store whole vectors.
  Builder b;
  const Extents shape = {std::ssize(x_) / 16, 16};
  b.Output("y", b.Op("Neg", {b.Input("x", QUERN_FLOAT32, shape)}));
  Instance instance(engine, b);
  std::vector<float> x = x_;
  instance.SetInput("x", {x, shape});
  instance.Run();
  const std::span<const float> y = instance.Output().elements<const float>();
  const std::vector<float> expected(y.begin(), y.end());

  cl_mem output = wrap(host_memory_[1], bytes_);
  Buffer input(engine, wrap(host_memory_[0], bytes_), bytes_);
  const Buffer result(engine, output, bytes_);
  input.Write(std::as_bytes(std::span(x_)));
  instance.SetInput("x", {QUERN_FLOAT32, shape, input});
  instance.SetOutput("y", {QUERN_FLOAT32, shape, result});
  instance.Run();
  EXPECT_EQ(Read(output), expected);
}

TEST_P(Interop, OneScratchpadOfTheCallersServesEverySize) {
  constexpr int64_t kBytes = 1 << 20;
  const Engine engine = OpenIn(context_, queue_);
  const Buffer memory(engine, NewMemory(context_, kBytes), kBytes);
  Instance instance(Program(engine, Network()));
  for (const int64_t offset : {0, QUERN_SCRATCHPAD_ALIGNMENT}) {
    instance.SetScratchpad(Tensor(QUERN_UINT8, {kBytes - offset}, memory).At(offset));
    for (const int64_t size : {6, 7, 5, 6}) EXPECT_TRUE(IsRight(RunOn(instance, size), size));
  }
}

TEST_P(Interop, TheEnginesOwnObjectsServeTheApplication) {
  const Engine engine = Open();
  const quern_opencl* cl = OpenClOf(engine);
  const Buffer x(engine, bytes_);
  ASSERT_EQ(cl_->clEnqueueWriteBuffer(cl->queue, quern_opencl_memory(x.get()), CL_TRUE, 0, bytes_,
                                      x_.data(), 0, nullptr, nullptr),
            CL_SUCCESS);
  Check(quern_opencl_finish(cl));
  Instance instance(Program(engine, Network()));
  instance.SetInput("x", {QUERN_FLOAT32, ImageShape(), x});
  instance.Run();
  EXPECT_TRUE(IsRight(instance.Output().elements<float>()));
  Failure(QUERN_UNSUPPORTED, [] { OpenClOf(Engine({{"target", "reference"}})); });
}

TEST_P(Interop, FallingBackToTheCpuIsOptIn) {
  Builder b;
  b.Output("y", b.Op("Det", {b.Input("x", QUERN_FLOAT32, {2, 2})}));
  EXPECT_THAT(Failure(QUERN_UNSUPPORTED, [&] { Instance(OpenIn(context_, queue_), b); }),
              HasSubstr("Det"));

  Instance instance(OpenIn(context_, queue_, {{"fallback", "true"}}), b);
  std::vector<float> x = {1, 2, 3, 4};
  instance.SetInput("x", {x, {2, 2}});
  instance.Run();
  EXPECT_FLOAT_EQ(instance.Output().elements<float>()[0], -2);
  EXPECT_STRNE(instance.steps().at(0)->fallback, "");
}

TEST_P(Interop, AutoStaysInTheCallersContext) {
  EXPECT_EQ(OpenClOf(OpenIn(context_, nullptr, {{"target", "auto"}}))->context, context_);
  EXPECT_EQ(OpenClOf(OpenIn(nullptr, queue_))->context, context_);
}

TEST_P(Interop, ObjectsThatDoNotBelongTogetherAreRefused) {
  cl_context other = NewContext();
  EXPECT_THAT(Failure(QUERN_INVALID_ARGUMENT, [&] { OpenIn(other, queue_); }),
              HasSubstr("opencl.queue"));
  EXPECT_THAT(
      Failure(QUERN_INVALID_ARGUMENT, [&] { OpenIn(context_, queue_, {{"profile", "true"}}); }),
      HasSubstr("CL_QUEUE_PROFILING_ENABLE"));
  Failure(QUERN_UNSUPPORTED, [&] { OpenIn(context_, queue_, {{"priority", "low"}}); });
  const Engine engine = OpenIn(context_, queue_);
  EXPECT_THAT(Failure(QUERN_INVALID_ARGUMENT, [&] { Buffer(engine, NewMemory(other, 64), 64); }),
              HasSubstr("context"));
  EXPECT_THAT(Failure(QUERN_INVALID_ARGUMENT, [&] { Buffer(engine, NewMemory(context_, 64), 65); }),
              HasSubstr("64 bytes"));
}

TEST_P(Interop, ThreadsShareAProgram) {
  const Program program(Open(), Network());
  std::vector<std::jthread> threads;
  for (const int64_t size : {5, 6, 6, 7}) {
    threads.emplace_back([&program, size] {
      Instance instance(program);
      for (int run = 0; run < 10; ++run) EXPECT_TRUE(IsRight(RunOn(instance, size), size));
    });
  }
}

}  // namespace
}  // namespace quern::testing
