// What the kernels do to the last bits: of halves, of what is rounded to them, and of float32 in
// three parts.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cfloat>
#include <cmath>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include "plugins/opencl/kernels/bfloat.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/lower.h"
#include "plugins/opencl/steps/test_device.h"
#include "quern/ops.h"

namespace quern::opencl {
namespace {

using ::testing::NanSensitiveFloatEq;
using ::testing::NanSensitiveFloatNear;
using ::testing::Pointwise;
using Floats = std::vector<float>;

// Applies `terms` to a multiple of 8 numbers, and stores the results as `type` on their way out.
Floats Map(const Target& target, const Floats& x, Type type, const std::vector<Term>& terms = {}) {
  const Shape shape = {std::ssize(x)};
  const size_t bytes = x.size() * sizeof(float);
  Tensor stored = Tensor::Temporary(type, shape);
  stored.narrowed = true;
  Epilogue first = Epilogue::Plain(stored).AppliedTo(
      Tensor::Dense(InputStorage(0, bytes), Type::kFloat32, shape));
  for (const Term& term : terms) first.Add(term);
  const Epilogue second =
      Epilogue::Plain(Tensor::Dense(OutputStorage(0, bytes), Type::kFloat32, shape))
          .AppliedTo(stored);

  std::vector<Launch> launches;
  for (const Epilogue& map : {first, second}) {
    KernelBuilder kernel(target, "map.cl", 8);
    kernel.Output(map);
    const Grid grid(1, shape[0], 8);
    launches.push_back(kernel.Finish("map_elements", {Bytes(grid)}, grid.items()));
  }
  return TheDevice().Run(launches, {x}).value();
}

// With PTX where the device has it, and without.
class Halves : public ::testing::TestWithParam<bool> {
 protected:
  const Target target_ = GpuTarget(Precision::kF16, GetParam());
};
INSTANTIATE_TEST_SUITE_P(, Halves, ::testing::Bool());

TEST_P(Halves, SaturateButKeepInfinities) {
  const Floats given = {1.5f, -7e4f, 3e38f, 65519, INFINITY, -INFINITY, NAN, -0.25f};
  const Floats kept = {1.5f, -65504, 65504, 65504, INFINITY, -INFINITY, NAN, -0.25f};
  EXPECT_THAT(Map(target_, given, Type::kFloat16), Pointwise(NanSensitiveFloatEq(), kept));
}

TEST_P(Halves, BfloatsRoundAsOnTheHost) {
  const Floats given = {257, 259, -257.01f, FLT_MAX, -FLT_MAX, INFINITY, -INFINITY, NAN};
  const Floats kept = {256, 260, -258, 0x1.fep127f, -0x1.fep127f, INFINITY, -INFINITY, NAN};
  EXPECT_THAT(Map(target_, given, Type::kBfloat16), Pointwise(NanSensitiveFloatEq(), kept));
  for (size_t i = 0; i < given.size(); ++i) {
    EXPECT_THAT(static_cast<float>(Bfloat16(given[i])), NanSensitiveFloatEq(kept[i]));
  }
}

// Stored as float32, the approximation shows in full.
TEST_P(Halves, ErfIsWithinItsBound) {
  Floats x = {INFINITY, -INFINITY, NAN, FLT_MAX, -FLT_MAX, 1e-20f, 20, -1e6f};
  for (int i = -2000; i < 2000; ++i) x.push_back(static_cast<float>(i) / 400);
  Floats expected = x;
  for (float& number : expected) number = std::erf(number);
  EXPECT_THAT(Map(target_, x, Type::kFloat32, {{Function::kErf, {0}}}),
              Pointwise(NanSensitiveFloatNear(1e-6f), expected));
}

TEST_P(Halves, AQuotientThatIsFlooredStaysExact) {
  Floats x, expected;
  for (int i = 0; i < 1024; ++i) {
    x.push_back(static_cast<float>(41 * i));
    expected.push_back(static_cast<float>(i));
  }
  EXPECT_EQ(Map(target_, x, Type::kFloat16,
                {{.function = Function::kLiteral, .literal = 41},
                 {Function::kDiv, {0, 1}},
                 {Function::kFloor, {2}}}),
            expected);
}

// ---- Three parts

constexpr int64_t kSide = 256;

// Of a [kSide][k] and b [k][kSide]. On a real GPU it checks all variants, elsewhere the first.
// Errors are measured against the sum of the terms' magnitudes.
void CheckThreeParts(const Floats& a, const Floats& b, bool constant, double tolerance) {
  const bool real = TheDevice().capabilities().gpu;
  Target target = GpuTarget(Precision::kF32, true);
  if (real && !target.capabilities.warpgroup_instructions) GTEST_SKIP() << "this GPU has no wgmma";
  target.capabilities.warpgroup_instructions = true;

  const int64_t k = std::ssize(a) / kSide;
  Graph graph;
  const ValueId left = graph.AddValue({"", {Type::kFloat32, {kSide, k}}, nullptr});
  const ValueId right = graph.AddValue({"",
                                        {Type::kFloat32, {k, kSide}},
                                        constant ? MakeConstant(b.data(), 4 * b.size()) : nullptr});
  graph.inputs = constant ? std::vector{left} : std::vector{left, right};
  graph.outputs = {graph.AddValue({"", {Type::kFloat32, {kSide, kSide}}, nullptr})};
  graph.nodes.push_back({QUERN_OP_MAT_MUL, "product", {left, right}, graph.outputs, {}});

  std::map<int64_t, std::pair<double, double>> expected;  // Some sums, and their errors.
  for (int64_t at = 0; at < kSide * kSide; at += at < 2 * kSide ? 1 : 61) {
    double sum = 0, magnitude = 0;
    for (int64_t i = 0; i < k; ++i) {
      const double term = double{a[at / kSide * k + i]} * b[i * kSide + at % kSide];
      sum += term;
      magnitude += std::abs(term);
    }
    expected[at] = {sum, std::isfinite(sum) ? tolerance * magnitude : 0};
  }

  const Step step = Lower(graph, target).value().at(0);
  int checked = 0;
  for (size_t variant = 0; variant < step.variants.size() && (real || checked == 0); ++variant) {
    if (!step.variants[variant].starts_with("parts/")) continue;
    ++checked;
    const Floats actual = TheDevice().Run(step.launches(variant), {a, b}).value();
    for (const auto& [at, sum] : expected) {
      ASSERT_THAT(double{actual[at]}, ::testing::NanSensitiveDoubleNear(sum.first, sum.second))
          << step.variants[variant] << " at " << at;
    }
  }
  EXPECT_GT(checked, 0);
}

// With one term to a sum, any part that went missing would show.
TEST(ThreeParts, KeepAllBits) {
  std::mt19937 random;
  std::uniform_real_distribution<float> draw(-2, 2);
  Floats a(kSide * kSide), b(kSide * kSide);
  for (float& number : a) number = draw(random);
  for (int64_t i = 0; i < kSide; ++i) b[i * kSide + i * 7 % kSide] = draw(random);
  CheckThreeParts(a, b, /*constant=*/true, 0x1p-20);
}

// Whole numbers have parts that are 0.
TEST(ThreeParts, KeepInfinities) {
  Floats a(kSide * kSide, 2), b(kSide * kSide, -1);
  a[5] = INFINITY;
  b[9 * kSide + 3] = -INFINITY;
  b[4] = NAN;
  b[5 * kSide + 7] = 0;
  CheckThreeParts(a, b, /*constant=*/false, 0);
}

// Tensor cores truncate, so that the errors of equal terms all add up.
TEST(ThreeParts, LongSumsDoNotDrift) {
  if (!TheDevice().capabilities().gpu) GTEST_SKIP() << "the stand-ins do not truncate";
  constexpr int64_t kTerms = 20'000;
  CheckThreeParts(Floats(kSide * kTerms, 0.7f), Floats(kSide * kTerms, 1.1f), true, 1e-5);
}

}  // namespace
}  // namespace quern::opencl
