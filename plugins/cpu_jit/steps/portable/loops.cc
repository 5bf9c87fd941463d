#include "plugins/cpu_jit/steps/portable/loops.h"

#include <algorithm>
#include <vector>

namespace quern::cpu_jit {

Ref OutputOf(Planner& planner, const Group& group, size_t index) {
  return planner.Refer(index == 0 ? group.destination : Operand{group.outputs[index], {}, {}});
}

ExtentSplit SplitFor(const Node& node, const Extents& shape) {
  const std::vector<int64_t>& axes = node.attributes.Ints("axes");
  const int64_t first = axes.empty() ? node.attributes.Int("axis") : axes.front();
  return SplitAt(shape, first,
                 axes.empty() ? first + node.attributes.Has("axis") : axes.back() + 1);
}

void IndexCheck::Fail(int64_t index, int64_t extent) {
  if (failed_.exchange(true)) return;
  index_ = index;
  extent_ = extent;
}

Status IndexCheck::StatusFor(std::string_view node) const {
  if (!failed_) return OkStatus();
  return Error(QUERN_OUT_OF_RANGE, "node \"", node, "\": the index ", index_,
               " is out of range for an axis of ", extent_);
}

void HeavyItems::Resize(Sizing& sizing, int64_t count, int64_t item_bytes) {
  count_ = count;
  bytes_ = RoundUp(item_bytes, 64);
  threads_ = std::min({count, sizing.threads, 1 + count * bytes_ / kBytesWorthAThread});
  start_ = sizing.workspace.BookShared(threads_ * bytes_);
}

void HeavyItems::Run(RunContext& context, absl::FunctionRef<void(int64_t, std::byte*)> work) const {
  const int64_t at_a_time = 1 + kBytesWorthAThread / (bytes_ + 64);
  std::atomic<int64_t> next = 0;
  context.Parallel(threads_, [&](int64_t thread, std::byte* /*workspace*/) {
    std::byte* memory = context.At({.offset = start_ + thread * bytes_});
    for (int64_t item = 0; (item = next.fetch_add(at_a_time)) < count_ && !context.cancelled();) {
      for (const int64_t end = std::min(item + at_a_time, count_); item < end; ++item) {
        work(item, memory);
      }
    }
  });
}

}  // namespace quern::cpu_jit
