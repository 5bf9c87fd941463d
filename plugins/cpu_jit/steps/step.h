// A step is a group of nodes, ready to run. A run context gives it the addresses and the threads of
// one run.
//
// A step has three stages. Its constructor generates kernels and packs weights, which serve all
// extents. Resize lays out the work for one run's extents, in a copy that belongs to one execution.
// Run does that work. A graph whose extents do not vary is resized just once, when it is compiled.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_STEP_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_STEP_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/backend.h"
#include "base/error.h"
#include "base/host.h"
#include "base/ir/graph.h"
#include "base/os/float_mode.h"
#include "plugins/cpu_jit/steps/sizing.h"
#include "plugins/cpu_jit/steps/task_trace.h"

namespace quern::cpu_jit {

// Going through so much memory takes about as long as it does to hand work to a thread.
inline constexpr int64_t kBytesWorthAThread = 48 << 10;

// An address that each run may put elsewhere.
struct Ref {
  static constexpr ValueId kWorkspace = -1;  // The step's own, shared by its threads.

  ValueId value = kWorkspace;
  Extent offset = 0;  // In bytes.
  std::byte* constant = nullptr;
};

class RunContext {
 public:
  using Task = absl::FunctionRef<void(int64_t index, std::byte* workspace)>;

  RunContext(Host host, size_t value_count);

  void SetVariables(Variables variables) { variables_.assign(variables.begin(), variables.end()); }
  void Bind(ValueId value, std::byte* address) { addresses_[value + 1] = address; }
  void SetTrace(TaskTrace* trace) { trace_ = trace; }  // With one, all tasks run on this thread.
  void BeginStep(std::byte* workspace, const Workspace& sizes, os::Denormals denormals,
                 const quern_run_args& args);

  template <typename T = std::byte>
  T* At(const Ref& ref) const {
    std::byte* start = ref.constant != nullptr ? ref.constant : addresses_[ref.value + 1];
    return reinterpret_cast<T*>(start + ValueOf(ref.offset, variables_));
  }

  // Once this holds, no more tasks begin, and the step's results are not used. A long task polls
  // it.
  bool cancelled() const { return IsCancelled(*args_); }

  // Each thread takes a range of the tasks in order, which keeps it on the part of an image that
  // its cache holds from the layer before, and then steals from the threads that are 1, 2, 4 and
  // so on further. Looking at all would move a cache line between each two threads.
  void Parallel(int64_t count, Task task);

  // Calls work(begin, end) on ranges of `count` items, each of which touches `item_bytes`. A
  // range is long enough to repay the waking of a thread.
  void ParallelRanges(int64_t count, int64_t item_bytes,
                      absl::FunctionRef<void(int64_t begin, int64_t end)> work);

 private:
  struct alignas(64) Cursor {
    std::atomic<int64_t> next;
  };

  Host host_;
  std::vector<int64_t> variables_;
  std::vector<std::byte*> addresses_;
  std::vector<Cursor> cursors_;  // By thread.
  Workspace sizes_;
  os::Denormals denormals_ = os::Denormals::kFlushResults;
  const quern_run_args* args_ = nullptr;
  TaskTrace* trace_ = nullptr;
};

class Step {
 public:
  virtual ~Step() = default;

  virtual std::unique_ptr<Step> Copy() const = 0;

  // It may book workspace, after what the constructor has. It allocates nothing.
  virtual void Resize(Sizing& sizing) = 0;

  virtual Status Run(RunContext& context) const = 0;
};

template <typename Derived, typename Base = Step>
class StepOf : public Base {
 public:
  using Base::Base;

  [[gnu::cold]] std::unique_ptr<Step> Copy() const override {
    return std::make_unique<Derived>(static_cast<const Derived&>(*this));
  }

 private:
  friend Derived;
  StepOf() = default;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_STEP_H_
