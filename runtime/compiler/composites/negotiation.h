// How the compiler learns whether the target runs a composite whole.
//
// The question is put when the composite is about to enter the graph. If the answer is no, its
// decomposition enters instead, and is folded and optimised with everything around it. So a graph
// holds only composites that the target has taken, and only the nodes of a decomposition ever fall
// back to the CPU.

#ifndef QUERN_RUNTIME_COMPILER_COMPOSITES_NEGOTIATION_H_
#define QUERN_RUNTIME_COMPILER_COMPOSITES_NEGOTIATION_H_

#include <functional>
#include <vector>

#include "base/error.h"
#include "base/ir/graph.h"

namespace quern {

// Gets a graph of that one node.
using TakesComposite = std::function<StatusOr<bool>(const Graph& graph)>;

// Asks about `node`, whose own inputs and outputs are not read. Null is an input that is left out.
StatusOr<bool> Ask(const TakesComposite& takes, Node node, const std::vector<const Value*>& inputs,
                   const std::vector<ValueType>& outputs);

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_COMPOSITES_NEGOTIATION_H_
