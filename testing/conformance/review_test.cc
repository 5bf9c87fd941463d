// A plugin declines the operators, attributes and types that it does not know. Each test takes an
// ordinary node of every operator, and changes one thing as a newer runtime might.

#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "base/ir/graph_abi.h"
#include "base/ir/operator_table.h"
#include "quern/composites.h"
#include "quern/ops.h"
#include "testing/conformance/reviewer.h"

namespace quern::conformance {
namespace {

using enum Type;

constexpr auto kNewType = static_cast<Type>(0x7e57);

Value Variable(const Shape& shape, Type type = kFloat32) { return {"", {type, shape}, nullptr}; }

Value Zeros(const Shape& shape, Type type = kFloat32) {
  const TensorType tensor = {type, shape};
  return {"", tensor, MakeConstant(std::vector<std::byte>(tensor.bytes()))};
}

Graph OneNode(std::string_view op, const std::vector<Value>& inputs,
              const std::vector<Value>& outputs, const Attributes& attributes = {}) {
  Graph graph;
  Node node = {std::string(op), "sample", {}, {}, attributes};
  for (const Value& input : inputs) {
    node.inputs.push_back(graph.AddValue(input));
    if (input.constant == nullptr) graph.inputs.push_back(node.inputs.back());
  }
  for (const Value& output : outputs) node.outputs.push_back(graph.AddValue(output));
  graph.outputs = node.outputs;
  graph.nodes.push_back(node);
  return graph;
}

Graph Elementwise(const OperatorSchema& schema) {
  const std::string_view op = schema.name;
  const bool is_logic = op == QUERN_OP_AND || op == QUERN_OP_OR || op == QUERN_OP_NOT;
  const auto values = [&](std::span<const TypeConstraint> constraints) {
    std::vector<Value> list;
    for (const TypeConstraint constraint : constraints) {
      const bool is_bool =
          is_logic || constraint == TypeConstraint::kBool || constraint == TypeConstraint::kAny;
      const Type other = constraint == TypeConstraint::kByte ? kUint8 : kFloat32;
      list.push_back(Variable({2, 8}, is_bool ? kBool : other));
    }
    return list;
  };
  return OneNode(op, values(schema.signature.inputs), values(schema.signature.outputs));
}

// Of one pixel.
Attributes Window(Attributes others) {
  return others.Set("strides", Shape{1, 1}).Set("dilations", Shape{1, 1}).Set("pads", Shape(4, 0));
}

Graph Recurrent(const char* op, int64_t gates, size_t activations, size_t states,
                Attributes attributes = {}) {
  std::vector inputs = {Variable({3, 2, 8}), Zeros({1, gates * 8, 8}), Zeros({1, gates * 8, 8}),
                        Zeros({1, gates * 8}), Variable({2}, kInt32)};
  std::vector outputs = {Variable({3, 2, 1, 8})};
  inputs.insert(inputs.end(), states, Variable({1, 2, 8}));
  outputs.insert(outputs.end(), states, Variable({1, 2, 8}));
  attributes.Set("direction", "forward")
      .Set("clip", 0.F)
      .Set("activation_kinds", Shape(activations, QUERN_ACTIVATION_TANH))
      .Set("activation_alpha", std::vector<float>(activations))
      .Set("activation_beta", std::vector<float>(activations));
  return OneNode(op, inputs, outputs, attributes);
}

Graph ProjectedLstm() {
  Graph graph = Recurrent(QUERN_OP_PROJECTED_LSTM, 4, 3, 2, {{"input_forget", 0}});
  graph.values[graph.inputs[0]].type.shape.back() *= 4;
  graph.nodes[0].inputs[1] = kNoValue;
  return graph;
}

std::vector<Graph> Samples() {
  const Value x = Variable({1, 4, 4, 8}), bits = Variable({1, 4, 4, 8}, kBits);
  const Value places = Variable({1, 4, 4, 8}, kInt64), pairs = Variable({4, 2});
  const Value list = Variable({4}, kInt64), count = Variable({}, kInt64);
  const Value bytes = Variable({1, 4, 4, 8}, kUint8);
  const Attributes rows = {{"axis", 1}}, channels = {{"axes", Shape{3}}};
  std::vector samples = {
      OneNode(QUERN_OP_CONV, {x, Zeros({8, 8, 1, 1})}, {x}, Window({{"group", 1}})),
      OneNode(QUERN_OP_MAX_POOL, {x}, {x}, Window({{"kernel_shape", Shape{1, 1}}})),
      OneNode(QUERN_OP_AVERAGE_POOL, {x}, {x},
              Window({{"kernel_shape", Shape{1, 1}}, {"count_include_pad", 0}})),
      OneNode(QUERN_OP_MAT_MUL, {x, Zeros({1, 1, 8, 8})}, {x}),
      OneNode(QUERN_OP_SOFTMAX, {x}, {x}, channels),
      OneNode(QUERN_OP_NORMALIZE, {x}, {x},
              {{"axes", Shape{3}}, {"epsilon", 1e-5F}, {"centered", 1}}),
      OneNode(QUERN_OP_RESHAPE, {x}, {Variable({16, 8})}),
      OneNode(QUERN_OP_VIEW, {x}, {Variable({8, 16})}, {{"offset", 0}, {"strides", Shape{1, 8}}}),
      OneNode(QUERN_OP_CONCAT, {x, x}, {Variable({1, 8, 4, 8})}, rows),
      OneNode(QUERN_OP_PAD, {x, Zeros({})}, {Variable({1, 5, 4, 8})},
              {{"pads", Shape{0, 1, 0, 0, 0, 0, 0, 0}}}),
      OneNode(QUERN_OP_GATHER, {x, Variable({4}, kInt32)}, {x}, rows),
      OneNode(QUERN_OP_RESAMPLE, {x, Zeros({4, 2}, kInt32), Zeros({4, 2})}, {x}, rows),
      OneNode(QUERN_OP_UPDATE_SLICE, {x, Variable({1, 1, 4, 8})}, {x}, {{"axis", 1}, {"start", 2}}),
      OneNode(QUERN_OP_MAX_POOL_INDICES, {x}, {places}, Window({{"kernel_shape", Shape{1, 1}}})),
      OneNode(QUERN_OP_ARG_EXTREME, {x}, {Variable({1, 4, 4, 1}, kInt64)},
              {{"axes", Shape{3}}, {"largest", 1}, {"last", 0}}),
      OneNode(QUERN_OP_ACCUMULATE, {x}, {x},
              {{"axes", Shape{3}}, {"product", 0}, {"exclusive", 0}, {"reverse", 0}}),
      OneNode(QUERN_OP_TOP_K, {x}, {x, places}, {{"axes", Shape{3}}, {"k", 8}, {"largest", 1}}),
      OneNode(QUERN_OP_BIT_CAST, {x}, {Variable({1, 4, 4, 8}, kInt32)}),
      OneNode(QUERN_OP_FLAT_INDEX, {Variable({4, 2}, kInt64)}, {list}, {{"extents", Shape{3, 5}}}),
      OneNode(QUERN_OP_SCATTER_ROWS, {pairs, list, pairs}, {pairs}, {{"reduction", "add"}}),
      OneNode(QUERN_OP_POOL_REGIONS, {x, pairs, pairs, list}, {Variable({4, 2, 2, 8})},
              {{"pooled_shape", Shape{2, 2}}, {"samples", 2}, {"max", 0}}),
      OneNode(QUERN_OP_NON_ZERO, {Variable({4}, kBool)}, {Variable({1, 4}, kInt64), count}),
      OneNode(QUERN_OP_SELECT_BOXES, {Variable({1, 8, 4}), Variable({1, 1, 8}), Variable({})},
              {Variable({8, 3}, kInt64), count}, {{"limit", 8}}),
      OneNode(QUERN_OP_DISTINCT_ROWS, {pairs}, {list, list, list, count}, {{"sorted", 1}}),
      OneNode(QUERN_OP_GATHER_ELEMENTS, {x, places}, {x}, rows),
      OneNode(QUERN_OP_SCATTER_ELEMENTS, {x, places, x}, {x}, {{"axis", 1}, {"reduction", "none"}}),
      OneNode(QUERN_OP_GRID_SAMPLE, {x, Variable({1, 4, 4, 2})}, {x},
              {{"mode", "linear"}, {"padding_mode", "zeros"}, {"align_corners", 0}}),
      OneNode(QUERN_OP_LITERAL, {}, {Variable({2}, kInt64)}, {{"values", Shape{3, 5}}}),
      OneNode(QUERN_OP_IOTA, {}, {Variable({8}, kInt64)}),
      OneNode(QUERN_OP_NOISE, {Variable({}, kInt64)}, {x}),
      OneNode(QUERN_OP_BINARIZE, {x, Zeros({8}), Zeros({8}, kBool)}, {bits}, {{"inclusive", 0}}),
      OneNode(QUERN_OP_BINARY_CONV, {bits, Zeros({8, 1, 1, 8}, kBits)}, {x},
              Window({{"pad_value", 0}})),
      OneNode(QUERN_OP_ATTENTION, {x, x, x}, {x},
              {{"scale", 1.F},
               {"softcap", 0.F},
               {"fill", 0.F},
               {"lower", -4},
               {"upper", 0},
               {"zero_empty_rows", 0}}),
      Recurrent(QUERN_OP_RNN, 1, 1, 1),
      Recurrent(QUERN_OP_GRU, 3, 2, 1, {{"linear_before_reset", 0}}),
      Recurrent(QUERN_OP_LSTM, 4, 3, 2, {{"input_forget", 0}}),
      ProjectedLstm(),
      OneNode(QUERN_OP_QUANTIZATION_OF, {x}, {Variable({1}), Variable({1})}),
      OneNode(QUERN_OP_INTEGER_CONV, {bytes, Zeros({8, 8, 1, 1}, kInt8), Zeros({1})}, {x},
              Window({{"group", 1}})),
      OneNode(QUERN_OP_INTEGER_MAT_MUL, {bytes, Zeros({8, 8}, kInt8), Zeros({1})}, {x}),
      OneNode(
          QUERN_OP_NARROW_MAT_MUL, {x, Zeros({8, 4}, kUint8), Zeros({8, 1})}, {x},
          {{"bits", 4}, {"block_size", 16}, {"zero", 8}, {"transposed", 0}, {"may_quantize", 0}}),
      OneNode(QUERN_OP_NARROW_CONV, {x, Zeros({8, 8, 1, 1}, kFloat16)}, {x},
              Window({{"group", 1}, {"zero", 0}})),
      OneNode(QUERN_OP_NARROW_GATHER, {list, Zeros({8, 2}, kInt8), Zeros({8, 1})}, {pairs},
              {{"bits", 8}, {"block_size", 2}, {"zero", 0}}),
      OneNode(QUERN_OP_FOURIER, {Variable({2, 8, 1})}, {Variable({2, 5, 2})},
              {{"bins", 5}, {"inverse", 0}}),
  };
  for (const char* op : {QUERN_OP_REDUCE_MAX, QUERN_OP_REDUCE_MEAN, QUERN_OP_REDUCE_MIN,
                         QUERN_OP_REDUCE_PRODUCT, QUERN_OP_REDUCE_SUM}) {
    samples.push_back(OneNode(op, {x}, {Variable({1, 4, 4, 1})}, channels));
  }
  for (const OperatorSchema& schema : OperatorSchemas()) {
    if (schema.family == Family::kElementwise) samples.push_back(Elementwise(schema));
  }
  return samples;
}

class Review : public ::testing::Test {
 protected:
  void SetUp() override {
    if (reviewer_ == nullptr) GTEST_SKIP() << "it needs the plugin's file, and its device";
  }

  bool Takes(const Graph& graph) const { return reviewer_->TakesAll(*ExportedGraph(graph).get()); }

 private:
  const std::unique_ptr<Reviewer> reviewer_ = OpenReviewer();
};

TEST_F(Review, HasASoundSampleOfEveryOperator) {
  const std::vector<Graph> samples = Samples();
  for (const OperatorSchema& schema : OperatorSchemas()) {
    const std::string_view op = schema.name;
    if (op == kTransposeOp || op == kSliceOp || op == kExpandOp) continue;  // No plugin sees these.
    const auto sample =
        std::ranges::find_if(samples, [&](const Graph& graph) { return graph.nodes[0].op == op; });
    ASSERT_NE(sample, samples.end()) << "there is no sample of " << op;
    EXPECT_EQ(SchemaViolation(*sample, sample->nodes[0]), "") << op;
  }
}

TEST_F(Review, DeclinesUnknownOperators) {
  for (Graph& graph : Samples()) {
    graph.nodes[0].op += "OfTheFuture";
    EXPECT_FALSE(Takes(graph)) << graph.nodes[0].op;
  }
}

TEST_F(Review, DeclinesUnknownAttributes) {
  for (Graph& graph : Samples()) {
    graph.nodes[0].attributes.Set("of_the_future", 1);
    EXPECT_FALSE(Takes(graph)) << graph.nodes[0].op << " was taken with an unknown attribute";
  }
}

// Only where quern/ops.h leaves a type open: a plugin may rely on what that promises.
TEST_F(Review, DeclinesUnknownTypes) {
  for (const TypeConstraint open :
       {TypeConstraint::kT, TypeConstraint::kAny, TypeConstraint::kIndex}) {
    for (Graph& graph : Samples()) {
      const Node& node = graph.nodes[0];
      bool changed = false;
      const auto change = [&](std::span<const ValueId> values,
                              std::span<const TypeConstraint> constraints) {
        for (size_t i = 0; i < values.size(); ++i) {
          if (values[i] == kNoValue) continue;
          if (constraints[std::min(i, constraints.size() - 1)] != open) continue;
          graph.values[values[i]].type.element = kNewType;
          changed = true;
        }
      };
      change(node.inputs, FindSchema(node.op)->signature.inputs);
      change(node.outputs, FindSchema(node.op)->signature.outputs);
      EXPECT_FALSE(changed && Takes(graph)) << node.op << " was taken with an unknown type";
    }
  }
}

}  // namespace
}  // namespace quern::conformance
