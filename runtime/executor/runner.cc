#include "runtime/executor/runner.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "runtime/cancellation.h"

namespace quern {
namespace {

using Use = FrameCache::Use;

// Of loops within loops, and of shapes that depend on data computed with such shapes.
constexpr size_t kMostDepth = 256;

// Frames past these are left out of a run's account.
constexpr size_t kMostTraced = 256;

Status DependsOnData() {
  return Error(QUERN_FAILED_PRECONDITION,
               "the program's shapes or loops depend on data, so the size of its scratchpad is not "
               "known beforehand");
}

}  // namespace

Runner::Runner(const Routine& main, FrameCache& frames, Queue& queue)
    : main_(main), frames_(frames), queue_(queue) {
  trace_.reserve(kMostTraced);
}

Status Runner::Run(std::span<const TensorRef* const> inputs, std::span<Result* const> outputs,
                   const RunRequest& request) {
  request_ = &request;
  trace_.clear();
  lacks_elements_ = false;
  has_elements_ = true;
  QUERN_TRY(request.purpose == Purpose::kRun ? Enter(main_, inputs, outputs, 0, true)
                                             : Prepare(inputs, outputs));
  for (const Result* output : outputs) {
    if (output->type.element != kSequenceType) continue;
    return Error(QUERN_UNSUPPORTED, "output \"", output->name,
                 "\" is a sequence; only tensors are supported");
  }
  return OkStatus();
}

Use Runner::FrameUse() const {
  if (request_->purpose == Purpose::kPrepare) return Use::kPrepare;
  return request_->callers_scratchpad != nullptr ? Use::kRunInFixedMemory : Use::kRun;
}

void Runner::NoteElementsOf(const TensorRef& input) {
  if (input.region.memory == nullptr && input.type.count() != 0) has_elements_ = false;
}

Status Runner::NeedElements() {
  if (has_elements_) return OkStatus();
  lacks_elements_ = true;
  return Error(QUERN_FAILED_PRECONDITION, "shapes depend on an input that has no elements");
}

// Where shapes depend on data, outputs are computed on the way. They go into memory that is then
// dropped, since the caller's may hold the next run's inputs.
Status Runner::Prepare(std::span<const TensorRef* const> inputs, std::span<Result* const> outputs) {
  QUERN_ASSIGN(const auto frame, frames_.Get(main_, inputs, outputs, FrameUse()));
  if (frame->stage().wiring.calls.empty()) return Enter(main_, inputs, outputs, 0, false);

  std::vector<Result> temporaries(outputs.size());
  std::vector<Result*> results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    temporaries[i].side = outputs[i]->side;
    temporaries[i].name = outputs[i]->name;
    results.push_back(&temporaries[i]);
  }
  const absl::Cleanup abandon = [&] { queue_.Abandon(); };
  QUERN_TRY(Enter(main_, inputs, results, 0, false));
  QUERN_TRY(queue_.Drain());
  for (size_t i = 0; i < outputs.size(); ++i) {
    temporaries[i].storage = {};
    QUERN_TRY(queue_.Fit(*outputs[i], temporaries[i].type));
  }
  return OkStatus();
}

StatusOr<size_t> Runner::ScratchpadSize(std::span<const TensorRef* const> inputs,
                                        std::span<Result* const> outputs) {
  QUERN_ASSIGN(const auto frame, frames_.Get(main_, inputs, outputs, Use::kRunInFixedMemory));
  if (!frame->stage().wiring.calls.empty()) return DependsOnData();
  const Side side = SideOf(*queue_.device());
  return JoinedSize(side, frame->scratch_blocks(side));
}

Status Runner::Enter(const Routine& routine, std::span<const TensorRef* const> inputs,
                     std::span<Result* const> outputs, size_t depth, bool compute) {
  if (depth == kMostDepth) {
    return Error(QUERN_OUT_OF_MEMORY,
                 "loops, and shapes that depend on data, are nested more than ", kMostDepth,
                 " deep");
  }
  Level& level = depth < levels_.size() ? levels_[depth] : levels_.emplace_back();
  level.registers.assign(inputs.begin(), inputs.end());
  QUERN_TRY(FetchDeciding(routine, level));
  const Use use = FrameUse();
  QUERN_ASSIGN(std::shared_ptr<Frame> frame, frames_.Get(routine, level.registers, outputs, use));
  QUERN_ASSIGN(const bool mirrors, UseMirrors(*frame, level));
  if (mirrors) {
    QUERN_ASSIGN(frame, frames_.Get(routine, level.registers, outputs, use));
  }
  Record(frame);
  const Wiring& wiring = frame->stage().wiring;
  if (request_->callers_scratchpad != nullptr && !wiring.calls.empty()) return DependsOnData();

  level.results.assign(inputs.size(), nullptr);
  level.results.insert(level.results.end(), outputs.begin(), outputs.end());
  for (int i = 0; i < wiring.local_count; ++i) {
    Result& local =
        std::cmp_less(i, level.locals.size()) ? level.locals[i] : level.locals.emplace_back();
    local.side = frame->side_of(level.results.size());
    level.results.push_back(&local);
  }
  level.registers.insert(level.registers.end(), level.results.begin() + inputs.size(),
                         level.results.end());
  QUERN_TRY(PlaceOutputs(*frame, level));
  if (!compute && wiring.calls.empty()) return RunInTurn(*frame, level, false);

  for (size_t i = 0; request_->purpose != Purpose::kRun && i < inputs.size(); ++i) {
    if (frame->Reads(i)) NoteElementsOf(*inputs[i]);
  }
  QUERN_TRY(RunInTurn(*frame, level, has_elements_));
  if (mirrors) std::ranges::copy(inputs, level.registers.begin());  // Calls choose for themselves.
  for (const Call& call : wiring.calls) QUERN_TRY(MakeCall(call, level, depth + 1, compute));
  return OkStatus();
}

Status Runner::PlaceOutputs(const Frame& frame, Level& level) {
  const Wiring& wiring = frame.stage().wiring;
  auto growth = wiring.growths.begin();
  for (size_t i = 0; i < wiring.outputs.size(); ++i) {
    Result& result = *level.results[wiring.outputs[i]];
    if (growth == wiring.growths.end() || growth->output != i) {
      QUERN_TRY(queue_.Fit(result, frame.output_type(i)));
      continue;
    }
    const TensorRef& input = *level.registers[growth->input];
    static_cast<TensorLayout&>(result) = input;
    result.type.shape[input.room->axis] = growth->length.At(frame.variables());
    result.region = input.region;
    ++growth;
  }
  return OkStatus();
}

// What a loop captures crosses to the other side once, and not at each trip. Returns whether it has
// changed a register.
StatusOr<bool> Runner::UseMirrors(const Frame& frame, Level& level) {
  if (queue_.device()->on_host() || !has_elements_) return false;
  bool changed = false;
  for (size_t i = 0; i < level.registers.size(); ++i) {
    const TensorRef& input = *level.registers[i];
    if (input.mirror == nullptr || !frame.ReadsOnlyAcross(i)) continue;
    if (input.mirror->region.memory == nullptr) {
      input.mirror->side = input.side == kHostSide ? kDeviceSide : kHostSide;
      QUERN_TRY(queue_.Assign(*input.mirror, input));
    }
    level.registers[i] = input.mirror;
    changed = true;
  }
  return changed;
}

// A scratchpad keeps nothing from frame to frame, so nobody waits for one while another compiles.
Status Runner::RunInTurn(Frame& frame, const Level& level, bool compute) {
  const auto run = [&] {
    QUERN_TRY(GrantScratch(frame));
    return compute ? frame.Run(level.registers, scratch_, queue_, request_->control) : OkStatus();
  };
  if (!request_->scratchpad_is_shared) return run();

  std::unique_lock turn(request_->scratchpad->turn(), std::try_to_lock);
  if (!turn && queue_.real_time()) {
    return Error(QUERN_UNAVAILABLE, "a real-time run cannot wait for its shared scratchpad");
  }
  if (!turn) QUERN_TRY(LockUnlessCancelled(turn, request_->control.cancelled));
  const absl::Cleanup abandon = [&] { queue_.Abandon(); };
  QUERN_TRY(run());
  return queue_.Drain();
}

Status Runner::MakeCall(const Call& call, Level& level, size_t depth, bool compute) {
  QUERN_TRY(queue_.Drain());
  level.call_inputs.clear();
  level.call_outputs.clear();
  for (const Register input : call.inputs) {
    level.call_inputs.push_back(input != kNoRegister ? level.registers[input] : nullptr);
  }
  for (const Register output : call.outputs) level.call_outputs.push_back(level.results[output]);
  if (call.kind == Call::kRoutine) {
    return Enter(*call.routine, level.call_inputs, level.call_outputs, depth, compute);
  }

  for (const TensorRef* input : level.call_inputs) {
    if (input != nullptr) NoteElementsOf(*input);
  }
  // A Scan's trips and shapes follow from its inputs' shapes.
  if (call.kind != Call::kScan) QUERN_TRY(NeedElements());
  if (call.kind == Call::kOperator) {
    return host_operators_.Run(call, level.call_inputs, level.call_outputs, queue_);
  }
  const auto body = [&](std::span<const TensorRef* const> inputs, std::span<Result* const> outputs,
                        bool wanted) {
    if (IsSet(request_->control.cancelled)) {
      return Error(QUERN_CANCELLED, "the run was cancelled");
    }
    QUERN_TRY(Enter(*call.routine, inputs, outputs, depth, wanted));
    return queue_.Drain();
  };
  if (call.kind == Call::kScan) {
    return level.scan.Run(call, level.call_inputs, level.call_outputs, has_elements_, queue_, body);
  }
  return level.loop.Run(call, level.call_inputs, level.call_outputs, queue_, body);
}

// Has the registers of deciding inputs point to the host.
Status Runner::FetchDeciding(const Routine& routine, Level& level) {
  size_t fetched = 0;
  for (size_t i = 0; i < level.registers.size(); ++i) {
    if (!routine.deciding[i]) continue;
    NoteElementsOf(*level.registers[i]);
    QUERN_TRY(NeedElements());
    if (level.registers[i]->side == kHostSide) continue;
    if (fetched == level.fetched.size()) level.fetched.emplace_back();
    QUERN_TRY(queue_.Assign(level.fetched[fetched], *level.registers[i]));
    level.registers[i] = &level.fetched[fetched++];
  }
  return OkStatus();
}

Status Runner::GrantScratch(const Frame& frame) {
  const TensorRef* callers = request_->callers_scratchpad;
  for (const Side side : {kHostSide, kDeviceSide}) {
    const std::vector<size_t>& sizes = frame.scratch_blocks(side);
    if (sizes.empty()) continue;
    QUERN_TRY(callers != nullptr && callers->side == side
                  ? GrantFrom(*callers, sizes, scratch_[side])
                  : request_->scratchpad->Grant(side, sizes, queue_, scratch_[side]));
  }
  return OkStatus();
}

void Runner::Record(std::shared_ptr<Frame> frame) {
  if (trace_.size() < kMostTraced && std::ranges::count(trace_, frame) == 0) {
    trace_.push_back(std::move(frame));
  }
}

}  // namespace quern
