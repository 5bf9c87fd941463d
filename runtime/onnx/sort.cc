#include "runtime/onnx/sort.h"

#include <utility>
#include <vector>

namespace quern::onnx {

Status SortNodes(Graph& graph) {
  enum State : char { kNew, kOnPath, kPlaced };
  struct Visit {
    int node;
    size_t next_input = 0;
  };
  const std::vector<int> producer = Uses(graph).producer;
  std::vector<State> states(graph.nodes.size(), kNew);
  std::vector<Visit> path;  // Not the call stack: a graph may be as deep as it is large.
  std::vector<Node> sorted;
  sorted.reserve(graph.nodes.size());

  for (int root = 0; root < std::ssize(graph.nodes); ++root) {
    if (states[root] == kNew) path.push_back({root});
    while (!path.empty()) {
      Visit& visit = path.back();
      Node& node = graph.nodes[visit.node];
      states[visit.node] = kOnPath;
      if (visit.next_input == node.inputs.size()) {
        states[visit.node] = kPlaced;
        sorted.push_back(std::move(node));
        path.pop_back();
        continue;
      }
      const ValueId input = node.inputs[visit.next_input++];
      if (input == kNoValue || producer[input] < 0) continue;
      if (states[producer[input]] == kOnPath) {
        return Error(QUERN_BAD_FILE, "the graph has a cycle: node \"", node.name, "\" reads \"",
                     graph.values[input].name, "\", which depends on that node's own output");
      }
      if (states[producer[input]] == kNew) path.push_back({producer[input]});
    }
  }
  graph.nodes = std::move(sorted);
  return OkStatus();
}

}  // namespace quern::onnx
