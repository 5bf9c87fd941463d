// The random operators' numbers. The tests of their statistics fix the seed, so they cannot be
// unlucky.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "runtime/tests/harness.h"
#include "runtime/tests/models.h"

namespace quern::test {
namespace {

constexpr int64_t kCount = 40000;

// Kolmogorov and Smirnov's bound, which one true sample in a thousand exceeds.
const double kMostDistance = 1.95 / std::sqrt(kCount);

// The largest gap between a sample's cumulative distribution and `share_below`.
double Distance(Floats sample, double (*share_below)(double)) {
  std::ranges::sort(sample);
  double largest = 0;
  for (int64_t i = 0; i < kCount; ++i) {
    largest = std::max(largest, std::abs(share_below(sample.at(i)) - (i + 0.5) / kCount));
  }
  return largest;
}

// Of standard normal samples, in standard errors.
double Correlation(const Floats& a, const Floats& b) {
  return std::abs(std::inner_product(a.begin(), a.end(), b.begin(), 0.0)) / std::sqrt(kCount);
}

Graph Generator(const char* op, const char* attributes) {
  Builder b;
  const int32_t like = b.Input("x", QUERN_FLOAT32, {2, kCount / 2});
  b.Output("y", b.Op(op, {like}, attributes));
  b.Output("other", b.Op(op, {like}, attributes));
  return b.Finish();
}

Floats Draw(Instance& instance) {
  const Floats like(kCount, 0.25F);
  instance.SetInput("x", {like, {2, kCount / 2}});
  instance.Run();
  return FloatsOf(instance.Output("y"));
}

Instance Seeded(const std::string& target, const Graph& graph, const char* seed = "1") {
  return Instance(Program(Engine(OptionsFor(target, {{"random_seed", seed}})), graph));
}

// (x of any length) -> y: as many uniform numbers.
Graph Uniform(const char* attributes = "") {
  Builder b;
  b.Output("y", b.Op("RandomUniformLike", {b.Input("x", QUERN_FLOAT32, {-1})}, attributes));
  return b.Finish();
}

// The numbers of one run at each of those lengths.
Floats DrawLengths(Instance& instance, const Ints& lengths) {
  Floats all;
  for (const int64_t length : lengths) {
    std::ranges::copy(Apply(instance, Floats(length), {length}), std::back_inserter(all));
  }
  return all;
}

size_t CountDistinct(const Floats& values) { return std::set(values.begin(), values.end()).size(); }

QUERN_ON_EACH_TARGET(RandomOperators);

TEST_P(RandomOperators, HaveTheirDistributions) {
  Instance uniform = Seeded(GetParam(), Generator("RandomUniformLike", "low=-1.0 high=3.0"));
  EXPECT_LT(Distance(Draw(uniform), [](double x) { return (x + 1) / 4; }), kMostDistance);

  Instance normal = Seeded(GetParam(), Generator("RandomNormalLike", "mean=1.0 scale=2.0"));
  const auto normal_share = [](double x) { return std::erfc((1 - x) / std::sqrt(8)) / 2; };
  EXPECT_LT(Distance(Draw(normal), normal_share), kMostDistance);

  Instance coin = Seeded(GetParam(), Generator("Bernoulli", ""));
  EXPECT_NEAR(std::ranges::count(Draw(coin), 1.0F) / double{kCount}, 0.25, kMostDistance);
}

TEST_P(RandomOperators, DifferFromRunToRunAndFromNodeToNode) {
  Instance instance = Seeded(GetParam(), Generator("RandomNormalLike", ""));
  const Floats first = Draw(instance), second = Draw(instance);
  EXPECT_LT(Correlation(first, second), 4);
  EXPECT_LT(Correlation(second, FloatsOf(instance.Output("other"))), 4);
}

TEST_P(RandomOperators, ContinueOneSequenceThroughAllPlans) {
  for (const char* attributes : {"", "seed=5.0"}) {
    Instance reference = Seeded("reference", Uniform(attributes));
    const Floats expected = DrawLengths(reference, {15});
    EXPECT_EQ(CountDistinct(expected), 15);
    const Engine forgetful(OptionsFor(GetParam(), {{"random_seed", "1"}, {"plan_limit", "1"}}));
    const Program program(forgetful, Uniform(attributes));
    Instance first(program), second(program);
    EXPECT_EQ(DrawLengths(first, {3, 4, 0, 3, 5}), expected);
    EXPECT_EQ(DrawLengths(second, {5, 5, 5}), expected);
  }
}

TEST_P(RandomOperators, DifferFromTripToTripAndAreNotUsedUpByPreparing) {
  const int64_t trips = 6;
  for (const bool growing : {false, true}) {
    const Graph graph = Load(RandomLoopModel(growing));
    Instance instance = Seeded(GetParam(), graph), prepared = Seeded(GetParam(), graph);
    for (Instance* each : {&instance, &prepared})
      each->SetInput("trips", {QUERN_INT64, {}, &trips});
    prepared.Prepare();
    for (Instance* each : {&instance, &prepared}) each->Run();
    EXPECT_EQ(CountDistinct(FloatsOf(instance.Output())), trips + growing);
    EXPECT_EQ(FloatsOf(prepared.Output()), FloatsOf(instance.Output()));
  }
}

TEST_P(RandomOperators, DifferBetweenInstancesUnlessTheyHaveASeed) {
  const auto draw = [](Instance instance) { return DrawLengths(instance, {8}); };
  const Program unseeded(engine, Uniform());
  EXPECT_NE(draw(Instance(unseeded)), draw(Instance(unseeded)));
  EXPECT_NE(draw(InstanceOf(Uniform())), draw(InstanceOf(Uniform())));
  EXPECT_NE(draw(Seeded(GetParam(), Uniform(), "0")), draw(Seeded(GetParam(), Uniform(), "1")));
  EXPECT_EQ(draw(Seeded(GetParam(), Uniform(), "0")), draw(Seeded(GetParam(), Uniform(), "0")));
  EXPECT_EQ(draw(InstanceOf(Uniform("seed=5.0"))), draw(Seeded(GetParam(), Uniform("seed=5.0"))));
}

TEST_P(RandomOperators, DifferBetweenNodesOfOneName) {
  Instance instance = Seeded(GetParam(), Generator("RandomNormalLike", "name=noise"));
  const Floats y = Draw(instance);
  EXPECT_LT(Correlation(y, FloatsOf(instance.Output("other"))), 4);
}

TEST_P(RandomOperators, DifferBetweenRunsThatWereStartedWithoutWaiting) {
  Instance instance = InstanceOf(Uniform());
  const Floats x(8);
  Floats first(8), second(8);
  instance.SetInput("x", {x, {8}});
  for (Floats* y : {&first, &second}) {
    instance.SetOutput("y", {*y, {8}});
    instance.Start();
  }
  instance.Wait();
  EXPECT_NE(first, second);
}

TEST(RandomOperatorsAfterAFork, DifferBetweenTheParentAndEachChild) {
  Instance instance(Program(Engine(Options{{"threads", "1"}}), Uniform()));
  DrawLengths(instance, {8});
  std::set<Floats> draws;
  for (int child = 0; child < 2; ++child) {
    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    Floats drawn(8);
    const ssize_t size = drawn.size() * sizeof(float);
    const pid_t pid = fork();
    if (pid == 0) _exit(write(ends[1], DrawLengths(instance, {8}).data(), size) != size);
    close(ends[1]);
    EXPECT_EQ(read(ends[0], drawn.data(), size), size);
    close(ends[0]);
    waitpid(pid, nullptr, 0);
    draws.insert(drawn);
  }
  draws.insert(DrawLengths(instance, {8}));
  EXPECT_EQ(draws.size(), 3);
}

}  // namespace
}  // namespace quern::test
