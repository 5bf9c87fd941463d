#include "runtime/executor/loop.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

namespace quern {
namespace {

template <typename... Pieces>
Status Refuse(const Call& call, const Pieces&... pieces) {
  return Error(QUERN_INVALID_ARGUMENT, "node \"", call.name, "\" (Loop): ", pieces...);
}

template <typename T>
StatusOr<T> ScalarOf(const Call& call, const TensorRef& operand, Type type, const char* what) {
  if (operand.type.element != type || operand.type.count() != 1) {
    return Refuse(call, "its ", what, " is ", operand.type.Text(), ", but must be one ",
                  TypeName(type));
  }
  return *reinterpret_cast<const T*>(operand.host_address());
}

template <typename T>
Status SetScalar(Result& result, Type type, T value, Queue& queue) {
  QUERN_TRY(queue.Fit(result, {type, {}}));
  std::memcpy(result.host_address(), &value, sizeof(value));
  return OkStatus();
}

}  // namespace

Status Loop::Run(const Call& call, std::span<const TensorRef* const> inputs,
                 std::span<Result* const> outputs, Queue& queue, Trips::Body body) {
  QUERN_ASSIGN(const int64_t most_trips, Begin(call, inputs, queue));
  int64_t trips = 0;
  for (; trips < most_trips; ++trips) {
    QUERN_ASSIGN(const uint8_t goes_on,
                 ScalarOf<uint8_t>(call, trips_.input(1), Type::kBool, "condition"));
    if (goes_on == 0) break;
    QUERN_TRY(Trip(call, trips, true, queue, body));
  }
  // Without a trip, the scan outputs still take their shapes from the body.
  if (trips == 0 && outputs.size() > call.carried_count) {
    QUERN_TRY(Trip(call, 0, false, queue, body));
  }

  for (size_t i = 0; i < outputs.size(); ++i) {
    const bool carried = i < call.carried_count;
    QUERN_TRY(
        queue.Assign(*outputs[i], carried ? trips_.input(2 + i) : stacks_[i - call.carried_count]));
  }
  return OkStatus();
}

// The body's inputs are the trip's number, the condition, the carried values and the captures.
StatusOr<int64_t> Loop::Begin(const Call& call, std::span<const TensorRef* const> inputs,
                              Queue& queue) {
  const size_t carried = 1 + call.carried_count;
  trips_.Begin(call, inputs, {1, carried, 1 + carried, kHostSide});
  trips_.SetInput(0, counter_);
  GrowTo(stacks_, call.outputs.size());
  GrowTo(initial_, carried);
  for (size_t i = 0; i < carried; ++i) {
    const TensorRef* given = inputs[1 + i];
    if (given != nullptr && given->side == kHostSide) continue;
    QUERN_TRY(given != nullptr ? queue.Assign(initial_[i], *given)
                               : SetScalar<uint8_t>(initial_[i], Type::kBool, 1, queue));
    trips_.SetInput(1 + i, initial_[i]);
  }
  if (inputs[0] == nullptr) return std::numeric_limits<int64_t>::max();
  QUERN_TRY(queue.Assign(counter_, *inputs[0]));
  return ScalarOf<int64_t>(call, counter_, Type::kInt64, "trip count");
}

Status Loop::Trip(const Call& call, int64_t trip, bool compute, Queue& queue, Trips::Body body) {
  QUERN_TRY(SetScalar(counter_, Type::kInt64, trip, queue));
  QUERN_TRY(trips_.Make(body, compute));
  for (size_t scan = 0; call.carried_count + scan < call.outputs.size(); ++scan) {
    QUERN_TRY(Append(call, scan, trip, compute, queue));
  }
  return OkStatus();
}

Status Loop::Append(const Call& call, size_t scan, int64_t trip, bool compute, Queue& queue) {
  const Result& slice = trips_.output(1 + call.carried_count + scan);
  if (slice.type.element == kSequenceType) return Refuse(call, "a scan output is a sequence");
  Result& stack = stacks_[scan];
  Shape& shape = stack.type.shape;
  if (trip == 0) {
    if (slice.type.rank() == QUERN_MAX_RANK) return Refuse(call, "a scan output has too many axes");
    stack.type.element = slice.type.element;
    shape.assign(1, 0);
    shape.insert(shape.end(), slice.type.shape.begin(), slice.type.shape.end());
  } else if (stack.type.element != slice.type.element ||
             !std::ranges::equal(std::span(shape).subspan(1), slice.type.shape)) {
    return Refuse(call, "scan output ", scan, " is ", slice.type.Text(), " on trip ", trip,
                  ", but the trips before it make ", stack.type.Text());
  }
  if (!compute) return OkStatus();

  const size_t used = stack.type.bytes(), added = slice.type.bytes();
  Block& storage = stack.storage[kHostSide];
  if (used + added > storage.size()) {
    Block larger;
    QUERN_TRY(queue.Reserve(larger, kHostSide, 2 * used + added));
    if (used != 0) std::memcpy(larger.memory(), storage.memory(), used);
    storage = std::move(larger);
  }
  stack.region = {storage.memory(), 0};
  ++shape[0];
  return queue.Copy(kHostSide, {storage.memory(), used}, kHostSide, slice.region, added);
}

}  // namespace quern
