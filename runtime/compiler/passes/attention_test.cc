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
  explicit SpelledAttention(int64_t tokens) : tokens_(tokens) {}

  ValueId Heads(int64_t count) { return Unfilled({Type::kFloat32, {2, count, tokens_, 8}}); }
  ValueId Padding() { return Unfilled({Type::kBool, {2, 1, 1, tokens_}}); }

  // As PyTorch's exporters write is_causal.
  ValueId Triangle() {
    const ValueId ones = Op("Expand", {Scalar(1), Ints({tokens_, tokens_})});
    return Op("Not", {Op("Equal", {Op("Trilu", {ones}, {{"upper", 0}}), Scalar(0)})});
  }

  // As Hugging Face's models write it: key + `offset` <= query.
  ValueId Positions(int64_t offset) {
    const auto range = [&](int64_t start) {
      return Op("Range", {Ints({start}), Ints({start + tokens_}), Ints({1})});
    };
    return Op("LessOrEqual", {range(offset), Reshape(range(0), {tokens_, 1})});
  }

  ValueId AsBias(ValueId shown, float hidden) {
    return Op("Where", {shown, Scalar(0), Scalar(hidden)});
  }

  ValueId Attend(ValueId k, ValueId v, const std::function<ValueId(ValueId)>& adjust) {
    const ValueId scores = Op("MatMul", {Heads(4), Transpose(k, {0, 1, 3, 2})});
    return Op("MatMul", {Op("Softmax", {adjust(Op("Div", {scores, Scalar(4)}))}), v});
  }

  const Node& Raise(ValueId result) {
    graph = WithComposites({result});
    EXPECT_EQ(std::ranges::count(graph.nodes, QUERN_OP_SOFTMAX, &Node::op), 0);
    return graph.nodes.at(std::ranges::find(graph.nodes, QUERN_OP_ATTENTION, &Node::op) -
                          graph.nodes.begin());
  }

  const Node& RaiseWithBias(ValueId bias) {
    return Raise(Attend(Heads(4), Heads(4), [&](ValueId s) { return Op("Add", {s, bias}); }));
  }

  bool StoresAMatrix() const {
    return std::ranges::any_of(
        graph.values, [&](const Value& value) { return value.type.count() >= tokens_ * tokens_; });
  }

  Graph graph;

 private:
  int64_t tokens_;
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
  EXPECT_EQ(net.graph.shape(node.inputs[kBias]), (Shape{2, 1, 1, GetParam()}));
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

TEST(RaiseAttention, SharesHeadsThatAreRepeated) {
  SpelledAttention net(5);
  const auto repeated = [&] {
    const ValueId split = net.Reshape(net.Heads(2), {2, 2, 1, 5, 8});
    return net.Reshape(net.Op("Expand", {split, net.Ints({2, 2, 2, 5, 8})}), {2, 4, 5, 8});
  };
  const Node& node = net.Raise(net.Attend(repeated(), repeated(), std::identity()));
  EXPECT_EQ(net.graph.shape(node.inputs[kKeys]), (Shape{2, 2, 5, 8}));
  EXPECT_EQ(net.graph.nodes.size(), 1);
}

TEST(RaiseAttention, LeavesTheNodesForATargetThatDeclinesIt) {
  TestNetwork net;
  const ValueId scores = net.Op("MatMul", {net.Input({2, 5, 4}), net.Input({2, 4, 6})});
  EXPECT_EQ(net.Check({net.Op("MatMul", {net.Op("Softmax", {scores}), net.Input({2, 6, 3})})}),
            "MatMul SoftmaxOver MatMul");
}

}  // namespace
}  // namespace quern::passes
