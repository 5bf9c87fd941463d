// The calls of kind Call::kOperator. They work on the host, and need no plan whatever their inputs'
// shapes and elements are.

#ifndef QUERN_RUNTIME_EXECUTOR_HOST_OPERATORS_H_
#define QUERN_RUNTIME_EXECUTOR_HOST_OPERATORS_H_

#include <span>
#include <vector>

#include "base/error.h"
#include "runtime/compiler/call.h"
#include "runtime/executor/queue.h"
#include "runtime/executor/tensor_ref.h"

namespace quern {

// Keeps its memory from run to run, but for that of sequences.
class HostOperators {
 public:
  // An input that is left out is null.
  Status Run(const Call& call, std::span<const TensorRef* const> inputs,
             std::span<Result* const> outputs, Queue& queue);

 private:
  std::vector<Result> copies_;  // Of the inputs and outputs that are on the device.
  std::vector<const TensorRef*> inputs_;
  std::vector<Result*> outputs_;
  TensorType indices_;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_HOST_OPERATORS_H_
