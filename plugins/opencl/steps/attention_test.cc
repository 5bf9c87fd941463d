// Holds the attention kernels' variants, on whatever device is here, to the definition in float64.

#include <gtest/gtest.h>

#include <algorithm>
#include <cfloat>
#include <climits>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "plugins/opencl/steps/lower.h"
#include "plugins/opencl/steps/test_device.h"
#include "quern/composites.h"

namespace quern::opencl {
namespace {

constexpr int64_t kNoBound = int64_t{1} << 30;

struct Attention {
  int64_t batch = 1, heads = 1, groups = 1, queries, keys, key_size, value_size;
  Shape bias = {}, mask = {};  // Left out if empty, as is the next.
  std::vector<int32_t> shifts = {};
  int64_t lower = -kNoBound, upper = kNoBound;
  float scale = 0.5f, softcap = 0, fill = -INFINITY;
  bool zero_empty_rows = false;
};

class Trial {
 public:
  explicit Trial(const Attention& attention) : a_(attention) {
    const auto draw = [&](const Shape& shape) {
      std::vector<float> numbers(shape.empty() ? 0 : Product(shape));
      // Every precision holds these exactly.
      for (float& number : numbers) number = static_cast<float>(random_() % 513) / 256 - 1;
      return numbers;
    };
    q = draw(shapes_[0]), k = draw(shapes_[1]), v = draw(shapes_[2]), bias = draw(a_.bias);
    for (const float number : draw(a_.mask)) mask.push_back(number > -0.5f);
  }

  // Runs the variants whose names contain `part`: on a real GPU all, and elsewhere the first.
  void Check(const Target& target, const std::string& part, double tolerance) const {
    const Graph graph = MakeGraph();
    const Step step = Lower(graph, target).value().at(0);
    const std::vector<double> expected = Expected();
    int checked = 0;
    for (size_t i = 0; i < step.variants.size(); ++i) {
      if (step.variants[i].find(part) == std::string::npos) continue;
      if (checked++ > 0 && !TheDevice().capabilities().gpu) break;
      const StatusOr<std::vector<float>> actual =
          TheDevice().Run(step.launches(i), {q, k, v, bias});
      ASSERT_TRUE(actual.ok()) << actual.status();
      for (size_t at = 0; at < expected.size(); ++at) {
        if (std::isnan(expected[at]) && std::isnan((*actual)[at])) continue;
        ASSERT_NEAR((*actual)[at], expected[at], tolerance) << step.variants[i] << " at " << at;
      }
    }
    EXPECT_GT(checked, 0) << "no variant contains " << part;
  }

  std::vector<float> q, k, v, bias;
  std::vector<uint8_t> mask;

 private:
  Graph MakeGraph() const {
    Graph graph;
    const auto input = [&](const Shape& shape) {
      return shape.empty() ? kNoValue
                           : graph.inputs.emplace_back(
                                 graph.AddValue({"", {Type::kFloat32, shape}, nullptr}));
    };
    const auto constant = [&](Type type, const Shape& shape, const auto& data) {
      if (data.empty()) return kNoValue;
      return graph.AddValue(
          {"", {type, shape}, MakeConstant(data.data(), data.size() * sizeof data[0])});
    };
    const std::vector<ValueId> inputs = {input(shapes_[0]),
                                         input(shapes_[1]),
                                         input(shapes_[2]),
                                         input(a_.bias),
                                         constant(Type::kBool, a_.mask, mask),
                                         constant(Type::kInt32, {a_.batch}, a_.shifts)};
    graph.outputs = {graph.AddValue(
        {"", {Type::kFloat32, {a_.batch, a_.heads, a_.queries, a_.value_size}}, nullptr})};
    graph.nodes.push_back({QUERN_OP_ATTENTION,
                           "attention",
                           inputs,
                           graph.outputs,
                           {{"scale", a_.scale},
                            {"softcap", a_.softcap},
                            {"fill", a_.fill},
                            {"lower", a_.lower},
                            {"upper", a_.upper},
                            {"zero_empty_rows", int64_t{a_.zero_empty_rows}}}});
    return graph;
  }

  // Of batch b, head h, query i and key j.
  double Score(int64_t b, int64_t h, int64_t i, int64_t j) const {
    const int64_t diagonal = j - i - (a_.shifts.empty() ? 0 : a_.shifts[b]);
    if (diagonal < a_.lower || diagonal > a_.upper) return -INFINITY;
    const auto place = [&](const Shape& s) {
      return ((b % s[0] * s[1] + h % s[1]) * s[2] + i % s[2]) * s[3] + j % s[3];
    };
    if (!mask.empty() && !mask[place(a_.mask)]) return a_.fill;
    double score = 0;
    for (int64_t d = 0; d < a_.key_size; ++d) {
      score += double{a_.scale} * q[((b * a_.heads + h) * a_.queries + i) * a_.key_size + d] *
               k[KeyRow(b, h, j) * a_.key_size + d];
    }
    if (a_.softcap != 0) score = a_.softcap * std::tanh(score / a_.softcap);
    return bias.empty() ? score : score + bias[place(a_.bias)];
  }

  int64_t KeyRow(int64_t b, int64_t h, int64_t j) const {
    return (b * a_.groups + h / (a_.heads / a_.groups)) * a_.keys + j;
  }

  std::vector<double> Expected() const {
    std::vector<double> results, scores(a_.keys);
    for (int64_t row = 0; row < a_.batch * a_.heads * a_.queries; ++row) {
      const int64_t b = row / a_.queries / a_.heads, h = row / a_.queries % a_.heads;
      for (int64_t j = 0; j < a_.keys; ++j) scores[j] = Score(b, h, row % a_.queries, j);
      const double largest = std::ranges::max(scores);
      const bool zero = largest == -INFINITY && a_.zero_empty_rows;
      for (double& score : scores) score = std::exp(score - largest);
      for (int64_t e = 0; e < a_.value_size; ++e) {
        double sum = 0, total = 0;
        for (int64_t j = 0; j < a_.keys; ++j) {
          sum += scores[j] * v[KeyRow(b, h, j) * a_.value_size + e];
          total += scores[j];
        }
        results.push_back(zero ? 0 : sum / total);
      }
    }
    return results;
  }

  const Attention a_;
  const Shape shapes_[3] = {{a_.batch, a_.heads, a_.queries, a_.key_size},
                            {a_.batch, a_.groups, a_.keys, a_.key_size},
                            {a_.batch, a_.groups, a_.keys, a_.value_size}};
  std::mt19937 random_;
};

// Values are within 1. Weights that are rounded to n bits are off by 2^-n of themselves at most.
constexpr double kFloatTolerance = 1e-5;

class AttentionTest : public ::testing::TestWithParam<Precision> {
 protected:
  static void Check(const Trial& trial, int compute_units = 1) {
    const bool matrix = GetParam() != Precision::kF32;
    Target target = GpuTarget(GetParam(), matrix);
    target.capabilities.compute_units = compute_units;
    const double rounding = GetParam() == Precision::kBf16 ? 0x1p-8 : 0x1p-11;
    trial.Check(target, matrix ? "mma" : "", kFloatTolerance + (matrix ? rounding : 0));
  }
};

INSTANTIATE_TEST_SUITE_P(, AttentionTest,
                         ::testing::Values(Precision::kF32, Precision::kTf32, Precision::kBf16,
                                           Precision::kF16));

TEST_P(AttentionTest, SharedHeadsInAShiftedBand) {
  Check(Trial({.batch = 3,
               .heads = 4,
               .groups = 2,
               .queries = 37,
               .keys = 150,
               .key_size = 13,
               .value_size = 7,
               .shifts = {113, -5, INT_MAX},
               .lower = -70,
               .upper = 0,
               .scale = 3}));
}

TEST_P(AttentionTest, BiasMaskAndSoftcap) {
  Trial trial({.batch = 2,
               .heads = 2,
               .groups = 2,
               .queries = 9,
               .keys = 70,
               .key_size = 72,
               .value_size = 40,
               .bias = {1, 2, 9, 70},
               .mask = {2, 1, 9, 1},
               .softcap = 2,
               .zero_empty_rows = true});
  std::fill_n(trial.bias.begin(), 70, -FLT_MAX);  // As exporters hide keys: it weighs all alike.
  trial.bias[100] = NAN;
  Check(trial);
}

TEST_P(AttentionTest, FewQueriesSplitTheKeys) {
  Check(Trial({.batch = 2,
               .heads = 3,
               .queries = 1,
               .keys = 600,
               .key_size = 16,
               .value_size = 16,
               .shifts = {599, 40},
               .upper = 0}),
        /*compute_units=*/8);
}

TEST_P(AttentionTest, RandomShapes) {
  std::mt19937 random;
  const auto draw = [&](int least, int most) -> int64_t {
    return least + random() % (most - least + 1);
  };
  for (int i = 0; i < (TheDevice().capabilities().gpu ? 12 : 1); ++i) {
    SCOPED_TRACE(i);
    constexpr int64_t kHeads[] = {128, 64, 32, 80, 96, 50};
    Attention a = {.batch = draw(1, 2),
                   .groups = draw(1, 2),
                   .queries = draw(1, i == 0 ? 20 : 300),
                   .keys = draw(1, i == 0 ? 90 : 700),
                   .key_size = kHeads[i % 6],
                   .value_size = kHeads[i < 8 ? i % 6 : draw(0, 5)],
                   .scale = i % 5 == 4 ? -0.3f : 0.4f,
                   .fill = -3,
                   .zero_empty_rows = i % 2 == 0};
    a.heads = a.groups * draw(1, 3);
    if (i % 3 == 1) a.upper = draw(-20, 100), a.lower = a.upper - draw(0, 400);
    if (i % 4 == 2) a.bias = {a.batch, 1, 1, a.keys};
    if (i % 4 == 3) a.mask = {1, a.heads, a.queries, a.keys};
    Check(Trial(a), static_cast<int>(draw(1, 100)));
  }
}

TEST(PortableAttention, TheLastSplitJoinsFewQueries) {
  Target target = GpuTarget(Precision::kF32, true);
  target.capabilities.compute_units = 64;
  Trial({.batch = 2,
         .heads = 6,
         .groups = 2,
         .queries = 2,
         .keys = 700,
         .key_size = 20,
         .value_size = 90,
         .shifts = {698, 40},
         .upper = 0})
      .Check(target, "", kFloatTolerance);
}

// Equal terms round alike, and scores that creep upwards would rescale the sums in every block.
TEST(PortableAttention, LongRowsDoNotDrift) {
  constexpr int64_t kKeys = 200'000;
  Trial trial({.queries = 1, .keys = kKeys, .key_size = 1, .value_size = 2});
  trial.q = {1};
  for (int64_t j = 0; j < kKeys; ++j) {
    trial.k[j] = static_cast<float>(j) * 1e-7f;
    trial.v[2 * j] = 0.7f;
    trial.v[2 * j + 1] = static_cast<float>(j) / kKeys;
  }
  Target target = GpuTarget(Precision::kF32, false);
  target.capabilities.compute_units = 1;
  trial.Check(target, "", 1e-6);
}

TEST(PortableAttention, FitsASmallDevice) {
  Target target = GpuTarget(Precision::kF32, false);
  target.capabilities.max_work_group_size = 64;
  target.capabilities.local_memory_bytes = 32 << 10;
  Trial({.queries = 20, .keys = 40, .key_size = 128, .value_size = 128})
      .Check(target, "8x", kFloatTolerance);
}

}  // namespace
}  // namespace quern::opencl
