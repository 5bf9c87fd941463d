#include "runtime/executor/state.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace quern {
namespace {

// Room for half as much again bounds both the copying and the waste. This much spares a short state
// the many moves that it would take to get long.
constexpr int64_t kLeastRoom = 64;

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
  turn_ = 1 - turn_;
  growth_ = 0;
  return OkStatus();
}

StatusOr<const quern_tensor*> State::OnHost(Queue& queue) {
  const bool is_ready = current().side == kHostSide && !current().room;
  if (!is_ready) QUERN_TRY(CopyToHost(host_copy_, queue));
  description_ = Describe(is_ready ? current() : host_copy_);
  return &description_;
}

Status State::CopyToHost(Result& copy, Queue& queue) {
  const Result& state = current();
  if (!state.room) return queue.Assign(copy, state);

  QUERN_TRY(queue.Fit(copy, state.type));
  Result span;
  if (state.side == kDeviceSide) {
    TensorRef on_device = state;
    on_device.type.shape = {state.Span()};
    QUERN_TRY(queue.Assign(span, on_device));
  }
  Gather(state, (state.side == kHostSide ? state : span).host_address(), copy.host_address());
  return OkStatus();
}

Status State::MakeRoom(Queue& queue) {
  if (growth_ == 0 || !wants_room_ || queue.real_time() ||
      !queue.device()->plugin().takes_extents()) {
    return OkStatus();
  }
  if (current().room && next().room) next().storage = {};  // One result is enough for now.
  const TensorType& type = current().type;
  const int64_t length = type.shape[growing_axis_];
  if (current().room && current().room->capacity - length >= std::min(growth_, kLeastRoom)) {
    return OkStatus();
  }
  const Room room = {growing_axis_, length + std::max(length / 2, kLeastRoom), output_};
  TensorType whole = type;
  whole.shape[room.axis] = room.capacity;
  if (whole.bytes() > queue.memory_limit()) return OkStatus();
  const TensorLayout layout = {type, DenseStrides(whole.shape), room};

  Result dense, staged;
  QUERN_TRY(CopyToHost(dense, queue));
  Result& on_host = next().side == kHostSide ? next() : staged;
  QUERN_TRY(queue.Fit(on_host, whole));
  Scatter(layout, dense.host_address(), on_host.host_address());
  if (&on_host == &staged) QUERN_TRY(queue.Assign(next(), staged));
  static_cast<TensorLayout&>(next()) = layout;
  turn_ = 1 - turn_;
  return OkStatus();
}

void State::Swap() {
  NoteGrowth();
  turn_ = 1 - turn_;
  // The current result owns the memory that both have.
  if (current().room && next().room) std::swap(current().storage, next().storage);
}

void State::NoteGrowth() {
  const TensorType &before = current().type, &after = next().type;
  growth_ = 0;
  if (before.element != after.element || before.rank() != after.rank() || after.count() == 0 ||
      after.element == Type::kBits) {
    return;
  }
  const auto [old, grown] = std::ranges::mismatch(before.shape, after.shape);
  if (old == before.shape.end() || !std::equal(old + 1, before.shape.end(), grown + 1)) return;
  growing_axis_ = static_cast<int>(old - before.shape.begin());
  growth_ = std::max<int64_t>(*grown - *old, 0);
  if (current().room && !next().room && growth_ > 0 && *grown <= current().room->capacity) {
    wants_room_ = false;
  }
}

}  // namespace quern
