#include "runtime/compiler/composites/negotiation.h"

#include <utility>

namespace quern {

StatusOr<bool> Ask(const TakesComposite& takes, Node node, const std::vector<const Value*>& inputs,
                   const std::vector<ValueType>& outputs) {
  if (!takes) return false;
  Graph graph;
  node.inputs.clear();
  for (const Value* input : inputs) {
    node.inputs.push_back(input != nullptr ? graph.AddValue(*input) : kNoValue);
    if (input != nullptr && input->constant == nullptr) graph.inputs.push_back(node.inputs.back());
  }
  for (const ValueType& type : outputs) {
    graph.outputs.push_back(graph.AddValue({node.name, type, nullptr}));
  }
  node.outputs = graph.outputs;
  graph.nodes.push_back(std::move(node));
  return takes(graph);
}

}  // namespace quern
