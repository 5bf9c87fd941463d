// Inputs and outputs: where they may lie, and what is refused.

#include <algorithm>
#include <cstring>

#include "runtime/tests/harness.h"
#include "runtime/tests/meter.h"
#include "runtime/tests/models.h"

namespace quern::test {
namespace {

constexpr float kUntouched = 77;

// (x) -> (y = -x, z = x * x)
Graph TwoOutputs(const Ints& shape) {
  Builder b;
  const int32_t x = b.Input("x", QUERN_FLOAT32, shape);
  b.Output("y", b.Op("Neg", {x}));
  b.Output("z", b.Op("Mul", {x, x}));
  return b.Finish();
}

Buffer Upload(const Engine& engine, const Floats& values) {
  Buffer buffer(engine, values.size() * sizeof(float));
  buffer.Write(std::as_bytes(std::span(values)));
  return buffer;
}

Floats Download(const Buffer& buffer, size_t count) {
  Floats values(count);
  buffer.Read(std::as_writable_bytes(std::span(values)));
  return values;
}

QUERN_ON_EACH_TARGET(Bindings);

TEST_P(Bindings, OneInstanceRunsAtAnySize) {
  const Graph graph = Network();
  Instance instance = InstanceOf(graph);
  for (const Ints& shape : {Ints{1, 3, 8, 8}, {2, 3, 19, 6}, {0, 3, 4, 4}, {1, 3, 8, 8}}) {
    const Floats x = Random(shape, shape[2]);
    EXPECT_TRUE(Near(Apply(instance, x, shape), Expected(graph, x, shape)));
    EXPECT_EQ(ShapeOf(instance.Output("y")), (Ints{shape[0], 4, shape[2] / 2, shape[3] / 2}));
  }
}

TEST_P(Bindings, PreparingGivesShapesWithoutElements) {
  Instance instance = InstanceOf(Network());
  EXPECT_FAILS(QUERN_FAILED_PRECONDITION, R"(input "x" is not bound)", instance.Prepare());
  instance.SetInput("x", {QUERN_FLOAT32, {2, 3, 10, 6}});
  instance.Prepare();
  EXPECT_EQ(ShapeOf(instance.Output()), (Ints{2, 4, 5, 3}));
  EXPECT_FAILS(QUERN_FAILED_PRECONDITION, "neither data nor a buffer", instance.Run());
}

// A 2x3 tensor within 32 floats: padded rows, transposed, backwards, and every other element.
struct Layout {
  int64_t At(int index) const { return first + index / 3 * strides[0] + index % 3 * strides[1]; }
  Tensor Of(const Tensor& memory) const { return memory.At(first * sizeof(float), strides); }

  int64_t first;
  Ints strides;
};
const Layout kLayouts[] = {{5, {3, 1}}, {1, {8, 1}}, {0, {1, 2}}, {31, {-9, -2}}, {4, {12, -2}}};

TEST_P(Bindings, TakeAnOffsetAndStridesOnEitherSide) {
  Instance instance = InstanceOf(TwoOutputs({2, 3}));
  const Floats x = Random({32});
  const Buffer x_buffer = Upload(engine, x);
  for (const Layout& in : kLayouts) {
    for (const Layout& out : kLayouts) {
      Floats expected(32, kUntouched), y = expected;
      const Buffer y_buffer = Upload(engine, y);
      for (int i = 0; i < 6; ++i) expected[out.At(i)] = -x[in.At(i)];

      instance.SetInput("x", in.Of({QUERN_FLOAT32, {2, 3}, x.data()}));
      instance.SetOutput("y", out.Of({QUERN_FLOAT32, {2, 3}, y_buffer}));
      instance.Run();
      EXPECT_EQ(Download(y_buffer, 32), expected);

      instance.SetInput("x", in.Of({QUERN_FLOAT32, {2, 3}, x_buffer}));
      instance.SetOutput("y", out.Of({QUERN_FLOAT32, {2, 3}, y.data()}));
      instance.Run();
      EXPECT_EQ(y, expected);
    }
  }
}

TEST_P(Bindings, OutputsMayInterleaveAndInputsRepeat) {
  Instance instance = InstanceOf(TwoOutputs({2, 2}));
  const Floats x = {2, 3};
  const Buffer both = Upload(engine, Floats(8));
  instance.SetInput("x", Tensor(QUERN_FLOAT32, {2, 2}, x.data()).At(0, {0, 1}));
  instance.SetOutput("y", Tensor(QUERN_FLOAT32, {2, 2}, both).At(0, {4, 2}));
  instance.SetOutput("z", Tensor(QUERN_FLOAT32, {2, 2}, both).At(4, {4, 2}));
  instance.Run();
  EXPECT_EQ(Download(both, 8), (Floats{-2, 4, -3, 9, -2, 4, -3, 9}));
}

TEST_P(Bindings, AnOutputMayOverwriteOrFeedAnInput) {
  Instance instance = InstanceOf(TwoOutputs({-1}));
  Floats x = {2, 3};
  instance.SetInput("x", {x, {2}});
  instance.SetOutput("y", {x, {2}});
  instance.Run();
  EXPECT_EQ(x, (Floats{-2, -3}));
  instance.SetInput("x", instance.Output("z"));
  instance.Run();
  EXPECT_EQ(x, (Floats{-4, -9}));
  EXPECT_EQ(FloatsOf(instance.Output("z")), (Floats{16, 81}));
}

TEST_P(Bindings, OutputsMayBeInputsConstantsOrEachOther) {
  Builder b;
  const int32_t x = b.Input("x", QUERN_FLOAT32, {2}), negated = b.Op("Neg", {x});
  b.Input("unused", QUERN_INT8, {1});
  b.Output("same", x);
  b.Output("seven", b.Scalar(7));
  b.Output("first", negated);
  b.Output("second", negated);
  Instance instance(engine, b);
  const Floats values = {1, 2};
  const Buffer buffer = Upload(engine, Floats(3));
  instance.SetInput("x", {values, {2}});
  instance.SetOutput("seven", {QUERN_FLOAT32, {}, buffer});
  instance.SetOutput("second", Tensor(QUERN_FLOAT32, {2}, buffer).At(4));
  instance.Run();
  EXPECT_EQ(FloatsOf(instance.Output("same")), values);
  EXPECT_EQ(FloatsOf(instance.Output("first")), (Floats{-1, -2}));
  EXPECT_EQ(Download(buffer, 3), (Floats{7, -1, -2}));
}

TEST_P(Bindings, WrappedMemoryIsNotCopied) {
  Buffer owner = Upload(engine, {1, 2});
  Instance instance = InstanceOf(TwoOutputs({2}));
  instance.SetInput("x", {QUERN_FLOAT32, {2}, Buffer(engine, owner.native(), 8)});
  const float later[] = {5, 6};
  owner.Write(std::as_bytes(std::span(later)));
  instance.Run();
  EXPECT_EQ(FloatsOf(instance.Output("y")), (Floats{-5, -6}));
}

TEST_P(Bindings, WrongOnesAreRefusedAndLeaveTheOldOnes) {
  Instance instance = InstanceOf(TwoOutputs({-1, 2}));
  Floats x = {1, 2}, y(8);
  const Buffer buffer(engine, 16), foreign(Engine(), 8);
  instance.SetInput("x", {x, {1, 2}});
  const Tensor pair(QUERN_FLOAT32, {1, 2}, y.data()), square(QUERN_FLOAT32, {2, 2}, buffer);
  const struct {
    const char* name;
    Tensor tensor;
    int32_t code;
    const char* message;
  } cases[] = {
      {"X", pair, QUERN_NOT_FOUND, R"(there is no input "X"; the program has "x")"},
      {"x",
       {QUERN_INT32, {1, 2}, y.data()},
       QUERN_INVALID_ARGUMENT,
       R"(input "x" is int32 1x2, but the model expects float32 ? x 2)"},
      {"x", {y, {2, 4}}, QUERN_INVALID_ARGUMENT, "is float32 2x4, but"},
      {"x", {x, {2}}, QUERN_INVALID_ARGUMENT, "is float32 2, but"},
      {"x", {8, {1, 2}, y.data()}, QUERN_INVALID_ARGUMENT, "its type, 8, is no quern_type"},
      {"x", {QUERN_FLOAT32, {-1, 2}, y.data()}, QUERN_INVALID_ARGUMENT, "no tensor has the shape"},
      {"x", {QUERN_FLOAT32, {INT64_MAX, 2}, y.data()}, QUERN_INVALID_ARGUMENT, "no tensor has"},
      {"x", pair.At(2), QUERN_INVALID_ARGUMENT, "not aligned to 4 bytes"},
      {"x", pair.At(0, {1, INT64_MIN}), QUERN_INVALID_ARGUMENT, "strides reach too far"},
      {"x", square.At(4), QUERN_OUT_OF_RANGE, "do not lie within its buffer of 16"},
      {"x", square.At(SIZE_MAX - 3), QUERN_OUT_OF_RANGE, "within its buffer"},
      {"x", square.At(0, {-2, 1}), QUERN_OUT_OF_RANGE, "within its buffer"},
      {"x", {QUERN_FLOAT32, {1, 2}, foreign}, QUERN_INVALID_ARGUMENT, "another engine"},
  };
  for (const auto& c : cases) EXPECT_FAILS(c.code, c.message, instance.SetInput(c.name, c.tensor));
  EXPECT_FAILS(QUERN_FAILED_PRECONDITION, "no outputs until", instance.Output("y"));
  instance.Run();
  EXPECT_EQ(FloatsOf(instance.Output("y")), (Floats{-1, -2}));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, R"(needs a name; the program has "y", "z")",
               instance.Output());
  EXPECT_FAILS(QUERN_OUT_OF_RANGE, "past the end", Download(buffer, 5));
}

TEST_P(Bindings, WrongOutputsAreRefused) {
  Instance instance = InstanceOf(TwoOutputs({2}));
  Floats x = {1, 2}, y(3, kUntouched);
  instance.SetInput("x", {x, {2}});
  instance.Run();
  const Tensor pair(QUERN_FLOAT32, {2}, y.data());
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "neither", instance.SetOutput("y", {QUERN_FLOAT32, {2}}));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "in one place", instance.SetOutput("y", pair.At(0, {0})));

  instance.SetOutput("y", {y, {3}});
  EXPECT_FAILS(QUERN_FAILED_PRECONDITION, "since the last run", instance.Output("y"));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, R"(output "y" is float32 2, but is bound to float32 3)",
               instance.Run());
  instance.SetOutput("y", pair);
  instance.SetOutput("z", pair.At(4));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, R"(outputs "y" and "z" overlap)", instance.Run());
  EXPECT_EQ(y, Floats(3, kUntouched));

  Check(quern_instance_set_output(instance.get(), "z", nullptr));
  instance.Run();
  EXPECT_EQ(y, (Floats{-1, -2, kUntouched}));
}

TEST_P(Bindings, AnOptionalInputTakesThePlaceOfItsDefault) {
  const Graph graph = Load(OptionalGainModel());
  const quern_port* port = quern_graph_optional_input(graph.get(), 0);
  ASSERT_NE(port, nullptr);
  EXPECT_STREQ(port->name, "gain");
  EXPECT_EQ(Ints(port->shape, port->shape + port->rank), Ints{-1});
  EXPECT_EQ(quern_graph_optional_input(graph.get(), 1), nullptr);
  EXPECT_EQ(graph.inputs().size(), 1);
  Instance usual = InstanceOf(graph);
  EXPECT_EQ(Apply(usual, {1, 2}, {2}), (Floats{3, 6}));

  const auto overriding = [&](const std::vector<const char*>& names) {
    quern_compile_args args = {};
    args.struct_size = sizeof(args);
    args.overridden_count = names.size();
    args.overridden_names = names.data();
    return Program(engine, graph, &args);
  };
  Instance instance(overriding({"gain"}));
  const Floats x = {1, 2};
  instance.SetInput("x", {x, {2}});
  EXPECT_FAILS(QUERN_FAILED_PRECONDITION, R"("gain" is not bound)", instance.Run());
  for (const Floats& gain : {Floats{5}, Floats{7, 9}}) {
    instance.SetInput("gain", {gain, {std::ssize(gain)}});
    instance.Run();
    EXPECT_EQ(FloatsOf(instance.Output()), (Floats{gain.front(), 2 * gain.back()}));
  }
  EXPECT_FAILS(QUERN_NOT_FOUND, R"(no optional input "x")", overriding({"x"}));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "twice", overriding({"gain", "gain"}));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "NULL", overriding({nullptr}));
}

TEST_P(Bindings, TheCallerMayGiveAnInitializersValue) {
  const std::string file = OptionalGainModel();
  const auto giving = [&](const std::vector<const char*>& names, const Tensor& value) {
    const quern_tensor tensor = value.get();
    const std::vector<const quern_tensor*> values(names.size(), &tensor);
    quern_load_args args = {};
    args.struct_size = sizeof(args);
    args.initializer_count = names.size();
    args.initializer_names = names.data();
    args.initializer_values = values.data();
    return Graph(std::as_bytes(std::span(file)), &args);
  };
  const Floats gains = {4, 5, 6};
  const Tensor second = Tensor(QUERN_FLOAT32, {1}, gains.data()).At(sizeof(float));
  Instance instance = InstanceOf(giving({"gain"}, second));
  EXPECT_EQ(Apply(instance, {1, 2}, {2}), (Floats{5, 10}));

  EXPECT_FAILS(QUERN_NOT_FOUND, "no such initializer", giving({"x"}, second));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "twice", giving({"gain", "gain"}, second));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "NULL", giving({nullptr}, second));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "stored as", giving({"gain"}, {gains, {3}}));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "host memory", giving({"gain"}, Tensor(QUERN_FLOAT32, {1})));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "dense",
               giving({"gain"}, Tensor(QUERN_FLOAT32, {2}, gains.data()).At(0, {2})));
}

TEST(Outputs, NeedAPlaceForEachElementHoweverFarTheyReach) {
  Instance instance(Program(Engine(), TwoOutputs({2, 3})));
  Floats y(32);
  const Tensor memory(QUERN_FLOAT32, {2, 3}, y.data());
  for (const Ints& strides : {Ints{0, 8}, {8, 0}, {4, 4}, {8, 4}, {-8, 4}}) {
    EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "in one place",
                 instance.SetOutput("y", memory.At(32, strides)));
  }
  EXPECT_NO_THROW(instance.SetOutput("y", memory.At(0, {3, 2})));
}

TEST(Outputs, MayNotMeetThemselvesByWayOfThreeAxes) {
  Instance instance(Program(Engine(), TwoOutputs({2, 2, 2})));
  Floats y(32);
  const Tensor memory(QUERN_FLOAT32, {2, 2, 2}, y.data());
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "in one place",
               instance.SetOutput("y", memory.At(0, {8, 5, 3})));
  EXPECT_NO_THROW(instance.SetOutput("y", memory.At(0, {7, 5, 3})));
}

TEST_P(Bindings, StridedOutputsMayNotShareAnElement) {
  Instance instance = InstanceOf(TwoOutputs({2}));
  const Floats x = {2, 3};
  Floats host(8, kUntouched);
  const Buffer buffer = Upload(engine, host);
  instance.SetInput("x", {x, {2}});
  for (const Tensor& memory :
       {Tensor(QUERN_FLOAT32, {2}, host.data()), Tensor(QUERN_FLOAT32, {2}, buffer)}) {
    instance.SetOutput("y", memory.At(0, {3}));
    for (const Tensor& z : {memory.At(0, {3}), memory.At(20, {-2}), memory.At(8)}) {
      instance.SetOutput("z", z);
      EXPECT_FAILS(QUERN_INVALID_ARGUMENT, R"(outputs "y" and "z" overlap)", instance.Run());
    }
    instance.SetOutput("z", memory.At(4));
    instance.Run();
  }
  EXPECT_EQ(host, (Floats{-2, 4, 9, -3, kUntouched, kUntouched, kUntouched, kUntouched}));
  EXPECT_EQ(Download(buffer, 8), host);
}

TEST_P(Bindings, PreparingWritesNoOutputThoughItComputes) {
  Instance instance = InstanceOf(Load(LoopModel()));
  const int64_t trips = 2;
  const Floats limit = {1000};
  Floats x = {1, 2};
  const Buffer sums = Upload(engine, Floats(4, kUntouched));
  instance.SetInput("trips", {QUERN_INT64, {}, &trips});
  instance.SetInput("limit", {limit, {}});
  instance.SetInput("x", {x, {2}});
  instance.SetOutput("sum", {x, {2}});
  instance.SetOutput("sums", {QUERN_FLOAT32, {2, 2}, sums});
  instance.Prepare();
  EXPECT_EQ(x, (Floats{1, 2}));
  EXPECT_EQ(Download(sums, 4), Floats(4, kUntouched));
  instance.Run();
  EXPECT_EQ(x, (Floats{3, 6}));

  // Nor one of the instance's own, which has been fed back.
  Check(quern_instance_set_output(instance.get(), "sum", nullptr));
  instance.Run();
  instance.SetInput("x", instance.Output("sum"));
  instance.Prepare();
  instance.Run();
  EXPECT_EQ(FloatsOf(instance.Output("sum")), (Floats{27, 54}));

  instance.SetOutput("sums", {QUERN_FLOAT32, {1, 2}, sums});
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "is bound to float32 1x2", instance.Prepare());
}

TEST_P(Bindings, ManyValuesMayCrossToTheDeviceAndBack) {
  Builder b;
  int32_t value = b.Input("x", QUERN_FLOAT32, {3}), earlier = b.Scalar(1);
  for (int layer = 0; layer < 24; ++layer) {
    earlier = std::exchange(value, b.Op("Neg", {b.Op("Sub", {value, earlier})}));
  }
  b.Output("y", b.Op("Add", {value, b.Find("x")}));
  Instance instance(engine, b);
  EXPECT_TRUE(Near(Apply(instance, {1, 2, 3}, {3}), Expected(b.Finish(), {1, 2, 3}, {3})));
}

TEST(Device, StartingDoesNotWait) {
  const Engine engine(OptionsFor("remote"));
  Floats x = {1, 2}, first(2), second(2);  // They must outlive the last run.
  Instance instance(Program(engine, TwoOutputs({2})));
  instance.SetInput("x", {x, {2}});
  instance.SetOutput("y", {first, {2}});
  instance.Start();
  instance.SetOutput("y", {second, {2}});
  instance.Start();
  EXPECT_EQ(first, Floats(2));
  instance.Wait();
  EXPECT_EQ(first, (Floats{-1, -2}));
  EXPECT_EQ(second, first);

  const Tensor in_place(QUERN_FLOAT32, {2}, x.data());
  const Buffer buffer(engine, 8);
  instance.SetInput("x", {QUERN_FLOAT32, {2}, buffer});
  instance.SetOutput("y", {QUERN_FLOAT32, {2}, buffer});
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "overlap on the device", instance.Start());
  instance.SetInput("x", in_place);
  instance.Start();  // Releasing it must wait.
}

TEST(Device, AFailureIsReportedThoughTheStepsWereTimedFirst) {
  Builder b;
  const Floats table = {10, 20};
  b.Output("y", b.Op("Gather", {b.Constant({table, {2}}), b.Input("i", QUERN_INT64, {1})}));
  Instance instance(Engine(OptionsFor("remote", {{"profile", "true"}})), b);
  const int64_t index = 2;
  instance.SetInput("i", {QUERN_INT64, {1}, &index});
  instance.Start();
  EXPECT_FALSE(instance.steps().empty());
  EXPECT_FAILS(QUERN_OUT_OF_RANGE, "", instance.Wait());
  EXPECT_NO_THROW(instance.Wait());
}

TEST(Runs, AllocateNothingOnceTheyArePrepared) {
  for (const char* target : {"cpu", "reference"}) {
    Instance instance(Program(Engine(OptionsFor(target, {{"threads", "3"}})), Network()));
    const Floats x = Random({2, 3, 24, 24});
    const Tensor small(QUERN_FLOAT32, {1, 3, 8, 8}, x.data()), large(x, {2, 3, 24, 24});
    EXPECT_GT(AllocationsDuring([&] {
                for (const Tensor& input : {small, large}) {
                  instance.SetInput("x", input);
                  instance.Prepare();
                }
              }),
              0);
    EXPECT_EQ(AllocationsDuring([&] {
                for (const Tensor& input : {large, small, large}) {
                  instance.SetInput("x", input);
                  instance.Run();
                  instance.Output("y");
                }
              }),
              0)
        << target;
  }
}

TEST(Runs, TakeTheirMemoryFromTheEmbedder) {
  Account account;
  {
    Instance instance(Program(Engine(account.With({})), Network({1, 3, 64, 64})));
    const size_t weights = account.bytes_held;
    EXPECT_GE(weights, sizeof(float) * 8 * 8 * 3 * 3);
    instance.Prepare();
    EXPECT_GE(account.bytes_held - weights, sizeof(float) * (8 * 64 * 64 + 4 * 32 * 32));
  }
  EXPECT_EQ(account.bytes_held, 0);
}

TEST(Runs, KeepToTheMemoryLimit) {
  Instance instance(Program(Engine(Options{{"memory_limit", "100000"}}), Network()));
  instance.SetInput("x", {QUERN_FLOAT32, {1, 3, 1 << 20, 1 << 20}});
  EXPECT_FAILS(QUERN_OUT_OF_MEMORY, "100000", instance.Prepare());
  EXPECT_EQ(Apply(instance, Random({48}), {1, 3, 4, 4}).size(), 16);
}

TEST(Runs, AreProfiledUnderTheModelsNames) {
  Instance instance(Program(Engine(Options{{"profile", "true"}}), Network()));
  Apply(instance, Random({3, 32, 32}), {1, 3, 32, 32});
  double end = 0, operations = 0;
  std::string names;
  for (const quern_step* step : instance.steps()) {
    EXPECT_GE(step->start_us + 1e-6, end);
    end = step->start_us + step->duration_us;
    operations += step->operations;
    for (const char* name : std::span(step->node_names, step->node_count)) names += name;
  }
  EXPECT_GT(end, 0);
  EXPECT_GE(operations, 2 * 32 * 32 * 8 * (3 + 8) * 9);
  for (const char* name : {"stem", "pool", "head"}) EXPECT_TRUE(Holds(names, name));
}

TEST(Graphs, DescribeThemselvesAndCopyTheirBytes) {
  std::string file = BranchModel();
  const Graph graph = Load(file);
  std::ranges::fill(file, 0);
  EXPECT_STREQ(graph.Metadata("licence"), "Apache-2.0");
  EXPECT_STREQ(graph.Metadata("onnx.producer_name"), "tests");
  EXPECT_EQ(graph.Metadata("author"), nullptr);
  EXPECT_STREQ(graph.inputs().at(0)->name, "x");
  EXPECT_EQ(graph.inputs().at(0)->rank, -1);
  EXPECT_STREQ(graph.nodes().at(0)->op, "ReduceSum");
  EXPECT_STREQ(graph.ValueName(graph.nodes().at(0)->outputs[0]), "total");
  EXPECT_EQ(Expected(graph, {1, 2}, {2}), (Floats{2, 4}));
}

}  // namespace
}  // namespace quern::test
