#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "absl/strings/match.h"
#include "runtime/compiler/passes/test_network.h"

namespace quern::passes {
namespace {

using testing::HasSubstr;
using testing::Not;

// Scales are powers of two, so that the float graph's sums are exact, and all must be equal.
class OneBitNetwork : public TestNetwork {
 public:
  using TestNetwork::TestNetwork;

  ValueId Weights(const Shape& shape) {
    std::vector<float> weights(Product(shape));
    for (int64_t i = 0; i < std::ssize(weights); ++i) {
      const int64_t output = i / (std::ssize(weights) / shape[0]);
      weights[i] = std::ldexp(Pick(0, 1) == 0 ? 1.0F : -1.0F, -static_cast<int>(output % 3));
    }
    return Constant(shape, weights);
  }

  ValueId BitConv(ValueId x, int64_t channels, int64_t pad = 1) {
    return Op("Conv", {x, Weights({channels, shape(x)[1], 3, 3})}, {{"pads", Shape(4, pad)}});
  }
  ValueId BitDense(ValueId x, int64_t channels) {
    return Op("MatMul", {x, Transpose(Weights({channels, shape(x).back()}), {1, 0})});
  }

  ValueId Sign(ValueId x) { return Op("Sign", {x}); }
  ValueId TwoValuedSign(ValueId x) { return Sign(Op("Add", {Sign(x), Scalar(0.1F)})); }
  ValueId Bipolar(ValueId x) { return Op("qonnx::BipolarQuant", {x, Scalar(0.5F)}); }
  ValueId Threshold(ValueId x) {
    return Op("qonnx::MultiThreshold", {x, Constant({shape(x)[1], 1})},
              {{"out_scale", 2.0F}, {"out_bias", -1.0F}});
  }
  ValueId Border(ValueId x, float value) {
    return Op("Pad", {x, Ints({0, 0, 1, 0, 0, 0, 2, 1}), Scalar(value)});
  }

  std::string Check(ValueId output) { return TestNetwork::Check({output}, 0); }
};

class OneBit : public testing::Test, protected OneBitNetwork {};

TEST_F(OneBit, StaysPackedThroughBatchNormPoolingAndFlattening) {
  ValueId x = BitConv(TwoValuedSign(Input({2, 11, 8, 8})), 33);
  x = BitConv(Bipolar(BatchNorm(MaxPool(x))), 35);
  x = BitDense(Op("Flatten", {MaxPool(Threshold(BatchNorm(x)))}), 9);
  EXPECT_EQ(Check(BitDense(Bipolar(BatchNorm(x)), 3)),
            "View Binarize BinaryConv Binarize MaxPool BinaryConv Binarize MaxPool BinaryConv "
            "Binarize BinaryConv Mul");
}

TEST_F(OneBit, HasASecondPlaneOnlyWhereZeroCanOccur) {
  // Sums of 8 terms are even, so they are never -1, but can be 2.
  const ValueId sums = BitDense(TwoValuedSign(Input({64, 8})), 1);
  const ValueId never = BitDense(Sign(Op("Add", {sums, Scalar(1)})), 1);
  const ValueId sometimes = BitDense(Sign(Op("Sub", {sums, Scalar(2)})), 1);
  EXPECT_EQ(TestNetwork::Check({never, sometimes}, 0),
            "Binarize BinaryConv Binarize BinaryConv Binarize Binarize BinaryConv");
}

TEST_F(OneBit, ChangesAtTheVeryFloatThatTheGraphDoes) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  std::vector<float> near = {kInfinity, -kInfinity, 0, -0.0F};
  for (float x = 0.7F / 0.3F - 4e-6F; near.size() < 40; x = std::nextafter(x, kInfinity)) {
    near.push_back(x);
  }
  const ValueId x = Input({std::ssize(near), 1}, near);
  const ValueId rising = Op("Sub", {Op("Mul", {x, Scalar(0.3F)}), Scalar(0.7F)});
  const ValueId falling = Op("Add", {Op("Mul", {x, Scalar(-0.3F)}), Scalar(0.7F)});
  std::vector<ValueId> outputs;
  for (const ValueId y : {x, rising, falling}) {
    outputs.insert(outputs.end(), {BitDense(Sign(y), 1), BitDense(Bipolar(y), 1)});
  }
  EXPECT_THAT(TestNetwork::Check(outputs, 0), Not(HasSubstr("MatMul")));
}

TEST_F(OneBit, PadsWithOnes) {
  EXPECT_EQ(Check(BitConv(Border(TwoValuedSign(Input({1, 5, 4, 4})), -1), 1, 0)),
            "View Binarize BinaryConv");
}

TEST_F(OneBit, LeavesWhatIsNotOneBit) {
  const ValueId x = Input({1, 4, 4, 4});
  const ValueId signs = Sign(x);
  const ValueId bent = Sign(Op("Sub", {Op("Abs", {x}), Scalar(1)}));
  const std::string ops = TestNetwork::Check(
      {Conv(signs, 2), BitConv(Op("Add", {signs, Scalar(0.5F)}), 2),
       BitConv(Op("Mul", {signs, Constant({4, 1, 1}, {1, 1, 2, 1})}), 2),
       BitConv(Border(signs, 0.5F), 2, 0), BitConv(Op("Add", {signs, bent}), 2)});
  EXPECT_THAT(ops, Not(HasSubstr("Binar")));
}

ValueId AnyLayer(OneBitNetwork& n, ValueId x) {
  const auto maybe_pool = [&] {
    if (n.Pick(0, 3) == 0 && n.shape(x)[2] > 1 && n.shape(x)[3] > 1) x = n.MaxPool(x);
  };
  maybe_pool();
  if (n.Pick(0, 2) != 0) x = n.BatchNorm(x);
  if (n.Pick(0, 3) == 0) x = n.Op("PRelu", {x, n.Constant({n.shape(x)[1], 1, 1})});
  maybe_pool();
  const int64_t kind = n.Pick(0, 3);
  x = kind == 0   ? n.Sign(x)
      : kind == 1 ? n.TwoValuedSign(x)
      : kind == 2 ? n.Threshold(x)
                  : n.Bipolar(x);
  maybe_pool();
  if (n.Pick(0, 4) == 0) x = n.Op("Neg", {x});
  if (n.Pick(0, 3) == 0)
    x = n.Border(x, static_cast<float>(n.Pick(-1, 1)) * (kind == 3 ? 0.5F : 1));
  if (n.Pick(0, 5) == 0) return n.Reshape(n.BitDense(n.Op("Flatten", {x}), 12), {-1, 3, 2, 2});
  return n.BitConv(x, n.Pick(1, 12), n.shape(x)[2] > 2 && n.shape(x)[3] > 2 ? n.Pick(0, 1) : 1);
}

TEST(OneBitStacks, AreExact) {
  int all_in_bits = 0;
  for (unsigned seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    OneBitNetwork n(seed);
    ValueId x = n.Input({n.Pick(1, 2), n.Pick(1, 10), n.Pick(2, 9), n.Pick(2, 9)});
    for (int layer = 0; layer < 3; ++layer) x = AnyLayer(n, x);
    all_in_bits += !absl::StrContains(n.Check(x), " Conv");
  }
  EXPECT_GT(all_in_bits, 200);  // Not those that have a border and then zeros around it.
}

}  // namespace
}  // namespace quern::passes
