#include "runtime/executor/instance.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace quern {
namespace {

Status OfAnotherDevice(const char* what) {
  return Error(QUERN_INVALID_ARGUMENT, "the ", what,
               " belongs to another engine or device than the program");
}

}  // namespace

Instance::DeviceState::DeviceState(Instance& instance, std::shared_ptr<const Device> device,
                                   PluginObject stream)
    : queue(std::move(device), std::move(stream)),
      own_scratchpad(queue.device()),
      frames(instance.program_->stages(), queue, instance.random_, &instance.cancelled_,
             instance.program_->engine().options().Int("plan_limit")),
      runner(instance.program_->main(), frames, queue) {}

StatusOr<std::unique_ptr<Instance>> Instance::Create(std::shared_ptr<Program> program) {
  auto instance = std::make_unique<Instance>(std::move(program));
  QUERN_TRY(instance->AttachToDevice());
  return instance;
}

Instance::Instance(std::shared_ptr<Program> program)
    : program_(std::move(program)),
      profile_(program_->engine().options().Bool("profile")),
      single_kernel_(program_->engine().options().Text("single_kernel")),
      random_(program_->engine().options().Text("random_seed")),
      bindings_(*program_) {}

Instance::~Instance() {
  if (on_device_ != nullptr) on_device_->queue.Abandon();
  LeaveSharedScratchpad();
}

Status Instance::AttachToDevice() {
  std::shared_ptr<const Device> device = program_->device();
  QUERN_ASSIGN(PluginObject stream, device->CreateStream());
  on_device_ = std::make_unique<DeviceState>(*this, std::move(device), std::move(stream));
  steps_are_listed_ = false;
  return OkStatus();
}

Status Instance::Admit(const CallersTensor* tensor) {
  if (tensor == nullptr || tensor->buffer == nullptr) return OkStatus();
  if (&tensor->buffer->device() != on_device_->queue.device().get())
    return OfAnotherDevice("buffer");
  device_is_fixed_ = true;
  return OkStatus();
}

Status Instance::SetInput(const char* name, const CallersTensor& tensor) {
  QUERN_TRY(Admit(&tensor));
  return bindings_.SetInput(name, tensor);
}

Status Instance::SetOutput(const char* name, const CallersTensor* tensor) {
  QUERN_TRY(Admit(tensor));
  return bindings_.SetOutput(name, tensor);
}

StatusOr<const quern_tensor*> Instance::GetOutput(const char* name) {
  QUERN_TRY(Wait());
  if (outcome_ == Outcome::kNothing) {
    return Error(QUERN_FAILED_PRECONDITION,
                 "there are no outputs until a run or a preparation has succeeded");
  }
  if (outcome_ == Outcome::kPartlyPrepared) {
    return Error(QUERN_FAILED_PRECONDITION,
                 "the outputs' shapes depend on data, and the inputs have no elements");
  }
  if (outcome_ == Outcome::kComputed && !single_kernel_.empty()) {
    return Error(QUERN_FAILED_PRECONDITION, "the outputs are not valid: only \"", single_kernel_,
                 "\" ran, as the option single_kernel asks");
  }
  return bindings_.GetOutput(name, outcome_ == Outcome::kComputed, on_device_->queue);
}

Status Instance::Tie(const char* output, const char* input, const CallersTensor* initial) {
  QUERN_TRY(Wait());
  device_is_fixed_ = true;
  outcome_ = Outcome::kNothing;
  return bindings_.Tie(output, input, initial, on_device_->queue);
}

Status Instance::SetState(const char* input, const CallersTensor* tensor) {
  QUERN_TRY(Wait());
  return bindings_.SetState(input, tensor, on_device_->queue);
}

StatusOr<const quern_tensor*> Instance::GetState(const char* input) {
  QUERN_TRY(Wait());
  return bindings_.GetState(input, on_device_->queue);
}

StatusOr<size_t> Instance::ScratchpadSize() {
  size_t size = 0;
  QUERN_TRY(WithMoves([&] {
    QUERN_TRY(bindings_.Collect(false, on_device_->queue));
    QUERN_ASSIGN(size,
                 on_device_->runner.ScratchpadSize(bindings_.operands(), bindings_.results()));
    return OkStatus();
  }));
  return size;
}

Status Instance::SetScratchpad(const CallersTensor* tensor) {
  LeaveSharedScratchpad();
  if (tensor == nullptr) {
    callers_scratchpad_.reset();
    return OkStatus();
  }
  Binding& memory = callers_scratchpad_ ? *callers_scratchpad_ : callers_scratchpad_.emplace();
  Status status = Admit(tensor);
  if (status.ok()) status = memory.Set(*tensor);
  const Side side = SideOf(*on_device_->queue.device());
  if (status.ok()) status = CheckScratchpad(memory, side);
  memory.side = side;
  if (!status.ok()) {
    // Runs fail until a valid scratchpad is given; they do not allocate one instead.
    memory.type = {Type::kUint8, {0}};
    return InContext(status, "the scratchpad");
  }
  device_is_fixed_ = true;
  on_device_->own_scratchpad.Free(memory.side);
  return OkStatus();
}

Status Instance::ShareScratchpad(std::shared_ptr<Scratchpad> scratchpad) {
  if (&scratchpad->device() != on_device_->queue.device().get())
    return OfAnotherDevice("scratchpad");
  QUERN_TRY(Wait());
  scratchpad->Join();
  LeaveSharedScratchpad();
  shared_scratchpad_ = std::move(scratchpad);
  callers_scratchpad_.reset();
  device_is_fixed_ = true;
  for (const Side side : {kHostSide, kDeviceSide}) on_device_->own_scratchpad.Free(side);
  return OkStatus();
}

void Instance::LeaveSharedScratchpad() {
  if (shared_scratchpad_ != nullptr) std::exchange(shared_scratchpad_, nullptr)->Leave();
}

Status Instance::Prepare() { return Launch(Purpose::kPrepare); }

Status Instance::InferShapes() { return Launch(Purpose::kInferShapes); }

Status Instance::Start() { return Launch(Purpose::kRun); }

Status Instance::RunInRealTime() {
  Queue& queue = on_device_->queue;
  if (!queue.device()->on_host()) {
    return Error(QUERN_UNSUPPORTED, "a real-time run stays on its thread, which target \"",
                 queue.device()->info().target, "\" cannot");
  }
  queue.set_real_time(true);
  const absl::Cleanup restore = [&] { queue.set_real_time(false); };
  return Start();
}

Status Instance::Wait() {
  Status status = std::exchange(unreported_, OkStatus());
  status.Update(on_device_->queue.Drain());
  if (!status.ok() && std::exchange(outcome_, Outcome::kNothing) == Outcome::kComputed) {
    bindings_.SwapStates();
  }
  return status;
}

Status Instance::WithMoves(absl::FunctionRef<Status()> attempt) {
  while (true) {
    Status status = attempt();
    if (!on_device_->frames.TakeDeviceFailure() || device_is_fixed_) return status;
    QUERN_TRY(program_->MoveOn(*on_device_->queue.device(), status));
    QUERN_TRY(AttachToDevice());
  }
}

Status Instance::Launch(Purpose purpose) {
  outcome_ = Outcome::kNothing;
  steps_are_listed_ = false;
  const Status status = WithMoves([&] { return Attempt(purpose); });
  // A run that has failed keeps its draws, or else the numbers that made it fail would come again.
  if (purpose == Purpose::kRun && !absl::IsCancelled(status)) random_.Commit();
  QUERN_TRY(status);
  if (on_device_->runner.lacks_elements()) {
    outcome_ = Outcome::kPartlyPrepared;
    return OkStatus();
  }
  if (!single_kernel_.empty()) QUERN_TRY(CheckSingleKernel());
  outcome_ = purpose == Purpose::kRun ? Outcome::kComputed : Outcome::kPrepared;
  return OkStatus();
}

Status Instance::Attempt(Purpose purpose) {
  Queue& queue = on_device_->queue;
  RunRequest request = {
      .purpose = purpose,
      .scratchpad = shared_scratchpad_ ? shared_scratchpad_.get() : &on_device_->own_scratchpad,
      .scratchpad_is_shared = shared_scratchpad_ != nullptr,
      .callers_scratchpad = callers_scratchpad_ ? &*callers_scratchpad_ : nullptr,
      .control = {.cancelled = &cancelled_, .random = &random_, .profile_start = {}}};
  if (profile_) request.control.profile_start = std::chrono::steady_clock::now();
  random_.Rewind();

  // After a failure, the device must be done with the caller's memory.
  absl::Cleanup abandon = [&] { queue.Abandon(); };
  QUERN_TRY(bindings_.Collect(purpose == Purpose::kRun, queue));
  const Status status = on_device_->runner.Run(bindings_.operands(), bindings_.results(), request);
  if (on_device_->runner.lacks_elements()) return OkStatus();
  QUERN_TRY(status);
  QUERN_TRY(bindings_.Deliver(purpose == Purpose::kRun, queue));
  std::move(abandon).Cancel();
  return OkStatus();
}

Status Instance::CheckSingleKernel() {
  for (const std::shared_ptr<Frame>& frame : on_device_->runner.trace()) {
    for (const CompiledPartition& partition : frame->stage().partitions) {
      for (const StepReport& step : partition.steps) {
        if (std::ranges::count(step.node_names, single_kernel_) != 0) return OkStatus();
      }
    }
  }
  on_device_->queue.Abandon();
  return Error(QUERN_NOT_FOUND, "the option single_kernel is \"", single_kernel_,
               "\", but no step has a node of that name");
}

void* Instance::Stream() {
  device_is_fixed_ = true;
  return on_device_->queue.stream();
}

const quern_step* Instance::Step(size_t index) {
  if (!steps_are_listed_) ListSteps();
  return index < steps_.size() ? &steps_[index] : nullptr;
}

StatusOr<std::span<const quern_axis* const>> Instance::Axes() {
  QUERN_TRY(bindings_.Collect(false, on_device_->queue));
  const auto port = [&](size_t input) -> const Port& {
    return program_->inputs()[program_->needed_inputs()[input]];
  };
  axis_pointers_.clear();
  axes_.clear();
  axis_reports_.clear();
  std::vector<Argument> inputs;
  for (const TensorRef* operand : bindings_.operands()) {
    const Port& declared = port(inputs.size());
    for (int axis = 0; axis < operand->type.rank(); ++axis) {
      if (declared.shape && (*declared.shape)[axis] >= 0) continue;
      const bool is_named = axis < std::ssize(declared.dim_names);
      axis_reports_.push_back(
          {inputs.size(), axis, is_named ? std::string_view(declared.dim_names[axis]) : ""});
    }
    inputs.push_back({*operand});
  }
  QUERN_TRY(ExplainAxes(program_->stages().compiler(), on_device_->queue.device(), program_->main(),
                        inputs, axis_reports_));
  for (const auto& [input, axis, name, fixed_by] : axis_reports_) {
    axes_.push_back({sizeof(quern_axis), port(input).name.c_str(), axis,
                     inputs[input].type.shape[axis], fixed_by ? fixed_by->c_str() : nullptr});
    axis_pointers_.push_back(&axes_.back());
  }
  return axis_pointers_;
}

void Instance::ListSteps() {
  steps_.clear();
  step_node_names_.clear();
  if (profile_) unreported_ = Wait();
  const bool timed = profile_ && outcome_ == Outcome::kComputed;
  for (const std::shared_ptr<Frame>& frame : on_device_->runner.trace()) {
    const std::vector<CompiledPartition>& partitions = frame->stage().partitions;
    for (size_t partition = 0; partition < partitions.size(); ++partition) {
      for (size_t index = 0; index < partitions[partition].steps.size(); ++index) {
        const StepReport& step = partitions[partition].steps[index];
        std::vector<const char*>& names = step_node_names_.emplace_back();
        for (const std::string& name : step.node_names) names.push_back(name.c_str());
        const StepTime time = timed ? frame->TimeOf(partition, index) : StepTime();
        steps_.push_back({.struct_size = sizeof(quern_step),
                          .name = names.empty() ? "" : names[0],
                          .ops = step.ops.c_str(),
                          .target = partitions[partition].device->info().target,
                          .implementation = step.implementation.c_str(),
                          .fallback = step.fallback.c_str(),
                          .node_count = names.size(),
                          .node_names = names.data(),
                          .operations = step.OperationsAt(frame->variables()),
                          .bytes = step.BytesAt(frame->variables()),
                          .start_us = time.start_us,
                          .duration_us = time.duration_us});
      }
    }
  }
  steps_are_listed_ = true;
}

}  // namespace quern
