// Walks the table of products: each kind, on each instruction set that this processor has and on
// which it would be chosen, against a naive loop. AMX's kinds run beside each width of vector.

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "plugins/cpu_jit/tests/amx_stand_in.h"
#include "plugins/cpu_jit/tests/layer_runner.h"
#include "plugins/cpu_jit/tests/naive_product.h"
#include "plugins/cpu_jit/tests/samples.h"
#include "testing/conformance/guarded_memory.h"

namespace quern::cpu_jit {
namespace {

using conformance::GuardedBlock;

class Products : public testing::TestWithParam<ProductKind> {
 protected:
  void SetUp() override {
    const Isa needs = GetParam().needs;
    for (Machine machine : Machines()) {
      if (needs.Has(Isa::kAmx)) {
        // Of the other features, only the rounding to bfloat16 matters to its kernels.
        if (machine.isa.Has(Isa::kVnni) && !machine.isa.Has(Isa::kBf16)) continue;
        machine = WithAmx(machine);
      } else if (machine.isa.Has(Isa::kBf16)) {
        machine.isa.features |= Isa::kFastBf16;
      }
      if (machine.isa.Includes(needs)) machines_.push_back(machine);
    }
    if (machines_.empty()) GTEST_SKIP() << "this processor lacks its instructions";
  }

  void TearDown() override {
    if (!IsSkipped()) {
      EXPECT_GT(runs_, 0) << "it has no samples, or another kind took them all";
    }
  }

  int64_t Pick(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }
  float Real() { return std::uniform_real_distribution<float>(-1, 1)(random_); }
  float Whole(int bits) { return static_cast<float>(Pick(-(1 << bits), 1 << bits)); }

  // Either anything, or near a multiple of 16, where the tails are.
  int64_t Count(int64_t most) {
    return Pick(0, 1) == 0 ? Pick(1, most) : 16 * Pick(1, most / 16) + Pick(-1, 1);
  }

  Geometry RandomGeometry() {
    if (Pick(0, 1) == 0) return Geometry::Matrix(Count(70), Count(200), Count(100));
    const auto axis = [&](int64_t most) {
      const int64_t kernel = Pick(1, 3), dilation = Pick(0, 3) == 0 ? 2 : 1;
      const int64_t pad = Pick(0, 1) * (kernel - 1);
      return Geometry::Axis((kernel - 1) * dilation + Pick(1, most), kernel, Pick(2, 5) / 2,
                            dilation, Pick(0, pad), Pick(0, pad));
    };
    const int64_t groups = Pick(0, 3) == 0 ? Pick(2, 3) : 1;
    return {{.batch = Pick(1, 2),
             .depth = {},
             .height = axis(5),
             .width = axis(20),
             .input_channels = groups * (Pick(0, 2) == 0 ? Pick(2, 8) : 1 + Count(70)),
             .output_channels = groups * Count(50),
             .groups = groups}};
  }

  // What the rounding of both operands may change in a product. Two parts keep 15 bits each, and
  // the product of the two lower ones is left out.
  static double OperandError() {
    const Precision precision = GetParam().precision;
    return precision == Precision::kBf16 ? 0x1p-7 : precision == Precision::kTf32 ? 0x1p-13 : 0;
  }

  // Each result may be off by `error` times the sum of its terms' magnitudes. Those of whole
  // numbers that the operands hold must be exact, as far as float32 holds that sum.
  void Check(const Geometry& geometry, std::function<float()> input, std::function<float()> weight,
             double error) {
    const auto sample =
        MakeSample(GetParam(), geometry, {random_, std::move(input), std::move(weight)});
    if (!sample || HasFailure()) return;
    const std::vector<NaiveResult> expected = NaiveProduct(geometry, *sample);
    for (const Machine& machine : machines_) {
      const auto threads = static_cast<int>(Pick(1, 3));
      const LayerRunner runner(sample->graph, machine, GetParam(), threads,
                               conformance::GuardedAllocator());
      if (!runner.uses_kind()) continue;
      ++runs_;
      const auto side =
          Pick(0, 2) == 0 ? GuardedBlock::Against::kStart : GuardedBlock::Against::kEnd;
      GuardedBlock in(sample->input.size(), ElementSize(GetParam().input), side);
      const GuardedBlock out(4 * expected.size(), 4, side);
      std::memcpy(in.bytes().data(), sample->input.data(), sample->input.size());
      in.MakeReadOnly();
      runner.Run(in.bytes().data(), out.bytes().data());
      ASSERT_EQ(FirstMismatch(*sample, expected, out.bytes().data(), error), "")
          << geometry.Text() << " on " << IsaName(machine.isa) << " for " << threads << " threads";
      ASSERT_TRUE(ThisThreadsTiles().is_released());
    }
  }

  // A sum's roundings are random, and so stay far below this.
  static constexpr double kSumError = 1e-6;

  std::mt19937_64 random_{17};
  std::vector<Machine> machines_;
  int runs_ = 0;
};

TEST_P(Products, RandomShapes) {
  const auto real = [&] { return Real(); };
  for (int i = 0; i < 20; ++i) Check(RandomGeometry(), real, real, OperandError() + kSumError);
}

// These fit in bfloat16, so that a missing term cannot hide in the rounding.
TEST_P(Products, SmallWholeNumbers) {
  const auto whole = [&] { return Whole(6); };
  for (int i = 0; i < 20; ++i) Check(RandomGeometry(), whole, whole, kSumError);
}

TEST_P(Products, WholeNumbersOfAll24Bits) {
  if (GetParam().precision != Precision::kF32) GTEST_SKIP() << "it rounds its operands";
  for (const int bits : {0, 7, 12, 17, 24}) {
    // About one term to each sum.
    const auto weight = [&] { return Pick(0, 39) == 0 ? Whole(24 - bits) : 0; };
    Check(Geometry::Matrix(20, 40, 40), [&] { return Whole(bits); }, weight, kSumError);
  }
}

TEST_P(Products, InfinitiesAndNanStayInTheirSums) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  // The last two are NaN that rounding or truncating as an integer would lose.
  const float specials[] = {kInfinity, -kInfinity, kInfinity, std::bit_cast<float>(0x7FFF'FFFF),
                            std::bit_cast<float>(0x7F80'0001)};
  for (int i = 0; i < 10; ++i) {
    const Geometry geometry = i < 3 ? Geometry::Matrix(40, 1 + i, 40) : RandomGeometry();
    // Whole numbers have lower parts of 0.
    const auto draw = [&] {
      if (Pick(0, 4 * geometry.terms()) == 0) return specials[Pick(0, 4)];
      return Pick(0, 1) == 0 ? Real() : Whole(2);
    };
    Check(geometry, draw, draw, OperandError() + kSumError);
  }
}

// Equal terms round the same way each time. 1e-5 is what docs/architecture.md promises.
TEST_P(Products, LongSums) {
  for (const auto& [rows, depth] : {std::pair(17, 5'000), {2, 40'000}}) {
    Check(
        Geometry::Matrix(rows, depth, 17), [] { return 0.1F; }, [] { return 0.7F; },
        OperandError() + 1e-5);
  }
}

// More rows than one call of a kernel takes, and more than one band.
TEST_P(Products, ManyRows) {
  const auto whole = [&] { return Whole(6); };
  const WindowAxis axis = Geometry::Axis(41, 3, 1, 1, 1, 1);
  Check({{.depth = {}, .height = axis, .width = axis, .input_channels = 4, .output_channels = 5}},
        whole, whole, kSumError);
  Check(Geometry::Matrix(500, 40, 5), whole, whole, kSumError);
}

// Threads that have neither rows nor columns to share out divide the sums.
TEST_P(Products, FewRowsAndColumns) {
  const auto whole = [&] { return Whole(3); };
  for (int i = 0; i < 3; ++i) {
    Check(Geometry::Matrix(Pick(1, 3), Pick(7'000, 9'000), Pick(30, 32)), whole, whole, kSumError);
  }
}

// Such kernels prefetch in a way of their own, past the end of the weights too.
TEST_P(Products, FewRowsOnWeightsThatExceedTheCache) {
  for (Machine& machine : machines_) {
    machine.l2_bytes = 256;
    machine.prefetches_by_page = true;
  }
  const auto whole = [&] { return Whole(6); };
  for (int64_t rows = 1; rows <= 4; ++rows) {
    Check(Geometry::Matrix(rows, 200 + Count(400), 50 + Count(100)), whole, whole, kSumError);
  }
}

INSTANTIATE_TEST_SUITE_P(Table, Products,
                         testing::ValuesIn(ProductKinds().begin(), ProductKinds().end()),
                         [](const auto& each) {
                           return absl::StrCat(each.param.name, "_of_",
                                               TypeName(each.param.weights));
                         });

}  // namespace
}  // namespace quern::cpu_jit
