// Reductions, softmax and normalisation.

#include <algorithm>
#include <optional>
#include <string_view>

#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/steps.h"
#include "quern/ops.h"

namespace quern::cpu_jit {
namespace {

ReduceSpec::Kind KindOf(const Node& node) {
  if (node.op == QUERN_OP_REDUCE_SUM) return ReduceSpec::kSum;
  if (node.op == QUERN_OP_REDUCE_MEAN) return ReduceSpec::kMean;
  if (node.op == QUERN_OP_REDUCE_MAX) return ReduceSpec::kMax;
  if (node.op == QUERN_OP_REDUCE_MIN) return ReduceSpec::kMin;
  if (node.op == QUERN_OP_SOFTMAX) return ReduceSpec::kSoftmax;
  return node.attributes.Int("centered") != 0 ? ReduceSpec::kNormalize
                                              : ReduceSpec::kRootMeanSquare;
}

ExtentSplit SplitOf(const Extents& shape, const Node& node) {
  const std::vector<int64_t>& axes = node.attributes.Ints("axes");
  return axes.empty() ? SplitAt(shape, 0, 0) : SplitAt(shape, axes.front(), axes.back() + 1);
}

// The kernels for one sweep along the middle axis of [outer, extent, inner].
class Reducer {
 public:
  using PointersAt = absl::FunctionRef<EpiloguePointers(int64_t column)>;

  // `extent` and `inner` may be kGiven.
  Reducer(Planner& planner, ReduceSpec::Kind kind, int64_t extent, int64_t inner, float epsilon,
          const EpilogueSpec& epilogue)
      : epsilon_(epsilon), strip_(kReduceVectors * planner.lanes()) {
    ReduceSpec spec = {kind, extent, inner, strip_, inner == 1 ? extent : 0};
    if (inner == kGiven || inner >= strip_) whole_ = planner.KernelFor(spec, epilogue);
    narrow_columns_ = inner == kGiven ? planner.lanes() : inner % strip_;
    spec.columns = inner == kGiven ? kGiven : narrow_columns_;
    if (narrow_columns_ > 0) narrow_ = planner.KernelFor(spec, epilogue);
  }

  int64_t strip() const { return strip_; }

  // Where `inner` is 1. A mean divides by `terms`, here and below.
  void Rows(const EpiloguePointers& pointers, const float* input, int64_t rows, int64_t extent,
            int64_t terms) const {
    narrow_({pointers, input, rows, extent, 1, 4 * extent, nullptr, epsilon_,
             static_cast<float>(terms)});
  }

  // Otherwise, the strip of one matrix that begins at the column `first`.
  void Strip(PointersAt pointers, const float* matrix, int64_t extent, int64_t inner, int64_t first,
             int64_t terms) const {
    const auto run = [&](const Kernel<ReduceSpec>& kernel, int64_t column, int64_t columns) {
      kernel({pointers(column), matrix + column, 1, extent, columns, 4 * inner, nullptr, epsilon_,
              static_cast<float>(terms)});
    };
    if (first + strip_ <= inner) return run(whole_, first, strip_);
    for (int64_t column = first; column < inner; column += narrow_columns_) {
      run(narrow_, column, std::min(narrow_columns_, inner - column));
    }
  }

 private:
  float epsilon_;

  // The inner axis goes in whole strips. What is left goes in narrow ones: one, unless it varies.
  int64_t strip_, narrow_columns_ = 0;
  Kernel<ReduceSpec> whole_, narrow_;
};

// Threads divide the outer axis and the strips. Where there are fewer outer places than threads, as
// in a sum of everything or a global pool, they first reduce a part of the axis each. That also
// keeps each on the pixels that it has just written.
class Reduction : public StepOf<Reduction> {
 public:
  Reduction(Planner& planner, const Group& group)
      : split_(SplitOf(group.inputs[0].shape, *group.anchor)),
        input_(planner.Refer(group.inputs[0])),
        epilogue_(planner, group, ReductionView(planner.graph, *group.anchor)),
        of_parts_(PartReducer(planner, KindOf(*group.anchor))),
        reducer_(planner, KindOf(*group.anchor),
                 of_parts_ ? kGiven : BakedOrGiven(split_.extent.extent()),
                 BakedOrGiven(split_.inner.extent()), group.anchor->attributes.Float("epsilon"),
                 epilogue_.spec()) {}

  void Resize(Sizing& sizing) override {
    sizing.Resize(split_, epilogue_);
    if (!of_parts_) return;
    parts_ = PartsFor(sizing.threads);
    partials_.offset = sizing.workspace.BookShared(4 * split_.outer * parts_ * split_.inner);
  }

  Status Run(RunContext& context) const override {
    if (of_parts_) ReduceParts(context);
    const float* input = context.At<float>(of_parts_ ? partials_ : input_);
    const int64_t extent = of_parts_ ? parts_ : split_.extent, inner = split_.inner;
    const int64_t strip = reducer_.strip(), strips = DivideUp(inner, strip);
    const int64_t bytes = 8 * extent * std::min(strip, inner);
    context.ParallelRanges(split_.outer * strips, bytes, [&](int64_t begin, int64_t end) {
      if (inner == 1) {
        return reducer_.Rows(epilogue_.At(context, 0, begin), input + begin * extent, end - begin,
                             extent, split_.extent);
      }
      for (int64_t i = begin; i < end; ++i) {
        const int64_t matrix = i / strips;
        reducer_.Strip([&](int64_t column) { return epilogue_.At(context, matrix, 0, column); },
                       input + matrix * extent * inner, extent, inner, i % strips * strip,
                       split_.extent);
      }
    });
    return OkStatus();
  }

 private:
  int64_t PartsFor(int64_t threads) const {
    constexpr int64_t kShortestPart = 32;  // The second sweep then adds little.
    const int64_t worth = 4 * split_.extent * split_.inner / kBytesWorthAThread;
    if (split_.outer >= threads) return 1;
    return std::clamp<int64_t>(std::min(worth, split_.extent / kShortestPart), 1, threads);
  }

  // Nothing unless the graph's example goes in parts.
  std::optional<Reducer> PartReducer(Planner& planner, ReduceSpec::Kind kind) const {
    if (kind > ReduceSpec::kMin || PartsFor(planner.threads()) == 1) return std::nullopt;
    return Reducer(planner, kind == ReduceSpec::kMean ? ReduceSpec::kSum : kind, kGiven,
                   BakedOrGiven(split_.inner.extent()), 0, {});
  }

  void ReduceParts(RunContext& context) const {
    const int64_t extent = split_.extent, inner = split_.inner;
    context.Parallel(split_.outer * parts_, [&](int64_t index, std::byte* /*workspace*/) {
      const int64_t part = index % parts_, begin = extent * part / parts_;
      const int64_t count = extent * (part + 1) / parts_ - begin;
      const float* input = context.At<float>(input_) + (index / parts_ * extent + begin) * inner;
      const auto pointers = [&](int64_t column) {
        return EpiloguePointers{context.At<float>(partials_) + index * inner + column, {}};
      };
      if (inner == 1) return of_parts_->Rows(pointers(0), input, 1, count, count);
      for (int64_t first = 0; first < inner; first += of_parts_->strip()) {
        of_parts_->Strip(pointers, input, count, inner, first, count);
      }
    });
  }

  SizedSplit split_;
  Ref input_;
  Epilogue epilogue_;
  std::optional<Reducer> of_parts_;
  Reducer reducer_;
  int64_t parts_ = 1;
  Ref partials_;  // [outer, parts, inner]
};

}  // namespace

Extents ReductionView(const Graph& graph, const Node& node) {
  const auto [outer, extent, inner] = SplitOf(graph.shape(node.outputs[0]), node);
  return inner == 1 ? Extents{outer, extent} : Extents{outer, extent, inner};
}

StepPtr MakeReduction(Planner& planner, const Group& group) {
  planner.requirements.implementation = "reduce";
  return std::make_unique<Reduction>(planner, group);
}

}  // namespace quern::cpu_jit
