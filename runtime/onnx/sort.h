#ifndef QUERN_RUNTIME_ONNX_SORT_H_
#define QUERN_RUNTIME_ONNX_SORT_H_

#include "base/ir/graph.h"

namespace quern::onnx {

// Puts each node after those that it reads from, or names a node on a cycle. Nodes that are in
// order stay as they are.
Status SortNodes(Graph& graph);

}  // namespace quern::onnx

#endif  // QUERN_RUNTIME_ONNX_SORT_H_
