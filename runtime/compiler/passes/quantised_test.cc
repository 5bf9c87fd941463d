// What is left of quantised models for a target that multiplies bytes. The conformance suite
// compares their results with those of the files as they are written.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_replace.h"
#include "runtime/compiler/passes/test_network.h"

namespace quern::passes {
namespace {

using testing::HasSubstr;

class Quantised : public testing::Test, protected TestNetwork {
 protected:
  Quantised() { TakeComposites(); }

  ValueId Whole(const Shape& shape, Type type, int64_t low, int64_t high) {
    std::vector<float> numbers(Product(shape));
    for (float& number : numbers) number = static_cast<float>(Pick(low, high));
    return Op("Cast", {Constant(shape, numbers)}, {{"to", static_cast<int64_t>(type)}});
  }
  ValueId Weights(const Shape& shape) { return Whole(shape, Type::kInt8, -9, 9); }
  ValueId Scales(int64_t count) { return Op("Add", {Op("Abs", {Constant({count})}), Scalar(1)}); }

  // QuantizeLinear and DequantizeLinear, with a zero point that is so far above the least value.
  ValueId Qdq(ValueId x, float scale, int64_t level) {
    const int64_t zero = type_ == Type::kInt8 ? level - 128 : level;
    const ValueId step = Scalar(scale), origin = Whole({}, type_, zero, zero);
    return Op("DequantizeLinear", {Op("QuantizeLinear", {x, step, origin}), step, origin});
  }

  // Of an input with a scale of 1/4, and 4 channels. It is one pixel wide, so that it lies the same
  // in either layout.
  ValueId Image() { return Qdq(Input({1, 4, 1, 1}), 0.25F, 100); }

  ValueId Layer(ValueId x, int64_t side = 1) {
    const Attributes by_row = {{"axis", 0}};
    const ValueId scales = Op("Div", {Scales(4), Scalar(37)});
    const ValueId w = Op("DequantizeLinear", {Weights({4, 4, side, side}), scales}, by_row);
    const ValueId bias =
        Op("DequantizeLinear",
           {Whole({4}, Type::kInt32, -99, 99), Op("Mul", {scales, Scalar(0.25F)})}, by_row);
    return Op("Conv", {x, w, bias});
  }

  ValueId DynamicLayer(ValueId x, int64_t columns) {
    const std::vector<ValueId> q = Emit("DynamicQuantizeLinear", {x}, 3);
    const ValueId sums = Op("MatMulInteger", {q[0], Weights({shape(x).back(), columns}), q[2]});
    const ValueId floats = Op("Cast", {sums}, {{"to", QUERN_FLOAT32}});
    return Op("Add",
              {Constant({columns}), Op("Mul", {floats, Op("Mul", {q[1], Scales(columns)})})});
  }

  // The operators, with Q for Quantize, and without the first Q and the last dequantising.
  std::string Steps(ValueId output) {
    std::string text = absl::StrReplaceAll(Check({output}), {{"RoundToBytes", "Q"}});
    EXPECT_THAT(text, testing::StartsWith("Mul Q "));
    text.resize(text.rfind(" Cast"));
    return text.substr(text.find('Q') + 1).erase(0, 1);
  }

  Type type_ = Type::kUint8;
};

TEST_F(Quantised, ALayerIsOneProductAndOneScale) {
  EXPECT_EQ(Steps(Qdq(Op("Relu", {Layer(Image())}), 0.25F, 0)), "IntegerConv Mul Q");
}

TEST_F(Quantised, SignedActivationsCostNothing) {
  type_ = Type::kInt8;
  EXPECT_EQ(Steps(Qdq(Layer(Qdq(Layer(Image()), 0.25F, 7)), 0.3F, 128)),
            "IntegerConv Mul Q IntegerConv Mul Q");
}

TEST_F(Quantised, OnlyBoundsWithinTheRangeStay) {
  const ValueId clipped = Op("Clip", {Layer(Image()), Scalar(0), Scalar(6)});
  EXPECT_EQ(Steps(Qdq(clipped, 0.02F, 30)), "IntegerConv Mul Max Q");
}

TEST_F(Quantised, AResidualIsTwoMultiplyAdds) {
  const ValueId x = Image(), y = Qdq(Layer(x), 0.3F, 120);
  EXPECT_EQ(Steps(Qdq(Op("Relu", {Op("Add", {y, x})}), 0.7F, 0)),
            "IntegerConv Mul Q Cast Cast Mul Add Mul Add Q");
}

TEST_F(Quantised, MovementsAndMaximaKeepBytes) {
  ValueId x = Qdq(Op("Resize", {Image(), kNoValue, Constant({4}, {1, 1, 4, 4})}), 0.25F, 100);
  x = Qdq(Op("Pad", {MaxPool(x), Ints({0, 0, 1, 0, 0, 0, 0, 0})}), 0.25F, 100);
  EXPECT_EQ(Steps(Qdq(Op("Flatten", {Slice(Layer(x, 2), 2, 0, 1)}), 0.3F, 9)).substr(0, 31),
            "Cast View MaxPool Q IntegerConv");
}

TEST_F(Quantised, PartsOfAConcatenationAreRequantisedApart) {
  const ValueId x = Image(), y = Qdq(Layer(x), 0.3F, 120);
  EXPECT_EQ(Steps(Qdq(Op("Concat", {x, y}, {{"axis", 1}}), 0.25F, 100)),
            "IntegerConv Mul Q Cast Mul Add Q Concat");
}

TEST_F(Quantised, AMeanIsOfBytes) {
  const ValueId x = Qdq(Input({1, 4, 3, 3}), 0.25F, 100);
  EXPECT_EQ(Steps(Qdq(Op("GlobalAveragePool", {x}), 0.07F, 90)), "Cast MeanOver Mul Add Q");
}

TEST_F(Quantised, OtherNumbersKeepTheirDivision) {
  EXPECT_EQ(Check({Qdq(Input({9}), 0.3F, 0)}), "Div RoundToBytes Cast Mul");
}

TEST_F(Quantised, AnEmbeddingIsGatheredAsBytes) {
  const ValueId table = Op("DequantizeLinear", {Weights({3, 8}), Scales(3)}, {{"axis", 0}});
  const ValueId ids = Op("Cast", {Op("Abs", {Input({5})})}, {{"to", QUERN_INT64}});
  EXPECT_EQ(Check({Op("Gather", {table, ids})}), "Abs Cast Gather Gather Cast Mul");
}

TEST_F(Quantised, WeightsMayBeQuantisedInTheGraph) {
  type_ = Type::kInt8;
  const ValueId product =
      Op("MatMul", {Qdq(Input({3, 8}), 0.25F, 128), Qdq(Constant({8, 5}), 0.1F, 128)});
  EXPECT_EQ(
      Steps(Qdq(Op("Add", {product, Constant({5}, {.1F, .21F, .33F, .47F, .5F})}), 0.3F, 128)),
      "IntegerMatMul Mul Add Q");
}

TEST_F(Quantised, ADynamicLayerHasNoStepForItsScales) {
  EXPECT_EQ(Check({DynamicLayer(Input({2, 5, 12}), 7)}),
            "QuantizationOf Div RoundToBytes IntegerMatMul Mul Mul Add");
}

TEST_F(Quantised, OnlyBytesAreTransposedForADynamicLayer) {
  EXPECT_EQ(Check({DynamicLayer(Transpose(Input({2, 12, 5}), {0, 2, 1}), 7)}),
            "QuantizationOf Div RoundToBytes View IntegerMatMul Mul Mul Add");
}

TEST_F(Quantised, ProjectionsShareOneProduct) {
  const ValueId x = Input({2, 5, 12});
  const auto heads = [&](const Shape& order) {
    return Transpose(Reshape(DynamicLayer(x, 12), {2, 5, 3, 4}), order);
  };
  const ValueId scores = Op("MatMul", {heads({0, 2, 1, 3}), heads({0, 2, 3, 1})});
  const ValueId weights = Op("Softmax", {Op("Div", {scores, Scalar(9000)})});
  EXPECT_THAT(Check({Op("MatMul", {weights, heads({0, 2, 1, 3})})}, 1e-4F),
              HasSubstr("QuantizationOf Div RoundToBytes IntegerMatMul Mul Mul Add View View View "
                        "ScaledDotProductAttention"));
}

}  // namespace
}  // namespace quern::passes
