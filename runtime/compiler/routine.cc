#include "runtime/compiler/routine.h"

#include <atomic>
#include <utility>

#include "runtime/compiler/lower/operators.h"

namespace quern {

std::shared_ptr<const Routine> MakeRoutine(Graph graph, std::vector<bool> deciding, bool repeats,
                                           std::vector<std::vector<bool>> varying) {
  static std::atomic<int64_t> serial = 0;
  deciding.resize(graph.inputs.size());
  varying.resize(graph.inputs.size());
  return std::make_shared<const Routine>(
      Routine{std::move(graph), std::move(deciding), std::move(varying), repeats, ++serial});
}

void SeparateAllCounts(Graph& graph) {
  SeparateCounts(graph);
  for (Node& node : graph.nodes) {
    if (!IsControlFlow(node.op)) continue;
    for (const char* name : {"then_branch", "else_branch", "body"}) {
      const auto* subgraph = node.attributes.Get<std::shared_ptr<const Graph>>(name);
      if (subgraph == nullptr) continue;
      auto separated = std::make_shared<Graph>(**subgraph);
      SeparateAllCounts(*separated);
      node.attributes.Set(name, std::shared_ptr<const Graph>(std::move(separated)));
    }
  }
}

bool IsControlFlow(std::string_view op) { return op == "If" || op == "Loop" || op == "Scan"; }

}  // namespace quern
