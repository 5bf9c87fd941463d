#include "runtime/compiler/routine.h"

#include <atomic>
#include <utility>

#include "runtime/compiler/lower/operators.h"

namespace quern {

std::shared_ptr<const Routine> MakeRoutine(Routine routine) {
  static std::atomic<int64_t> serial = 0;
  routine.deciding.resize(routine.graph.inputs.size());
  routine.varying.resize(routine.graph.inputs.size());
  std::vector<size_t>& places = routine.output_places;
  while (places.size() < routine.graph.outputs.size()) places.push_back(places.size());
  routine.serial = ++serial;
  return std::make_shared<const Routine>(std::move(routine));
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
