// Products that add short runs in halves: how far they are off, and that they keep float32's range.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "base/ir/float16.h"
#include "plugins/opencl/steps/lower.h"
#include "plugins/opencl/steps/test_device.h"
#include "quern/ops.h"

namespace quern::opencl {
namespace {

using ::testing::Each;
using ::testing::Not;
using ::testing::StartsWith;

// Each of a run's 8 products and 7 additions may be rounded, by 2^-11 of its result.
constexpr double kRunError = 8 * 0x1p-11;

float Rounded(float number) { return static_cast<float>(Float16(number)); }

// a [m][k] times the constant b [k][n], all of whose numbers are halves.
struct Operands {
  explicit Operands(int seed) : random(seed) {
    m = 5 + random() % 60;
    k = 260 + random() % 100;
    n = 8 + random() % 64;
    a = Draw(m * k);
    b = Draw(k * n);
  }

  std::vector<float> Draw(int64_t count) {
    std::vector<float> numbers(count);
    for (float& number : numbers)
      number = Rounded(std::uniform_real_distribution(-1.f, 1.f)(random));
    return numbers;
  }

  void ScaleRow(int64_t row, float factor) {
    for (int64_t i = row * k; i < (row + 1) * k; ++i) a[i] = Rounded(a[i] * factor);
  }

  void ScaleColumn(int64_t column, float factor) {
    for (int64_t i = column; i < k * n; i += n) b[i] = Rounded(b[i] * factor);
  }

  Graph Product() const {
    Graph graph;
    graph.inputs = {graph.AddValue({"", {Type::kFloat32, {m, k}}, nullptr})};
    const ValueId weights =
        graph.AddValue({"", {Type::kFloat32, {k, n}}, MakeConstant(b.data(), 4 * b.size())});
    graph.outputs = {graph.AddValue({"", {Type::kFloat32, {m, n}}, nullptr})};
    graph.nodes.push_back({QUERN_OP_MAT_MUL, "", {graph.inputs[0], weights}, graph.outputs, {}});
    return graph;
  }

  std::mt19937 random;
  int64_t m, k, n;
  std::vector<float> a, b;
};

Target HalfSumsOf(Maker maker) {
  Target target = GpuTarget(Precision::kF16, /*matrix_instructions=*/false);
  target.capabilities.maker = maker;
  target.capabilities.half_arithmetic = target.half_sums = true;
  return target;
}

TEST(HalfSums, AreOnlyUsedWhereAskedForAndOffered) {
  const Graph graph = Operands(1).Product();
  const auto variants = [&](void (*change)(Target&)) {
    Target target = HalfSumsOf(Maker::kAmd);
    change(target);
    return Lower(graph, target).value().at(0).variants;
  };
  const auto in_halves = StartsWith("halves/");
  EXPECT_THAT(variants([](Target&) {}), Each(in_halves));
  for (const auto change :
       {+[](Target& target) { target.half_sums = false; },
        +[](Target& target) { target.precision = Precision::kBf16; },
        +[](Target& target) { target.capabilities.half_arithmetic = false; },
        +[](Target& target) { target.capabilities.matrix_instructions = true; }}) {
    EXPECT_THAT(variants(change), Each(Not(in_halves)));
  }
}

TEST(HalfSums, PassTheirProbe) {
  if (!TheDevice().capabilities().half_arithmetic) GTEST_SKIP() << "it has no cl_khr_fp16";
  Launch probe = HalfSumsProbe();
  probe.arguments = {Writes{OutputStorage(0, probe.global[0] * sizeof(int32_t))}};
  const std::vector<float> verdicts = TheDevice().Run({probe}, {}).value();
  for (const float verdict : verdicts) EXPECT_EQ(std::bit_cast<int32_t>(verdict), 1);
}

// Arm's tiles have no local memory, and Intel's split these sums.
class HalfSumTiles : public ::testing::TestWithParam<Maker> {
 protected:
  void SetUp() override {
    if (!TheDevice().capabilities().half_arithmetic) GTEST_SKIP() << "it has no cl_khr_fp16";
  }

  // Each sum must be within `tolerance` times its terms' magnitudes. Returns the root mean square
  // of the errors, each over that of its terms' sum.
  static double Check(const Operands& operands, double tolerance) {
    const auto& [random, m, k, n, a, b] = operands;
    const Graph graph = operands.Product();
    const Target target = HalfSumsOf(GetParam());
    const Step step = Lower(graph, target).value().at(0);
    const std::vector<float> sums = TheDevice().Run(step.launches(0), {a}).value();
    double variance = 0;
    for (int64_t at = 0; at < m * n && !HasFailure(); ++at) {
      double sum = 0, magnitude = 0, squares = 0;
      for (int64_t i = 0; i < k; ++i) {
        const double term = double{a[at / n * k + i]} * b[i * n + at % n];
        sum += term;
        magnitude += std::abs(term);
        squares += term * term;
      }
      EXPECT_THAT(sums[at], ::testing::NanSensitiveFloatNear(
                                sum, std::isfinite(sum) ? tolerance * magnitude : 0))
          << step.variants[0] << " in row " << at / n << ", column " << at % n;
      variance += (sums[at] - sum) * (sums[at] - sum) / squares;
    }
    return std::sqrt(variance / static_cast<double>(m * n));
  }
};
INSTANTIATE_TEST_SUITE_P(, HalfSumTiles, ::testing::Values(Maker::kArm, Maker::kIntel));

// Sums in float32 would be a thousand times closer.
TEST_P(HalfSumTiles, LoseAboutTheLastBitOfAHalf) {
  for (int seed = 0; seed < 4; ++seed) {
    const double error = Check(Operands(seed), kRunError);
    EXPECT_LT(error, 0x1p-10);
    EXPECT_GT(error, 0x1p-13);
  }
}

// Unscaled, most products of these rows and columns would be 0.
TEST_P(HalfSumTiles, KeepSmallOperands) {
  Operands operands(5);
  operands.ScaleRow(1, 0x1p-14f);
  operands.ScaleRow(2, 0x1p-20f);
  for (int column = 0; column < 8; ++column)
    operands.ScaleColumn(column, std::ldexp(1.f, -3 * column));
  Check(operands, kRunError);
}

TEST_P(HalfSumTiles, DoNotOverflow) {
  Operands operands(6);
  operands.ScaleRow(0, 65504);
  operands.ScaleRow(operands.m - 1, 3000);
  operands.ScaleColumn(operands.n - 2, 65504);
  Check(operands, kRunError);
}

TEST_P(HalfSumTiles, KeepInfinitiesAndNans) {
  Operands operands(7);
  operands.ScaleRow(0, 65504);  // Its other terms overflow with either sign.
  operands.a[3] = INFINITY;
  operands.a[2 * operands.k - 1] = NAN;
  operands.b[5 * operands.n + 2] = -INFINITY;
  Check(operands, kRunError);
}

}  // namespace
}  // namespace quern::opencl
