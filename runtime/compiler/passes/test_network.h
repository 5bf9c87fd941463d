// Builds a graph with random weights, and compares what the passes make of it with the original.

#ifndef QUERN_RUNTIME_COMPILER_PASSES_TEST_NETWORK_H_
#define QUERN_RUNTIME_COMPILER_PASSES_TEST_NETWORK_H_

#include <functional>
#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "base/ir/symbols.h"
#include "runtime/compiler/lower/builder.h"

namespace quern::passes {

class TestNetwork {
 public:
  // It has a variable for each of the `hints`.
  explicit TestNetwork(unsigned seed = 1, const Shape& hints = {})
      : random_(seed), hints_(hints), symbols_(hints) {
    for (size_t i = 0; i < hints.size(); ++i) variables_.push_back(symbols_.Given(i));
  }

  const Extents& variables() const { return variables_; }

  // Whether these values of the variables satisfy the guards so far.
  bool Admits(const Shape& given) const;

  int64_t Pick(int64_t low, int64_t high);

  // Multiples of 1/4 from -2 to 2, so that zeros and ties occur.
  std::vector<float> Draw(int64_t count);

  // Without elements, it gets new ones for each evaluation.
  ValueId Input(const Extents& shape, Type element = Type::kFloat32);
  ValueId Input(const Shape& shape, std::vector<float> elements);
  ValueId Constant(const Shape& shape) { return Constant(shape, Draw(Product(shape))); }
  ValueId Constant(const Shape& shape, const std::vector<float>& elements);
  ValueId Scalar(float number) { return Constant({}, {number}); }
  ValueId Ints(const Extents& numbers);

  ValueId Op(std::string_view op, const std::vector<ValueId>& inputs,
             const Attributes& attributes = {});
  std::vector<ValueId> Emit(std::string_view op, const std::vector<ValueId>& inputs, size_t count,
                            const Attributes& attributes = {}) {
    return builder_.Emit(op, inputs, attributes, count).value();
  }
  Extents shape(ValueId value) const { return builder_.graph().shape(value); }

  // Images are channels-first, as in ONNX.
  ValueId Conv(ValueId x, int64_t channels, int64_t side = 3, int64_t pad = 1);
  ValueId BatchNorm(ValueId x);
  ValueId MaxPool(ValueId x);
  ValueId Dense(ValueId x, int64_t channels);
  ValueId Reshape(ValueId x, const Extents& shape) { return Op("Reshape", {x, Ints(shape)}); }
  ValueId Transpose(ValueId x, const Shape& order) {
    return Op("Transpose", {x}, {{"perm", order}});
  }
  ValueId Slice(ValueId x, int64_t axis, Extent start, Extent end, int64_t step = 1);

  // Has lowerings and passes raise every composite. Those are evaluated by their decompositions.
  void TakeComposites() {
    takes_ = [](const Graph&) { return true; };
  }

  // Counts one more rewrite as the last of the optimisation.
  void ThenRewrite(std::function<Graph(Graph)> rewrite) { rewrite_ = std::move(rewrite); }

  // Expects the legalised and the optimised graph to give what the original does, to within
  // `tolerance` of each output's largest magnitude: at the hints, and at other values of the
  // variables that satisfy the guards. Expects the passes to fix none of those. Returns the
  // operators of the optimised graph, but for reshapes, without "ChannelsLast" and separated by
  // spaces.
  std::string Check(const std::vector<ValueId>& outputs, float tolerance = 1e-5F);

  // The same, but for a graph that is too large to evaluate.
  void OnlyOptimise(const std::vector<ValueId>& outputs);

  const Graph& optimised() const { return optimised_; }

 private:
  std::vector<std::byte> DrawInput(ValueId input, Variables variables);
  void Compare(const Graph& legal, Variables variables, float tolerance);

  std::mt19937 random_;
  Shape hints_;
  Symbols symbols_;
  Extents variables_;
  TakesComposite takes_;
  std::function<Graph(Graph)> rewrite_;
  Builder builder_{{.takes_composite = [this](const Graph& graph) -> StatusOr<bool> {
    return takes_ ? takes_(graph) : false;
  }}};
  Graph original_, optimised_;
  std::map<ValueId, std::vector<float>> given_elements_;
};

}  // namespace quern::passes

#endif  // QUERN_RUNTIME_COMPILER_PASSES_TEST_NETWORK_H_
