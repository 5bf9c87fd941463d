// The random operators' numbers. Their seeds are fixed, so these tests always see the same ones.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/tests/harness.h"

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
  b.Output("twin", b.Op(op, {like}, attributes));
  return b.Finish();
}

Floats Draw(Instance& instance) {
  const Floats like(kCount, 0.25F);
  instance.SetInput("x", {like, {2, kCount / 2}});
  instance.Run();
  return FloatsOf(instance.Output("y"));
}

QUERN_ON_EACH_TARGET(RandomOperators);

TEST_P(RandomOperators, HaveTheirDistributions) {
  Instance uniform = InstanceOf(Generator("RandomUniformLike", "low=-1.0 high=3.0"));
  EXPECT_LT(Distance(Draw(uniform), [](double x) { return (x + 1) / 4; }), kMostDistance);

  Instance normal = InstanceOf(Generator("RandomNormalLike", "mean=1.0 scale=2.0"));
  const auto normal_share = [](double x) { return std::erfc((1 - x) / std::sqrt(8)) / 2; };
  EXPECT_LT(Distance(Draw(normal), normal_share), kMostDistance);

  Instance coin = InstanceOf(Generator("Bernoulli", ""));
  EXPECT_NEAR(std::ranges::count(Draw(coin), 1.0F) / double{kCount}, 0.25, kMostDistance);
}

TEST_P(RandomOperators, DifferFromRunToRunAndFromNodeToNode) {
  Instance instance = InstanceOf(Generator("RandomNormalLike", ""));
  const Floats first = Draw(instance), second = Draw(instance);
  EXPECT_LT(Correlation(first, second), 4);
  EXPECT_LT(Correlation(second, FloatsOf(instance.Output("twin"))), 4);
}

}  // namespace
}  // namespace quern::test
