// Running sums and products, and the reductions of integers. Floats are totalled in float64, and
// integers in 64 bits. Columns go side by side, in strips; a line that lies in a row goes alone.

#include <algorithm>
#include <limits>
#include <string_view>
#include <type_traits>
#include <utility>

#include "plugins/cpu_jit/steps/portable/loops.h"
#include "plugins/cpu_jit/steps/portable/makers.h"
#include "quern/ops.h"

namespace quern::cpu_jit {
namespace {

constexpr int64_t kWidestStrip = 2048;  // Its totals take half of the first cache.

template <typename T>
using Total = std::conditional_t<std::is_integral_v<T>, int64_t, double>;

struct Strip {
  const void* x;
  void* y;
  int64_t extent, stride, columns;  // The stride is negative to go backwards.
  int64_t start;                    // The total of nothing.
  int64_t divisor;                  // For a reduction.
  bool exclusive;                   // For a scan.
};

using FoldStrip = void (*)(const Strip& strip);

template <typename T, auto kCombine>
void Scan(const Strip& strip) {
  const auto* __restrict x = static_cast<const T*>(strip.x);
  auto* __restrict y = static_cast<T*>(strip.y);
  const int64_t stride = strip.stride, columns = strip.columns;
  int64_t left = strip.extent, at = 0;
  if (strip.exclusive) {
    std::fill_n(y, columns, static_cast<T>(strip.start));
    if (--left == 0) return;
    y += stride;
  }
  if (columns == 1) {
    // Two at a time, so that the total waits for one operation in two.
    Total<T> total = strip.start;
    for (; left >= 2; left -= 2, at += 2 * stride) {
      const Total<T> first = x[at], second = x[at + stride];
      y[at] = static_cast<T>(kCombine(total, first));
      y[at + stride] = static_cast<T>(total = kCombine(total, kCombine(first, second)));
    }
    if (left > 0) y[at] = static_cast<T>(kCombine(total, Total<T>{x[at]}));
    return;
  }
  Total<T> totals[kWidestStrip];
  std::fill_n(totals, columns, strip.start);
  for (; left > 0; --left, at += stride) {
    for (int64_t c = 0; c < columns; ++c) {
      y[at + c] = static_cast<T>(totals[c] = kCombine(totals[c], Total<T>{x[at + c]}));
    }
  }
}

// The same for sums of floats, where converting each would take longer than memory does. Instead,
// short runs of rows are summed in float32, on top of the total before them.
void ScanSums(const Strip& strip) {
  constexpr int64_t kRowsInARun = 32;
  const int64_t stride = strip.stride, columns = strip.columns;
  if (columns == 1) return Scan<float, kPlus>(strip);
  const auto* __restrict x = static_cast<const float*>(strip.x);
  auto* __restrict y = static_cast<float*>(strip.y);
  if (strip.exclusive) std::fill_n(y, columns, 0.F);
  const int64_t shift = strip.exclusive ? stride : 0, rows = strip.extent - strip.exclusive;
  double totals[kWidestStrip];
  float before[kWidestStrip], run[kWidestStrip];
  std::fill_n(totals, columns, 0.0);
  std::fill_n(run, columns, 0.F);
  for (int64_t row = 0, at = 0; row < rows; ++row, at += stride) {
    if (row % kRowsInARun == 0) {
      for (int64_t c = 0; c < columns; ++c) {
        before[c] = static_cast<float>(totals[c] += std::exchange(run[c], 0));
      }
    }
    ForEachFetching({x + at + stride, y + at + shift + stride}, columns,
                    [&](int64_t c) { y[at + shift + c] = before[c] + (run[c] += x[at + c]); });
  }
}

template <typename T, auto kCombine>
void Reduce(const Strip& strip) {
  const auto* x = static_cast<const T*>(strip.x);
  const int64_t extent = strip.extent, stride = strip.stride, columns = strip.columns;
  Total<T> totals[kWidestStrip];
  if (stride == 1) {
    Total<T> total = strip.start;
    for (int64_t i = 0; i < extent; ++i) total = kCombine(total, Total<T>{x[i]});
    totals[0] = total;
  } else {
    std::fill_n(totals, columns, strip.start);
    for (int64_t i = 0; i < extent; ++i) {
      for (int64_t c = 0; c < columns; ++c)
        totals[c] = kCombine(totals[c], Total<T>{x[i * stride + c]});
    }
  }
  for (int64_t c = 0; c < columns; ++c) {
    static_cast<T*>(strip.y)[c] =
        static_cast<T>(strip.divisor > 1 ? totals[c] / strip.divisor : totals[c]);
  }
}

struct Folding {
  FoldStrip fold;
  int64_t start;
};

template <typename T>
Folding FoldingOf(const Node& node, const Machine& machine) {
  const std::string_view op = node.op;
  if (op == QUERN_OP_ACCUMULATE) {
    if (node.attributes.Int("product") != 0) return {kSmall<Scan<T, kTimes>>, 1};
    if constexpr (std::is_integral_v<T>) return {kSmall<Scan<T, kPlus>>, 0};
    if constexpr (!std::is_integral_v<T>) return {Vectorized<ScanSums>(machine), 0};
  }
  if constexpr (std::is_integral_v<T>) {
    if (op == QUERN_OP_REDUCE_MAX)
      return {kSmall<Reduce<T, kLarger>>, std::numeric_limits<T>::min()};
    if (op == QUERN_OP_REDUCE_MIN)
      return {kSmall<Reduce<T, kSmaller>>, std::numeric_limits<T>::max()};
    if (op != QUERN_OP_REDUCE_PRODUCT) return {Vectorized<Reduce<T, kPlus>>(machine), 0};
  }
  return {kSmall<Reduce<T, kTimes>>, 1};
}

class Fold : public StepOf<Fold> {
 public:
  Fold(Planner& planner, const Group& group)
      : split_(SplitFor(*group.anchor, group.inputs[0].shape)),
        element_size_(ElementSize(InputType(planner, group))),
        input_(planner.Refer(group.inputs[0])),
        output_(planner.Refer(group.destination)),
        scans_(group.anchor->op == QUERN_OP_ACCUMULATE),
        divides_(group.anchor->op == QUERN_OP_REDUCE_MEAN),
        exclusive_(group.anchor->attributes.Int("exclusive") != 0),
        reverse_(group.anchor->attributes.Int("reverse") != 0),
        folding_(WithNumber(InputType(planner, group), [&]<typename T>(T) {
          return FoldingOf<T>(*group.anchor, planner.machine());
        })) {}

  void Resize(Sizing& sizing) override {
    sizing.Resize(split_);
    const int64_t strips = DivideUp(sizing.threads, int64_t{split_.outer});
    columns_ = std::min(RoundUp(DivideUp(int64_t{split_.inner}, strips), 64), kWidestStrip);
  }

  Status Run(RunContext& context) const override {
    const int64_t extent = split_.extent, inner = split_.inner;
    const int64_t strips = DivideUp(inner, columns_);
    const int64_t bytes = 16 * (extent + 1) * std::min(inner, columns_);
    const std::byte* input = context.At(input_);
    std::byte* output = context.At(output_);
    context.ParallelRanges(split_.outer * strips, bytes, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t outer = i / strips, column = i % strips * columns_;
        const int64_t from = (outer * extent + (reverse_ ? extent - 1 : 0)) * inner + column;
        const int64_t to = scans_ ? from : outer * inner + column;
        folding_.fold({input + from * element_size_, output + to * element_size_, extent,
                       reverse_ ? -inner : inner, std::min(columns_, inner - column),
                       folding_.start, divides_ ? extent : 1, exclusive_});
      }
    });
    return OkStatus();
  }

 private:
  SizedSplit split_;
  int64_t element_size_;
  Ref input_, output_;
  bool scans_, divides_, exclusive_, reverse_;
  Folding folding_;
  int64_t columns_ = 0;  // Of a strip.
};

}  // namespace

StepPtr MakeFold(Planner& planner, const Group& group) {
  planner.requirements.implementation = "fold";
  return std::make_unique<Fold>(planner, group);
}

}  // namespace quern::cpu_jit
