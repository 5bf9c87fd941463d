// Ordinary networks go on flushing denormals. The conformance suite checks the results of the
// others.

#include "plugins/cpu_jit/denormals.h"

#include <gtest/gtest.h>

#include <vector>

#include "quern/ops.h"

namespace quern::cpu_jit {
namespace {

using Flags = std::vector<bool>;

class Denormals : public testing::Test {
 protected:
  ValueId Op(const char* op, const std::vector<ValueId>& inputs) {
    const ValueId output = graph_.AddValue({"", type_, nullptr});
    graph_.nodes.push_back({op, "", inputs, {output}, {}});
    return output;
  }
  ValueId Input() { return graph_.inputs.emplace_back(graph_.AddValue({"", type_, nullptr})); }
  ValueId Scalar(float number) {
    return graph_.AddValue({"", type_, MakeConstant(&number, sizeof(number))});
  }
  Flags KeepersOf(ValueId output) {
    graph_.outputs = {output};
    return FindNodesThatKeepDenormals(graph_);
  }

 private:
  const TensorType type_ = {Type::kFloat32, {1}};
  Graph graph_;
};

TEST_F(Denormals, AreKeptFromAnExponentialToItsLogarithm) {
  const ValueId p = Op(QUERN_OP_SIGMOID, {Op(QUERN_OP_MAT_MUL, {Input(), Input()})});
  EXPECT_EQ(KeepersOf(Op(QUERN_OP_LOG, {Op(QUERN_OP_MUL, {p, Input()})})),
            (Flags{false, true, true, false}));
}

TEST_F(Denormals, AreFlushedBeforeAnEpsilon) {
  const ValueId power = Op(QUERN_OP_MUL, {Input(), Input()});
  EXPECT_EQ(KeepersOf(Op(QUERN_OP_LOG, {Op(QUERN_OP_ADD, {power, Scalar(1e-8F)})})),
            (Flags{false, true, false}));
}

TEST_F(Denormals, AreKeptBeforeABoundThatIsNoLarger) {
  const ValueId power = Op(QUERN_OP_MUL, {Input(), Input()});
  EXPECT_EQ(KeepersOf(Op(QUERN_OP_LOG, {Op(QUERN_OP_MAX, {power, Scalar(-1)})})),
            (Flags{true, true, false}));
}

TEST_F(Denormals, AreFlushedInTheTermsOfALogSoftmax) {
  const ValueId x = Input();
  const ValueId powers = Op(QUERN_OP_EXP, {Op(QUERN_OP_SUB, {x, Op(QUERN_OP_REDUCE_MAX, {x})})});
  EXPECT_EQ(KeepersOf(Op(QUERN_OP_LOG, {Op(QUERN_OP_REDUCE_SUM, {powers})})),
            (Flags{false, false, false, true, false}));
}

TEST_F(Denormals, AreKeptOnlyByTheLastSoftmax) {
  const ValueId mixed = Op(QUERN_OP_MAT_MUL, {Op(QUERN_OP_SOFTMAX, {Input()}), Input()});
  EXPECT_EQ(KeepersOf(Op(QUERN_OP_VIEW, {Op(QUERN_OP_SOFTMAX, {mixed})})),
            (Flags{false, false, true, false}));
}

// As the bands of a large image are, and the classes that a caller asks for.
TEST_F(Denormals, AreKeptByASoftmaxThatLeavesInPieces) {
  const ValueId first = Op(QUERN_OP_SOFTMAX, {Input()}), second = Op(QUERN_OP_SOFTMAX, {Input()});
  EXPECT_EQ(KeepersOf(Op(QUERN_OP_GATHER, {Op(QUERN_OP_CONCAT, {first, second}), Input()})),
            (Flags{true, true, false, false}));
}

}  // namespace
}  // namespace quern::cpu_jit
