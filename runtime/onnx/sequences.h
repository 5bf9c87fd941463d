// What the importer does to sequences.

#ifndef QUERN_RUNTIME_ONNX_SEQUENCES_H_
#define QUERN_RUNTIME_ONNX_SEQUENCES_H_

#include "base/error.h"
#include "base/ir/graph.h"

namespace quern::onnx {

// Adds the Loop that a SequenceMap stands for.
Status AddSequenceMap(const Node& map, Graph& graph);

// Exporters mostly make a sequence only to take it apart again, as for PyTorch's unbind and stack.
// This spells such uses in a sorted graph with tensors, so that they are compiled with their
// surroundings. The others stay as they are.
void ResolveSequences(Graph& graph, bool is_subgraph);

}  // namespace quern::onnx

#endif  // QUERN_RUNTIME_ONNX_SEQUENCES_H_
