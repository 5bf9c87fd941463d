// What an instance's inputs and outputs are bound to, and how that becomes the dense operands,
// overlapping nothing, that a run needs.

#ifndef QUERN_RUNTIME_EXECUTOR_BINDINGS_H_
#define QUERN_RUNTIME_EXECUTOR_BINDINGS_H_

#include <memory>
#include <span>
#include <vector>

#include "base/error.h"
#include "runtime/executor/binding.h"
#include "runtime/executor/program.h"
#include "runtime/executor/queue.h"
#include "runtime/executor/state.h"

namespace quern {

class Bindings {
 public:
  explicit Bindings(const Program& program);

  // As in quern.h. A null tensor is one that the caller left out.
  Status SetInput(const char* name, const CallersTensor& tensor);
  Status SetOutput(const char* name, const CallersTensor* tensor);
  Status Tie(const char* output, const char* input, const CallersTensor* initial, Queue& queue);
  Status SetState(const char* input, const CallersTensor* tensor, Queue& queue);
  StatusOr<const quern_tensor*> GetState(const char* input, Queue& queue);
  StatusOr<const quern_tensor*> GetOutput(const char* name, bool computed, Queue& queue);

  // Fills operands() and results(). Only a run needs every input's elements.
  Status Collect(bool for_run, Queue& queue);
  std::span<const TensorRef* const> operands() const { return operands_; }
  std::span<Result* const> results() const { return results_; }

  // After a run has given the results their types; and, if `computed`, their elements, which go on
  // to strided outputs and to states.
  Status Deliver(bool computed, Queue& queue);

  // Advances the states; or takes that back, when the device reports that the run has failed.
  void SwapStates();

 private:
  struct Input {
    Binding binding;
    bool bound = false;
    Block stash;  // A copy, while the binding overlaps an output.
    TensorRef stashed;
    std::unique_ptr<State> state;
  };

  struct Output {
    Binding binding;
    bool bound = false;
    bool delivered = false;  // Since it was last bound or unbound.
    Result result;           // The binding itself, if that is dense.
    Block span;              // Strided memory on a device, while it is written on the host.
    State* state = nullptr;
    const Port* tied_input = nullptr;
    quern_tensor description = {};
  };

  void Adopt(Binding& binding);
  StatusOr<size_t> FindTied(const char* input) const;
  StatusOr<const TensorRef*> OperandOf(size_t index, bool for_run, Queue& queue);
  Status CheckOutputsApart() const;
  Status WriteStrided(Output& output, Queue& queue);

  const Program& program_;
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
  Binding candidate_;  // So that a refused tensor leaves the old binding whole.
  bool outputs_checked_ = true;
  std::vector<const TensorRef*> operands_;
  std::vector<Result*> results_;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_BINDINGS_H_
