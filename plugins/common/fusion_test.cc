// What is fused and what moves nothing. The conformance suite checks that the results stay right.

#include "plugins/common/fusion.h"

#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "base/ir/symbols.h"
#include "plugins/common/in_place.h"
#include "quern/ops.h"

namespace quern {
namespace {

using Texts = std::vector<std::string>;

class Fusion : public testing::Test, public FusionRules {
 protected:
  bool TakesEpilogue(const Node& anchor, const Expression& /*expression*/) const override {
    return anchor.op == QUERN_OP_MAT_MUL;
  }
  bool ReadsStrided(const Node& node, size_t /*input*/, const Operand& /*operand*/) const override {
    return node.op != QUERN_OP_SOFTMAX;
  }

  ValueId Input(const Extents& shape = {4, 6}) {
    return graph.inputs.emplace_back(graph.AddValue({"", {Type::kFloat32, shape}, nullptr}));
  }

  ValueId Op(const char* op, std::vector<ValueId> inputs, const Extents& shape = {4, 6},
             Attributes attributes = {}) {
    const ValueId output = graph.AddValue({"", {Type::kFloat32, shape}, nullptr});
    graph.nodes.push_back({op, "", std::move(inputs), {output}, std::move(attributes)});
    return output;
  }

  ValueId MatMul() { return Op(QUERN_OP_MAT_MUL, {Input({4, 3}), Input({3, 6})}); }
  ValueId Transposed(ValueId x) {
    return Op(QUERN_OP_VIEW, {x}, {6, 4}, {{"offset", int64_t{0}}, {"strides", Shape{1, 6}}});
  }

  // Such as {"MatMul+Relu", "Add"}.
  Texts Steps(std::vector<ValueId> outputs) {
    graph.outputs = std::move(outputs);
    groups = Fuse(graph, *this).value();
    WriteInPlace(graph, [](const Group& /*group*/) { return true; }, groups);
    Texts steps;
    for (const Group& group : groups) {
      std::string& text = steps.emplace_back();
      for (const int node : group.nodes) text += (text.empty() ? "" : "+") + graph.nodes[node].op;
    }
    return steps;
  }

  Graph graph;
  std::vector<Group> groups;
};

TEST_F(Fusion, BiasResidualAndActivationJoinTheProduct) {
  const ValueId biased = Op(QUERN_OP_ADD, {MatMul(), Input({1, 6})});
  const ValueId sum = Op(QUERN_OP_ADD, {Input(), biased});
  const ValueId silu = Op(QUERN_OP_MUL, {sum, Op(QUERN_OP_SIGMOID, {sum})});
  ASSERT_EQ(Steps({silu}), Texts{"MatMul+Add+Add+Sigmoid+Mul"});
  EXPECT_EQ(groups[0].expression.operands[0].strides, (Extents{0, 1}));
}

TEST_F(Fusion, AValueThatOthersNeedEndsItsGroup) {
  const ValueId shared = Op(QUERN_OP_RELU, {MatMul()});
  const ValueId shown = Op(QUERN_OP_EXP, {shared});
  EXPECT_EQ(Steps({shown, Op(QUERN_OP_NEG, {shown}), Op(QUERN_OP_TANH, {shared})}),
            (Texts{"MatMul+Relu", "Exp", "Neg", "Tanh"}));
}

TEST_F(Fusion, AnExpressionStopsAtItsLimitOfOperands) {
  max_operands = 3;
  ValueId sum = Input();
  for (int i = 0; i < 4; ++i) sum = Op(QUERN_OP_ADD, {sum, Input()});
  EXPECT_EQ(Steps({sum}), (Texts{"Add+Add", "Add+Add"}));
}

TEST_F(Fusion, ReadersLookThroughViewsIfTheyCan) {
  const ValueId x = Input();
  const ValueId product = Op(QUERN_OP_MAT_MUL, {x, Transposed(x)}, {4, 4});
  ASSERT_EQ(Steps({product, Op(QUERN_OP_SOFTMAX, {Transposed(x)}, {6, 4})}),
            (Texts{"MatMul", "View", "SoftmaxOver"}));
  EXPECT_EQ(groups[0].inputs[1], (Operand{x, {6, 4}, {1, 6}}));
}

TEST_F(Fusion, ATranspositionBecomesItsWritersStrides) {
  const ValueId output = Transposed(MatMul());
  ASSERT_EQ(Steps({output}), Texts{"MatMul+View"});
  EXPECT_EQ(groups[0].destination, (Operand{output, {4, 6}, {1, 4}}));
}

TEST_F(Fusion, ResultsAreWrittenIntoTheirConcatenation) {
  const ValueId joined = Op(QUERN_OP_CONCAT, {Input(), MatMul()}, {4, 12}, {{"axis", int64_t{1}}});
  ASSERT_EQ(Steps({joined}), (Texts{"MatMul", "Concat"}));
  EXPECT_EQ(groups[0].destination, (Operand{joined, {4, 6}, {12, 1}, 6}));
}

TEST_F(Fusion, ExtentsThatVaryStayFree) {
  Symbols symbols(Shape{4, 6});
  const Extent m = symbols.Given(0), n = symbols.Given(1);
  const ValueId product = Op(QUERN_OP_MAT_MUL, {Input({m, 3}), Input({3, n})}, {m, n});
  const ValueId biased = Op(QUERN_OP_ADD, {product, Input({1, n})}, {m, n});
  const ValueId joined =
      Op(QUERN_OP_CONCAT, {Input({m, m}), biased}, {m, m + n}, {{"axis", int64_t{1}}});
  ASSERT_EQ(Steps({joined}), (Texts{"MatMul+Add", "Concat"}));
  EXPECT_EQ(groups[0].destination, (Operand{joined, {m, n}, {m + n, 1}, m}));

  symbols.Seal();
  Symbols::Values values;
  EXPECT_EQ(symbols.Derive(Shape{50, 2}.data(), values), nullptr);
  EXPECT_EQ(symbols.Derive(Shape{2, 50}.data(), values), nullptr);
}

TEST(Operand, IsNotDenseByAnAccidentOfTheHints) {
  Symbols symbols(Shape{6, 6});
  const Extent m = symbols.Given(0), n = symbols.Given(1);
  EXPECT_TRUE((Operand{0, {m, n}, {n, 1}}).IsDense());
  EXPECT_FALSE((Operand{0, {m, n}, {m, 1}}).IsDense());
  EXPECT_FALSE((Operand{0, {m, n}, {6, 1}}).IsDense());
}

TEST(Operand, HasStridesInAnotherShapeWhereItsElementsLieEvenly) {
  const Operand rows_apart = {0, {2, 3, 4}, {100, 4, 1}};
  EXPECT_EQ(rows_apart.StridesAs({2, 12}), (Extents{100, 1}));
  EXPECT_EQ(rows_apart.StridesAs({2, 2, 6}), (Extents{100, 6, 1}));
  EXPECT_EQ(rows_apart.StridesAs({6, 4}), std::nullopt);

  const Operand bias = {0, {2, 3, 4}, {0, 0, 1}};
  EXPECT_EQ(bias.StridesAs({6, 4}), (Extents{0, 1}));
  EXPECT_EQ(bias.StridesAs({24}), std::nullopt);
}

}  // namespace
}  // namespace quern
