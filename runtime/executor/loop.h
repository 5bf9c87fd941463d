// ONNX's Loop. What it carries from trip to trip lies on the host, where its condition is read.

#ifndef QUERN_RUNTIME_EXECUTOR_LOOP_H_
#define QUERN_RUNTIME_EXECUTOR_LOOP_H_

#include <cstdint>
#include <span>
#include <vector>

#include "base/error.h"
#include "runtime/compiler/call.h"
#include "runtime/executor/queue.h"
#include "runtime/executor/tensor_ref.h"
#include "runtime/executor/trips.h"

namespace quern {

// Keeps its memory from run to run.
class Loop {
 public:
  // The first two inputs may be null.
  Status Run(const Call& call, std::span<const TensorRef* const> inputs,
             std::span<Result* const> outputs, Queue& queue, Trips::Body body);

 private:
  // Returns the most trips that it may make.
  StatusOr<int64_t> Begin(const Call& call, std::span<const TensorRef* const> inputs, Queue& queue);
  Status Trip(const Call& call, int64_t trip, bool compute, Queue& queue, Trips::Body body);
  Status Append(const Call& call, size_t scan, int64_t trip, bool compute, Queue& queue);

  Trips trips_;
  Result counter_;
  std::vector<Result>
      initial_;  // The condition and the carried values, where they are not on the host.
  std::vector<Result> stacks_;  // The scan outputs so far.
};

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_LOOP_H_
