#include "runtime/compiler/passes/test_network.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "quern/ops.h"
#include "runtime/compiler/passes/passes.h"
#include "runtime/reference/evaluator.h"

namespace quern::passes {
namespace {

std::span<const float> AsFloats(const std::vector<std::byte>& bytes) {
  return {reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)};
}

void ExpectClose(std::span<const float> found, std::span<const float> expected, float tolerance) {
  ASSERT_EQ(found.size(), expected.size());
  float largest = 0;
  for (const float number : expected) {
    if (std::isfinite(number)) largest = std::max(largest, std::abs(number));
  }
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] == expected[i] || (std::isnan(found[i]) && std::isnan(expected[i]))) continue;
    ASSERT_NEAR(found[i], expected[i], tolerance * largest) << "at " << i;
  }
}

// The static graph for these values of the variables, with its composites decomposed.
Graph At(const Graph& graph, Variables variables) {
  Builder builder;
  std::map<ValueId, ValueId> ids = {{kNoValue, kNoValue}};
  for (const ValueId input : graph.inputs) {
    ids[input] = builder.AddInput("x", graph.type(input).At(variables)).value();
  }
  const auto renumbered = [&](std::vector<ValueId> values) {
    for (ValueId& id : values) {
      if (!ids.contains(id)) {
        ids[id] =
            builder.AddConstant({"w", graph.type(id).At(variables), graph.constant(id)}).value();
      }
      id = ids[id];
    }
    return values;
  };
  for (const Node& node : graph.nodes) {
    const TensorType type = graph.type(node.outputs[0]).At(variables);
    Attributes attributes = node.attributes.At(variables);
    attributes.Set("shape", type.shape).Set("to", static_cast<int64_t>(type.element));
    const std::vector<ValueId> outputs =
        builder.Emit(node.op, renumbered(node.inputs), attributes, node.outputs.size()).value();
    EXPECT_EQ(builder.graph().type(outputs[0]).hint(), type) << node.op;
    for (size_t i = 0; i < outputs.size(); ++i) ids[node.outputs[i]] = outputs[i];
  }
  std::vector<ValueId> outputs = renumbered(graph.outputs);
  return std::move(builder).Finish(std::move(outputs));
}

}  // namespace

bool TestNetwork::Admits(const Shape& given) const {
  Symbols::Values values;
  return symbols_.Derive(given.data(), values) == nullptr;
}

int64_t TestNetwork::Pick(int64_t low, int64_t high) {
  return std::uniform_int_distribution(low, high)(random_);
}

std::vector<float> TestNetwork::Draw(int64_t count) {
  std::vector<float> numbers(count);
  for (float& number : numbers) number = static_cast<float>(Pick(-8, 8)) / 4;
  return numbers;
}

ValueId TestNetwork::Input(const Extents& shape, Type element) {
  return builder_.AddInput("x", {element, shape}).value();
}

ValueId TestNetwork::Input(const Shape& shape, std::vector<float> elements) {
  const ValueId input = Input(shape);
  given_elements_[input] = std::move(elements);
  return input;
}

ValueId TestNetwork::Constant(const Shape& shape, const std::vector<float>& elements) {
  const TensorType type = {Type::kFloat32, shape};
  return builder_.AddConstant({"w", type, MakeConstant(elements.data(), type.bytes())}).value();
}

ValueId TestNetwork::Ints(const Extents& numbers) {
  return builder_.AddShapeTensor("i", {Type::kInt64, {std::ssize(numbers)}}, numbers).value();
}

ValueId TestNetwork::Op(std::string_view op, const std::vector<ValueId>& inputs,
                        const Attributes& attributes) {
  return builder_.Emit(op, inputs, attributes).value()[0];
}

ValueId TestNetwork::Conv(ValueId x, int64_t channels, int64_t side, int64_t pad) {
  const size_t rank = shape(x).size();
  Shape weights = {channels, shape(x)[1]};
  weights.resize(rank, side);
  return Op("Conv", {x, Constant(weights), Constant({channels})},
            {{"pads", Shape(2 * (rank - 2), pad)}});
}

ValueId TestNetwork::BatchNorm(ValueId x) {
  const Shape channels = {shape(x)[1]};
  const ValueId variance = Op("Add", {Op("Abs", {Constant(channels)}), Scalar(0.3F)});
  return Op("BatchNormalization",
            {x, Constant(channels), Constant(channels), Constant(channels), variance});
}

ValueId TestNetwork::MaxPool(ValueId x) {
  return Op("MaxPool", {x}, {{"kernel_shape", Shape{2, 2}}, {"strides", Shape{2, 2}}});
}

ValueId TestNetwork::Dense(ValueId x, int64_t channels) {
  return Op("Add",
            {Op("MatMul", {x, Constant({shape(x).back(), channels})}), Constant({channels})});
}

ValueId TestNetwork::Slice(ValueId x, int64_t axis, Extent start, Extent end, int64_t step) {
  return Op("Slice", {x, Ints({start}), Ints({end}), Ints({axis}), Ints({step})});
}

std::vector<std::byte> TestNetwork::DrawInput(ValueId input, Variables variables) {
  const TensorType type = original_.type(input).At(variables);
  std::vector<std::byte> bytes(type.bytes());
  if (type.element == Type::kBool) {
    for (std::byte& flag : bytes) flag = static_cast<std::byte>(Pick(0, 1));
  } else if (!bytes.empty()) {
    const auto given = given_elements_.find(input);
    const std::vector<float> numbers =
        given != given_elements_.end() ? given->second : Draw(type.count());
    std::memcpy(bytes.data(), numbers.data(), bytes.size());
  }
  return bytes;
}

void TestNetwork::Compare(const Graph& legal, Variables variables, float tolerance) {
  std::vector<std::vector<std::byte>> elements;
  std::vector<const void*> inputs;
  inputs.reserve(original_.inputs.size());
  for (const ValueId input : original_.inputs) {
    inputs.push_back(elements.emplace_back(DrawInput(input, variables)).data());
  }
  const auto evaluate = [&](const Graph& graph) {
    return Evaluate(hints_.empty() && !takes_ ? graph : At(graph, variables), inputs).value();
  };
  const auto expected = evaluate(original_);
  for (const Graph* graph : {&legal, &optimised()}) {
    const auto found = evaluate(*graph);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_EQ(graph->type(graph->outputs[i]), original_.type(original_.outputs[i]));
      ExpectClose(AsFloats(found[i]), AsFloats(expected[i]), tolerance);
    }
    for (const Node& node : graph->nodes) {
      EXPECT_TRUE(node.op != kTransposeOp && node.op != kSliceOp && node.op != kExpandOp);
    }
  }
}

void TestNetwork::OnlyOptimise(const std::vector<ValueId>& outputs) {
  original_ = std::move(builder_).Finish(outputs);
  const auto free = std::ranges::count_if(variables_, &Extent::varies);
  optimised_ = Optimise(original_, takes_).value();
  EXPECT_EQ(std::ranges::count_if(variables_, &Extent::varies), free);
  if (rewrite_) optimised_ = rewrite_(std::move(optimised_));
}

std::string TestNetwork::Check(const std::vector<ValueId>& outputs, float tolerance) {
  OnlyOptimise(outputs);
  const Graph legal = Legalise(original_).value();
  EXPECT_TRUE(Admits(hints_));
  Shape given = hints_;
  for (int tries = hints_.empty() ? 1 : 5; tries > 0; --tries) {
    SCOPED_TRACE(absl::StrJoin(given, ", "));
    Symbols::Values values;
    if (symbols_.Derive(given.data(), values) == nullptr) Compare(legal, values, tolerance);
    for (size_t i = 0; i < given.size(); ++i) {
      given[i] = variables_[i].varies() ? Pick(2, 2 * hints_[i] + 1) : hints_[i];
    }
  }
  std::vector<std::string_view> ops;
  for (const Node& node : optimised_.nodes) {
    if (node.op != QUERN_OP_RESHAPE) ops.push_back(absl::StripPrefix(node.op, "ChannelsLast"));
  }
  return absl::StrJoin(ops, " ");
}

}  // namespace quern::passes
