// Makes a Model by hand, which from then on is like one that was imported.

#ifndef QUERN_RUNTIME_CAPI_MODEL_BUILDER_H_
#define QUERN_RUNTIME_CAPI_MODEL_BUILDER_H_

#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "runtime/compiler/lower/operators.h"
#include "runtime/onnx/model.h"

namespace quern {

// Its functions are those of quern.h.
class ModelBuilder {
 public:
  explicit ModelBuilder(CustomOperators custom) : custom_(std::move(custom)) {}

  StatusOr<ValueId> AddInput(Port port);
  ValueId AddConstant(Value constant);

  // Only the count of the node's outputs matters.
  StatusOr<std::vector<ValueId>> AddNode(Node node);

  // `inputs` is empty, or has one for each of the model's. Returns the values of its outputs.
  StatusOr<std::vector<ValueId>> Import(const Model& model, const CustomOperators& custom,
                                        std::span<const ValueId> inputs);

  StatusOr<ValueId> Find(std::string_view name) const;
  Status AddOutput(Port port, ValueId value);

  const Model& model() const { return model_; }
  const CustomOperators& custom() const { return custom_; }

 private:
  Status CheckValue(ValueId value) const;
  Status CheckNode(Node& node);
  std::vector<ValueId> Append(Node node);
  std::vector<ValueId> AppendInLayout(Node node, std::string_view layout);

  Model model_;
  CustomOperators custom_;
  std::set<std::string> input_names_, output_names_;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_CAPI_MODEL_BUILDER_H_
