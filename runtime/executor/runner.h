// Calls routines for one instance: finds the frame for their inputs, gives it memory, runs it, and
// goes on with the calls that follow it. Once it has seen the inputs' shapes, it neither locks nor
// allocates.

#ifndef QUERN_RUNTIME_EXECUTOR_RUNNER_H_
#define QUERN_RUNTIME_EXECUTOR_RUNNER_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "base/error.h"
#include "runtime/executor/frame.h"
#include "runtime/executor/frame_cache.h"
#include "runtime/executor/host_operators.h"
#include "runtime/executor/loop.h"
#include "runtime/executor/queue.h"
#include "runtime/executor/scan.h"
#include "runtime/executor/scratchpad.h"
#include "runtime/executor/tensor_ref.h"

namespace quern {

enum class Purpose {
  kRun,
  kInferShapes,  // Computes only what decides shapes.
  kPrepare,      // The same, with exact frames, which it keeps.
};

struct RunRequest {
  Purpose purpose = Purpose::kRun;
  Scratchpad* scratchpad = nullptr;
  bool scratchpad_is_shared = false;
  const TensorRef* callers_scratchpad = nullptr;  // Stands in for it on the device's side.
  RunControl control;
};

class Runner {
 public:
  Runner(const Routine& main, FrameCache& frames, Queue& queue);

  // Work may still be in the queue when it returns.
  Status Run(std::span<const TensorRef* const> inputs, std::span<Result* const> outputs,
             const RunRequest& request);

  // The bytes of the caller's scratchpad that a run would need.
  StatusOr<size_t> ScratchpadSize(std::span<const TensorRef* const> inputs,
                                  std::span<Result* const> outputs);

  // Whether the last preparation failed only for want of elements that decide a shape.
  bool lacks_elements() const { return lacks_elements_; }

  // The frames of the last run, each once.
  const std::vector<std::shared_ptr<Frame>>& trace() const { return trace_; }

 private:
  // What a call at one depth needs. The frames that come to that depth share it, so that its memory
  // is that of the largest and not the sum.
  struct Level {
    std::vector<const TensorRef*> registers;
    std::vector<Result*> results;  // By register; null for inputs.
    std::deque<Result> locals, fetched;
    std::vector<const TensorRef*> call_inputs;
    std::vector<Result*> call_outputs;
    Loop loop;
    Scan scan;
  };

  FrameCache::Use FrameUse() const;
  Status Prepare(std::span<const TensorRef* const> inputs, std::span<Result* const> outputs);
  Status Enter(const Routine& routine, std::span<const TensorRef* const> inputs,
               std::span<Result* const> outputs, size_t depth, bool compute);
  Status PlaceOutputs(const Frame& frame, Level& level);
  Status MakeCall(const Call& call, Level& level, size_t depth, bool compute);
  void NoteElementsOf(const TensorRef& input);
  Status NeedElements();
  StatusOr<bool> UseMirrors(const Frame& frame, Level& level);
  Status FetchDeciding(const Routine& routine, Level& level);
  Status RunInTurn(Frame& frame, const Level& level, bool compute);
  Status GrantScratch(const Frame& frame);
  void Record(std::shared_ptr<Frame> frame);

  const Routine& main_;
  FrameCache& frames_;
  Queue& queue_;
  const RunRequest* request_ = nullptr;
  bool lacks_elements_ = false;
  bool has_elements_ = true;  // A preparation computes nothing once an input has had none.

  std::vector<std::shared_ptr<Frame>> trace_;
  std::deque<Level> levels_;
  HostOperators host_operators_;
  ScratchRegions scratch_;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_RUNNER_H_
