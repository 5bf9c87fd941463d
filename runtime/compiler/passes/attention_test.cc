#include "runtime/compiler/composites/attention.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <limits>

#include "quern/composites.h"
#include "quern/ops.h"
#include "runtime/compiler/passes/test_network.h"

namespace quern::passes {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kLowest = std::numeric_limits<float>::lowest();

class SpelledAttention : public TestNetwork {
 public:
  explicit SpelledAttention(int64_t tokens) : queries(tokens) { TakeComposites(); }

  // The batch, the queries and the past vary; but one query, as a decoder has it, does not.
  explicit SpelledAttention(const Shape& hints)
      : TestNetwork(1, hints),
        batch(variables()[0]),
        queries(hints[1] == 1 ? Extent(1) : variables()[1]),
        past(variables()[2]) {
    TakeComposites();
  }

  Extent keys() const { return past + queries; }
  ValueId Heads(int64_t count) { return Input({batch, count, keys(), 8}); }
  ValueId Padding() { return Input({batch, 1, 1, keys()}, Type::kBool); }
  ValueId Range(Extent start, Extent count) {
    return Op("Range", {Ints({start}), Ints({start + count}), Ints({1})});
  }

  // As PyTorch's exporters write is_causal.
  ValueId Triangle() { return Triangle(queries, keys(), past); }
  ValueId Triangle(Extent rows, Extent columns, Extent diagonal) {
    const ValueId ones = Op("Expand", {Scalar(1), Ints({rows, columns})});
    const ValueId triangle = Op("Trilu", {ones, Ints({diagonal})}, {{"upper", 0}});
    return Op("Not", {Op("Equal", {triangle, Scalar(0)})});
  }

  // As Hugging Face's models write it: key + `offset` <= query.
  ValueId Positions(int64_t offset) {
    return Op("LessOrEqual", {Range(offset, keys()), Reshape(Range(past, queries), {queries, 1})});
  }

  ValueId AsBias(ValueId shown, float hidden) {
    return Op("Where", {shown, Scalar(0), Scalar(hidden)});
  }

  ValueId Attend(ValueId k, ValueId v, const std::function<ValueId(ValueId)>& adjust) {
    const ValueId scores =
        Op("MatMul", {Input({batch, 4, queries, 8}), Transpose(k, {0, 1, 3, 2})});
    return Op("MatMul", {Op("Softmax", {adjust(Op("Div", {scores, Scalar(4)}))}), v});
  }

  const Node& Raise(ValueId result) {
    if (queries.hint() < 200) {
      Check({result});
    } else {
      OnlyOptimise({result});
    }
    const Graph& graph = optimised();
    EXPECT_EQ(std::ranges::count(graph.nodes, QUERN_OP_SOFTMAX, &Node::op), 0);
    return graph.nodes.at(std::ranges::find(graph.nodes, QUERN_OP_ATTENTION, &Node::op) -
                          graph.nodes.begin());
  }

  const Node& RaiseWithBias(ValueId bias) {
    return Raise(Attend(Heads(4), Heads(4), [&](ValueId s) { return Op("Add", {s, bias}); }));
  }

  bool StoresAMatrix() const {
    return std::ranges::any_of(optimised().values, [&](const Value& value) {
      const Extent count = value.type.count(), matrix = queries * keys();
      return matrix.varies() ? Divides(matrix, count) : count >= matrix;
    });
  }

  Extent batch = 2, queries, past = 0;
};

// The mask is a resident constant, a lazy one, and too large to be folded.
class CausalMask : public testing::TestWithParam<int64_t> {};
INSTANTIATE_TEST_SUITE_P(Tokens, CausalMask, testing::Values(65, 300, 16384));

TEST_P(CausalMask, OfATriangleIsNotStored) {
  for (const float hidden : {-kInfinity, kLowest}) {
    SpelledAttention net(GetParam());
    const Node& node = net.RaiseWithBias(net.AsBias(net.Triangle(), hidden));
    EXPECT_EQ(node.attributes.Int("upper"), 0);
    EXPECT_EQ(node.attributes.Float("scale"), 0.25F);
    EXPECT_FALSE(net.StoresAMatrix());
  }
}

TEST_P(CausalMask, WithAWindowAndPaddingLeavesOnlyThePadding) {
  SpelledAttention net(GetParam());
  const ValueId band = net.Op("And", {net.Positions(0), net.Op("Not", {net.Positions(10)})});
  const Node& node =
      net.RaiseWithBias(net.AsBias(net.Op("And", {band, net.Padding()}), -kInfinity));
  EXPECT_EQ(node.attributes.Int("lower"), -9);
  EXPECT_EQ(node.attributes.Int("upper"), 0);
  EXPECT_EQ(net.optimised().shape(node.inputs[kBias]), (Shape{2, 1, 1, GetParam()}));
  EXPECT_FALSE(net.StoresAMatrix());
}

TEST_P(CausalMask, ThatReplacesScoresIsNotStored) {
  SpelledAttention net(GetParam());
  const Node& node = net.Raise(net.Attend(net.Heads(4), net.Heads(4), [&](ValueId scores) {
    return net.Op("Where", {net.Op("Not", {net.Triangle()}), net.Scalar(-1e9F), scores});
  }));
  EXPECT_EQ(node.attributes.Int("upper"), 0);
  EXPECT_FALSE(net.StoresAMatrix());
}

// A query whose keys are all hidden by a finite number weighs them evenly, the later ones too.
TEST(RaiseAttention, KeepsAFiniteMaskThatMayHideAWholeRow) {
  SpelledAttention padded(20), strict(20);
  const ValueId shown = padded.Op("And", {padded.Positions(0), padded.Padding()});
  for (const Node* node : {&padded.RaiseWithBias(padded.AsBias(shown, kLowest)),
                           &strict.RaiseWithBias(strict.AsBias(strict.Positions(1), kLowest))}) {
    EXPECT_EQ(node->attributes.Int("upper"), kFarthestDiagonal);
    EXPECT_NE(node->inputs[kBias], kNoValue);
  }
}

TEST(RaiseAttention, GivesTheMeanToQueriesThatAFiniteMaskShowsNoKey) {
  SpelledAttention net(130);
  const ValueId shown = net.Op("And", {net.Positions(0), net.Padding()});
  EXPECT_EQ(net.RaiseWithBias(net.AsBias(shown, kLowest)).attributes.Int("upper"), 0);
  EXPECT_FALSE(net.StoresAMatrix());
}

// The hints of the batch, the queries and the past.
class VaryingMask : public testing::TestWithParam<Shape> {
 protected:
  static void ExpectCausal(const SpelledAttention& net, const Node& node) {
    EXPECT_TRUE(node.attributes.ExtentOf("upper") ==
                (net.queries == 1 ? Extent(kFarthestDiagonal) : net.past));
    EXPECT_TRUE(net.queries == 1 || !net.StoresAMatrix());
    EXPECT_TRUE(net.Admits({2, 2, 2}) && net.Admits({9, 30, 3}) && net.Admits({3, 3, 30}));
  }
};
INSTANTIATE_TEST_SUITE_P(Hints, VaryingMask,
                         testing::Values(Shape{4, 4, 4}, Shape{2, 8, 2}, Shape{2, 1, 7}));

TEST_P(VaryingMask, OfATriangleIsNotStored) {
  for (const float hidden : {-kInfinity, kLowest}) {
    SpelledAttention net(GetParam());
    const Node& node = net.RaiseWithBias(net.AsBias(net.Triangle(), hidden));
    ExpectCausal(net, node);
    EXPECT_EQ(node.inputs[kBias], kNoValue);
  }
}

TEST_P(VaryingMask, ThatIsSlicedFromAConstantIsNotStored) {
  SpelledAttention net(GetParam());
  const ValueId rows = net.Slice(net.Triangle(40, 40, 0), 0, net.past, net.keys());
  const Node& node = net.Raise(net.Attend(net.Heads(4), net.Heads(4), [&](ValueId scores) {
    return net.Op("Where", {net.Slice(rows, 1, 0, net.keys()), scores, net.Scalar(kLowest)});
  }));
  ExpectCausal(net, node);
  EXPECT_EQ(node.inputs[kMask], kNoValue);
}

TEST_P(VaryingMask, WithAWindowLeavesOnlyThePadding) {
  SpelledAttention net(GetParam());
  const ValueId band = net.Op("And", {net.Positions(0), net.Op("Not", {net.Positions(4)})});
  const Node& node =
      net.RaiseWithBias(net.AsBias(net.Op("And", {band, net.Padding()}), -kInfinity));
  ExpectCausal(net, node);
  EXPECT_TRUE(node.attributes.ExtentOf("lower") == net.past - 3);
}

// Half of the keys are padding, so some queries see none.
TEST_P(VaryingMask, ThatIsFiniteLeavesOnlyThePadding) {
  for (const bool replaces : {false, true}) {
    SpelledAttention net(GetParam());
    const ValueId shown = net.Op("And", {net.Positions(0), net.Padding()});
    const auto shared = [&] {
      const ValueId split = net.Op("Unsqueeze", {net.Heads(2), net.Ints({2})});
      return net.Reshape(net.Op("Expand", {split, net.Ints({2, 1, 1})}), {0, 4, -1, 8});
    };
    ExpectCausal(net, net.Raise(net.Attend(shared(), shared(), [&](ValueId scores) {
      return replaces ? net.Op("Where", {shown, scores, net.Scalar(-1e9F)})
                      : net.Op("Add", {scores, net.AsBias(shown, kLowest)});
    })));
  }
}

// As Hugging Face's encoders write it.
TEST_P(VaryingMask, OfPaddingAloneIsNeitherGatheredNorRepeated) {
  SpelledAttention net(GetParam());
  const auto coordinate = [&](Extent count, const Extents& along) {
    return net.Op("Expand", {net.Reshape(net.Range(0, count), along),
                             net.Ints({net.batch, 1, 1, net.keys(), 1})});
  };
  const ValueId tuples =
      net.Op("Concat", {coordinate(net.batch, {-1, 1, 1, 1, 1}), coordinate(net.keys(), {-1, 1})},
             {{"axis", -1}});
  const ValueId padding =
      net.Op("GatherND", {net.Input({net.batch, net.keys()}, Type::kBool), tuples});
  const ValueId all =
      net.Op("LessOrEqual", {net.Ints({0}), net.Reshape(net.Range(0, net.queries), {-1, 1})});
  const ValueId shown = net.Op(
      "Expand", {net.Op("And", {all, padding}), net.Ints({net.batch, 1, net.queries, net.keys()})});
  const Node& node = net.RaiseWithBias(net.AsBias(shown, kLowest));
  EXPECT_TRUE(net.optimised().shape(node.inputs[kBias]) == (Extents{net.batch, 1, 1, net.keys()}));
  EXPECT_EQ(std::ranges::count(net.optimised().nodes, QUERN_OP_IOTA, &Node::op), 0);
}

TEST(RaiseAttention, TakesTheBatchOutOfHeadsThatVary) {
  SpelledAttention net(Shape{4, 4, 4});
  const auto matrices = [&](Extent m, Extent n) { return net.Input({net.batch * 4, m, n}); };
  const ValueId scores = net.Op("MatMul", {matrices(net.queries, 8), matrices(8, net.keys())});
  const Node& node =
      net.Raise(net.Op("MatMul", {net.Op("Softmax", {scores}), matrices(net.keys(), 8)}));
  EXPECT_TRUE(net.optimised().shape(node.outputs[0]) == (Extents{net.batch, 4, net.queries, 8}));
}

TEST(RaiseAttention, SharesHeadsThatAreRepeated) {
  SpelledAttention net(5);
  const auto repeated = [&] {
    const ValueId split = net.Reshape(net.Heads(2), {2, 2, 1, 5, 8});
    return net.Reshape(net.Op("Expand", {split, net.Ints({2, 2, 2, 5, 8})}), {2, 4, 5, 8});
  };
  const Node& node = net.Raise(net.Attend(repeated(), repeated(), std::identity()));
  EXPECT_EQ(net.optimised().shape(node.inputs[kKeys]), (Shape{2, 2, 5, 8}));
  EXPECT_EQ(net.optimised().nodes.size(), 1);
}

TEST(RaiseAttention, LeavesTheNodesForATargetThatDeclinesIt) {
  TestNetwork net;
  const ValueId scores = net.Op("MatMul", {net.Input({2, 5, 4}), net.Input({2, 4, 6})});
  EXPECT_EQ(net.Check({net.Op("MatMul", {net.Op("Softmax", {scores}), net.Input({2, 6, 3})})}),
            "MatMul SoftmaxOver MatMul");
}

}  // namespace
}  // namespace quern::passes
