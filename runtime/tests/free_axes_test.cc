// One plan for many shapes.

#include <array>
#include <numeric>
#include <optional>
#include <random>

#include "runtime/tests/harness.h"
#include "runtime/tests/meter.h"
#include "runtime/tests/models.h"

namespace quern::test {
namespace {

// An engine that counts the stages that it compiles.
class Counted {
 public:
  explicit Counted(const std::string& target, Settings settings = {}) {
    Options options = OptionsFor(target, settings);
    quern_callbacks callbacks = {};
    callbacks.context = &compilations_;
    callbacks.progress = [](void* count, const char* /*activity*/, size_t done, size_t total) {
      if (done == total) ++*static_cast<int*>(count);
      return 0;
    };
    options.SetCallbacks(callbacks);
    engine_.emplace(options);
  }

  Instance InstanceOf(const Graph& graph) const { return Instance(Program(*engine_, graph)); }
  int compilations() const { return compilations_; }

 private:
  int compilations_ = 0;
  std::optional<Engine> engine_;
};

// A graph from "x" [batch, 4, length, 6] to "y", in the words that exporters use.
class Model : public Builder {
 public:
  Model() : x(Input("x", QUERN_FLOAT32, {-1, 4, -1, 6})) {}

  int32_t Weights(const test::Ints& shape) {
    const Floats weights = Random(shape, 7);
    return Constant({weights, shape});
  }
  int32_t Number(int64_t value) { return Op("Squeeze", {Ints({value})}); }
  int32_t Dim(int32_t value, int64_t axis) {
    return Op("Gather", {Op("Shape", {value}), Number(axis)});
  }
  int32_t List(std::vector<int32_t> numbers) {
    for (int32_t& number : numbers) number = Op("Unsqueeze", {number, Ints({0})});
    return Op("Concat", numbers, "axis=0");
  }
  int32_t Positions() { return Op("Range", {Number(0), Dim(x, 2), Number(1)}); }
  int32_t Resized(int32_t value, const Floats& scales, const char* attributes) {
    return Op("Resize", {value, QUERN_NO_VALUE, Constant({scales, {4}})}, attributes);
  }

  const int32_t x;
};

struct Case {
  const char* name;
  int32_t (*build)(Model& m);
};

const Case kCases[] = {
    {"Elementwise", [](Model& m) { return m.Op("Gelu", {m.Op("Mul", {m.x, m.Weights({6})})}); }},
    {"Product", [](Model& m) { return m.Op("MatMul", {m.x, m.Weights({6, 19})}); }},
    {"ProductOfTwoActivations",
     [](Model& m) { return m.Op("Einsum", {m.x, m.x}, "equation=bhqd,bhkd->bhqk"); }},
    {"ReshapeChain",
     [](Model& m) {
       const int32_t moved = m.Op("Transpose", {m.x}, "perm=[0,2,1,3]");
       const int32_t rows = m.Op("Mul", {m.Dim(m.x, 0), m.Dim(m.x, 2)});
       return m.Op("Relu", {m.Op("Reshape", {moved, m.List({rows, m.Number(-1)})})});
     }},
    {"PositionTable",
     [](Model& m) {
       const int32_t end = m.List({m.Dim(m.x, 2)});
       return m.Op("Add", {m.x, m.Op("Slice", {m.Weights({512, 6}), m.Ints({0}), end})});
     }},
    {"GatheredPositions",
     [](Model& m) {
       return m.Op("Add", {m.x, m.Op("Gather", {m.Weights({512, 6}), m.Positions()})});
     }},
    {"LastPosition", [](Model& m) { return m.Op("Gather", {m.x, m.Number(-1)}, "axis=2"); }},
    {"AllButTheEnds",
     [](Model& m) { return m.Op("Slice", {m.x, m.Ints({1}), m.Ints({-1}), m.Ints({2})}); }},
    {"Trilu",
     [](Model& m) {
       const int32_t shape = m.List({m.Dim(m.x, 2), m.Dim(m.x, 2)});
       const int32_t ones = m.Op("Expand", {m.Scalar(1), shape});
       return m.Op("MatMul", {m.Op("Trilu", {ones}, "upper=0"), m.x});
     }},
    {"MeanByHand",
     [](Model& m) {
       const int32_t sum = m.Op("ReduceSum", {m.x, m.Ints({2})});
       return m.Op("Div", {sum, m.Op("Cast", {m.Dim(m.x, 2)}, "to=1")});
     }},
    {"ShapeAsOutput", [](Model& m) { return m.Op("Cast", {m.Op("Shape", {m.x})}, "to=1"); }},
    {"Softmax", [](Model& m) { return m.Op("Softmax", {m.x}, "axis=2"); }},
    {"InstanceNormalization",
     [](Model& m) { return m.Op("InstanceNormalization", {m.x, m.Weights({4}), m.Weights({4})}); }},
    {"CausalAttention", [](Model& m) { return m.Op("Attention", {m.x, m.x, m.x}, "is_causal=1"); }},
    {"ConcatAndPad",
     [](Model& m) {
       const int32_t padded = m.Op("Pad", {m.x, m.Ints({0, 0, 2, 0, 0, 0, 1, 0})}, "mode=reflect");
       return m.Op("Concat", {padded, m.Op("Pad", {m.x, m.Ints({0, 0, 0, 0, 0, 0, 3, 0})})},
                   "axis=2");
     }},
    {"StridedConvolution",
     [](Model& m) {
       return m.Op("Conv", {m.x, m.Weights({9, 4, 3, 3})}, "strides=[2,2] pads=[1,1,1,1]");
     }},
    {"SamePadding",
     [](Model& m) {
       return m.Op("Conv", {m.x, m.Weights({4, 1, 3, 3})},
                   "group=4 strides=[2,2] auto_pad=SAME_UPPER");
     }},
    {"TransposedConvolution",
     [](Model& m) {
       return m.Op("ConvTranspose", {m.x, m.Weights({4, 5, 4, 3})}, "strides=[2,2] pads=[1,1,1,1]");
     }},
    {"Pool",
     [](Model& m) { return m.Op("AveragePool", {m.x}, "kernel_shape=[3,2] strides=[2,2]"); }},
    {"NearestResize", [](Model& m) { return m.Resized(m.x, {1, 1, 2, 2}, "mode=nearest"); }},
    {"LinearResize", [](Model& m) { return m.Resized(m.x, {1, 1, 1.5, 2}, "mode=linear"); }},
    {"ResizeToAnotherTensor",
     [](Model& m) {
       const int32_t small = m.Op("MaxPool", {m.x}, "kernel_shape=[2,2] strides=[2,2]");
       const int32_t size = m.Op("Shape", {m.x});
       return m.Op("Resize", {small, QUERN_NO_VALUE, QUERN_NO_VALUE, size}, "mode=linear");
     }},
    {"Recurrent",
     [](Model& m) {
       const int32_t moved = m.Op("Transpose", {m.x}, "perm=[2,0,1,3]");
       const int32_t steps = m.Op("Reshape", {moved, m.Ints({0, 0, -1})});
       return m.Op("GRU", {steps, m.Weights({1, 15, 24}), m.Weights({1, 15, 5})}, "hidden_size=5");
     }},
    {"Noise",
     [](Model& m) {
       return m.Op("Add", {m.x, m.Op("Floor", {m.Op("RandomUniformLike", {m.x})})});
     }},
    {"RunningSum", [](Model& m) { return m.Op("CumSum", {m.x, m.Number(2)}); }},
    {"ScatterToTheLargest",
     [](Model& m) {
       const int32_t places = m.Op("ArgMax", {m.x}, "axis=2");
       const int32_t updates = m.Op("GatherElements", {m.x, places}, "axis=2");
       return m.Op("ScatterElements", {m.x, places, updates}, "axis=2 reduction=add");
     }},
    {"LargestTwo", [](Model& m) { return m.Op("TopK", {m.x, m.Ints({2})}, "axis=2"); }},
    {"BestBoxes",
     [](Model& m) {
       const auto part = [&](int64_t begin, int64_t end, const Ints& shape) {
         const int32_t slice = m.Op("Slice", {m.x, m.Ints({begin}), m.Ints({end}), m.Ints({3})});
         return m.Op("Reshape", {slice, m.Ints(shape)});
       };
       const std::vector inputs = {part(0, 4, {0, -1, 4}), part(4, 6, {0, 2, -1}), m.Ints({3}),
                                   m.Scalar(0.5)};
       return m.Op("Cast", {m.Op("NonMaxSuppression", inputs)}, "to=1");
     }},
    {"Warp",
     [](Model& m) {
       return m.Op("GridSample",
                   {m.x, m.Op("Slice", {m.x, m.Ints({0}), m.Ints({2}), m.Ints({3})})});
     }},
    {"Region",
     [](Model& m) {
       return m.Op("RoiAlign", {m.x, m.Weights({1, 4}), m.Ints({0})}, "sampling_ratio=2");
     }},
    {"RareArithmetic",
     [](Model& m) { return m.Op("Atan", {m.Op("ReduceProd", {m.x, m.Ints({1})})}); }},
    {"GroupQueryAttention",
     [](Model& m) {
       const int32_t moved = m.Op("Transpose", {m.x}, "perm=[0,2,1,3]");
       const int32_t q = m.Op("Reshape", {moved, m.Ints({0, 0, -1})});
       const int32_t total = m.Op("Mul", {m.Dim(m.x, 2), m.Number(2)});
       const int32_t last =
           m.Op("Expand", {m.Op("Sub", {total, m.Number(1)}), m.List({m.Dim(m.x, 0)})});
       return m.Op("com.microsoft::GroupQueryAttention",
                   {q, q, q, m.x, m.x, m.Op("Cast", {last}, "to=6"), m.Op("Cast", {total}, "to=6")},
                   "num_heads=4 kv_num_heads=4");
     }},
    {"CountThatDependsOnData",
     [](Model& m) {
       const int32_t flat = m.Op("Reshape", {m.x, m.Ints({-1})});
       const int32_t places = m.Op("NonZero", {m.Op("Greater", {flat, m.Scalar(0)})});
       return m.Op("Exp", {m.Op("Gather", {flat, places})});
     }},
};

Graph Build(const Case& which) {
  Model model;
  model.Output("y", which.build(model));
  return model.Finish();
}

class FreeAxes : public testing::TestWithParam<Case> {};
INSTANTIATE_TEST_SUITE_P(, FreeAxes, testing::ValuesIn(kCases),
                         [](const auto& info) { return info.param.name; });

void ExpectRight(Instance& instance, const Graph& graph, int64_t batch, int64_t length) {
  const Ints shape = {batch, 4, length, 6};
  const Floats x = Random(shape, length);
  EXPECT_TRUE(Near(Apply(instance, x, shape), Expected(graph, x, shape))) << batch << "x" << length;
}

TEST_P(FreeAxes, NewShapesCompileNothing) {
  const Graph graph = Build(GetParam());
  const Counted engine("cpu");
  Instance instance = engine.InstanceOf(graph);
  ExpectRight(instance, graph, 2, 20);
  ExpectRight(instance, graph, 3, 24);  // Which is also the count of channels.
  const int compilations = engine.compilations();
  for (const int64_t length : {31, 12, 24, 17, 40})
    ExpectRight(instance, graph, length % 3 + 2, length);
  EXPECT_EQ(engine.compilations(), compilations);
}

TEST_P(FreeAxes, NewShapesThatThereHasBeenRoomForAllocateNothing) {
  const Graph graph = Build(GetParam());
  const Floats x = Random({5, 4, 40, 6});
  for (const std::string target : {"cpu", "reference"}) {
    // It has no kernel for a recurrent layer, and so unrolls one.
    if (target == "reference" && GetParam().name == std::string("Recurrent")) continue;
    const Counted engine(target, {{"threads", "2"}});
    Instance instance = engine.InstanceOf(graph);
    const auto run = [&](int64_t batch, int64_t length) {
      instance.SetInput("x", {QUERN_FLOAT32, {batch, 4, length, 6}, x.data()});
      instance.Run();
    };
    run(2, 20);
    run(5, 40);
    EXPECT_EQ(AllocationsDuring([&] { run(3, 31), run(4, 17); }), 0) << target;
  }
}

// Small extents equal one another, and the model's own, by accident.
TEST_P(FreeAxes, AnyOrderOfSmallShapesIsRight) {
  const Graph graph = Build(GetParam());
  std::mt19937 random(1);
  for (const char* target : {"cpu", "reference", "cpu"}) {
    const Counted engine(target);
    Instance instance = engine.InstanceOf(graph);
    for (int run = 0; run < 8; ++run) {
      const int64_t batch = random() % 4 + 1;
      ExpectRight(instance, graph, batch, random() % 6 + 3);
    }
  }
}

TEST(OnePlan, ShapesThatDoNotFitAreStillRefused) {
  Builder b;
  b.Output("y",
           b.Op("Add", {b.Input("a", QUERN_FLOAT32, {-1}), b.Input("b", QUERN_FLOAT32, {-1})}));
  const Counted engine("cpu");
  Instance instance = engine.InstanceOf(b.Finish());
  const Floats ones(9, 1);
  const auto add = [&](int64_t a, int64_t b) {
    instance.SetInput("a", {QUERN_FLOAT32, {a}, ones.data()});
    instance.SetInput("b", {QUERN_FLOAT32, {b}, ones.data()});
    instance.Run();
    return FloatsOf(instance.Output());
  };
  for (const int64_t length : {3, 4, 5, 0, 1}) EXPECT_EQ(add(length, length), Floats(length, 2));
  EXPECT_EQ(add(6, 1), Floats(6, 2));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "broadcast", add(6, 7));
}

TEST(OnePlan, ALoopWhoseStateGrowsIsCompiledForAllTrips) {
  const Counted engine("cpu");
  Instance instance = engine.InstanceOf(Load(GrowingLoopModel()));
  const Ints trips = {200};
  const Floats x = {1, 2};
  instance.SetInput("trips", {trips, {}});
  instance.SetInput("x", {x, {2}});
  instance.Run();
  EXPECT_EQ(ShapeOf(instance.Output()), Ints{402});
  EXPECT_LE(engine.compilations(), 4);
}

TEST(OnePlan, ANewExtentThatThereHasBeenRoomForAllocatesNothing) {
  const Counted engine("cpu", {{"threads", "2"}});
  Instance instance = engine.InstanceOf(Network());
  const Floats x = Random({1, 3, 64, 64});
  const auto run = [&](int64_t height, int64_t width) {
    instance.SetInput("x", {QUERN_FLOAT32, {1, 3, height, width}, x.data()});
    instance.Run();
  };
  run(40, 40);
  run(48, 56);
  run(64, 64);
  EXPECT_EQ(AllocationsDuring([&] { run(51, 33), run(37, 62); }), 0);
}

// (x [2, 3, N, 4], past [2, 3, P, 4]) -> (present [2, 3, P + N, 4], y: attention to all of that)
Graph CacheModel(bool only_appends) {
  Builder b;
  const int32_t x = b.Input("x", QUERN_FLOAT32, {2, 3, -1, 4});
  const int32_t all = b.Op("Concat", {b.Input("past", QUERN_FLOAT32, {2, 3, -1, 4}), x}, "axis=2");
  b.Output("present", only_appends ? all : b.Op("Neg", {all}));
  b.Output("y", b.Op("Attention", {x, all, all}));
  return b.Finish();
}

TEST(OnePlan, ATiedCacheGivesWhatOneThatIsFedBackDoes) {
  for (const bool only_appends : {true, false}) {
    const Graph graph = CacheModel(only_appends);
    const Counted engine("cpu");
    Instance tied = engine.InstanceOf(graph);
    Instance fed(Program(Engine(OptionsFor("reference")), graph));
    const Tensor empty(QUERN_FLOAT32, {2, 3, 0, 4});
    tied.Tie("present", "past", empty);
    for (int sentence = 0; sentence < 2; ++sentence) {
      Floats past;
      for (int64_t token = 0, length = 0; token < 150; ++token) {
        const int64_t added = token == 0 ? 5 : token == 100 ? 90 : token % 40 == 39 ? 3 : 1;
        const Floats x = Random({2, 3, added, 4}, token);
        fed.SetInput("past", {past, {2, 3, length, 4}});
        for (Instance* instance : {&tied, &fed}) {
          instance->SetInput("x", {x, {2, 3, added, 4}});
          instance->Run();
        }
        length += added;
        past = FloatsOf(fed.Output("present"));
        ASSERT_TRUE(Near(FloatsOf(tied.Output("y")), FloatsOf(fed.Output("y")))) << token;
        if (token % 50 != 49) continue;
        ASSERT_EQ(FloatsOf(tied.State("past")), past);
      }
      tied.ResetState("past");
    }
    EXPECT_LT(engine.compilations(), 16);
  }
}

TEST(OnePlan, ATiedCacheGrowsInPlace) {
  const Counted engine("cpu");
  Instance instance = engine.InstanceOf(CacheModel(true));
  instance.Tie("present", "past", Tensor(QUERN_FLOAT32, {2, 3, 0, 4}));
  const Floats x = Random({2, 3, 1, 4});
  instance.SetInput("x", {x, {2, 3, 1, 4}});
  for (int token = 0; token < 5; ++token) instance.Run();
  for (const quern_step* step : instance.steps()) EXPECT_FALSE(Holds(step->ops, "Concat"));
}

TEST(OnePlan, ATiedCacheGrowsInPlaceInABranch) {
  for (const char* target : {"cpu", "remote"}) {
    const Counted engine(target);
    Instance instance = engine.InstanceOf(Load(MergedDecoderModel()));
    instance.Tie("present", "past", Tensor(QUERN_FLOAT32, {2, 0}));
    std::array<Floats, 2> rows;
    for (int token = 0; token < 200; ++token) {
      const bool appends = token != 0 && token != 90;
      const Floats x = Random({2, 1}, token);
      instance.SetInput("appends", {QUERN_BOOL, {1}, &appends});
      instance.SetInput("x", {x, {2, 1}});
      if (token % 7 == 0) instance.InferShapes();
      instance.Run();
      Floats expected;
      for (const int row : {0, 1}) {
        if (!appends) rows[row].clear();
        rows[row].push_back(-x[row]);
        expected.insert(expected.end(), rows[row].begin(), rows[row].end());
      }
      ASSERT_EQ(FloatsOf(instance.Output("y")), expected) << target << " at " << token;
    }
    if (target != std::string("cpu")) continue;
    for (const quern_step* step : instance.steps()) EXPECT_FALSE(Holds(step->ops, "Concat"));
  }
}

TEST(OnePlan, ATiedCacheOfHalvesGrowsInPlace) {
  Builder b;
  const int32_t x = b.Input("x", QUERN_FLOAT32, {3, 1, 4});
  const int32_t past = b.Input("past", QUERN_FLOAT16, {3, -1, 4});
  const int32_t all = b.Op("Concat", {past, b.Op("Cast", {x}, "to=10")}, "axis=1");
  b.Output("present", all);
  b.Output("y", b.Op("Cast", {b.Op("Neg", {all})}, "to=1"));
  const Counted engine("cpu");
  Instance instance = engine.InstanceOf(b.Finish());
  instance.Tie("present", "past", Tensor(QUERN_FLOAT16, {3, 0, 4}));
  constexpr int kTokens = 100;
  for (int token = 0; token < kTokens; ++token) {
    Floats row(12);
    std::iota(row.begin(), row.end(), 12 * token);
    instance.SetInput("x", {row, {3, 1, 4}});
    instance.Run();
  }
  Floats expected(12 * kTokens);
  for (int i = 0; i < std::ssize(expected); ++i) {
    const int head = i / (4 * kTokens), token = i / 4 % kTokens;
    expected[i] = static_cast<float>(-(12 * token + 4 * head + i % 4));
  }
  EXPECT_EQ(FloatsOf(instance.Output("y")), expected);
  for (const quern_step* step : instance.steps()) EXPECT_FALSE(Holds(step->ops, "Concat"));
}

TEST(OnePlan, InferringShapesTakesThePlanOfARun) {
  const Counted engine("cpu");
  Instance instance = engine.InstanceOf(Network());
  for (const int64_t side : {20, 24, 30, 27}) {
    instance.SetInput("x", {QUERN_FLOAT32, {1, 3, side, side}});
    instance.InferShapes();
    EXPECT_EQ(ShapeOf(instance.Output()), (Ints{1, 4, side / 2, side / 2}));
  }
  EXPECT_EQ(engine.compilations(), 2);
}

TEST(OnePlan, AreListedWithTheNodesThatFixTheOthers) {
  Builder b;
  const int32_t x = b.Input("x", QUERN_FLOAT32, {-1, -1, -1, 2});
  const Floats row = Random({5, 2});
  b.Output("y", b.Op("Add", {x, b.Constant({row, {5, 2}})}, "name=bias"));
  const Counted engine("cpu");
  Instance instance = engine.InstanceOf(b.Finish());
  instance.SetInput("x", {QUERN_FLOAT32, {1, 5, 5, 2}});
  const std::vector<const quern_axis*> axes = instance.Axes();
  ASSERT_EQ(axes.size(), 3);
  EXPECT_STREQ(axes[0]->fixed_by, "");
  EXPECT_STREQ(axes[1]->fixed_by, nullptr);
  EXPECT_STREQ(axes[2]->fixed_by, "bias");
}

}  // namespace
}  // namespace quern::test
