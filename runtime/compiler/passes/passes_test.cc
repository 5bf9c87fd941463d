#include "runtime/compiler/passes/passes.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "runtime/compiler/passes/test_network.h"

namespace quern::passes {
namespace {

using testing::HasSubstr;
using testing::Not;

class Passes : public testing::Test, protected TestNetwork {
 protected:
  ValueId Concat(const std::vector<ValueId>& parts, int64_t axis = 1) {
    return Op("Concat", parts, {{"axis", axis}});
  }
  ValueId Mean(ValueId x, const Shape& axes) { return Op("ReduceMean", {x, Ints(axes)}); }
  ValueId Pad(ValueId x, const Shape& pads, float value = 0) {
    return Op("Pad", {x, Ints(pads), Scalar(value)});
  }
  ValueId Heads(ValueId x, const Shape& order = {0, 2, 1, 3}) {
    return Transpose(Reshape(x, {2, 5, 3, 4}), order);
  }
  ValueId Attend(ValueId scores, ValueId values) {
    const ValueId mixed = Op("MatMul", {Op("Softmax", {scores}), values});
    return Reshape(Transpose(mixed, {0, 2, 1, 3}), {2, 5, 12});
  }
};

// ---- Layout

TEST_F(Passes, KeepAResidualNetworkChannelsLast) {
  const ValueId stem = MaxPool(Op("Relu", {BatchNorm(Conv(Input({2, 3, 8, 8}), 5))}));
  const ValueId block = Op("Add", {BatchNorm(Conv(stem, 5)), stem});
  EXPECT_EQ(Check({Dense(Op("Flatten", {Op("GlobalAveragePool", {block})}), 4)}),
            "View Conv Add Relu MaxPool Conv Add Add MeanOver MatMul Add");
}

TEST_F(Passes, KeepSlicesConcatenationsAndUpsamplingChannelsLast) {
  const ValueId skip = Conv(Input({1, 1, 4, 6}), 6);
  const ValueId deep = Conv(Slice(MaxPool(skip), 1, 3, 6), 2);
  const ValueId up = Op("Resize", {deep, kNoValue, Constant({4}, {1, 1, 2, 2})});
  EXPECT_EQ(Check({Conv(Concat({up, skip}), 1)}),
            "Conv Add MaxPool View Conv Add View Concat Conv Add");
}

TEST_F(Passes, KeepAGateAndAPooledBranchChannelsLast) {
  const ValueId x = Conv(Input({1, 1, 4, 4}), 6);
  const ValueId gate = Op("Sigmoid", {Conv(Mean(x, {2, 3}), 6, 1, 0)});
  const ValueId spread = Op("Expand", {gate, Ints(shape(x))});
  EXPECT_EQ(Check({Conv(Concat({Op("Mul", {x, spread}), spread}), 1)}),
            "Conv Add MeanOver Conv Add Sigmoid Mul View Concat Conv Add");
}

TEST_F(Passes, ShuffleChannelsWithOneView) {
  const ValueId groups = Reshape(Conv(Input({1, 1, 4, 4}), 6), {1, 2, 3, 4, 4});
  EXPECT_EQ(Check({Conv(Reshape(Transpose(groups, {0, 2, 1, 3, 4}), {1, 6, 4, 4}), 1)}),
            "Conv Add View Conv Add");
}

TEST_F(Passes, ActivateBeforeShufflingPixels) {
  const ValueId x = Op("DepthToSpace", {Conv(Input({1, 1, 5, 5}), 12)},
                       {{"blocksize", int64_t{2}}, {"mode", "CRD"}});
  EXPECT_EQ(Check({Conv(Op("Relu", {BatchNorm(x)}), 1)}), "Conv Add Relu View Conv Add");
}

TEST_F(Passes, CropShuffledPixelsChannelsLast) {
  const ValueId x =
      Op("DepthToSpace", {Conv(Input({1, 1, 5, 5}), 12)}, {{"blocksize", int64_t{2}}});
  Check({Conv(Slice(x, 2, 1, 8), 1)});
  for (const Node& node : optimised().nodes) {
    if (node.op == "View") {
      EXPECT_EQ(node.attributes.Ints("strides").back(), 1);
    }
  }
}

TEST_F(Passes, KeepOneDimensionalConvolutionsChannelsLast) {
  const ValueId x = Conv(Input({2, 1, 9}), 4);
  const ValueId y = Op("Add", {BatchNorm(Conv(Pad(x, {0, 0, 2, 0, 0, 0}), 4, 3, 0)), x});
  EXPECT_EQ(Check({Op("MatMul", {Constant({1, 4}), y})}), "Conv Add Conv Add Add MatMul");
}

TEST_F(Passes, ComputeOnceWhatIsRepeated) {
  const ValueId x = Input({1, 4});
  const ValueId wide = Op("Exp", {Op("Expand", {x, Ints({3, 4})})});
  EXPECT_EQ(Check({Op("Add", {Input({3, 4}), wide}), Op("Exp", {x})}), "Exp Add");
}

TEST_F(Passes, KeepOutputsThatAreInputsConstantsOrRepeated) {
  const ValueId x = Input({2, 3}), y = Op("Neg", {x});
  EXPECT_EQ(Check({x, Constant({2}), y, y, Transpose(Transpose(x, {1, 0}), {1, 0}),
                   Op("Mul", {y, Scalar(1)})}),
            "Neg");
}

TEST_F(Passes, SumOverNothing) {
  const ValueId empty = Transpose(Input({0, 3}), {1, 0});
  const ValueId product = Op("MatMul", {empty, Constant({0, 2})});
  Check({Op("ReduceSum", {empty, Ints({1})}), Op("Mul", {product, Scalar(2)}),
         Concat({empty, Input({3, 2})})});
}

// ---- Folding

TEST_F(Passes, LeaveAConvolutionWhoseResultIsNeededElsewhere) {
  const ValueId x = Input({1, 1, 4, 4});
  const ValueId read = Conv(x, 3), given = Conv(x, 3);
  EXPECT_THAT(Check({Op("Add", {BatchNorm(read), read}), BatchNorm(given), given}),
              HasSubstr("Mul"));
}

TEST_F(Passes, ShareRareKernelsOnlyIfAllTheirAttributesAgree) {
  const ValueId x = Input({4}), places = Ints({1, 1}), updates = Input({2});
  const auto scatter = [&](const char* reduction) {
    return Op("ScatterElements", {x, places, updates}, {{"reduction", std::string(reduction)}});
  };
  EXPECT_EQ(Check({Op("Sum", {scatter("add"), scatter("mul"), scatter("add")})}),
            "ScatterRows ScatterRows Add Add");
}

TEST_F(Passes, LeaveWeightsThatAreShared) {
  const ValueId weights = Constant({3, 3});
  const ValueId first = Op("Mul", {Op("MatMul", {Input({2, 3}), weights}), Constant({3})});
  EXPECT_EQ(Check({Op("MatMul", {first, weights})}), "MatMul Mul MatMul");
}

TEST_F(Passes, FoldOnlyWhatIsConstantForAChannel) {
  const ValueId x = Op("Sub", {Constant({4}), Op("Div", {Dense(Input({4, 3}), 4), Scalar(3)})});
  EXPECT_EQ(Check({Op("Mul", {x, Constant({4, 1})})}), "MatMul Add Mul");
}

TEST_F(Passes, DoNotFoldAnInfiniteScale) {
  EXPECT_EQ(Check({Op("Div", {Dense(Input({4, 3}), 2), Constant({2}, {0, 1})})}), "MatMul Add Div");
}

TEST_F(Passes, DivideExactlyBeforeRounding) {
  const ValueId x = Input({2}, {41, 82});  // 41 * (1 / 41) is less than 1.
  EXPECT_EQ(Check({Op("Floor", {Op("Div", {x, Scalar(41)})}), Op("Div", {x, Scalar(3)})}),
            "Div Floor Mul");
}

TEST_F(Passes, FoldZeroPaddingIntoAConvolution) {
  const ValueId padded = Pad(Input({1, 3, 5, 4}), {0, 0, 0, 2, 0, 0, 1, 0});
  EXPECT_EQ(Check({Conv(padded, 1)}), "View Conv Add");
}

TEST_F(Passes, DropTapsThatMeetOnlyPadding) {
  std::vector<ValueId> outputs;
  for (int i = 0; i < 200; ++i) {
    const Attributes window = {{"pads", Shape{Pick(2, 6), Pick(2, 6)}},
                               {"strides", Shape{Pick(1, 4)}},
                               {"dilations", Shape{Pick(1, 2)}}};
    outputs.push_back(Op("Conv", {Input({1, 2, Pick(1, 3)}), Constant({2, 2, 3})}, window));
  }
  Check(outputs);
}

TEST_F(Passes, ShrinkTheKernelOfASinglePixel) {
  Check({Conv(Input({1, 4, 1, 1}), 2)});
  EXPECT_EQ(optimised().shape(optimised().nodes[1].inputs[1]), (Shape{2, 4, 1, 1}));
}

TEST_F(Passes, KeepOtherPadding) {
  const ValueId x = Input({1, 1, 4, 4});
  const Shape border = {0, 0, 1, 1, 0, 0, 1, 1};
  const std::string ops = Check({MaxPool(Pad(x, border)), Conv(Pad(x, border, 0.5), 1),
                                 Conv(Pad(x, {0, 1, 0, 0, 0, 0, 0, 0}), 1)});
  EXPECT_THAT(ops, testing::MatchesRegex("ConstantPad MaxPool ConstantPad Conv Add ConstantPad.*"));
}

TEST_F(Passes, FlattenConcatenations) {
  const ValueId x = Input({2, 3}), y = Input({2, 1}), twice = Concat({x, y});
  EXPECT_EQ(Check({Concat({Concat({y, Concat({x, x})}), twice, twice})}), "Concat Concat");
}

// ---- Transformers

TEST_F(Passes, RaiseLayerNormalisation) {
  std::vector<float> far = Draw(24);
  for (float& number : far) number += 4096;
  const ValueId x = Input({3, 8}, far);
  const ValueId centred = Op("Sub", {x, Mean(x, {1})});
  const ValueId variance = Mean(Op("Pow", {Op("Sub", {x, Mean(x, {1})}), Scalar(2)}), {1});
  EXPECT_EQ(Check({Op("Div", {centred, Op("Sqrt", {Op("Add", {variance, Scalar(0.5)})})})}),
            "NormalizeOver");
}

TEST_F(Passes, RaiseNormalisationByANegativePower) {
  const ValueId x = Input({3, 8});
  const ValueId square = Op("Add", {Mean(Op("Mul", {x, x}), {1}), Scalar(0.5)});
  EXPECT_EQ(Check({Op("Mul", {x, Op("Pow", {square, Scalar(-0.5)})})}), "NormalizeOver");
}

TEST_F(Passes, ShareALogSoftmaxAmongItsSlices) {
  const ValueId p = Op("Softmax", {Input({4, 8})});
  EXPECT_EQ(Check({Op("Log", {Slice(p, 0, 0, 1)}), Op("Log", {Slice(p, 0, 1, 3)})}),
            "MaxOver Sub Exp SumOver Log Sub View View");
}

TEST_F(Passes, RaiseRootMeanSquareNormalisationAfterAnotherMean) {
  const ValueId x = Input({3, 8});
  const ValueId centred = Op("Sub", {x, Mean(x, {0})});
  const ValueId root =
      Op("Sqrt", {Op("Add", {Scalar(0.5), Mean(Op("Mul", {centred, centred}), {1})})});
  EXPECT_EQ(Check({Op("Mul", {Op("Reciprocal", {root}), centred})}), "MeanOver Sub NormalizeOver");
}

TEST_F(Passes, MergeProjectionsAndFoldTheirScale) {
  const ValueId x = Input({2, 5, 12});
  const ValueId scores = Op("MatMul", {Heads(Dense(x, 12)), Heads(Dense(x, 12), {0, 2, 3, 1})});
  const ValueId values = Heads(Op("MatMul", {x, Constant({12, 12})}));
  EXPECT_EQ(Check({Attend(Op("Div", {scores, Scalar(70)}), values)}),
            "MatMul Add View View MatMul SoftmaxOver View MatMul View");
}

TEST_F(Passes, ScaleAfterTheProductWhereTheProjectionIsOne) {
  const ValueId all =
      Transpose(Reshape(Dense(Input({2, 5, 12}), 36), {2, 5, 3, 3, 4}), {2, 0, 3, 1, 4});
  const auto part = [&](int64_t i) { return Op("Gather", {all, Reshape(Ints({i}), {})}); };
  const ValueId keys = Op("Mul", {Transpose(part(1), {0, 1, 3, 2}), Scalar(0.1F)});
  const ValueId scores = Op("MatMul", {Op("Mul", {part(0), Scalar(0.1F)}), keys});
  EXPECT_EQ(Check({Attend(scores, part(-1))}),
            "MatMul Add View View MatMul Mul SoftmaxOver View MatMul View");
}

TEST_F(Passes, MergeATokensProjectionsAndRotateByAView) {
  const ValueId x = Input({1, 1, 12});
  const auto heads = [&] { return Transpose(Reshape(Dense(x, 12), {1, 1, 3, 4}), {0, 2, 1, 3}); };
  const ValueId keys = heads();
  const ValueId turned = Concat({Op("Neg", {Slice(keys, 3, 2, 4)}), Slice(keys, 3, 0, 2)}, 3);
  const std::string ops =
      Check({Op("Add", {keys, turned}), Concat({Input({1, 3, 5, 4}), heads()}, 2)});
  EXPECT_THAT(ops, Not(HasSubstr("Neg")));
  EXPECT_THAT(ops, Not(testing::ContainsRegex("MatMul.*MatMul|Concat.*Concat")));
}

TEST_F(Passes, RotateHalvesByOneView) {
  const ValueId x = Input({2, 3, 8});
  EXPECT_EQ(Check({Concat({Op("Neg", {Slice(x, 2, 4, 8)}), Slice(x, 2, 0, 4)}, 2)}), "View Mul");
}

TEST_F(Passes, LeaveHalvesThatAreOfTwoTensorsOrLieDifferently) {
  const ValueId x = Input({2, 3, 8}), y = Input({2, 3, 8});
  const auto turned = [&](ValueId first, ValueId second) {
    return Concat({Op("Neg", {first}), second}, 2);
  };
  EXPECT_THAT(Check({turned(Slice(x, 2, 4, 8), Slice(y, 2, 0, 4)),
                     turned(Slice(y, 2, 1, 8, 2), Slice(y, 2, 0, 4)),
                     turned(Slice(y, 2, 5, 8), Slice(y, 2, 0, 5))}),
              Not(HasSubstr("Mul")));
}

TEST_F(Passes, LeaveProjectionsThatHaveTheirOwnActivations) {
  const ValueId x = Input({2, 3});
  EXPECT_THAT(Check({Op("Mul", {Op("Sigmoid", {Dense(x, 4)}), Dense(x, 4)})}),
              Not(HasSubstr("View")));
}

}  // namespace
}  // namespace quern::passes
