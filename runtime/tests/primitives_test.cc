// Graphs built by hand, and the scratchpads that they run in.

#include <algorithm>
#include <cmath>
#include <optional>

#include "runtime/tests/harness.h"
#include "runtime/tests/meter.h"

namespace quern::test {
namespace {

// [rows, columns] -> [columns, rows]
Floats Transposed(const Floats& values, size_t rows) {
  Floats result(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    result[i] = values[i % rows * (values.size() / rows) + i / rows];
  }
  return result;
}

// One operator on an image of 6 channels of 5x7. Its other inputs are constants of those shapes.
Builder Primitive(const char* op, const std::vector<Ints>& constants, std::string attributes,
                  bool channels_last) {
  Builder b;
  std::vector<int32_t> inputs = {
      b.Input("x", QUERN_FLOAT32, channels_last ? Ints{1, 5, 7, 6} : Ints{1, 6, 5, 7})};
  for (const Ints& shape : constants) {
    Floats values = Random(shape, inputs.size());
    for (float& value : values) value = std::abs(value);
    inputs.push_back(b.Constant({values, shape}));
  }
  attributes += channels_last ? " layout=nhwc" : " layout=nchw";
  b.Output("y", b.Op("Tanh", {b.Op(op, inputs, attributes)}));
  return b;
}

QUERN_ON_EACH_TARGET(Primitives);

TEST(Layouts, ApplyToBothImagesOfABitwiseOperator) {
  const Ints shape = {1, 2, 2, 2}, x = {0, 1, 2, 3, 4, 5, 6, 7};
  Builder b;
  const int32_t image = b.Input("x", QUERN_INT64, shape);
  b.Output("y", b.Op("BitwiseAnd", {image, image}, "layout=nhwc"));
  Instance instance(Engine(), b);
  instance.SetInput("x", {QUERN_INT64, shape, x.data()});
  instance.Run();
  const auto y = instance.Output().elements<int64_t>();
  EXPECT_EQ(Ints(y.begin(), y.end()), x);
}

// Of a node with layout=nhwc, whose input is an image of two pixels with two channels.
Floats SecondOutput(const char* op, size_t output_count) {
  Builder b;
  const int32_t x = b.Input("x", QUERN_FLOAT32, {1, 1, 2, 2});
  const quern_attribute layout = {sizeof(layout), "layout", QUERN_ATTRIBUTE_TEXT, 4, "nhwc"};
  const int64_t sides[] = {1, 1};
  const quern_attribute window = {sizeof(window), "kernel_shape", QUERN_ATTRIBUTE_INTS, 2, sides};
  const quern_attribute* const attributes[] = {&layout, &window};
  const size_t count = std::string_view(op) == "MaxPool" ? 2 : 1;
  const quern_node node = {sizeof(node), op, op, 1, &x, output_count, nullptr, count, attributes};
  std::vector<int32_t> outputs(output_count);
  quern_builder_node(b.get(), &node, outputs.data());
  b.Output("y", b.Op("Cast", {outputs[1]}, "to=1"));
  Instance instance(Engine(), b);
  return Apply(instance, {0, 51, 102, 510}, {1, 1, 2, 2});
}

TEST(Layouts, ApplyToEveryOutputThatIsAnImage) {
  EXPECT_EQ(SecondOutput("MaxPool", 2), (Floats{0, 2, 1, 3}));
  EXPECT_EQ(SecondOutput("DynamicQuantizeLinear", 3), Floats{2});
}

TEST_P(Primitives, AgreeInBothLayoutsAndReorderNothingChannelsLast) {
  const struct {
    const char* op;
    std::vector<Ints> constants;
    const char* attributes;
  } cases[] = {
      {"Conv", {{6, 6, 3, 3}, {6}}, "pads=[1, 0, 1, 2] strides=[2,1]"},
      {"Conv", {{6, 1, 3, 3}}, "group=6 auto_pad=SAME_UPPER"},
      {"MaxPool", {}, "kernel_shape=[2,2]"},
      {"AveragePool", {}, "kernel_shape=[3,3] pads=[1,1,1,1] count_include_pad=1"},
      {"GlobalAveragePool", {}, ""},
      {"BatchNormalization", {{6}, {6}, {6}, {6}}, "epsilon=0.01"},
      {"InstanceNormalization", {{6}, {6}}, ""},
      {"Softmax", {}, "axis=1"},
      {"LeakyRelu", {}, "alpha=2"},
      {"Mul", {{6, 1, 1}}, ""},
  };
  const Floats x = Random({6, 5, 7}), x_last = Transposed(x, 6);
  for (const auto& [op, constants, attributes] : cases) {
    const Builder first = Primitive(op, constants, attributes, false);
    const Floats expected = Expected(first.Finish(), x, {1, 6, 5, 7});
    Instance nchw(engine, first), nhwc(engine, Primitive(op, constants, attributes, true));
    EXPECT_TRUE(Near(Apply(nchw, x, {1, 6, 5, 7}), expected)) << op;
    EXPECT_TRUE(Near(Apply(nhwc, x_last, {1, 5, 7, 6}), Transposed(expected, 6))) << op;
    for (const quern_step* step : nhwc.steps()) {
      EXPECT_FALSE(Holds(step->ops, "View")) << op << ": " << step->ops;
    }
  }
}

TEST(Primitive, FusesItsPostOperationsAndNamesItsImplementation) {
  Instance instance(Engine(Options{{"max_cpu_isa", "sse4.2"}}),
                    Primitive("Conv", {{8, 6, 1, 1}, {8}}, "name=mixer", true));
  instance.Prepare();
  ASSERT_EQ(instance.steps().size(), 1);
  EXPECT_STREQ(instance.steps()[0]->name, "mixer");
  EXPECT_TRUE(Holds(instance.steps()[0]->ops, "+Add+Tanh"));
  const std::string implementation = instance.steps()[0]->implementation;
  // On Arm, the cap of another architecture changes nothing.
  EXPECT_TRUE(implementation.starts_with("jit:sse4.2:") || implementation.starts_with("jit:neon"))
      << implementation;
}

TEST_P(Primitives, PackBitsLowestFirstWithEachPixelPadded) {
  const Floats thresholds(10, 1);
  const bool mask[] = {true, true, true, true, true, true, true, true, true, false};
  const Floats x = {2, 0, 1, NAN, 0, 0, 0, 2, 2, NAN, /**/ 0, 2, 0, 0, 0, 0, 0, 0, 0, 2};
  for (const bool inclusive : {false, true}) {
    Builder b;
    b.Output("bits", b.Op("Binarize",
                          {b.Input("x", QUERN_FLOAT32, {1, 1, 2, 10}),
                           b.Constant({thresholds, {10}}), b.Constant({mask, {10}})},
                          inclusive ? "inclusive=1" : nullptr));
    Instance instance(engine, b);
    std::vector<uint8_t> bits(4, 0xFF);
    instance.SetInput("x", {x, {1, 1, 2, 10}});
    instance.SetOutput("bits", {QUERN_BITS, {1, 1, 2, 10}, bits.data()});
    instance.Run();
    const uint8_t first = inclusive ? 0b1000'0101 : 0b1000'0001;
    EXPECT_EQ(bits, (std::vector<uint8_t>{first, 0b11, 0b10, 0}));
  }
}

TEST_P(Primitives, ConvolvePackedInputsWithPackedWeights) {
  // Three channels. The pixels are (+ + +) and (+ - -); the taps are (+ + +) and (- + -).
  const uint8_t x[] = {0b111, 0b001}, w[] = {0b111, 0b010};
  for (const int pad : {0, 1, -1}) {
    Builder b;
    const int32_t sums =
        b.Op("BinaryConv",
             {b.Input("x", QUERN_BITS, {1, 1, 2, 3}), b.Constant({QUERN_BITS, {1, 1, 2, 3}, w})},
             "pads=[0,1,0,0] pad_value=" + std::to_string(pad));
    b.Output("y", b.Op("Mul", {sums, b.Scalar(0.5)}));
    Instance instance(engine, b);
    const Tensor bits(QUERN_BITS, {1, 1, 2, 3}, x);
    EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "dense", instance.SetInput("x", bits.At(0, {1, 1, 8, 1})));
    instance.SetInput("x", bits);
    instance.Run();
    EXPECT_EQ(FloatsOf(instance.Output()), (Floats{(3.0f * pad - 1) / 2, (3 - 1) / 2.0f}));
  }
}

TEST_P(Primitives, ExtendAnImportedGraphAtBothEnds) {
  const Graph network = Network();
  const Ints shape = {1, 3, 4, 4};
  Builder b;
  const int32_t y = b.Import(network, {b.Op("Neg", {b.Input("frame", QUERN_FLOAT32, shape)})})[0];
  b.Output("negated", b.Op("Neg", {y}));
  b.Output("inner", b.Find("pool"));
  Instance instance(engine, b);

  const auto negated = [](Floats values) {
    for (float& value : values) value = -value;
    return values;
  };
  const Floats frame = Random(shape);
  instance.SetInput("frame", {frame, shape});
  instance.Run();
  EXPECT_TRUE(Near(FloatsOf(instance.Output("negated")),
                   negated(Expected(network, negated(frame), shape))));
  EXPECT_EQ(ShapeOf(instance.Output("inner")), (Ints{1, 8, 2, 2}));
}

TEST_P(Primitives, MayBeTheApplicationsOwn) {
  quern_operator twice = {};
  twice.struct_size = sizeof(twice);
  twice.op = "my::Twice";
  twice.infer = [](void*, const quern_node*, const quern_tensor_type* in, quern_tensor_type* out) {
    *out = *in;
    return in->rank == 1 ? nullptr : quern_error_create(QUERN_UNSUPPORTED, "only vectors");
  };
  twice.evaluate = [](void*, const quern_node*, auto* in, auto* out) {
    const Floats x = FloatsOf(Tensor(*in[0]));
    std::ranges::transform(x, static_cast<float*>(out[0]->data), [](float v) { return 2 * v; });
    return x[0] != 0 ? nullptr : quern_error_create(QUERN_OUT_OF_RANGE, "no zeros");
  };
  const quern_operator* const operators[] = {&twice};
  const quern_load_args args = {sizeof(args), 1, operators, nullptr, 0, 0, nullptr, nullptr};
  const auto describe = [&](const Ints& shape) {
    Builder b(&args);
    const int32_t x = b.Op("Neg", {b.Input("x", QUERN_FLOAT32, shape)});
    b.Output("y", b.Op("Relu", {b.Op("my::Twice", {x})}));
    return b;
  };
  Instance instance(engine, describe({2}));
  EXPECT_FAILS(QUERN_OUT_OF_RANGE, "no zeros", Apply(instance, {0, 1}, {2}));
  EXPECT_EQ(Apply(instance, {-1, 2}, {2}), (Floats{2, 0}));
  EXPECT_FAILS(QUERN_UNSUPPORTED, "only vectors", Instance(engine, describe({2, 2})));
}

TEST(Builder, ReportsItsFirstMistake) {
  const struct {
    const char* op;
    int32_t input;
    const char* attributes;
    int32_t code;
    const char* message;
  } cases[] = {
      {"Relux", 0, "name=first", QUERN_UNSUPPORTED, R"("first" (Relux): there is no such)"},
      {"Relu", 9, "", QUERN_INVALID_ARGUMENT, "no value 9"},
      {"Relu", -2, "", QUERN_INVALID_ARGUMENT, "no value -2"},
      {"Relu", QUERN_NO_VALUE, "name=first", QUERN_INVALID_ARGUMENT, "first"},
      {"Relu", 0, "layout=hwcn", QUERN_INVALID_ARGUMENT, "must be nchw or nhwc"},
      {"MaxPool", 0, "kernel_shape=[2,2", QUERN_INVALID_ARGUMENT, "cannot read the attributes"},
      {"MaxPool", 0, "kernel_shape", QUERN_INVALID_ARGUMENT, "cannot read the attributes"},
      {"MaxPool", 0, "kernel_shape=two", QUERN_INVALID_ARGUMENT, "kernel_shape"},
      {"MaxPool", 0, "kernel_shape=[2,2] stride=[2,2]", QUERN_INVALID_ARGUMENT, R"("stride")"},
      {"ReduceMean", 0, "axes=[1]", QUERN_INVALID_ARGUMENT, R"("axes", which is an input)"},
      {"Conv", 0, "name=first", QUERN_INVALID_ARGUMENT, "first"},
  };
  for (const auto& c : cases) {
    Builder b;
    b.Input("x", QUERN_FLOAT32, {1, 1, 4, 4});
    b.Output("y", b.Op("Neg", {b.Op(c.op, {c.input}, c.attributes)}));
    EXPECT_FAILS(c.code, c.message, Instance(Engine(), b)) << c.op << " " << c.attributes;
  }
  Builder b;
  b.Input("x", QUERN_FLOAT32, {1});
  EXPECT_FAILS(QUERN_FAILED_PRECONDITION, "no output", b.Finish());
  EXPECT_EQ(b.Input("x", QUERN_FLOAT32, {1}), QUERN_NO_VALUE);
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "a name of its own", b.Finish());
}

// An instance of the network, with its input and its answer.
struct Job {
  Job(const Engine& engine, int64_t side)
      : shape{1, 3, side, side},
        x(Random(shape)),
        y(side * side),
        instance(Program(engine, Network())) {
    instance.SetInput("x", {x, shape});
    instance.SetOutput("y", {y, {1, 4, side / 2, side / 2}});
  }

  testing::AssertionResult RunsRight() {
    std::ranges::fill(y, NAN);
    instance.Run();
    return Near(y, Expected(Network(), x, shape));
  }

  Ints shape;
  Floats x, y;
  Instance instance;
};

Tensor Bytes(const Buffer& buffer, size_t size) {
  return {QUERN_UINT8, {static_cast<int64_t>(size)}, buffer};
}

QUERN_ON_EACH_TARGET(Scratchpads);

TEST_P(Scratchpads, ASharedOneHoldsTheLargestAndGoesWithItsLastUser) {
  const Scratchpad shared(engine);
  std::optional<Job> jobs[3];
  size_t largest = 0;
  const auto size_for = [&](int side) {
    const Scratchpad own(engine);
    Job alone(engine, side);
    alone.instance.ShareScratchpad(own);
    alone.instance.Prepare();
    EXPECT_LE(own.size(), alone.instance.ScratchpadSize());
    return own.size();
  };
  for (int i = 0; const int side : {12, 20, 8}) {
    Job& job = jobs[i++].emplace(engine, side);
    job.instance.ShareScratchpad(shared);
    EXPECT_GT(job.instance.ScratchpadSize(), 0);
    EXPECT_EQ(shared.size(), largest);
    largest = std::max(largest, size_for(side));
    EXPECT_TRUE(job.RunsRight());
  }
  for (std::optional<Job>& job : jobs) {
    EXPECT_TRUE(job->RunsRight());
    EXPECT_EQ(shared.size(), largest);
    job.reset();
  }
  EXPECT_GT(largest, 0);
  EXPECT_EQ(shared.size(), 0);
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "another engine",
               Job(Engine(), 8).instance.ShareScratchpad(shared));
}

TEST_P(Scratchpads, TheCallersMustBeLargeEnoughAndAligned) {
  Job job(engine, 12);
  const size_t size = job.instance.ScratchpadSize();
  const Buffer buffer(engine, size + 64);
  job.instance.SetScratchpad(Bytes(buffer, size - 1));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "these inputs need " + std::to_string(size),
               job.instance.Run());
  job.instance.SetScratchpad(Bytes(buffer, size).At(64));
  EXPECT_TRUE(job.RunsRight());

  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "not aligned to 64",
               job.instance.SetScratchpad(Bytes(buffer, size).At(32)));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "has 0 bytes", job.instance.Run());
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "another engine",
               job.instance.SetScratchpad(Bytes(Buffer(Engine(), size), size)));
  Check(quern_instance_set_scratchpad(job.instance.get(), nullptr));
  EXPECT_TRUE(job.RunsRight());
}

TEST_P(Scratchpads, TheCallersCannotServeShapesThatDependOnData) {
  Builder b;
  b.Output("y", b.Op("NonZero", {b.Input("x", QUERN_FLOAT32, {2})}));
  Instance instance(engine, b);
  EXPECT_FAILS(QUERN_FAILED_PRECONDITION, "depend on data", instance.ScratchpadSize());
  instance.SetScratchpad(Bytes(Buffer(engine, 1 << 16), 1 << 16));
  EXPECT_FAILS(QUERN_FAILED_PRECONDITION, "depend on data", Apply(instance, {1, 0}, {2}));
}

TEST(Scratchpad, EachModeHoldsWhatItSays) {
  Account account;
  const Engine engine(account.With({}));
  Job first(engine, 32), second(engine, 32);
  const size_t size = first.instance.ScratchpadSize();
  ASSERT_EQ(second.instance.ScratchpadSize(), size);
  const Buffer mine[] = {{engine, size}, {engine, size}};
  const size_t held = account.bytes_held, allocations = account.allocations;

  first.instance.SetScratchpad(Bytes(mine[0], size));
  first.instance.Prepare();
  EXPECT_EQ(AllocationsDuring([&] {
              for (const Buffer& buffer : mine) {
                first.instance.SetScratchpad(Bytes(buffer, size));
                first.instance.Run();
              }
            }),
            0);
  EXPECT_EQ(account.allocations, allocations);

  Check(quern_instance_set_scratchpad(first.instance.get(), nullptr));
  EXPECT_TRUE(first.RunsRight() && second.RunsRight());
  EXPECT_EQ(account.bytes_held, held + 2 * size);

  first.instance.ShareScratchpad();
  second.instance.ShareScratchpad();
  EXPECT_TRUE(first.RunsRight() && second.RunsRight());
  EXPECT_EQ(account.bytes_held, held + size);
}

}  // namespace
}  // namespace quern::test
