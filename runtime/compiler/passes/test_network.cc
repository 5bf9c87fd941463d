#include "runtime/compiler/passes/test_network.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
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

}  // namespace

int64_t TestNetwork::Pick(int64_t low, int64_t high) {
  return std::uniform_int_distribution(low, high)(random_);
}

std::vector<float> TestNetwork::Draw(int64_t count) {
  std::vector<float> numbers(count);
  for (float& number : numbers) number = static_cast<float>(Pick(-8, 8)) / 4;
  return numbers;
}

ValueId TestNetwork::Input(const Shape& shape, std::vector<float> elements) {
  inputs_.push_back(std::move(elements));
  return builder_.AddInput("x", {Type::kFloat32, shape}).value();
}

ValueId TestNetwork::Constant(const Shape& shape, const std::vector<float>& elements) {
  const TensorType type = {Type::kFloat32, shape};
  return builder_.AddConstant({"w", type, MakeConstant(elements.data(), type.bytes())}).value();
}

ValueId TestNetwork::Ints(const Shape& numbers) {
  const TensorType type = {Type::kInt64, {std::ssize(numbers)}};
  return builder_.AddConstant({"i", type, MakeConstant(numbers.data(), type.bytes())}).value();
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

ValueId TestNetwork::Slice(ValueId x, int64_t axis, int64_t start, int64_t end, int64_t step) {
  return Op("Slice", {x, Ints({start}), Ints({end}), Ints({axis}), Ints({step})});
}

Graph TestNetwork::WithComposites(const std::vector<ValueId>& outputs) {
  return Optimise(std::move(builder_).Finish(outputs), [](const Graph&) { return true; }).value();
}

std::string TestNetwork::Check(const std::vector<ValueId>& outputs, float tolerance) {
  const Graph original = std::move(builder_).Finish(outputs);
  std::vector<const void*> inputs;
  inputs.reserve(inputs_.size());
  for (const std::vector<float>& input : inputs_) inputs.push_back(input.data());
  const auto expected = Evaluate(original, inputs).value();

  const Graph legal = Legalise(original).value();
  optimised_ = Optimise(original).value();
  for (const Graph* graph : {&legal, &optimised()}) {
    const auto found = Evaluate(*graph, inputs).value();
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_EQ(graph->type(graph->outputs[i]), original.type(outputs[i]));
      ExpectClose(AsFloats(found[i]), AsFloats(expected[i]), tolerance);
    }
    for (const Node& node : graph->nodes) {
      EXPECT_TRUE(node.op != kTransposeOp && node.op != kSliceOp && node.op != kExpandOp);
    }
  }
  std::vector<std::string_view> ops;
  for (const Node& node : optimised_.nodes) {
    if (node.op != QUERN_OP_RESHAPE) ops.push_back(absl::StripPrefix(node.op, "ChannelsLast"));
  }
  return absl::StrJoin(ops, " ");
}

}  // namespace quern::passes
