#include "base/ir/dead_nodes.h"

#include <algorithm>
#include <utility>

namespace quern {

std::vector<bool> RemoveDeadNodes(Graph& graph) {
  std::vector<int> producers(graph.values.size(), -1);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const ValueId output : graph.nodes[index].outputs) {
      if (output != kNoValue) producers[output] = index;
    }
  }

  std::vector<bool> needed(graph.values.size()), live(graph.nodes.size());
  for (std::vector<ValueId> pending = graph.outputs; !pending.empty();) {
    const ValueId value = pending.back();
    pending.pop_back();
    if (value == kNoValue) continue;
    needed[value] = true;
    const int producer = producers[value];
    if (producer < 0 || live[producer]) continue;
    live[producer] = true;
    std::ranges::copy(graph.nodes[producer].inputs, std::back_inserter(pending));
  }

  std::erase_if(graph.nodes, [&](const Node& node) {
    return std::ranges::none_of(node.outputs,
                                [&](ValueId value) { return value != kNoValue && needed[value]; });
  });
  for (size_t value = 0; value < needed.size(); ++value) {
    if (!needed[value]) graph.values[value].constant = nullptr;
  }
  return needed;
}

}  // namespace quern
