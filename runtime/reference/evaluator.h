// The reference evaluator: plain code for every operator that a Builder leaves in a graph. It is
// the last fallback, and the oracle that the other backends are compared with.

#ifndef QUERN_RUNTIME_REFERENCE_EVALUATOR_H_
#define QUERN_RUNTIME_REFERENCE_EVALUATOR_H_

#include <cstddef>
#include <vector>

#include "base/error.h"
#include "base/ir/graph.h"
#include "quern/plugin.h"
#include "runtime/reference/custom.h"

namespace quern {

// The target "reference", which has one device.
const quern_plugin* ReferencePlugin();

// What that table's `open` gives, but evaluating `custom` too. The table's `close` releases it.
void* OpenReference(const quern_host* host, CustomOperators custom);

// Runs a static graph once on dense inputs, and returns the bytes of each output.
StatusOr<std::vector<std::vector<std::byte>>> Evaluate(const Graph& graph,
                                                       const std::vector<const void*>& inputs);

}  // namespace quern

#endif  // QUERN_RUNTIME_REFERENCE_EVALUATOR_H_
