// An output that is tied to an input. Two results on the device take turns as either.

#ifndef QUERN_RUNTIME_EXECUTOR_STATE_H_
#define QUERN_RUNTIME_EXECUTOR_STATE_H_

#include <array>

#include "base/error.h"
#include "runtime/executor/binding.h"
#include "runtime/executor/queue.h"

namespace quern {

class State {
 public:
  // `initial` is on the host. Without elements, it means zeros.
  Status Start(const Binding& initial, Queue& queue);

  // After a failure, the state is as it was.
  Status Set(const Binding& value, Queue& queue);
  Status Reset(Queue& queue) { return Become(initial_, queue); }

  // Valid until the state changes.
  StatusOr<const quern_tensor*> OnHost(Queue& queue);

  Result& current() { return turns_[turn_]; }
  Result& next() { return turns_[1 - turn_]; }
  void Swap() { turn_ = 1 - turn_; }

 private:
  Status Become(const TensorRef& value, Queue& queue);

  std::array<Result, 2> turns_;
  int turn_ = 0;
  Result initial_, host_copy_;
  quern_tensor description_ = {};
};

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_STATE_H_
