// What lowering asks of the groups of plugins/common/fusion.h, and does to them.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_GROUPS_H_
#define QUERN_PLUGINS_OPENCL_STEPS_GROUPS_H_

#include <string_view>
#include <vector>

#include "base/ir/graph.h"
#include "plugins/common/fusion.h"

namespace quern::opencl {

inline bool IsOp(const Group& group, std::string_view op) {
  return group.anchor != nullptr && group.anchor->op == op;
}

bool IsAllOfItsValue(const Graph& graph, const Operand& operand);

// By value: a group for each operand that reads it, and null if it is an output of the graph.
using Readers = std::vector<std::vector<const Group*>>;
Readers ReadersOf(const Graph& graph, const std::vector<Group>& groups);

// Has a map whose result only updates a decoder's cache, as the rotation of a key does, write it
// there. The UpdateSlice then comes first, and its update is the slice itself.
void WriteUpdatesInPlace(const Graph& graph, std::vector<Group>& groups);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_GROUPS_H_
