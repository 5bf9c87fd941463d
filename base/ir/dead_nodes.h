// The removal of what a graph computes in vain.

#ifndef QUERN_BASE_IR_DEAD_NODES_H_
#define QUERN_BASE_IR_DEAD_NODES_H_

#include <vector>

#include "base/ir/graph.h"

namespace quern {

// Drops the nodes and the constants that the outputs do not need, and returns which values they
// need. Values keep their ids. The nodes may be in any order, and keep it.
std::vector<bool> RemoveDeadNodes(Graph& graph);

}  // namespace quern

#endif  // QUERN_BASE_IR_DEAD_NODES_H_
