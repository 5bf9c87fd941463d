// Cancelling in the midst of a compilation, a wait or a step. Nothing here is timed: the work takes
// far longer than it is given, or stands at a gate.

#include <atomic>
#include <chrono>
#include <functional>
#include <numeric>
#include <thread>

#include "runtime/tests/gate.h"
#include "runtime/tests/harness.h"

namespace quern::test {
namespace {

// Cancels an instance again and again, for as long as it lives.
std::jthread KeepCancelling(Instance& instance) {
  return std::jthread([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      instance.Cancel();
    }
  });
}

struct Hooks {
  std::function<void()> on_lowering = [] {}, on_run = [] {};
};

// (x of one element) -> -x, through three operators that call the hooks.
Graph HookedGraph(Hooks& hooks) {
  const quern_operator hooked = {
      sizeof(hooked), "my::Hooked", &hooks,
      [](void* context, const quern_node*, const quern_tensor_type* in, auto* out) -> quern_error* {
        static_cast<Hooks*>(context)->on_lowering();
        *out = *in;
        return nullptr;
      },
      [](void* context, const quern_node*, auto* in, auto* out) -> quern_error* {
        static_cast<Hooks*>(context)->on_run();
        *static_cast<float*>(out[0]->data) = *static_cast<float*>(in[0]->data);
        return nullptr;
      }};
  const quern_operator* const operators[] = {&hooked};
  const quern_load_args args = {sizeof(args), 1, operators, nullptr, 0, 0, nullptr, nullptr};
  Builder b(&args);
  int32_t value = b.Input("x", QUERN_FLOAT32, {-1});
  for (int i = 0; i < 3; ++i) value = b.Op("my::Hooked", {value});
  b.Output("y", b.Op("Neg", {value}));
  return b.Finish();
}

TEST(Cancellation, EndsLoweringAndLeavesTheProgramAsItWas) {
  Hooks hooks;
  const Engine engine(OptionsFor("auto", {{"remote.declines", "none"}}));
  const Program program(engine, HookedGraph(hooks));
  const std::string target = program.device().target;
  Instance instance(program);
  int lowered = 0;
  hooks.on_lowering = [&] {
    if (++lowered == 1) instance.Cancel();
  };
  EXPECT_FAILS(QUERN_CANCELLED, "compiling", Apply(instance, {1}, {1}));
  EXPECT_EQ(lowered, 1);
  EXPECT_EQ(program.device().target, target);
}

TEST(Cancellation, EndsAPluginsCompilationOnEveryThread) {
  struct Listener {
    Instance* instance = nullptr;
    std::atomic<int> reports = 0;
  } listener;
  quern_callbacks callbacks = {};
  callbacks.context = &listener;
  callbacks.progress = [](void* context, const char*, size_t, size_t) {
    auto& [instance, reports] = *static_cast<Listener*>(context);
    if (++reports == 2) instance->Cancel();  // The first is the runtime's, the second the plugin's.
    return 0;
  };
  callbacks.parallel_for = [](void*, size_t count, auto task, void* argument) {
    for (size_t index = 0; index < count; ++index) std::jthread(task, argument, index).join();
  };
  Options options = {{"threads", "2"}};
  options.SetCallbacks(callbacks);
  Instance instance(Program(Engine(options), Network()));
  listener.instance = &instance;
  const Ints shape = {1, 3, 8, 8};
  EXPECT_FAILS(QUERN_CANCELLED, "compiling", Apply(instance, Random(shape), shape));
  EXPECT_EQ(listener.reports, 2);
  EXPECT_TRUE(
      Near(Apply(instance, Random(shape), shape), Expected(Network(), Random(shape), shape)));
}

TEST(Cancellation, EndsAWaitForACompilationAndFailsNoOtherInstance) {
  Hooks hooks;
  Gate gate;
  hooks.on_lowering = [&] { gate.Pass(); };
  const Program program(Engine(), HookedGraph(hooks));
  Instance compiling(program), impatient(program), patient(program);
  const std::jthread first(
      [&] { EXPECT_FAILS(QUERN_CANCELLED, "compiling", Apply(compiling, {1}, {1})); });
  gate.AwaitArrival();
  const std::jthread second([&] { EXPECT_EQ(Apply(patient, {2}, {1}), Floats{-2}); });
  {
    const std::jthread canceller = KeepCancelling(impatient);
    EXPECT_FAILS(QUERN_CANCELLED, "waiting", Apply(impatient, {3}, {1}));
  }
  compiling.Cancel();
  gate.Open();
  EXPECT_EQ(Apply(impatient, {3}, {1}), Floats{-3});
}

TEST(Cancellation, EndsAWaitForASharedScratchpad) {
  Hooks hooks;
  Gate gate;
  hooks.on_run = [&] { gate.Pass(); };
  const Program program(Engine(), HookedGraph(hooks));
  Instance running(program), waiting(program);
  running.ShareScratchpad();
  waiting.ShareScratchpad();
  const std::jthread first([&] { EXPECT_EQ(Apply(running, {1}, {1}), Floats{-1}); });
  gate.AwaitArrival();
  const std::jthread canceller = KeepCancelling(waiting);
  EXPECT_FAILS(QUERN_CANCELLED, "waiting", Apply(waiting, {3}, {1}));
  gate.Open();
}

// One operator, whose inputs are all the same elements in different shapes.
struct LongStep {
  const char* op;
  std::vector<Ints> shapes;
  const char* attributes;
};

Instance InstanceOn(const Options& options, const LongStep& step, const Floats& elements) {
  Builder b;
  std::vector<int32_t> inputs;
  inputs.reserve(step.shapes.size());
  for (const Ints& shape : step.shapes) {
    inputs.push_back(b.Input("x" + std::to_string(inputs.size()), QUERN_FLOAT32, shape));
  }
  b.Output("y", quern_builder_op(b.get(), step.op, inputs.size(), inputs.data(), step.attributes));
  Instance instance(Engine(options), b);
  for (size_t i = 0; i < inputs.size(); ++i) {
    instance.SetInput("x" + std::to_string(i), {QUERN_FLOAT32, step.shapes[i], elements.data()});
  }
  return instance;
}

void ExpectCancelledWithin(const char* target, const LongStep& step) {
  SCOPED_TRACE(step.op);
  static const Floats elements = Random({1 << 22});
  Instance instance = InstanceOn(OptionsFor(target), step, elements);
  instance.Prepare();
  const std::jthread canceller = KeepCancelling(instance);
  EXPECT_FAILS(QUERN_CANCELLED, "cancelled", instance.Run());
}

TEST(Cancellation, EndsALongStep) {
  const LongStep steps[] = {
      {"Conv", {{1, 1, 2048, 2048}, {1, 1, 1024, 1024}}, ""},
      {"MaxPool", {{1, 1, 2048, 2048}}, "kernel_shape=[1024,1024]"},
      {"AveragePool", {{1, 1, 2048, 2048}}, "kernel_shape=[1024,1024]"},
      {"MatMul", {{256, 1, 1, 16384}, {1, 256, 16384, 1}}, ""},
      {"Det", {{2048, 2048}}, ""},
  };
  for (const LongStep& step : steps) ExpectCancelledWithin("reference", step);
  ExpectCancelledWithin("cpu", {"MaxPool", {{1, 16, 512, 512}}, "kernel_shape=[256,256]"});
  const Ints tokens = {1, 1, 1 << 20, 4};
  ExpectCancelledWithin("cpu", {"Attention", {tokens, tokens, tokens}, ""});
}

// Looks at an output while a run writes it. That race is the test's own, and is meant.
[[gnu::no_sanitize("thread"), gnu::noinline]] bool IsWritten(const volatile float& element) {
  return element != 0;
}

// Cancels an operator on inputs of ones as soon as its first result appears. On one thread it is a
// single task, which must look at the flag by itself.
void ExpectLastResultUnwritten(const char* op, const std::vector<Ints>& shapes,
                               const Ints& y_shape) {
  const Floats ones(1 << 23, 1);
  Floats y(std::reduce(y_shape.begin(), y_shape.end(), int64_t{1}, std::multiplies()));
  Instance instance = InstanceOn(OptionsFor("cpu", {{"threads", "1"}}), {op, shapes, ""}, ones);
  instance.SetOutput("y", {y, y_shape});
  const std::jthread canceller([&](const std::stop_token& stop) {
    while (!IsWritten(y.front()) && !stop.stop_requested()) std::this_thread::yield();
    instance.Cancel();
  });
  EXPECT_FAILS(QUERN_CANCELLED, "cancelled", instance.Run());
  EXPECT_EQ(y.back(), 0);
}

TEST(Cancellation, EndsAProductBeforeItsLastRow) {
  ExpectLastResultUnwritten("MatMul", {{4096, 2048}, {2048, 4096}}, {4096, 4096});
}

TEST(Cancellation, EndsARecurrentLayerBeforeItsLastTimeStep) {
  ExpectLastResultUnwritten("RNN", {{16384, 1, 1}, {1, 1024, 1}, {1, 1024, 1024}},
                            {16384, 1, 1, 1024});
}

}  // namespace
}  // namespace quern::test
