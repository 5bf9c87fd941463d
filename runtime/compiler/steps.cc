#include "runtime/compiler/steps.h"

#include <algorithm>
#include <set>
#include <span>
#include <string_view>
#include <utility>

#include "absl/strings/strip.h"
#include "base/ir/operator_table.h"
#include "base/ir/window.h"
#include "quern/ops.h"

namespace quern {
namespace {

double OperationsOf(const Graph& graph, const Node& node) {
  const std::string_view op = node.op;
  if (node.outputs[0] == kNoValue) return 0;
  const auto results = static_cast<double>(graph.type(node.outputs[0]).count());
  if (op == QUERN_OP_MAT_MUL) return 2 * results * graph.shape(node.inputs[0]).back();
  if (op == QUERN_OP_CONV || op == QUERN_OP_BINARY_CONV) {
    return 2 * results * Product(std::span(graph.shape(node.inputs[1])).subspan(1));
  }
  const Family family = FamilyOf(op);
  if (family == Family::kPool) return results * WindowOf(graph, node).taps();
  if (family == Family::kMovement || family == Family::kPad || op == QUERN_OP_CONCAT ||
      op == QUERN_OP_GATHER)
    return 0;
  if (node.input(0) == kNoValue) return results;
  return std::max<double>(results, graph.type(node.inputs[0]).count());
}

// Of the values that enter and leave a step.
double BytesOf(const Graph& graph, const Uses& uses, const std::set<int>& nodes) {
  const auto is_outside = [&](int node) { return !nodes.contains(node); };
  std::set<ValueId> crossing;
  for (const int node : nodes) {
    for (const ValueId input : graph.nodes[node].inputs) {
      if (input != kNoValue && is_outside(uses.producer[input])) crossing.insert(input);
    }
    for (const ValueId output : graph.nodes[node].outputs) {
      if (output == kNoValue) continue;
      if (uses.is_output[output] || std::ranges::any_of(uses.readers[output], is_outside)) {
        crossing.insert(output);
      }
    }
  }
  double bytes = 0;
  for (const ValueId value : crossing) bytes += graph.type(value).bytes();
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
    report.operations += OperationsOf(part.graph, node);
    nodes.insert(index);
  }
  report.bytes = BytesOf(part.graph, uses, nodes);
  return report;
}

}  // namespace

std::vector<StepReport> ReportSteps(const Partition& part, void* plan) {
  const Uses uses(part.graph);
  std::vector<StepReport> reports;
  while (const quern_plugin_step* step = part.device->plugin().step(plan, reports.size())) {
    reports.push_back(Report(part, uses, *step));
  }
  return reports;
}

}  // namespace quern
