#include "runtime/reference/custom.h"

#include <algorithm>
#include <memory>

#include "base/ir/graph_abi.h"

namespace quern::ops {
namespace {

// A node in the forms that the callbacks take.
struct CustomNode {
  explicit CustomNode(const Node& original) : node(original), exported(node) {}

  Node node;
  ExportedNode exported;
  std::vector<quern_tensor_type> types;  // The inputs', then the outputs'.
};

// The tensors are described in the workspace, since several threads may run one kernel.
void Run(const quern_operator& callbacks, const CustomNode& custom, const Buffers& io) {
  const size_t inputs = custom.node.inputs.size(), count = custom.types.size();
  auto* const tensors = io.work<quern_tensor>();
  auto* const pointers = reinterpret_cast<const quern_tensor**>(tensors + count);
  for (size_t i = 0; i < count; ++i) {
    const quern_tensor_type& type = custom.types[i];
    void* const data = i < inputs ? const_cast<void*>(io.inputs[i]) : io.outputs[i - inputs];
    tensors[i] = {
        sizeof(quern_tensor), type.type, type.rank, type.shape, data, nullptr, 0, nullptr};
    pointers[i] = type.type != QUERN_TYPE_UNKNOWN ? &tensors[i] : nullptr;
  }
  RequireOk(FromError(
      callbacks.evaluate(callbacks.context, custom.exported.get(), pointers, pointers + inputs)));
}

}  // namespace

const CustomOperator* FindCustom(const CustomOperators& operators, std::string_view op) {
  const auto found = std::ranges::find(operators, op, &CustomOperator::op);
  return found != operators.end() ? &*found : nullptr;
}

Kernel PrepareCustom(const CustomOperator& custom, const Node& node,
                     const std::vector<const ValueType*>& inputs) {
  const auto described = std::make_shared<CustomNode>(node);
  std::vector<quern_tensor_type>& types = described->types;
  types.resize(inputs.size() + node.outputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    types[i].type = static_cast<int32_t>(inputs[i]->element);
    types[i].rank = inputs[i]->rank();
    std::ranges::copy(inputs[i]->shape, types[i].shape);
  }
  const quern_operator callbacks = custom.callbacks;
  Require(callbacks.infer != nullptr, "the operator has no function that infers its types");
  RequireOk(FromError(callbacks.infer(callbacks.context, described->exported.get(), types.data(),
                                      types.data() + inputs.size())));

  Kernel kernel;
  for (const quern_tensor_type& type : std::span(types).subspan(inputs.size())) {
    Require(type.rank >= 0 && type.rank <= QUERN_MAX_RANK, "it infers a rank of ", type.rank);
    kernel.outputs.push_back({static_cast<Type>(type.type), {type.shape, type.shape + type.rank}});
  }
  if (callbacks.evaluate != nullptr) {
    kernel.run = [callbacks, described](const Buffers& io) { Run(callbacks, *described, io); };
    kernel.workspace_bytes = types.size() * (sizeof(quern_tensor) + sizeof(void*));
  }
  return kernel;
}

}  // namespace quern::ops
