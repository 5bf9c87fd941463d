// Several threads at once: the application's, the engine's and an instance's own.

#include <algorithm>
#include <atomic>
#include <functional>
#include <optional>
#include <thread>

#include "runtime/tests/gate.h"
#include "runtime/tests/harness.h"
#include "runtime/tests/models.h"

namespace quern::test {
namespace {

void OnThreads(int count, const std::function<void(int)>& body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) threads.emplace_back(body, index);
}

// (x) -> x, through an operator that passes the gate.
Graph GatedGraph(Gate& gate) {
  const quern_operator gated = {
      sizeof(gated), "my::Gated", &gate,
      [](void*, const quern_node*, const quern_tensor_type* in, auto* out) -> quern_error* {
        *out = *in;
        return nullptr;
      },
      [](void* context, const quern_node*, auto* in, auto* out) -> quern_error* {
        static_cast<Gate*>(context)->Pass();
        *static_cast<float*>(out[0]->data) = *static_cast<float*>(in[0]->data);
        return nullptr;
      }};
  const quern_operator* const operators[] = {&gated};
  const quern_load_args args = {sizeof(args), 1, operators, nullptr, 0, 0, nullptr, nullptr};
  Builder b(&args);
  b.Output("y", b.Op("Neg", {b.Op("my::Gated", {b.Input("x", QUERN_FLOAT32, {1})})}));
  return b.Finish();
}

// Has a std::function be told of the end of an asynchronous run.
using Done = std::function<void(int32_t code)>;
void RunAsync(quern_instance* instance, Done& done) {
  const auto call = [](void* context, const quern_error* error) {
    (*static_cast<Done*>(context))(quern_error_code(error));
  };
  Check(quern_instance_run_async(instance, call, &done));
}

QUERN_ON_EACH_TARGET(Threads);

TEST_P(Threads, ShareAProgramInEveryScratchpadMode) {
  const Graph graph = Network();
  std::vector<Floats> inputs, answers;
  const auto shape_of = [](int64_t size) { return Ints{1, 3, 8 + 8 * size, 24}; };
  for (int size = 0; size < 3; ++size) {
    inputs.push_back(Random(shape_of(size), size));
    answers.push_back(Expected(graph, inputs[size], shape_of(size)));
  }
  // So few plans that threads compile and evict all the time.
  const Engine crowded(OptionsFor(GetParam(), {{"threads", "3"}, {"plan_limit", "2"}}));
  const Program program(crowded, graph);
  OnThreads(5, [&](int thread) {
    Instance instance(program);
    const Buffer mine(crowded, 1 << 20);
    if (thread == 1) instance.SetScratchpad({QUERN_UINT8, {1 << 20}, mine});
    if (thread > 1) instance.ShareScratchpad();
    for (int run = 0; run < 12; ++run) {
      const int size = (thread + run / 3) % 3;
      EXPECT_TRUE(Near(Apply(instance, inputs[size], shape_of(size)), answers[size]));
    }
  });
}

TEST_P(Threads, ShareAGraphAndAnEngine) {
  const Graph graph = Load(BranchModel());
  OnThreads(4, [&](int thread) {
    EXPECT_EQ(graph.nodes().size(), 3);
    Instance instance = InstanceOf(graph);
    const float value = thread + 1;
    EXPECT_EQ(Apply(instance, {value}, {1}), (Floats{2 * value}));
    EXPECT_EQ(Apply(instance, {-value}, {1}), (Floats{-value, -value}));
  });
}

TEST_P(Threads, RunOnWhileAnotherCompiles) {
  std::atomic<Gate*> gate = nullptr;
  quern_callbacks callbacks = {};
  callbacks.context = &gate;
  callbacks.progress = [](void* context, const char*, size_t, size_t) {
    if (Gate* armed = *static_cast<decltype(gate)*>(context)) armed->Pass();
    return 0;
  };
  Options options = OptionsFor(GetParam());
  options.SetCallbacks(callbacks);
  const Program program(Engine(options), Network());
  Instance running(program), preparing(program);
  running.ShareScratchpad();
  preparing.ShareScratchpad();
  const Floats x = Random({3, 8, 8}), y = Apply(running, x, {1, 3, 8, 8});

  Gate stop;
  gate = &stop;
  preparing.SetInput("x", {QUERN_FLOAT32, {1, 3, 16, 16}});
  const std::jthread other([&] { preparing.Prepare(); });
  stop.AwaitArrival();
  EXPECT_EQ(Apply(running, x, {1, 3, 8, 8}), y);
  EXPECT_EQ(Apply(running, x, {1, 3, 4, 16}).size(), y.size());
  stop.Open();
}

TEST_P(Threads, CancelALoopThatNeverEnds) {
  Instance instance = InstanceOf(Load(EndlessModel()));
  const Floats x = {1};
  instance.SetInput("x", {x, {1}});
  for (const auto call : {&Instance::Run, &Instance::Prepare}) {
    const std::jthread impatient([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::yield()) instance.Cancel();
    });
    EXPECT_FAILS(QUERN_CANCELLED, "cancelled", (instance.*call)());
  }
  int32_t code = QUERN_OK;
  Done done = [&](int32_t given) { code = given; };
  RunAsync(instance.get(), done);
  instance.Cancel();
  instance.Wait();
  EXPECT_EQ(std::exchange(code, QUERN_OK), QUERN_CANCELLED);

  RunAsync(instance.get(), done);
  instance = InstanceOf(Network());
  EXPECT_EQ(code, QUERN_CANCELLED);
}

TEST_P(Threads, CancelOnlyTheRunThatIsUnderWay) {
  Gate gate;
  Instance instance = InstanceOf(GatedGraph(gate));
  {
    const std::jthread user(
        [&] { EXPECT_FAILS(QUERN_CANCELLED, "cancelled", Apply(instance, {1}, {1})); });
    gate.AwaitArrival();
    EXPECT_FAILS(QUERN_FAILED_PRECONDITION, "in use on another thread", instance.Run());
    EXPECT_FAILS(QUERN_FAILED_PRECONDITION, "in use on another thread", instance.Output());
    instance.Cancel();
    gate.Open();
  }
  instance.Cancel();
  EXPECT_EQ(Apply(instance, {2}, {1}), (Floats{-2}));
}

TEST_P(Threads, ReleaseAnInstanceThatAnotherRuns) {
  Gate gate;
  std::optional<Instance> instance = InstanceOf(GatedGraph(gate));
  const Floats x = {1};
  Floats y = {0};
  instance->SetInput("x", {x, {1}});
  instance->SetOutput("y", {y, {1}});
  const std::jthread user(
      [handle = instance->get()] { quern_error_release(quern_instance_run(handle)); });
  gate.AwaitArrival();
  std::atomic<bool> opened = false;
  const std::jthread opener([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    opened = true;
    gate.Open();
  });
  instance.reset();
  EXPECT_TRUE(opened);
}

TEST_P(Threads, AnAsynchronousRunsCallbackMayReadRunAgainAndRelease) {
  quern_instance* instance = nullptr;
  Check(quern_instance_create(Program(engine, Load(FilterModel())).get(), &instance));
  const Floats x = {8, 8};
  const Tensor input(x, {2});
  const quern_tensor described = input.get();
  Check(quern_instance_set_input(instance, "x", &described));
  Check(quern_instance_tie(instance, "next", "state", nullptr));

  Floats seen;
  static std::atomic<int32_t> last_code;
  last_code = -1;
  const std::thread::id caller = std::this_thread::get_id();
  int32_t cut_short = QUERN_OK;
  Done done = [&](int32_t code) {
    EXPECT_NE(std::this_thread::get_id(), caller);
    if (code != QUERN_OK) {
      cut_short = code;
      return;
    }
    const quern_tensor* y = nullptr;
    Check(quern_instance_get_output(instance, "y", &y));
    seen.push_back(FloatsOf(Tensor(*y))[0]);
    RunAsync(instance, done);
    if (seen.size() < 3) return;
    quern_instance_release(instance);
    last_code = cut_short;
    last_code.notify_all();
  };
  RunAsync(instance, done);
  last_code.wait(-1);
  EXPECT_EQ(seen, (Floats{8, 12, 14}));
  EXPECT_EQ(last_code, QUERN_CANCELLED);
}

// Several kinds of the work around a network.
Graph WorkOfEveryKind(const Ints& shape) {
  Builder b;
  const int32_t x = b.Input("x", QUERN_FLOAT32, shape);
  const int32_t sizes = b.Op("Abs", {x});
  const int32_t places = b.Op("ArgMax", {sizes}, "axis=1");
  const int32_t picked = b.Op("GatherElements", {x, places}, "axis=1");
  const int32_t marked = b.Op("ScatterElements", {sizes, places, picked}, "axis=1 reduction=add");
  const int32_t sums = b.Op("CumSum", {marked, b.Ints({2})});
  const int32_t pooled = b.Op("AveragePool", {sums}, "kernel_shape=[3,3] pads=[1,1,1,1]");
  b.Output("y", b.Op("Sub", {b.Op("Div", {pooled, b.Op("ReduceMean", {sums})}), x}));
  return b.Finish();
}

TEST(ThreadCounts, FromOneTo64GiveTheReferencesResults) {
  const Ints shape = {1, 3, 96, 112};
  const Floats x = Random(shape);
  for (const Graph& graph : {Network(shape), WorkOfEveryKind(shape)}) {
    const Floats expected = Expected(graph, x, shape);
    for (const char* threads : {"1", "2", "3", "7", "16", "64"}) {
      const Program program(Engine(Options{{"threads", threads}}), graph);
      OnThreads(2, [&](int /*caller*/) {
        Instance instance(program);
        const Floats y = Apply(instance, x, shape);
        EXPECT_TRUE(Near(y, expected)) << threads << " threads";
        EXPECT_EQ(Apply(instance, x, shape), y) << threads << " threads";
      });
    }
  }
}

// So few rows and columns leave threads to share out the sum. Both products write into the Concat.
TEST(ThreadCounts, ShareADeepSumInAUsersScratchpad) {
  constexpr int64_t kDepth = 6000;
  Builder b;
  const int32_t x = b.Input("x", QUERN_FLOAT32, {-1, kDepth});
  const auto layer = [&](const char* activation, int64_t columns) {
    const Ints shape = {kDepth, columns};
    const Floats weights = Random(shape, columns);
    return b.Op(activation, {b.Op("MatMul", {x, b.Constant({weights, shape})})});
  };
  b.Output("y", b.Op("Concat", {layer("Abs", 37), layer("Neg", 70)}, "axis=1"));
  const Graph graph = b.Finish();
  const Engine engine(Options{{"threads", "16"}});
  const Program program(engine, graph);
  Instance usual(program), lent(program);
  for (const int64_t rows : {1, 3, 9, 2}) {
    const Ints shape = {rows, kDepth};
    const Floats input = Random(shape), expected = Expected(graph, input, shape);
    EXPECT_TRUE(Near(Apply(usual, input, shape), expected)) << rows << " rows";

    lent.SetInput("x", {input, shape});
    const auto size = static_cast<int64_t>(lent.ScratchpadSize());
    const Buffer scratchpad(engine, size);
    lent.SetScratchpad({QUERN_UINT8, {size}, scratchpad});
    EXPECT_TRUE(Near(Apply(lent, input, shape), expected)) << rows << " rows";
  }
}

TEST(ThreadCounts, CanBeTracedOnOneThread) {
  const Ints shape = {1, 3, 64, 64};
  const Floats x = Random(shape);
  Account account;
  const Engine tracing(account.With({{"threads", "8"}, {"trace_tasks", "true"}}));
  Instance traced(Program(tracing, Network(shape)));
  Instance usual(Program(Engine(Options{{"threads", "8"}}), Network(shape)));
  EXPECT_EQ(Apply(traced, x, shape), Apply(usual, x, shape));
  const std::string trace = account.log.substr(account.log.rfind("tasks:") + 6);
  EXPECT_EQ(std::ranges::count(trace, 's'), traced.steps().size());
  EXPECT_GT(std::ranges::count(trace, 't'), std::ranges::count(trace, 'j'));
}

TEST(Embedders, MayBringTheirOwnParallelFor) {
  std::atomic<int> jobs = 0;
  quern_callbacks callbacks = {};
  callbacks.context = &jobs;
  callbacks.parallel_for = [](void* context, size_t count, auto task, void* argument) {
    // In turn, on a thread for each task, and backwards on this one.
    if (++*static_cast<decltype(jobs)*>(context) % 2 == 0) {
      return OnThreads(count, [&](int index) { task(argument, index); });
    }
    while (count-- > 0) task(argument, count);
  };
  Options options = {{"threads", "3"}};
  options.SetCallbacks(callbacks);
  const Ints shape = {1, 3, 64, 64};
  const Floats x = Random(shape);
  Instance own(Program(Engine(options), Network(shape)));
  Instance usual(Program(Engine(Options{{"threads", "3"}}), Network(shape)));
  const int while_compiling = jobs;
  EXPECT_EQ(Apply(own, x, shape), Apply(usual, x, shape));
  EXPECT_GT(jobs, while_compiling);

  const int so_far = jobs;
  own.RunRealtime();
  EXPECT_EQ(jobs, so_far);
  EXPECT_EQ(FloatsOf(own.Output()), FloatsOf(usual.Output()));
}

// Threads share the units of so wide a layer, and each time step needs the results of all.
TEST(Embedders, MayRunARecurrentLayersTasksInTurn) {
  quern_callbacks callbacks = {};
  callbacks.parallel_for = [](void*, size_t count, auto task, void* argument) {
    while (count-- > 0) task(argument, count);
  };
  Options options = {{"threads", "4"}};
  options.SetCallbacks(callbacks);
  const Ints shape = {4, 1, 8}, w_shape = {2, 4 * 160, 8}, r_shape = {2, 4 * 160, 160};
  const Floats x = Random(shape), w = Random(w_shape, 2), r = Random(r_shape, 3);
  Builder b;
  b.Output("y", b.Op("LSTM",
                     {b.Input("x", QUERN_FLOAT32, shape), b.Constant({w, w_shape}),
                      b.Constant({r, r_shape})},
                     "direction=bidirectional"));
  const Graph graph = b.Finish();
  Instance instance(Program(Engine(options), graph));
  EXPECT_TRUE(Near(Apply(instance, x, shape), Expected(graph, x, shape)));
}

TEST(Embedders, HearOfProgressAndMayGiveUp) {
  std::atomic<int> patience = 0;
  quern_callbacks callbacks = {};
  callbacks.context = &patience;
  callbacks.progress = [](void* context, const char* activity, size_t done, size_t total) {
    EXPECT_STREQ(activity, "compiling");
    EXPECT_LE(done, total);
    return int32_t{--*static_cast<decltype(patience)*>(context) < 0};
  };
  Options options = OptionsFor("auto", {{"remote.declines", "none"}});
  options.SetCallbacks(callbacks);
  const Program program(Engine(options), Network());
  Instance instance(program);
  instance.SetInput("x", {QUERN_FLOAT32, {1, 3, 8, 8}});
  int reports = 0;
  while (patience = reports, Fails(QUERN_CANCELLED, "compiling", [&] { instance.Prepare(); })) {
    ++reports;
  }
  EXPECT_GT(reports, 4);
  EXPECT_EQ(ShapeOf(instance.Output()), (Ints{1, 4, 4, 4}));
  EXPECT_STREQ(program.device().target, "remote");
}

}  // namespace
}  // namespace quern::test
