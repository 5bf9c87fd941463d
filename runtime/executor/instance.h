// One caller's way to run a program. It is used by one thread at a time, but for SetCancelled.

#ifndef QUERN_RUNTIME_EXECUTOR_INSTANCE_H_
#define QUERN_RUNTIME_EXECUTOR_INSTANCE_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "runtime/compiler/free_axes.h"
#include "runtime/executor/bindings.h"
#include "runtime/executor/program.h"
#include "runtime/executor/random_state.h"
#include "runtime/executor/runner.h"
#include "runtime/executor/scratchpad.h"

namespace quern {

// Its functions are those of quern.h. A null tensor is one that the caller left out.
class Instance {
 public:
  static StatusOr<std::unique_ptr<Instance>> Create(std::shared_ptr<Program> program);
  explicit Instance(std::shared_ptr<Program> program);
  ~Instance();

  Status SetInput(const char* name, const CallersTensor& tensor);
  Status SetOutput(const char* name, const CallersTensor* tensor);
  StatusOr<const quern_tensor*> GetOutput(const char* name);

  Status Tie(const char* output, const char* input, const CallersTensor* initial);
  Status SetState(const char* input, const CallersTensor* tensor);
  StatusOr<const quern_tensor*> GetState(const char* input);

  StatusOr<size_t> ScratchpadSize();
  Status SetScratchpad(const CallersTensor* tensor);
  Status ShareScratchpad(std::shared_ptr<Scratchpad> scratchpad);

  Status Prepare();
  Status InferShapes();
  Status Start();
  Status RunInRealTime();
  Status Wait();

  // A run ends early if it finds the flag set. Whoever begins one clears it.
  void SetCancelled(bool cancelled) { __atomic_store_n(&cancelled_, cancelled, __ATOMIC_SEQ_CST); }

  void* Stream();
  const quern_step* Step(size_t index);
  StatusOr<std::span<const quern_axis* const>> Axes();

 private:
  // All that belongs to one device, which a program may leave under the target "auto".
  struct DeviceState {
    DeviceState(Instance& instance, std::shared_ptr<const Device> device, PluginObject stream);

    Queue queue;
    Scratchpad own_scratchpad;
    FrameCache frames;
    Runner runner;
  };

  enum class Outcome { kNothing, kPartlyPrepared, kPrepared, kComputed };

  Status AttachToDevice();
  Status Admit(const CallersTensor* tensor);
  Status Launch(Purpose purpose);
  Status Attempt(Purpose purpose);
  Status CheckSingleKernel();
  Status WithMoves(absl::FunctionRef<Status()> attempt);
  void LeaveSharedScratchpad();
  void ListSteps();

  const std::shared_ptr<Program> program_;
  const bool profile_;
  const std::string_view single_kernel_;
  RandomState random_;
  std::unique_ptr<DeviceState> on_device_;
  bool device_is_fixed_ = false;  // The caller holds something of the device's.
  Bindings bindings_;
  std::shared_ptr<Scratchpad> shared_scratchpad_;
  std::optional<Binding> callers_scratchpad_;
  Outcome outcome_ = Outcome::kNothing;
  Status unreported_;  // A failure that Step waited for, and had no way to return.
  int32_t cancelled_ = 0;

  bool steps_are_listed_ = false;
  std::vector<quern_step> steps_;
  std::deque<std::vector<const char*>> step_node_names_;

  std::vector<AxisReport> axis_reports_;
  std::deque<quern_axis> axes_;
  std::vector<const quern_axis*> axis_pointers_;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_INSTANCE_H_
