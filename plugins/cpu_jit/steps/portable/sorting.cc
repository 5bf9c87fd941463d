// The steps that put elements in order: the first k of each line, and the distinct rows.

#include <algorithm>
#include <numeric>
#include <span>

#include "plugins/cpu_jit/steps/portable/keys.h"
#include "plugins/cpu_jit/steps/portable/loops.h"
#include "plugins/cpu_jit/steps/portable/makers.h"
#include "plugins/cpu_jit/steps/portable/ranking.h"

namespace quern::cpu_jit {
namespace {

class TopK : public StepOf<TopK> {
 public:
  TopK(Planner& planner, const Group& group)
      : machine_(planner.machine()),
        type_(InputType(planner, group)),
        split_(SplitFor(*group.anchor, group.inputs[0].shape)),
        k_(group.anchor->attributes.ExtentOf("k")),
        order_(IsLargest(group), /*nan_first=*/IsLargest(group)),
        input_(planner.Refer(group.inputs[0])),
        values_(OutputOf(planner, group, 0)),
        places_(OutputOf(planner, group, 1)) {}

  void Resize(Sizing& sizing) override {
    sizing.Resize(split_, k_);
    lines_.Resize(sizing, split_.outer * split_.inner,
                  type_ == Type::kInt64 ? Ranking<int64_t>::BytesFor(split_.extent)
                                        : Ranking<int32_t>::BytesFor(split_.extent));
  }

  Status Run(RunContext& context) const override {
    lines_.Run(context, [&](int64_t line, std::byte* memory) {
      WithNumber(type_, [&]<typename T>(T) { Select<T>(context, line, memory); });
    });
    return OkStatus();
  }

 private:
  static bool IsLargest(const Group& group) { return group.anchor->attributes.Int("largest") != 0; }

  template <typename T>
  void Select(const RunContext& context, int64_t line, std::byte* memory) const {
    const int64_t extent = split_.extent, inner = split_.inner;
    const int64_t outer = line / inner, column = line % inner;
    const T* x = context.At<T>(input_) + outer * extent * inner + column;
    Ranking<KeyType<T>> ranking(memory, extent, machine_);
    if (inner == 1) {
      Vectorized<MakeKeys<T>>(machine_)(x, extent, order_, ranking.keys());
    } else {
      for (int64_t i = 0; i < extent; ++i) ranking.keys()[i] = order_.KeyOf(x[i * inner]);
    }
    auto* values = context.At<T>(values_);
    auto* places = context.At<int64_t>(places_);
    for (int64_t to = outer * k_ * inner + column; const int32_t place : ranking.Largest(k_)) {
      values[to] = x[place * inner];
      places[to] = place;
      to += inner;
    }
  }

  Machine machine_;
  Type type_;
  SizedSplit split_;
  Size k_;
  Order order_;
  Ref input_, values_, places_;
  HeavyItems lines_;
};

// Sorts the rows by each column in turn, from the last, which leaves equal rows side by side with
// the earliest first. It runs on one thread.
class DistinctRows : public StepOf<DistinctRows> {
 public:
  DistinctRows(Planner& planner, const Group& group)
      : machine_(planner.machine()),
        rows_(group.inputs[0].shape[0]),
        width_(group.inputs[0].shape[1]),
        sorted_(group.anchor->attributes.Int("sorted") != 0),
        key_at_(WithNumber(InputType(planner, group), []<typename T>(T) { return KeyAt<T>; })),
        input_(planner.Refer(group.inputs[0])),
        firsts_(OutputOf(planner, group, 0)),
        which_(OutputOf(planner, group, 1)),
        counts_(OutputOf(planner, group, 2)),
        total_(OutputOf(planner, group, 3)) {}

  void Resize(Sizing& sizing) override {
    sizing.Resize(rows_, width_);
    memory_.offset = sizing.workspace.BookShared(Ranking<int64_t>::BytesFor(rows_));
  }

  Status Run(RunContext& context) const override {
    const int64_t rows = rows_, width = width_;
    const std::byte* x = context.At(input_);
    Ranking<int64_t> ranking(context.At(memory_), rows, machine_);
    std::iota(ranking.places(), ranking.places() + rows, 0);
    for (int64_t column = width; column-- > 0 && !context.cancelled();) {
      for (int64_t i = 0; i < rows; ++i) {
        ranking.keys()[i] = key_at_(x, ranking.places()[i] * width + column);
      }
      ranking.Sort(rows);
    }

    const int32_t* order = ranking.places();
    int64_t* first_equal = ranking.keys();  // By row.
    for (int64_t i = 0; i < rows; ++i) {
      bool repeats = i > 0;
      for (int64_t column = 0; repeats && column < width; ++column) {
        repeats =
            key_at_(x, order[i] * width + column) == key_at_(x, order[i - 1] * width + column);
      }
      first_equal[order[i]] = repeats ? first_equal[order[i - 1]] : order[i];
    }

    auto *firsts = context.At<int64_t>(firsts_), *which = context.At<int64_t>(which_);
    auto* counts = context.At<int64_t>(counts_);
    std::fill_n(firsts, rows, 0);
    std::fill_n(counts, rows, 0);
    int64_t total = 0;
    for (int64_t i = 0; i < rows; ++i) {
      const int64_t row = sorted_ ? order[i] : i;
      if (first_equal[row] == row) firsts[which[row] = total++] = row;
      ++counts[which[row] = which[first_equal[row]]];
    }
    *context.At<int64_t>(total_) = total;
    return OkStatus();
  }

 private:
  template <typename T>
  static int64_t KeyAt(const void* x, int64_t index) {
    constexpr Order kAscending(/*largest_first=*/false, /*nan_first=*/false);
    return kAscending.KeyOf(static_cast<const T*>(x)[index]);
  }

  Machine machine_;
  Size rows_, width_;
  bool sorted_;
  int64_t (*key_at_)(const void* x, int64_t index);
  Ref input_, firsts_, which_, counts_, total_, memory_;
};

}  // namespace

StepPtr MakeTopK(Planner& planner, const Group& group) {
  planner.requirements.implementation = "top_k";
  return std::make_unique<TopK>(planner, group);
}

StepPtr MakeDistinctRows(Planner& planner, const Group& group) {
  planner.requirements.implementation = "distinct_rows";
  return std::make_unique<DistinctRows>(planner, group);
}

}  // namespace quern::cpu_jit
