// What is decided while a program runs: branches, loops, shapes and state.

#include <algorithm>
#include <string_view>

#include "runtime/tests/harness.h"
#include "runtime/tests/meter.h"
#include "runtime/tests/models.h"

namespace quern::test {
namespace {

Program Fixing(const Engine& engine, const Graph& graph, const char* name, const Tensor& value) {
  const quern_tensor tensor = value.get();
  const quern_tensor* const values[] = {&tensor};
  const quern_compile_args args = {sizeof(args), 0, nullptr, 1, &name, values, 0, nullptr};
  return {engine, graph, &args};
}

QUERN_ON_EACH_TARGET(ControlFlow);

TEST_P(ControlFlow, AnIfTakesEitherBranch) {
  Instance instance = InstanceOf(Load(BranchModel()));
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(Apply(instance, {1, 2}, {2}), (Floats{2, 4}));
    EXPECT_EQ(Apply(instance, {1, -2}, {2}), (Floats{1, -2, 1, -2}));
    EXPECT_EQ(Apply(instance, {3}, {1}), (Floats{6}));
  }
  instance.SetInput("x", {QUERN_FLOAT32, {2}});
  instance.Prepare();
  EXPECT_FAILS(QUERN_FAILED_PRECONDITION, "depend on data", instance.Output());
}

TEST_P(ControlFlow, ALoopEndsByCountOrByCondition) {
  Instance instance = InstanceOf(Load(LoopModel()));
  const Floats x = {1, 2};
  const struct {
    int64_t trips;
    float limit;
    int64_t made;
  } cases[] = {{3, 99, 3}, {99, 5, 2}, {0, 99, 0}, {-1, 99, 0}, {40, 99, 40}, {1, 0, 1}};
  for (const auto& c : cases) {
    instance.SetInput("trips", {QUERN_INT64, {}, &c.trips});
    instance.SetInput("limit", {QUERN_FLOAT32, {}, &c.limit});
    instance.SetInput("x", {x, {2}});
    instance.Run();
    Floats sums;
    for (int n = 2; n < c.made + 2; ++n) sums.insert(sums.end(), {1.0f * n, 2.0f * n});
    EXPECT_EQ(FloatsOf(instance.Output("sum")), (Floats{c.made + 1.0f, 2 * (c.made + 1.0f)}));
    EXPECT_EQ(FloatsOf(instance.Output("sums")), sums);
    EXPECT_EQ(ShapeOf(instance.Output("sums")), (Ints{c.made, 2}));
  }
  const int64_t two[] = {1, 1};
  instance.SetInput("trips", {two, {2}});
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, R"("adder" (Loop): its trip count is int64 2)",
               instance.Run());
}

TEST_P(ControlFlow, ALoopsValuesMayGrowPastThePlanLimit) {
  const Engine forgetful(OptionsFor(GetParam(), {{"plan_limit", "1"}}));
  Instance instance(Program(forgetful, Load(GrowingLoopModel())));
  const Floats x = {4};
  for (const int64_t trips : {5, 2, 6}) {
    instance.SetInput("trips", {QUERN_INT64, {}, &trips});
    instance.SetInput("x", {x, {1}});
    instance.Run();
    EXPECT_EQ(FloatsOf(instance.Output()), Floats(trips + 1, 4));
  }
}

TEST_P(ControlFlow, LoopsNestUpToALimit) {
  Instance instance = InstanceOf(Load(NestedLoopModel(12)));
  EXPECT_EQ(Apply(instance, {1, 2}, {2}), (Floats{2, 3}));
  EXPECT_FAILS(QUERN_OUT_OF_MEMORY, "nest", Load(NestedLoopModel(1000)));
}

TEST_P(ControlFlow, AScanMayGoBackwardsOrHaveNoSteps) {
  Instance instance = InstanceOf(Load(ScanModel()));
  const Floats start = {100, 200}, rows = {1, 2, 3, 4, 5, 6};
  instance.SetInput("start", {start, {2}});
  instance.SetInput("rows", {rows, {3, 2}});
  instance.Run();
  EXPECT_EQ(FloatsOf(instance.Output("total")), (Floats{109, 212}));
  EXPECT_EQ(FloatsOf(instance.Output("totals")), (Floats{105, 206, 108, 210, 109, 212}));

  instance.SetInput("rows", {QUERN_FLOAT32, {0, 2}});
  instance.Run();
  EXPECT_EQ(FloatsOf(instance.Output("total")), start);
  EXPECT_EQ(ShapeOf(instance.Output("totals")), (Ints{0, 2}));
}

TEST_P(ControlFlow, ShapesMayDependOnData) {
  Builder b;
  const int32_t x = b.Input("x", QUERN_FLOAT32, {-1});
  const int32_t kept = b.Op("Compress", {x, b.Op("Greater", {x, b.Scalar(0)})});
  const int32_t less = b.Op("Sub", {kept, b.Scalar(1)});
  b.Output("y", b.Op("Gather", {kept, b.Op("NonZero", {less})}));
  Instance instance(engine, b);
  EXPECT_EQ(Apply(instance, {3, -1, 1, 5}, {4}), (Floats{3, 5}));
  EXPECT_EQ(Apply(instance, {-3, -1, 0, -5}, {4}), Floats());
  EXPECT_EQ(Apply(instance, {2, 2, 1, 4}, {4}), (Floats{2, 2, 4}));
  EXPECT_EQ(ShapeOf(instance.Output()), (Ints{1, 3}));
}

TEST_P(ControlFlow, AMaskIsSearchedOnce) {
  Builder b;
  const int32_t x = b.Input("x", QUERN_FLOAT32, {4}), less = b.Op("Sub", {x, b.Scalar(1)});
  const auto masked = [&](int32_t values, int32_t mask) {
    return b.Op("Gather", {values, b.Op("NonZero", {mask})});
  };
  b.Output("y", b.Op("Concat", {masked(x, x), masked(less, x), masked(x, less)}, "axis=1"));
  Instance instance(engine, b);
  EXPECT_EQ(Apply(instance, {3, 0, 1, 0}, {4}), (Floats{3, 1, 2, 0, 3, 0, 0}));
  EXPECT_EQ(
      std::ranges::count(instance.steps(), std::string_view("NonZeroIndices"), &quern_step::ops),
      2);
}

// Its weights are dequantised before the shape is known, and there are too many to do that at once.
TEST_P(ControlFlow, AQuantisedLayerAfterAShapeOfDataRunsOnBytes) {
  Builder b;
  const Floats weights = Random({70, 80}), input = Random({3, 80}, 2);
  const int32_t x = b.Input("x", QUERN_FLOAT32, {3, 80}), step = b.Scalar(1.0F / 128);
  const auto quantised = [&](int32_t floats) {
    const int32_t zero = b.Op("Cast", {b.Scalar(120)}, "to=2");
    return b.Op("DequantizeLinear", {b.Op("QuantizeLinear", {floats, step, zero}), step, zero});
  };
  const int32_t w = quantised(b.Constant({weights, {70, 80}}));
  const int32_t mask = b.Op("Greater", {b.Op("ReduceMax", {x}, "keepdims=0"), b.Scalar(0)});
  const int32_t rows = b.Op("Compress", {x, b.Op("Expand", {mask, b.Ints({2})})}, "axis=0");
  b.Output("y", b.Op("Gemm", {quantised(rows), w}, "transB=1"));
  const Graph graph = b.Finish();
  Instance instance = InstanceOf(graph);
  EXPECT_EQ(Apply(instance, input, {3, 80}), Expected(graph, input, {3, 80}));
  const auto is_on_bytes = [](const quern_step* each) {
    return std::string_view(each->ops).starts_with("IntegerMatMul");
  };
  EXPECT_TRUE(!on_cpu() || std::ranges::any_of(instance.steps(), is_on_bytes));
}

TEST_P(ControlFlow, AShapeMayBeAnInputOnTheDevice) {
  Builder b;
  b.Output("y", b.Op("Expand", {b.Input("x", QUERN_FLOAT32, {1}), b.Input("n", QUERN_INT64, {1})}));
  Instance instance(engine, b);
  const Floats x = {8};
  Buffer count(engine, sizeof(int64_t));
  instance.SetInput("x", {x, {1}});
  instance.SetInput("n", {QUERN_INT64, {1}, count});
  for (const int64_t n : {3, 5, 3}) {
    count.Write(std::as_bytes(std::span(&n, 1)));
    instance.Run();
    EXPECT_EQ(FloatsOf(instance.Output()), Floats(n, 8));
  }
}

TEST_P(ControlFlow, FixingAnInputFoldsItsBranches) {
  const Graph graph = Load(FilterModel());
  Floats x = {-1, -2};
  Instance instance(Fixing(engine, graph, "x", {x, {2}}));
  EXPECT_NO_THROW(instance.ScratchpadSize());
  EXPECT_FAILS(QUERN_NOT_FOUND, R"(the program has "state")", instance.SetInput("x", {x, {2}}));
  x = {10, 20};
  instance.SetInput("state", {x, {2}});
  instance.Run();
  EXPECT_EQ(FloatsOf(instance.Output("y")), (Floats{-4, -8}));

  EXPECT_FAILS(QUERN_NOT_FOUND, R"(no input "z")", Fixing(engine, graph, "z", {x, {2}}));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "float32 1x2", Fixing(engine, graph, "x", {x, {1, 2}}));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "elements",
               Fixing(engine, graph, "x", {QUERN_FLOAT32, {2}}));
}

TEST_P(ControlFlow, AnyValueMayBeAnOutputAndNeedsOnlyItsOwnInputs) {
  const char* name = "faded";
  const quern_compile_args args = {sizeof(args), 1, &name, 0, nullptr, nullptr, 0, nullptr};
  Instance instance(Program(engine, Load(FilterModel()), &args));
  const Floats state = {2, 6};
  instance.SetInput("state", {state, {2}});
  instance.Run();
  EXPECT_EQ(FloatsOf(instance.Output("faded")), (Floats{1, 3}));
  name = "fade";
  EXPECT_FAILS(QUERN_NOT_FOUND, R"("fade")", Program(engine, Load(FilterModel()), &args));
}

TEST(Plans, ThoseThatWerePreparedOutlastTheRest) {
  Instance instance(Program(Engine(Options{{"plan_limit", "2"}}), Network()));
  const Floats x = Random({3, 16, 16});
  // Each strided corner of the picture has a plan of its own.
  const auto allocations_at = [&](int64_t side) {
    const Tensor corner(QUERN_FLOAT32, {1, 3, side, side}, x.data());
    instance.SetInput("x", side < 16 ? corner.At(0, {768, 256, 16, 1}) : corner);
    return AllocationsDuring([&] { instance.Run(); });
  };
  instance.SetInput("x", {x, {1, 3, 16, 16}});
  instance.Prepare();
  for (const int64_t side : {4, 6, 8}) EXPECT_GT(allocations_at(side), 0);
  for (const int64_t side : {16, 6, 8}) EXPECT_EQ(allocations_at(side), 0);
  EXPECT_GT(allocations_at(4), 0);
}

QUERN_ON_EACH_TARGET(State);

TEST_P(State, PassesFromRunToRunAndCanBeReadSetAndReset) {
  const Program program(engine, Load(FilterModel()));
  Instance instance(program), other(program);
  const Floats x = {4, 8}, start = {16, 32};
  instance.Tie("next", "state");
  other.Tie("next", "state", {start, {2}});
  for (Instance* each : {&instance, &other}) each->SetInput("x", {x, {2}});
  instance.Prepare();
  EXPECT_EQ(FloatsOf(instance.State("state")), Floats(2));
  for (const Floats& expected : {Floats{4, 8}, {6, 12}, {7, 14}}) {
    instance.Run();
    other.Run();
    EXPECT_EQ(FloatsOf(instance.Output("y")), expected);
    EXPECT_EQ(FloatsOf(instance.Output("next")), expected);
  }

  other.SetState("state", instance.State("state"));
  instance.SetState("state", instance.State("state"));
  for (Instance* each : {&instance, &other}) {
    each->Start();
    each->Start();
    EXPECT_EQ(FloatsOf(each->State("state")), (Floats{7.75, 15.5}));
    each->ResetState("state");
  }
  EXPECT_EQ(FloatsOf(instance.State("state")), Floats(2));
  EXPECT_EQ(FloatsOf(other.State("state")), start);
}

TEST_P(State, MayGrowAndOutlastsAFailedRun) {
  Builder b;
  const Floats table = {10, 20};
  const int32_t item = b.Op("Gather", {b.Constant({table, {2}}), b.Input("i", QUERN_INT64, {1})});
  b.Output("longer", b.Op("Concat", {b.Input("history", QUERN_FLOAT32, {-1}), item}, "axis=0"));
  Instance instance(engine, b);
  instance.Tie("longer", "history", {QUERN_FLOAT32, {0}});
  const auto append = [&](int64_t index) {
    instance.SetInput("i", {QUERN_INT64, {1}, &index});
    instance.Run();
  };
  append(1);
  append(0);
  EXPECT_FAILS(QUERN_OUT_OF_RANGE, "", append(2));
  append(1);
  EXPECT_EQ(FloatsOf(instance.State("history")), (Floats{20, 10, 20}));
}

TEST_P(State, MistakesAreNamed) {
  Instance instance = InstanceOf(Load(FilterModel()));
  Floats x = {1, 2};
  EXPECT_FAILS(QUERN_FAILED_PRECONDITION, "not tied", instance.State("state"));
  EXPECT_FAILS(QUERN_NOT_FOUND, R"(no output "state")", instance.Tie("state", "next"));
  instance.Tie("next", "state");
  EXPECT_FAILS(QUERN_FAILED_PRECONDITION, "tied to another", instance.Tie("y", "state"));
  EXPECT_FAILS(QUERN_FAILED_PRECONDITION, "set its state", instance.SetInput("state", {x, {2}}));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "it is tied", instance.SetOutput("next", {x, {2}}));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "float32 2x1", instance.SetState("state", {x, {2, 1}}));

  Instance shrinking = InstanceOf(Network());
  shrinking.Tie("y", "x", {QUERN_FLOAT32, {1, 3, 4, 4}});
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, R"(tied to "y": input "x" is float32 1x4x2x2)",
               shrinking.Run());
}

}  // namespace
}  // namespace quern::test
