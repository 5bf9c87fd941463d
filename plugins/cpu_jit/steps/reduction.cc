// Reductions, softmax and normalisation.

#include <algorithm>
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

class Reduction : public StepOf<Reduction> {
 public:
  Reduction(Planner& planner, const Group& group)
      : split_(SplitOf(group.inputs[0].shape, *group.anchor)),
        input_(planner.Refer(group.inputs[0])),
        epilogue_(planner, group, ReductionView(planner.graph, *group.anchor)),
        epsilon_(group.anchor->attributes.Float("epsilon")),
        strip_(kReduceVectors * planner.lanes()) {
    const int64_t extent = BakedOrGiven(split_.extent.extent());
    const int64_t inner = BakedOrGiven(split_.inner.extent());
    ReduceSpec spec = {KindOf(*group.anchor), extent, inner, strip_, inner == 1 ? extent : 0};
    if (inner == kGiven || inner >= strip_) whole_ = planner.KernelFor(spec, epilogue_.spec());
    narrow_columns_ = inner == kGiven ? planner.lanes() : inner % strip_;
    spec.columns = inner == kGiven ? kGiven : narrow_columns_;
    if (narrow_columns_ > 0) narrow_ = planner.KernelFor(spec, epilogue_.spec());
  }

  void Resize(Sizing& sizing) override { sizing.Resize(split_, epilogue_); }

  Status Run(RunContext& context) const override {
    const float* input = context.At<float>(input_);
    const int64_t extent = split_.extent, inner = split_.inner;
    const int64_t strips = DivideUp(inner, strip_);
    const int64_t bytes = 8 * extent * std::min(strip_, inner);
    context.ParallelRanges(split_.outer * strips, bytes, [&](int64_t begin, int64_t end) {
      if (inner == 1) {
        return narrow_({epilogue_.At(context, 0, begin), input + begin * extent, end - begin,
                        extent, 1, 4 * extent, nullptr, epsilon_});
      }
      for (int64_t i = begin; i < end; ++i) {
        const int64_t matrix = i / strips, first = i % strips * strip_;
        const auto run = [&](const Kernel<ReduceSpec>& kernel, int64_t column, int64_t columns) {
          kernel({epilogue_.At(context, matrix, 0, column),
                  input + matrix * extent * inner + column, 1, extent, columns, 4 * inner, nullptr,
                  epsilon_});
        };
        if (first + strip_ <= inner) {
          run(whole_, first, strip_);
          continue;
        }
        for (int64_t column = first; column < inner; column += narrow_columns_) {
          run(narrow_, column, std::min(narrow_columns_, inner - column));
        }
      }
    });
    return OkStatus();
  }

 private:
  SizedSplit split_;
  Ref input_;
  Epilogue epilogue_;
  float epsilon_;

  // The inner axis goes in whole strips. What is left goes in narrow ones: one, unless it varies.
  int64_t strip_, narrow_columns_ = 0;
  Kernel<ReduceSpec> whole_, narrow_;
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
