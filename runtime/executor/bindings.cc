#include "runtime/executor/bindings.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "runtime/executor/overlap.h"

namespace quern {
namespace {

// A range of the host's addresses, or of one device allocation's.
struct ByteRange {
  static ByteRange Of(Side side, quern_region region, size_t size) {
    if (side == kDeviceSide) return {region.memory, region.offset, region.offset + size};
    const uintptr_t begin = reinterpret_cast<uintptr_t>(region.memory) + region.offset;
    return {nullptr, begin, region.memory != nullptr ? begin + size : begin};
  }
  static ByteRange Of(const TensorRef& operand) {
    return Of(operand.side, operand.region, operand.SpanBytes());
  }
  static ByteRange Written(const Result& result) {
    if (result.bound) return Of(result);
    const Block& storage = result.storage[result.side];
    return Of(result.side, {storage.memory(), 0}, storage.size());
  }

  bool Overlaps(const ByteRange& other) const {
    return space == other.space && std::max(begin, other.begin) < std::min(end, other.end);
  }

  const void* space;
  uintptr_t begin, end;
};

Overlap OverlapOf(const TensorRef& a, const TensorRef& b) {
  const ByteRange first = ByteRange::Of(a), second = ByteRange::Of(b);
  if (!first.Overlaps(second)) return Overlap::kNo;
  return FindOverlap(a, b, static_cast<int64_t>(second.begin - first.begin));
}

Status About(const char* kind, const Port& port, const Status& status) {
  return status.ok() ? status : InContext(status, absl::StrCat(kind, " \"", port.name, "\""));
}

}  // namespace

Bindings::Bindings(const Program& program)
    : program_(program),
      inputs_(program.inputs().size()),
      outputs_(program.outputs().size()),
      operands_(program.needed_inputs().size()),
      results_(outputs_.size()) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    inputs_[i].binding.type = StaticType(program.inputs()[i]).value_or(TensorType());
  }
  for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i].result.name = program.outputs()[i].name;
}

// Whatever can fail comes first.
void Bindings::Adopt(Binding& binding) {
  binding.type.shape.reserve(candidate_.type.shape.size());
  binding.strides.reserve(candidate_.strides.size());
  binding = candidate_;
  candidate_.buffer = nullptr;
}

Status Bindings::SetInput(const char* name, const CallersTensor& tensor) {
  QUERN_ASSIGN(const size_t index, program_.inputs().Find(name));
  const Port& port = program_.inputs()[index];
  Input& input = inputs_[index];
  if (input.state != nullptr) {
    return Error(QUERN_FAILED_PRECONDITION, "input \"", port.name,
                 "\" is tied to an output; set its state instead");
  }
  QUERN_TRY(About("input", port, candidate_.Set(tensor)));
  QUERN_TRY(CheckInput(port, candidate_.type));
  Adopt(input.binding);
  input.bound = true;
  return OkStatus();
}

Status Bindings::SetOutput(const char* name, const CallersTensor* tensor) {
  QUERN_ASSIGN(const size_t index, program_.outputs().Find(name));
  const Port& port = program_.outputs()[index];
  Output& output = outputs_[index];
  if (tensor != nullptr) {
    QUERN_TRY(About("output", port, candidate_.Set(*tensor)));
    const auto refuse = [&](const char* reason) {
      return About("output", port, Error(QUERN_INVALID_ARGUMENT, reason));
    };
    if (output.state != nullptr) return refuse("it is tied to an input, and cannot be bound too");
    if (!candidate_.has_elements()) return refuse("it has neither data nor a buffer");
    if (const Overlap overlap = FindSelfOverlap(candidate_); overlap != Overlap::kNo) {
      return refuse(overlap == Overlap::kYes
                        ? "its strides put several elements in one place"
                        : "its strides are too irregular to be checked for overlap");
    }
    output.result.type.shape.reserve(QUERN_MAX_RANK);
    Adopt(output.binding);
    output.description = tensor->tensor;
  } else {
    output.binding.buffer = nullptr;
  }

  output.bound = tensor != nullptr;
  output.delivered = false;
  Result& result = output.result;
  result.bound = output.bound && output.binding.strides.empty();
  result.side = kHostSide;
  result.region = {};
  if (result.bound) static_cast<TensorRef&>(result) = output.binding;
  if (output.bound) {
    output.description.shape = output.binding.type.shape.data();
    output.description.strides = result.bound ? nullptr : output.binding.strides.data();
  }
  outputs_checked_ = false;
  return OkStatus();
}

Status Bindings::Tie(const char* output_name, const char* input_name, const CallersTensor* initial,
                     Queue& queue) {
  QUERN_ASSIGN(const size_t output_index, program_.outputs().Find(output_name));
  QUERN_ASSIGN(const size_t input_index, program_.inputs().Find(input_name));
  const Port& port = program_.inputs()[input_index];
  Output& output = outputs_[output_index];
  Input& input = inputs_[input_index];
  if (output.bound || output.state != input.state.get()) {
    return Error(QUERN_FAILED_PRECONDITION, "output \"", output.result.name, "\" or input \"",
                 port.name, "\" is tied to another, or the output is bound");
  }

  Binding value;
  if (initial != nullptr) {
    QUERN_TRY(About("state", port, value.Set(*initial)));
  } else if (port.shape && port.type != Type::kUnknown) {
    value.type = {port.type, *port.shape};
    std::ranges::replace(value.type.shape, -1, 1);
  } else {
    return Error(QUERN_INVALID_ARGUMENT, "the model gives no shape for input \"", port.name,
                 "\", so its state needs an initial tensor");
  }
  QUERN_TRY(CheckInput(port, value.type));
  auto state = std::make_unique<State>(output_index);
  QUERN_TRY(About("state", port, state->Start(value, queue)));
  output.state = state.get();
  output.tied_input = &port;
  input.state = std::move(state);
  return OkStatus();
}

StatusOr<size_t> Bindings::FindTied(const char* input) const {
  QUERN_ASSIGN(const size_t index, program_.inputs().Find(input));
  if (inputs_[index].state != nullptr) return index;
  return Error(QUERN_FAILED_PRECONDITION, "input \"", program_.inputs()[index].name,
               "\" is not tied to an output");
}

Status Bindings::SetState(const char* input, const CallersTensor* tensor, Queue& queue) {
  QUERN_ASSIGN(const size_t index, FindTied(input));
  State& state = *inputs_[index].state;
  if (tensor == nullptr) return state.Reset(queue);
  const Port& port = program_.inputs()[index];
  QUERN_TRY(About("state", port, candidate_.Set(*tensor)));
  QUERN_TRY(CheckInput(port, candidate_.type));
  return About("state", port, state.Set(candidate_, queue));
}

StatusOr<const quern_tensor*> Bindings::GetState(const char* input, Queue& queue) {
  QUERN_ASSIGN(const size_t index, FindTied(input));
  return inputs_[index].state->OnHost(queue);
}

StatusOr<const quern_tensor*> Bindings::GetOutput(const char* name, bool computed, Queue& queue) {
  QUERN_ASSIGN(const size_t index, program_.outputs().Find(name));
  Output& output = outputs_[index];
  if (output.state != nullptr && computed) return output.state->OnHost(queue);
  if (output.state != nullptr) {
    output.description = Describe(output.state->next());
  } else if (!output.delivered) {
    return Error(QUERN_FAILED_PRECONDITION, "output \"", output.result.name,
                 "\" has been bound or unbound since the last run");
  } else if (!output.bound) {
    output.description = Describe(output.result);
  }
  return &output.description;
}

Status Bindings::Collect(bool for_run, Queue& queue) {
  if (!outputs_checked_) QUERN_TRY(CheckOutputsApart());
  outputs_checked_ = true;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (outputs_[i].state != nullptr) QUERN_TRY(outputs_[i].state->MakeRoom(queue));
    results_[i] = outputs_[i].state != nullptr ? &outputs_[i].state->next() : &outputs_[i].result;
  }
  for (size_t i = 0; i < operands_.size(); ++i) {
    QUERN_ASSIGN(operands_[i], OperandOf(program_.needed_inputs()[i], for_run, queue));
  }
  return OkStatus();
}

// Nor may an output be bound to the instance's own memory, in which any output is computed.
Status Bindings::CheckOutputsApart() const {
  for (const Output& output : outputs_) {
    if (!output.bound) continue;
    for (const Output& other : outputs_) {
      Overlap overlap = Overlap::kNo;
      if (other.bound && &other > &output) overlap = OverlapOf(output.binding, other.binding);
      if (!other.result.bound &&
          ByteRange::Of(output.binding).Overlaps(ByteRange::Written(other.result))) {
        overlap = Overlap::kYes;
      }
      if (overlap == Overlap::kNo) continue;
      return Error(QUERN_INVALID_ARGUMENT, "outputs \"", output.result.name, "\" and \"",
                   other.result.name, "\" ",
                   overlap == Overlap::kYes
                       ? "overlap"
                       : "interleave too irregularly to be checked for overlap");
    }
  }
  return OkStatus();
}

// An input that an output would overwrite, as when the last run's is fed back, is copied first.
StatusOr<const TensorRef*> Bindings::OperandOf(size_t index, bool for_run, Queue& queue) {
  Input& input = inputs_[index];
  if (input.state != nullptr) return &input.state->current();
  const Binding& binding = input.binding;
  const std::string& name = program_.inputs()[index].name;
  if (binding.type.element == Type::kUnknown || (for_run && !binding.has_elements())) {
    return Error(QUERN_FAILED_PRECONDITION, "input \"", name,
                 input.bound ? "\" has neither data nor a buffer" : "\" is not bound");
  }

  const ByteRange read = ByteRange::Of(binding);
  const auto overwriter = std::ranges::find_if(
      results_, [&](const Result* result) { return read.Overlaps(ByteRange::Written(*result)); });
  if (overwriter == results_.end()) return &binding;
  if (binding.side == kDeviceSide) {
    return Error(QUERN_INVALID_ARGUMENT, "input \"", name, "\" and output \"", (*overwriter)->name,
                 "\" overlap on the device");
  }
  QUERN_TRY(queue.Drain());
  QUERN_TRY(queue.Reserve(input.stash, kHostSide, binding.SpanBytes()));
  std::memcpy(input.stash.memory(), binding.host_address(), binding.SpanBytes());
  input.stashed = binding;
  input.stashed.region = {input.stash.memory(), 0};
  return &input.stashed;
}

Status Bindings::Deliver(bool computed, Queue& queue) {
  for (Output& output : outputs_) {
    if (output.state != nullptr) {
      const Status fits = CheckInput(*output.tied_input, output.state->next().type);
      if (!fits.ok()) return InContext(fits, absl::StrCat("tied to \"", output.result.name, "\""));
    } else if (output.bound && !output.result.bound) {
      QUERN_TRY(CheckBound(output.result.name, output.result.type, output.binding.type));
      if (computed) QUERN_TRY(WriteStrided(output, queue));
    }
  }
  for (Output& output : outputs_) output.delivered = true;
  if (computed) SwapStates();
  return OkStatus();
}

void Bindings::SwapStates() {
  for (const Output& output : outputs_) {
    if (output.state != nullptr) output.state->Swap();
  }
}

Status Bindings::WriteStrided(Output& output, Queue& queue) {
  const Binding& binding = output.binding;
  const std::byte* dense = output.result.host_address();
  if (binding.side == kHostSide) {
    QUERN_TRY(queue.Drain());
    Scatter(binding, dense, binding.host_address());
    return OkStatus();
  }
  QUERN_TRY(queue.Reserve(output.span, kHostSide, binding.SpanBytes()));
  const quern_region span = {output.span.memory(), 0};
  QUERN_TRY(queue.Copy(kHostSide, span, kDeviceSide, binding.region, binding.SpanBytes()));
  QUERN_TRY(queue.Drain());
  Scatter(binding, dense, static_cast<std::byte*>(span.memory));
  return queue.Copy(kDeviceSide, binding.region, kHostSide, span, binding.SpanBytes());
}

}  // namespace quern
