#ifndef QUERN_PLUGINS_OPENCL_PLAN_EXECUTION_H_
#define QUERN_PLUGINS_OPENCL_PLAN_EXECUTION_H_

#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "base/backend.h"
#include "plugins/opencl/driver/command_buffer.h"
#include "plugins/opencl/driver/stream.h"
#include "plugins/opencl/plan/compiled_graph.h"

namespace quern::opencl {

class KernelExecution;

// An engine's live executions. They keep sub-buffers of the memory that they last ran on, which
// would keep that memory alive; and a later buffer may get the handle of one that is gone.
class Executions {
 public:
  void Add(KernelExecution* execution);
  void Remove(KernelExecution* execution);
  void Unbind(cl_mem memory);

 private:
  std::mutex mutex_;
  std::set<KernelExecution*> all_;
};

// One instance's kernel objects for a compiled graph. Arguments are set once, and again only for a
// binding that has moved or a number that has changed, so a repeated run does nothing but enqueue.
// Runs that are in the queue keep the arguments and the buffers with which they were enqueued.
class KernelExecution final : public Execution {
 public:
  static StatusOr<std::unique_ptr<Execution>> Create(const Context& context,
                                                     const CompiledGraph& compiled,
                                                     QueueStream& stream, Executions& executions);
  KernelExecution(const Context& context, const CompiledGraph& compiled, QueueStream& stream,
                  Executions& executions);
  ~KernelExecution() override;

  Status Run(const quern_run_args& args) override;
  StepTime TimeOf(size_t step) override;
  StatusOr<std::span<const size_t>> Resize(Variables variables) override;

  // May be called from any thread.
  void Unbind(cl_mem memory);

 private:
  struct Binding {
    quern_region region = {};  // What the kernels are set up for; no memory if for nothing.
    Buffer buffer;             // Theirs to see, unless that is the region's whole buffer.
    bool staged = false;       // `buffer` is a copy, because kernels cannot use the region.
    bool shared = false;       // Some slot lies at an offset in the same memory.
  };

  // What follows from the variables for a slot.
  struct Sizing {
    size_t bytes =
        0;  // An input's or output's. Others have room for the most that they have needed.
    ByValue numbers;
  };

  // A command, as it is for the variables and the bindings.
  struct Call {
    bool IsNeedless() const { return source != nullptr && source == destination; }

    KernelObject kernel;
    Dispatch dispatch;
    std::vector<std::pair<size_t, ByValue>> varying = {};  // Arguments, by their places.
    cl_mem source = nullptr, destination = nullptr;        // Of a plain copy.
  };

  struct StepEvent {
    Event event;
    size_t step;
  };

  Status SetUp();
  Status SetUpCall(const CompiledGraph::Command& command);
  Status Allocate(size_t slot, size_t bytes);
  Status ResizeSlot(size_t slot, Variables variables, bool anew);
  Status ResizeCall(size_t command, Variables variables, bool anew);
  Status SetArguments(const CompiledGraph::Slot& slot, cl_mem buffer);
  bool IsGiven(const CompiledGraph::Slot& slot) const;
  quern_region RegionOf(const CompiledGraph::Slot& slot, const quern_run_args& args) const;
  bool SharesBuffer(const CompiledGraph::Slot& slot, const quern_run_args& args) const;
  Status Bind(size_t index, quern_region region, bool shared);
  Status BindAll(const quern_run_args& args);
  Status CopyStaged(Storage::Kind kind);
  Status Enqueue(const quern_run_args& args);
  Status LaunchAll(const quern_run_args& args);
  StatusOr<bool> Replay();
  void ReadTimes();

  const Context& context_;
  const CompiledGraph& compiled_;
  QueueStream& stream_;
  Executions& executions_;

  std::mutex mutex_;
  std::vector<Call> calls_;        // By command.
  std::vector<Binding> bindings_;  // By slot.
  std::vector<Sizing> sizings_;    // By slot.
  std::vector<size_t> blocks_;     // The scratchpad's sizes.
  bool half_resized_ = false;      // The last Resize failed.
  std::vector<std::shared_ptr<FaultFlag>> faults_;

  // The launches are recorded once a second run has the same bindings. The recording holds their
  // arguments and ranges, so whatever changes one has to drop it.
  bool may_record_;
  bool changed_ = false;  // Since the last run.
  std::optional<CommandBuffer> recording_;

  std::vector<StepEvent> events_;  // By launch, from a profiled run until its times are asked for.
  std::vector<StepTime> times_;
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_PLAN_EXECUTION_H_
