#include "plugins/cpu_jit/steps/step.h"

#include <algorithm>

namespace quern::cpu_jit {

RunContext::RunContext(Host host, size_t value_count)
    : host_(host), addresses_(value_count + 1), cursors_(host.threads()) {}

void RunContext::BeginStep(std::byte* workspace, const Workspace& sizes, os::Denormals denormals,
                           const quern_run_args& args) {
  Bind(Ref::kWorkspace, workspace);
  sizes_ = sizes;
  denormals_ = denormals;
  args_ = &args;
}

void RunContext::Parallel(int64_t count, Task task) {
  std::byte* workspaces = At({.offset = sizes_.shared});
  const bool on_this_thread = (args_->flags & QUERN_RUN_INLINE) != 0;
  if (trace_ != nullptr) {
    trace_->Mark(TaskTrace::kJob);
    for (int64_t index = 0; index < count && !cancelled(); ++index) {
      task(index, workspaces);
      trace_->Mark(TaskTrace::kTaskEnd);
    }
    return;
  }
  const int64_t threads = on_this_thread ? 1 : std::min<int64_t>(count, std::ssize(cursors_));
  if (threads <= 1) {
    for (int64_t index = 0; index < count && !cancelled(); ++index) task(index, workspaces);
    return;
  }

  const auto start_of = [&](int64_t thread) { return count * thread / threads; };
  for (int64_t thread = 0; thread < threads; ++thread) {
    cursors_[thread].next.store(start_of(thread), std::memory_order_relaxed);
  }
  host_.ParallelFor(threads, [&](size_t thread) {
    const os::ScopedFloatMode mode(denormals_);
    std::byte* workspace = workspaces + thread * sizes_.per_thread;
    for (int64_t distance = 0; distance < threads; distance = std::max<int64_t>(2 * distance, 1)) {
      const int64_t owner = (thread + distance) % threads;
      const int64_t end = start_of(owner + 1);
      std::atomic<int64_t>& next = cursors_[owner].next;
      while (next.load(std::memory_order_relaxed) < end && !cancelled()) {
        const int64_t index = next.fetch_add(1, std::memory_order_relaxed);
        if (index < end) task(index, workspace);
      }
    }
  });
}

void RunContext::ParallelRanges(int64_t count, int64_t item_bytes,
                                absl::FunctionRef<void(int64_t, int64_t)> work) {
  const int64_t threads = std::ssize(cursors_);
  int64_t ranges = std::clamp<int64_t>(count * item_bytes / kBytesWorthAThread, 1, 4 * threads);
  if (ranges > threads) ranges -= ranges % threads;
  ranges = std::min(ranges, count);
  Parallel(ranges, [&](int64_t index, std::byte* /*workspace*/) {
    work(count * index / ranges, count * (index + 1) / ranges);
  });
}

}  // namespace quern::cpu_jit
