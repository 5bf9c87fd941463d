#include "plugins/opencl/plan/execution.h"

#include <algorithm>

namespace quern::opencl {
namespace {

using Kind = Storage::Kind;

// A driver may hand kernels the caller's host memory as it lies, whatever vectors they load from
// it.
StatusOr<bool> IsMisaligned(const Driver& cl, cl_mem memory, cl_mem_flags flags) {
  constexpr uintptr_t kWidestVector = 64;
  if ((flags & CL_MEM_USE_HOST_PTR) == 0) return false;
  QUERN_ASSIGN(const uintptr_t address,
               Query<uintptr_t>(cl.clGetMemObjectInfo, memory, CL_MEM_HOST_PTR));
  return address % kWidestVector != 0;
}

// A profile needs an event for each launch, and a loop's many rounds can be cancelled.
bool MayRecord(const Context& context, const CompiledGraph& compiled, const QueueStream& stream) {
  const auto loops = [](const CompiledGraph::Command& command) {
    return command.dispatch.counts_rounds;
  };
  return context.capabilities().command_buffers && !context.settings().profile &&
         !stream.out_of_order() && compiled.commands.size() > 1 &&
         std::ranges::none_of(compiled.commands, loops);
}

}  // namespace

void Executions::Add(KernelExecution* execution) {
  const std::lock_guard lock(mutex_);
  all_.insert(execution);
}

void Executions::Remove(KernelExecution* execution) {
  const std::lock_guard lock(mutex_);
  all_.erase(execution);
}

void Executions::Unbind(cl_mem memory) {
  const std::lock_guard lock(mutex_);
  for (KernelExecution* execution : all_) execution->Unbind(memory);
}

KernelExecution::KernelExecution(const Context& context, const CompiledGraph& compiled,
                                 QueueStream& stream, Executions& executions)
    : context_(context),
      compiled_(compiled),
      stream_(stream),
      executions_(executions),
      bindings_(compiled.slots.size()),
      blocks_(compiled.blocks),
      may_record_(MayRecord(context, compiled, stream)),
      times_(compiled.steps.size()) {
  executions_.Add(this);
}

KernelExecution::~KernelExecution() { executions_.Remove(this); }

StatusOr<std::unique_ptr<Execution>> KernelExecution::Create(const Context& context,
                                                             const CompiledGraph& compiled,
                                                             QueueStream& stream,
                                                             Executions& executions) {
  auto execution = std::make_unique<KernelExecution>(context, compiled, stream, executions);
  QUERN_TRY(execution->SetUp());
  return execution;
}

// Whether the slot lies in memory that each run names.
bool KernelExecution::IsGiven(const CompiledGraph::Slot& slot) const {
  return slot.bytes > 0 && (slot.kind == Kind::kInput || slot.kind == Kind::kOutput ||
                            (slot.kind == Kind::kTemporary && context_.settings().memory_pool));
}

Status KernelExecution::SetUp() {
  for (const CompiledGraph::Command& command : compiled_.commands) {
    QUERN_TRY(InContext(SetUpCall(command), command.dispatch.kernel.entry));
  }
  for (size_t i = 0; i < compiled_.slots.size(); ++i) {
    const CompiledGraph::Slot& slot = compiled_.slots[i];
    sizings_.push_back({slot.bytes, slot.numbers});
    if (IsGiven(slot)) continue;
    if (slot.kind == Kind::kConstant) {
      bindings_[i].buffer = *slot.constant;
      QUERN_TRY(SetArguments(slot, slot.constant->get()));
    } else {
      QUERN_TRY(Allocate(i, slot.bytes));
    }
    if (slot.kind == Kind::kFault) {
      faults_.push_back(std::make_shared<FaultFlag>(FaultFlag{bindings_[i].buffer, slot.failure}));
    }
  }
  return OkStatus();
}

Status KernelExecution::SetUpCall(const CompiledGraph::Command& command) {
  QUERN_ASSIGN(KernelObject kernel, command.dispatch.kernel.NewObject(context_.cl()));
  Call& call = calls_.emplace_back(Call{std::move(kernel), command.dispatch});
  for (size_t i = 0; i < command.arguments.size(); ++i) {
    const auto* value = std::get_if<ByValue>(&command.arguments[i]);
    if (value == nullptr) continue;
    QUERN_TRY(SetArgument(context_.cl(), call.kernel.get(), i, command.arguments[i], nullptr));
    if (!value->varying.empty()) call.varying.emplace_back(i, *value);
  }
  return OkStatus();
}

// Gives a slot a buffer of the execution's own.
Status KernelExecution::Allocate(size_t slot, size_t bytes) {
  const Kind kind = compiled_.slots[slot].kind;
  const std::string& numbers = sizings_[slot].numbers.bytes;
  QUERN_ASSIGN(bindings_[slot].buffer,
               kind == Kind::kFault || kind == Kind::kCounters
                   ? context_.NewZeros(bytes)
                   : context_.NewBuffer(bytes, numbers.empty() ? nullptr : numbers.data()));
  return SetArguments(compiled_.slots[slot], bindings_[slot].buffer.get());
}

Status KernelExecution::SetArguments(const CompiledGraph::Slot& slot, cl_mem buffer) {
  changed_ = true;
  for (const auto [command, argument] : slot.uses) {
    Call& call = calls_[command];
    QUERN_TRY(InContext(SetArgument(context_.cl(), call.kernel.get(), argument, Reads(), buffer),
                        call.dispatch.kernel.entry));
    if (compiled_.commands[command].is_plain_copy) {
      (slot.kind == Kind::kInput ? call.source : call.destination) = buffer;
    }
  }
  return OkStatus();
}

StatusOr<std::span<const size_t>> KernelExecution::Resize(Variables variables) {
  const std::lock_guard lock(mutex_);
  const bool anew = std::exchange(half_resized_, true);
  for (size_t i = 0; i < sizings_.size(); ++i) QUERN_TRY(ResizeSlot(i, variables, anew));
  for (size_t i = 0; i < calls_.size(); ++i) QUERN_TRY(ResizeCall(i, variables, anew));
  half_resized_ = false;
  return std::span<const size_t>(blocks_);
}

Status KernelExecution::ResizeSlot(size_t slot, Variables variables, bool anew) {
  // What grows gets a quarter to spare, and so many bytes at least: it then seldom grows again.
  constexpr size_t kLeastRoom = 16 << 10;
  const CompiledGraph::Slot& placed = compiled_.slots[slot];
  Sizing& sizing = sizings_[slot];
  if (!sizing.numbers.varying.empty()) {
    return sizing.numbers.Update(variables) || anew ? Allocate(slot, sizing.bytes) : OkStatus();
  }

  size_t bytes = placed.BytesAt(variables);
  const bool is_port = placed.kind == Kind::kInput || placed.kind == Kind::kOutput;
  if (is_port ? bytes == sizing.bytes : bytes <= sizing.bytes) return OkStatus();
  if (!is_port) {
    const Capabilities& device = context_.capabilities();
    bytes = std::min(std::max(bytes + bytes / 4, kLeastRoom), device.max_buffer_bytes);
    if (IsGiven(placed)) blocks_[placed.index] = BlockSize(device, bytes);
  }
  if (!IsGiven(placed)) {
    QUERN_TRY(Allocate(slot, bytes));
  } else if (bindings_[slot].buffer) {
    bindings_[slot] = {};  // A sub-buffer or a copy has the old size.
  }
  sizing.bytes = bytes;
  return OkStatus();
}

Status KernelExecution::ResizeCall(size_t command, Variables variables, bool anew) {
  const CompiledGraph::Command& compiled = compiled_.commands[command];
  Call& call = calls_[command];
  const size_t items = RoundUp(compiled.items.At(variables), call.dispatch.local[0]);
  changed_ |= std::exchange(call.dispatch.global[0], items) != items;
  call.dispatch.rounds = static_cast<int32_t>(compiled.rounds.At(variables));
  for (auto& [place, value] : call.varying) {
    if (!value.Update(variables) && !anew) continue;
    changed_ = true;
    QUERN_TRY(Check(context_.cl().clSetKernelArg(call.kernel.get(), place, value.bytes.size(),
                                                 value.bytes.data()),
                    "set an extent"));
  }
  return OkStatus();
}

quern_region KernelExecution::RegionOf(const CompiledGraph::Slot& slot,
                                       const quern_run_args& args) const {
  if (slot.kind == Kind::kInput) return args.inputs[slot.index];
  if (slot.kind == Kind::kOutput) return args.outputs[slot.index];
  return args.scratchpad[slot.index];
}

// A buffer may not be written beside its own sub-buffers, so those who share one all get such.
bool KernelExecution::SharesBuffer(const CompiledGraph::Slot& slot,
                                   const quern_run_args& args) const {
  const void* const memory = RegionOf(slot, args).memory;
  return std::ranges::any_of(compiled_.slots, [&](const CompiledGraph::Slot& other) {
    if (!IsGiven(other)) return false;
    const quern_region region = RegionOf(other, args);
    return region.memory == memory && region.offset != 0;
  });
}

Status KernelExecution::Bind(size_t index, quern_region region, bool shared) {
  const Driver& cl = context_.cl();
  const CompiledGraph::Slot& slot = compiled_.slots[index];
  const size_t bytes = sizings_[index].bytes;
  auto* memory = static_cast<cl_mem>(region.memory);
  Binding& binding = bindings_[index] = {};
  QUERN_ASSIGN(const auto flags, Query<cl_mem_flags>(cl.clGetMemObjectInfo, memory, CL_MEM_FLAGS));
  if ((flags & (slot.kind == Kind::kInput ? CL_MEM_WRITE_ONLY : CL_MEM_READ_ONLY)) != 0) {
    return Error(QUERN_INVALID_ARGUMENT, slot.kind == Kind::kInput
                                             ? "an input's cl_mem is CL_MEM_WRITE_ONLY"
                                             : "a cl_mem that the run writes is CL_MEM_READ_ONLY");
  }

  const size_t alignment = context_.capabilities().buffer_alignment;
  const bool temporary = slot.kind == Kind::kTemporary;
  const bool sub_buffers = context_.capabilities().sub_buffers;
  QUERN_ASSIGN(const bool misaligned, IsMisaligned(cl, memory, flags));
  if (misaligned ||
      (sub_buffers ? !temporary && region.offset % alignment != 0 : region.offset != 0)) {
    QUERN_ASSIGN(binding.buffer, context_.NewBuffer(bytes));
    binding.staged = true;
  } else if (sub_buffers && shared) {
    // Sub-buffers do not nest, and the caller's memory may be one.
    QUERN_ASSIGN(cl_mem parent,
                 Query<cl_mem>(cl.clGetMemObjectInfo, memory, CL_MEM_ASSOCIATED_MEMOBJECT));
    QUERN_ASSIGN(const size_t start, Query<size_t>(cl.clGetMemObjectInfo, memory, CL_MEM_OFFSET));
    const cl_buffer_region part = {start + RoundUp(region.offset, alignment), bytes};
    QUERN_ASSIGN(binding.buffer, opencl::Create(cl, "create a sub-buffer", cl.clCreateSubBuffer,
                                                parent != nullptr ? parent : memory, 0,
                                                CL_BUFFER_CREATE_TYPE_REGION, &part));
  }
  QUERN_TRY(SetArguments(slot, binding.buffer ? binding.buffer.get() : memory));
  binding.region = region;
  binding.shared = shared;
  return OkStatus();
}

// One that moves can make another, which stays, share its buffer.
Status KernelExecution::BindAll(const quern_run_args& args) {
  const auto stays = [&](size_t i) {
    if (!IsGiven(compiled_.slots[i])) return true;
    const quern_region region = RegionOf(compiled_.slots[i], args), bound = bindings_[i].region;
    return region.memory == bound.memory && region.offset == bound.offset;
  };
  bool moved = false;
  for (size_t i = 0; i < bindings_.size(); ++i) moved |= !stays(i);

  for (size_t i = 0; moved && i < bindings_.size(); ++i) {
    const CompiledGraph::Slot& slot = compiled_.slots[i];
    if (!IsGiven(slot)) continue;
    const bool shared = SharesBuffer(slot, args);
    if (stays(i) && shared == bindings_[i].shared) continue;
    QUERN_TRY(Bind(i, RegionOf(slot, args), shared));
  }
  return OkStatus();
}

void KernelExecution::Unbind(cl_mem memory) {
  const std::lock_guard lock(mutex_);
  for (Binding& binding : bindings_) {
    if (binding.region.memory != memory) continue;
    binding = {};
    recording_.reset();
  }
}

Status KernelExecution::CopyStaged(Kind kind) {
  for (size_t i = 0; i < bindings_.size(); ++i) {
    if (!bindings_[i].staged || compiled_.slots[i].kind != kind) continue;
    quern_region from = bindings_[i].region, to = {bindings_[i].buffer.get(), 0};
    if (kind == Kind::kOutput) std::swap(from, to);
    QUERN_TRY(stream_.Copy(to, from, sizings_[i].bytes));
  }
  return OkStatus();
}

Status KernelExecution::LaunchAll(const quern_run_args& args) {
  // The device works on these launches while the host enqueues the rest.
  constexpr size_t kFirstBatch = 4;
  const bool profile = context_.settings().profile;
  events_.clear();
  int wave = -1;
  for (size_t i = 0; i < calls_.size(); ++i) {
    const CompiledGraph::Command& command = compiled_.commands[i];
    const Call& call = calls_[i];
    for (int32_t round = 0; round < call.dispatch.rounds && !call.IsNeedless(); ++round) {
      if (IsCancelled(args)) return Error(QUERN_CANCELLED, "the run was cancelled");
      if (std::exchange(wave, command.wave) != command.wave || round > 0) {
        QUERN_TRY(stream_.Fence());
      }
      cl_event event = nullptr;
      QUERN_TRY(call.dispatch.Enqueue(context_.cl(), stream_.get(), call.kernel.get(),
                                      profile ? &event : nullptr, round));
      if (profile) events_.push_back({Event(context_.cl(), event), command.step});
    }
    if (i == kFirstBatch) QUERN_TRY(stream_.Flush());
  }
  return OkStatus();
}

// Enqueues all launches by one call if it can, and returns whether it did.
StatusOr<bool> KernelExecution::Replay() {
  if (changed_) recording_.reset();
  if (std::exchange(changed_, false) || !may_record_) return false;
  if (!recording_) {
    std::vector<CommandBuffer::Command> commands;
    for (const Call& call : calls_) {
      if (call.IsNeedless()) continue;
      commands.push_back({call.kernel.get(), call.dispatch.global, call.dispatch.local});
    }
    StatusOr<CommandBuffer> recorded =
        CommandBuffer::Record(context_.device(), stream_.get(), commands);
    may_record_ = recorded.ok();
    context_.host().Log(
        QUERN_LOG_DEBUG,
        may_record_ ? "recorded a command buffer" : "doing without a command buffer: ",
        recorded.status().message());
    if (!may_record_) return false;
    recording_ = *std::move(recorded);
  }
  QUERN_ASSIGN(const bool idle, recording_->IsIdle());
  if (idle) QUERN_TRY(recording_->Enqueue());
  return idle;
}

Status KernelExecution::Run(const quern_run_args& args) { return stream_.Diagnose(Enqueue(args)); }

Status KernelExecution::Enqueue(const quern_run_args& args) {
  const std::lock_guard lock(mutex_);
  QUERN_TRY(stream_.SubmitWrites());
  QUERN_TRY(BindAll(args));
  QUERN_TRY(CopyStaged(Kind::kInput));
  QUERN_ASSIGN(const bool replayed, Replay());
  if (!replayed) QUERN_TRY(LaunchAll(args));
  QUERN_TRY(CopyStaged(Kind::kOutput));
  if (context_.settings().single_kernel.empty()) {  // One layer alone reads garbage.
    for (const std::shared_ptr<FaultFlag>& flag : faults_) stream_.Watch(flag);
  }
  return stream_.Flush();
}

// A step begins with its first kernel, and takes as long as its kernels together.
void KernelExecution::ReadTimes() {
  std::vector<Interval> intervals;
  cl_ulong origin = -1;
  for (const auto& [event, step] : events_) {
    const StatusOr<Interval> interval = IntervalOf(context_.cl(), event.get());
    if (!interval.ok()) {
      context_.host().Log(QUERN_LOG_WARNING, "no profile: ", interval.status().message());
      intervals.clear();
      break;
    }
    intervals.push_back(*interval);
    origin = std::min(origin, interval->start_ns);
  }
  std::ranges::fill(times_, StepTime());
  for (size_t i = intervals.size(); i-- > 0;) {
    StepTime& time = times_[events_[i].step];
    time.start_us = 1e-3 * (intervals[i].start_ns - origin);
    time.duration_us += 1e-3 * (intervals[i].end_ns - intervals[i].start_ns);
  }
  events_.clear();
}

StepTime KernelExecution::TimeOf(size_t step) {
  if (!events_.empty()) ReadTimes();
  return times_[step];
}

}  // namespace quern::opencl
