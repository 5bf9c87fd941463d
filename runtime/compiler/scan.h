// Spells the operators that step along an axis.
//
// A short one is unrolled, and compiled with its surroundings. A long one becomes a loop over
// blocks of steps (kBlockedScanOp), whose body is the operator itself and so is unrolled for one
// block. Compiling then takes the same time at any length, and a block shares the cost of a trip
// among its steps.

#ifndef QUERN_RUNTIME_COMPILER_SCAN_H_
#define QUERN_RUNTIME_COMPILER_SCAN_H_

#include "base/error.h"
#include "base/ir/graph.h"
#include "runtime/compiler/walker.h"

namespace quern {

// No input is deferred, but for captured sequences.
StatusOr<ValueRefs> ApplyScan(Walker& walker, const Node& scan, const ValueRefs& inputs);
StatusOr<ValueRefs> ApplyLinearAttention(Walker& walker, const Node& node, const ValueRefs& inputs);

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_SCAN_H_
