// An output that is tied to an input. Two results on the device take turns as either.
//
// A state that grows along one axis, as a decoder's cache does, is given room to: it then lies
// strided in a longer tensor. A stage that only appends to it writes into that room, so that the
// next result is the same memory, and nothing of the past is copied.

#ifndef QUERN_RUNTIME_EXECUTOR_STATE_H_
#define QUERN_RUNTIME_EXECUTOR_STATE_H_

#include <array>
#include <cstddef>

#include "base/error.h"
#include "runtime/executor/binding.h"
#include "runtime/executor/queue.h"

namespace quern {

class State {
 public:
  // `output` is the place among the program's outputs of the one that is tied.
  explicit State(size_t output) : output_(output) {}

  // `initial` is on the host. Without elements, it means zeros.
  Status Start(const Binding& initial, Queue& queue);

  // After a failure, the state is as it was.
  Status Set(const Binding& value, Queue& queue);
  Status Reset(Queue& queue) { return Become(initial_, queue); }

  // Valid until the state changes.
  StatusOr<const quern_tensor*> OnHost(Queue& queue);

  // Before a run: moves a state that is growing to where it has room, unless it has some.
  Status MakeRoom(Queue& queue);

  Result& current() { return turns_[turn_]; }
  Result& next() { return turns_[1 - turn_]; }

  // After a run, and again if the device then reports that the run has failed.
  void Swap();

 private:
  Status Become(const TensorRef& value, Queue& queue);
  Status CopyToHost(Result& copy, Queue& queue);
  void NoteGrowth();

  const size_t output_;
  std::array<Result, 2> turns_;
  int turn_ = 0;
  Result initial_, host_copy_;
  quern_tensor description_ = {};

  int growing_axis_ = 0;
  int64_t growth_ = 0;      // In the last run.
  bool wants_room_ = true;  // Until a run has had room, and not used it.
};

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_STATE_H_
