#include "runtime/compiler/steps.h"

#include <algorithm>
#include <set>
#include <span>
#include <string_view>
#include <utility>

#include "absl/strings/strip.h"
#include "base/ir/operator_table.h"
#include "quern/composites.h"
#include "quern/ops.h"

namespace quern {
namespace {

// How many results a node has, and the operations for each.
std::pair<Extent, Extent> OperationsOf(const Graph& graph, const Node& node) {
  const std::string_view op = node.op;
  if (node.outputs[0] == kNoValue) return {};
  const Extent results = graph.type(node.outputs[0]).count();
  const auto input = [&](size_t index) -> const Extents& {
    return graph.shape(node.inputs[index]);
  };
  if (op == QUERN_OP_MAT_MUL || op == QUERN_OP_INTEGER_MAT_MUL)
    return {results, 2 * input(0).back()};
  if (op == QUERN_OP_CONV || op == QUERN_OP_INTEGER_CONV || op == QUERN_OP_BINARY_CONV) {
    return {results, 2 * Product(input(1).Part(1))};
  }
  if (op == QUERN_OP_ATTENTION) {  // As if no key were hidden.
    return {Product(input(0).Part(0, 3)), 2 * input(1)[2] * (input(1)[3] + input(2)[3])};
  }
  if (op == QUERN_OP_RNN || op == QUERN_OP_GRU || op == QUERN_OP_LSTM) {
    return {Product(input(0).Part(0, 2)), 2 * (Product(input(1)) + Product(input(2)))};
  }
  if (op == QUERN_OP_PROJECTED_LSTM) return {Product(input(0).Part(0, 2)), 2 * Product(input(2))};
  const Family family = FamilyOf(op);
  if (family == Family::kPool) return {results, Product(node.attributes.Ints("kernel_shape"))};
  if (family == Family::kMovement || family == Family::kPad || op == QUERN_OP_CONCAT ||
      op == QUERN_OP_GATHER || op == QUERN_OP_UPDATE_SLICE) {
    return {};
  }
  const Extent read = node.input(0) != kNoValue ? Product(input(0)) : Extent(0);
  return {std::ranges::max(results, read, {}, &Extent::hint), 1};
}

// Of the values that enter and leave a step.
Extents BytesOf(const Graph& graph, const Uses& uses, const std::set<int>& nodes) {
  const auto is_outside = [&](int node) { return !nodes.contains(node); };
  std::set<ValueId> crossing;
  Extents bytes;
  for (const int node : nodes) {
    std::span<const ValueId> inputs = graph.nodes[node].inputs;
    if (graph.nodes[node].op == QUERN_OP_GATHER) {  // It reads only what it picks of its table.
      bytes.push_back(graph.type(graph.nodes[node].outputs[0]).bytes());
      inputs = inputs.subspan(1);
    }
    for (const ValueId input : inputs) {
      if (input != kNoValue && is_outside(uses.producer[input])) crossing.insert(input);
    }
    for (const ValueId output : graph.nodes[node].outputs) {
      if (output == kNoValue) continue;
      if (uses.is_output[output] || std::ranges::any_of(uses.readers[output], is_outside)) {
        crossing.insert(output);
      }
    }
  }
  for (const ValueId value : crossing) bytes.push_back(graph.type(value).bytes());
  return bytes;
}

StepReport Report(const Partition& part, const Uses& uses, const quern_plugin_step& step) {
  StepReport report;
  if (step.implementation != nullptr) report.implementation = step.implementation;
  std::set<int> nodes;
  std::set<std::string_view> names;
  for (const int index : std::span(step.nodes, step.node_count)) {
    if (index < 0 || std::cmp_greater_equal(index, part.graph.nodes.size())) continue;
    const Node& node = part.graph.nodes[index];
    if (nodes.empty() || node.op != QUERN_OP_RESHAPE) {
      absl::StrAppend(&report.ops, nodes.empty() ? "" : "+",
                      absl::StripPrefix(node.op, "ChannelsLast"));
    }
    if (report.fallback.empty()) report.fallback = part.decline_reasons[index];
    if (names.insert(node.name).second) report.node_names.push_back(node.name);
    report.operations.push_back(OperationsOf(part.graph, node));
    nodes.insert(index);
  }
  report.bytes = BytesOf(part.graph, uses, nodes);
  return report;
}

}  // namespace

double StepReport::OperationsAt(Variables variables) const {
  double sum = 0;
  for (const auto& [results, each] : operations) {
    sum += static_cast<double>(results.At(variables)) * static_cast<double>(each.At(variables));
  }
  return sum;
}

double StepReport::BytesAt(Variables variables) const {
  double sum = 0;
  for (const Extent size : bytes) sum += static_cast<double>(size.At(variables));
  return sum;
}

std::vector<StepReport> ReportSteps(const Partition& part, void* plan) {
  const Uses uses(part.graph);
  std::vector<StepReport> reports;
  while (const quern_plugin_step* step = part.device->plugin().step(plan, reports.size())) {
    reports.push_back(Report(part, uses, *step));
  }
  return reports;
}

}  // namespace quern
