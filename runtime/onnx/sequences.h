// quern has no values that are sequences. Exporters mostly make one only to take it apart again, as
// for PyTorch's unbind and stack, and those can be spelled with tensors.

#ifndef QUERN_RUNTIME_ONNX_SEQUENCES_H_
#define QUERN_RUNTIME_ONNX_SEQUENCES_H_

#include <set>
#include <string>
#include <string_view>

#include "base/ir/graph.h"

namespace quern::onnx {

// Whether ResolveSequences deals with it.
bool IsSequenceOperator(std::string_view op);

// Rewrites a sorted graph without those operators. If a sequence is an input or an output, enters a
// subgraph, or is read at a place that is not known, it returns those that the graph has instead.
std::set<std::string> ResolveSequences(Graph& graph);

}  // namespace quern::onnx

#endif  // QUERN_RUNTIME_ONNX_SEQUENCES_H_
