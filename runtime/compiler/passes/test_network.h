// Builds a graph with random weights, and compares what the passes make of it with the original.

#ifndef QUERN_RUNTIME_COMPILER_PASSES_TEST_NETWORK_H_
#define QUERN_RUNTIME_COMPILER_PASSES_TEST_NETWORK_H_

#include <random>
#include <string>
#include <vector>

#include "runtime/compiler/lower/builder.h"

namespace quern::passes {

class TestNetwork {
 public:
  explicit TestNetwork(unsigned seed = 1) : random_(seed) {}

  int64_t Pick(int64_t low, int64_t high);

  // Multiples of 1/4 from -2 to 2, so that zeros and ties occur.
  std::vector<float> Draw(int64_t count);

  ValueId Input(const Shape& shape) { return Input(shape, Draw(Product(shape))); }
  ValueId Input(const Shape& shape, std::vector<float> elements);
  ValueId Unfilled(const TensorType& type) { return builder_.AddInput("x", type).value(); }
  ValueId Constant(const Shape& shape) { return Constant(shape, Draw(Product(shape))); }
  ValueId Constant(const Shape& shape, const std::vector<float>& elements);
  ValueId Scalar(float number) { return Constant({}, {number}); }
  ValueId Ints(const Shape& numbers);

  ValueId Op(std::string_view op, const std::vector<ValueId>& inputs,
             const Attributes& attributes = {});
  Shape shape(ValueId value) const { return builder_.graph().shape(value); }

  // Images are channels-first, as in ONNX.
  ValueId Conv(ValueId x, int64_t channels, int64_t side = 3, int64_t pad = 1);
  ValueId BatchNorm(ValueId x);
  ValueId MaxPool(ValueId x);
  ValueId Dense(ValueId x, int64_t channels);
  ValueId Reshape(ValueId x, const Shape& shape) { return Op("Reshape", {x, Ints(shape)}); }
  ValueId Transpose(ValueId x, const Shape& order) {
    return Op("Transpose", {x}, {{"perm", order}});
  }
  ValueId Slice(ValueId x, int64_t axis, int64_t start, int64_t end, int64_t step = 1);

  // Expects the legalised and the optimised graph to give what the original does, to within
  // `tolerance` of each output's largest magnitude. Returns the operators of the optimised one, but
  // for reshapes, without "ChannelsLast" and separated by spaces.
  std::string Check(const std::vector<ValueId>& outputs, float tolerance = 1e-5F);

  // The optimised graph for a target that takes every composite. The reference cannot run that, so
  // its results are left to the conformance suite.
  Graph WithComposites(const std::vector<ValueId>& outputs);

  const Graph& optimised() const { return optimised_; }

 private:
  std::mt19937 random_;
  Builder builder_;
  Graph optimised_;
  std::vector<std::vector<float>> inputs_;
};

}  // namespace quern::passes

#endif  // QUERN_RUNTIME_COMPILER_PASSES_TEST_NETWORK_H_
