// ONNX's Loop. What it carries from trip to trip lies on the host, where its condition is read.

#ifndef QUERN_RUNTIME_EXECUTOR_LOOP_H_
#define QUERN_RUNTIME_EXECUTOR_LOOP_H_

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/error.h"
#include "runtime/compiler/specialise.h"
#include "runtime/executor/queue.h"
#include "runtime/executor/tensor_ref.h"

namespace quern {

// Keeps its memory from run to run.
class Loop {
 public:
  // Runs the body to its end or, unless `compute`, only gives the outputs their types.
  using Body = absl::FunctionRef<Status(std::span<const TensorRef* const> inputs,
                                        std::span<Result* const> outputs, bool compute)>;

  // The first two inputs may be null.
  Status Run(const Call& call, std::span<const TensorRef* const> inputs,
             std::span<Result* const> outputs, Queue& queue, Body body);

 private:
  // Returns the most trips that it may make.
  StatusOr<int64_t> Begin(const Call& call, std::span<const TensorRef* const> inputs, Queue& queue);
  Status Trip(const Call& call, int64_t trip, bool compute, Queue& queue, Body body);
  Status Append(const Call& call, size_t scan, int64_t trip, bool compute, Queue& queue);

  Result counter_;
  // The body reads the condition and the carried values from the first, and writes to the second.
  std::array<std::vector<Result>, 2> turns_;
  std::vector<Result> stacks_;  // The scan outputs so far.
  std::vector<const TensorRef*> body_inputs_;
  std::vector<Result*> body_outputs_;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_LOOP_H_
