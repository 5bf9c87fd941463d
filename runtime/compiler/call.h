// What follows a stage's static graph: a routine, a loop, or an operator that the executor runs.
//
// The graph and the calls meet in registers: the routine's inputs, then its outputs, then locals.

#ifndef QUERN_RUNTIME_COMPILER_CALL_H_
#define QUERN_RUNTIME_COMPILER_CALL_H_

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "base/ir/graph.h"
#include "runtime/compiler/routine.h"

namespace quern {

using Register = int;
inline constexpr Register kNoRegister = -1;

// (states, scanned inputs, captures) -> (states, scan outputs). A Scan whose body takes and gives
// `block_length` steps at a time, and the remainder last. It has all four of Scan's lists in full,
// and its `scan_input_axes` are not negative.
inline constexpr char kBlockedScanOp[] = "quern::BlockedScan";

// (starts, ends) -> for each of `extents` and `steps`, the int64 indices that Slice would take.
inline constexpr char kSliceIndicesOp[] = "quern::SliceIndices";

struct Call {
  enum Kind {
    kRoutine,
    kLoop,      // ONNX's Loop, whose body the routine is.
    kScan,      // kBlockedScanOp, likewise.
    kOperator,  // kSliceIndicesOp, an operator on sequences, or the Identity of a sequence.
  };

  Kind kind = kRoutine;
  std::shared_ptr<const Routine> routine;
  std::vector<Register> inputs, outputs;  // An input that is left out is kNoRegister.

  // Of the node that it comes from, if it comes from one.
  std::string op, name;
  Attributes attributes;
  size_t carried_count = 0;  // The values that pass from trip to trip, without Loop's condition.
};

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_CALL_H_
