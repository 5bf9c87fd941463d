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
    return command.dispatch.rounds != 1;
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
  const Driver& cl = context_.cl();
  for (const CompiledGraph::Command& command : compiled_.commands) {
    QUERN_ASSIGN(kernels_.emplace_back(), command.dispatch.kernel.NewObject(cl));
    for (size_t i = 0; i < command.arguments.size(); ++i) {
      if (std::holds_alternative<Reads>(command.arguments[i])) continue;
      QUERN_TRY(InContext(SetArgument(cl, kernels_.back().get(), i, command.arguments[i], nullptr),
                          command.dispatch.kernel.entry));
    }
  }
  for (size_t i = 0; i < compiled_.slots.size(); ++i) {
    const CompiledGraph::Slot& slot = compiled_.slots[i];
    if (IsGiven(slot)) continue;
    Buffer& buffer = bindings_[i].buffer;
    if (slot.kind == Kind::kConstant) {
      buffer = *slot.constant;
    } else if (slot.kind == Kind::kFault || slot.kind == Kind::kCounters) {
      QUERN_ASSIGN(buffer, context_.NewZeros(slot.bytes));
    } else {
      QUERN_ASSIGN(buffer, context_.NewBuffer(slot.bytes));
    }
    if (slot.kind == Kind::kFault) {
      faults_.push_back(std::make_shared<FaultFlag>(FaultFlag{buffer, slot.message}));
    }
    QUERN_TRY(SetArguments(slot, buffer.get()));
  }
  return OkStatus();
}

Status KernelExecution::SetArguments(const CompiledGraph::Slot& slot, cl_mem buffer) {
  for (const auto [command, argument] : slot.uses) {
    QUERN_TRY(
        InContext(SetArgument(context_.cl(), kernels_[command].get(), argument, Reads(), buffer),
                  compiled_.commands[command].dispatch.kernel.entry));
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

Status KernelExecution::Bind(const CompiledGraph::Slot& slot, quern_region region, bool shared,
                             Binding& binding) {
  const Driver& cl = context_.cl();
  auto* memory = static_cast<cl_mem>(region.memory);
  binding = {};
  recording_.reset();
  rebound_ = true;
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
    QUERN_ASSIGN(binding.buffer, context_.NewBuffer(slot.bytes));
    binding.staged = true;
  } else if (sub_buffers && shared) {
    // Sub-buffers do not nest, and the caller's memory may be one.
    QUERN_ASSIGN(cl_mem parent,
                 Query<cl_mem>(cl.clGetMemObjectInfo, memory, CL_MEM_ASSOCIATED_MEMOBJECT));
    QUERN_ASSIGN(const size_t start, Query<size_t>(cl.clGetMemObjectInfo, memory, CL_MEM_OFFSET));
    const cl_buffer_region part = {start + RoundUp(region.offset, alignment), slot.bytes};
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
    QUERN_TRY(Bind(slot, RegionOf(slot, args), shared, bindings_[i]));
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
    QUERN_TRY(stream_.Copy(to, from, compiled_.slots[i].bytes));
  }
  return OkStatus();
}

Status KernelExecution::LaunchAll(const quern_run_args& args) {
  // The device works on these launches while the host enqueues the rest.
  constexpr size_t kFirstBatch = 4;
  const bool profile = context_.settings().profile;
  events_.clear();
  int wave = -1;
  for (size_t i = 0; i < kernels_.size(); ++i) {
    const CompiledGraph::Command& command = compiled_.commands[i];
    for (int32_t round = 0; round < command.dispatch.rounds; ++round) {
      if (IsCancelled(args)) return Error(QUERN_CANCELLED, "the run was cancelled");
      if (std::exchange(wave, command.wave) != command.wave || round > 0) {
        QUERN_TRY(stream_.Fence());
      }
      cl_event event = nullptr;
      QUERN_TRY(command.dispatch.Enqueue(context_.cl(), stream_.get(), kernels_[i].get(),
                                         profile ? &event : nullptr, round));
      if (profile) events_.push_back({Event(context_.cl(), event), command.step});
    }
    if (i == kFirstBatch) QUERN_TRY(stream_.Flush());
  }
  return OkStatus();
}

// Enqueues all launches by one call if it can, and returns whether it did.
StatusOr<bool> KernelExecution::Replay() {
  if (std::exchange(rebound_, false) || !may_record_) return false;
  if (!recording_) {
    std::vector<CommandBuffer::Command> commands;
    for (size_t i = 0; i < kernels_.size(); ++i) {
      const Dispatch& dispatch = compiled_.commands[i].dispatch;
      commands.push_back({kernels_[i].get(), dispatch.global, dispatch.local});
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
