// Which nodes must keep denormal results.
//
// Steps flush them to zero, since some processors take a hundred cycles over each, and beside other
// numbers they are nothing. But a logarithm tells 1e-40 from 0. So the nodes from which a tiny
// result can reach a Log keep them, as does a softmax whose result leaves the graph for unknown
// readers.

#ifndef QUERN_PLUGINS_CPU_JIT_DENORMALS_H_
#define QUERN_PLUGINS_CPU_JIT_DENORMALS_H_

#include <vector>

#include "base/ir/graph.h"

namespace quern::cpu_jit {

// For each node.
std::vector<bool> FindNodesThatKeepDenormals(const Graph& graph);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_DENORMALS_H_
