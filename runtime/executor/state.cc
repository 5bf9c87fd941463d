#include "runtime/executor/state.h"

#include <cstring>

namespace quern {
namespace {

Status CopyDense(const Binding& value, Result& copy, Queue& queue) {
  if (value.side != kHostSide) return Error(QUERN_INVALID_ARGUMENT, "it must lie in host memory");
  QUERN_TRY(queue.Fit(copy, value.type));
  if (value.has_elements()) {
    Gather(value, value.host_address(), copy.host_address());
  } else {
    std::memset(copy.host_address(), 0, copy.type.bytes());
  }
  return OkStatus();
}

}  // namespace

Status State::Start(const Binding& initial, Queue& queue) {
  for (Result& turn : turns_) turn.side = SideOf(*queue.device());
  QUERN_TRY(CopyDense(initial, initial_, queue));
  QUERN_TRY(queue.Fit(current(), initial.type));
  return Set(initial, queue);
}

Status State::Set(const Binding& value, Queue& queue) {
  QUERN_TRY(CopyDense(value, host_copy_, queue));
  return Become(host_copy_, queue);
}

Status State::Become(const TensorRef& value, Queue& queue) {
  QUERN_TRY(queue.Assign(next(), value));
  Swap();
  return OkStatus();
}

StatusOr<const quern_tensor*> State::OnHost(Queue& queue) {
  if (current().side == kDeviceSide) QUERN_TRY(queue.Assign(host_copy_, current()));
  description_ = Describe(current().side == kHostSide ? current() : host_copy_);
  return &description_;
}

}  // namespace quern
