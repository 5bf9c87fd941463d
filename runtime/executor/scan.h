// A Scan, block by block (kBlockedScanOp).
//
// The states stay on the device. Where a block of an input or an output is one piece of memory, as
// along the first axis, the body reads or writes it in place. Other blocks are copied on the host.

#ifndef QUERN_RUNTIME_EXECUTOR_SCAN_H_
#define QUERN_RUNTIME_EXECUTOR_SCAN_H_

#include <cstdint>
#include <span>
#include <vector>

#include "base/error.h"
#include "runtime/compiler/call.h"
#include "runtime/executor/queue.h"
#include "runtime/executor/rows.h"
#include "runtime/executor/tensor_ref.h"
#include "runtime/executor/trips.h"

namespace quern {

// Keeps its memory from run to run.
class Scan {
 public:
  // Unless `has_elements`, it only finds types and memory, and `body` must compute nothing.
  Status Run(const Call& call, std::span<const TensorRef* const> inputs,
             std::span<Result* const> outputs, bool has_elements, Queue& queue, Trips::Body body);

 private:
  // The iterations of one trip.
  struct Iterations {
    int64_t done, count, total;
  };

  // A scanned input, or a scan output.
  struct Operand {
    Rows RowsOf(const Iterations& iterations) const;
    void TypeBlock(const Iterations& iterations);

    int64_t axis = 0;
    bool backwards = false;
    const TensorRef* whole = nullptr;
    Result on_host;  // The whole, where blocks must be copied and it is on the device.
    Result block;    // Bound, where it is a part of the whole.
  };

  Status BeginInput(Operand& input, const TensorRef& given, Queue& queue) const;
  Status BeginOutput(Operand& output, const TensorType& first_block, int64_t length, Result& given,
                     Queue& queue);
  Status ReadBlock(Operand& input, const Iterations& iterations, Queue& queue) const;
  Status WriteBlock(const Call& call, Operand& output, const Iterations& iterations,
                    const Result& block, Queue& queue) const;

  Trips trips_;
  std::vector<Operand> inputs_, outputs_;
  bool has_elements_ = true;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_SCAN_H_
