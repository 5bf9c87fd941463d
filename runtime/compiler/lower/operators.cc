#include "runtime/compiler/lower/operators.h"

#include <unordered_map>
#include <utility>

#include "runtime/compiler/composites/composite.h"
#include "runtime/compiler/lower/listing.h"
#include "runtime/compiler/lower/ops/lowering.h"
#include "runtime/reference/kernels/kernel.h"

namespace quern {
namespace {

// Exporters write a NonZero for each x[mask]. What follows is compiled apart from them, and so
// could not tell that their results are the same.
void ShareMaskSearches(Graph& graph) {
  std::unordered_map<ValueId, ValueId> places;
  for (Node& node : graph.nodes) {
    if (node.op != "NonZero" || node.outputs.size() != 1 || node.outputs[0] == kNoValue) continue;
    const auto [found, is_new] = places.try_emplace(node.input(0), node.outputs[0]);
    if (!is_new) node = {"Identity", node.name, {found->second}, node.outputs, {}};
  }
}

}  // namespace

bool IsComposite(std::string_view op) { return ops::FindComposite(op) != nullptr; }

bool IsOperator(std::string_view op) {
  return ops::FindLowering(op) != nullptr || IsComposite(op) || ops::FindKernel(op) != nullptr;
}

std::vector<std::string_view> ListOperators() {
  std::vector<std::string_view> all = ops::ListKernels();
  for (const auto& [op, lowering] : ops::AllLowerings()) all.push_back(op);
  return all;
}

bool IsPureKernel(std::string_view op) {
  return (ops::FindKernel(op) != nullptr || IsComposite(op));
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
  ShareMaskSearches(graph);
  ops::SeparateCacheUse(graph);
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
