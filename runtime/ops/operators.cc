#include "runtime/ops/operators.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/ops/kernels/kernel.h"
#include "runtime/ops/listing.h"
#include "runtime/ops/lowerings/lowering.h"

namespace quern {

std::string NodeText(std::string_view op, std::string_view name) {
  return name.empty() ? std::string(op) : absl::StrCat(op, " \"", name, "\"");
}

bool IsOperator(std::string_view op) {
  return ops::FindLowering(op) != nullptr || ops::FindKernel(op) != nullptr;
}

std::vector<std::string_view> ListOperators() {
  std::vector<std::string_view> all = ops::ListKernels();
  for (const auto& [op, lowering] : ops::AllLowerings()) all.push_back(op);
  return all;
}

bool IsDecidingInput(std::string_view op, size_t index) {
  const ops::Lowering* lowering = ops::FindLowering(op);
  return lowering != nullptr && index < 32 && (lowering->deciding >> index & 1) != 0;
}

bool ReadsOnlyType(std::string_view op, size_t index) {
  const ops::Lowering* lowering = ops::FindLowering(op);
  return lowering != nullptr && index == 0 && (lowering->flags & ops::kReadsOnlyType) != 0;
}

void SeparateCounts(Graph& graph) {
  std::vector<Node> nodes;
  for (Node& node : graph.nodes) {
    const std::string padded_op = "Padded" + node.op;
    if (ops::FindLowering(padded_op) == nullptr) {
      nodes.push_back(std::move(node));
      continue;
    }
    const auto add_value = [&] { return graph.AddValue({node.name, {}, nullptr}); };
    const size_t first = nodes.size();
    const ValueId count = add_value();
    nodes.push_back({padded_op, node.name, node.inputs, {count}, node.attributes});
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      const ValueId padded = add_value();
      nodes[first].outputs.push_back(padded);
      if (node.outputs[index] == kNoValue) continue;
      nodes.push_back({"Truncate",
                       node.name,
                       {padded, count},
                       {node.outputs[index]},
                       ops::TruncationOf(node.op, node.attributes, index)});
    }
  }
  graph.nodes = std::move(nodes);
}

}  // namespace quern
