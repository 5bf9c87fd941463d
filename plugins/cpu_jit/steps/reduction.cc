// Reductions, softmax and normalisation.

#include <algorithm>
#include <array>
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

AxisSplit SplitOf(const Shape& shape, const Node& node) {
  const std::vector<int64_t>& axes = node.attributes.Ints("axes");
  return axes.empty() ? SplitAt(shape, 0, 0) : SplitAt(shape, axes.front(), axes.back() + 1);
}

class Reduction : public Step {
 public:
  Reduction(Planner& planner, const Group& group)
      : split_(SplitOf(group.inputs[0].shape, *group.anchor)),
        input_(planner.Refer(group.inputs[0])),
        epilogue_(planner, group, ReductionView(planner.graph, *group.anchor)),
        epsilon_(group.anchor->attributes.Float("epsilon")),
        strip_(kReduceVectors * planner.lanes()),
        strips_(DivideUp(split_.inner, strip_)) {
    const std::array columns = {std::min(strip_, split_.inner),
                                split_.inner - (strips_ - 1) * strip_};
    for (const int i : {0, 1}) {
      const ReduceSpec spec = {KindOf(*group.anchor), split_.extent, split_.inner, columns[i],
                               split_.extent};
      kernels_[i] = planner.KernelFor(spec, epilogue_.spec());
    }
  }

  Status Run(RunContext& context) const override {
    const float* input = context.At<float>(input_);
    const int64_t bytes = 8 * split_.extent * std::min(strip_, split_.inner);
    context.ParallelRanges(split_.outer * strips_, bytes, [&](int64_t begin, int64_t end) {
      if (split_.inner == 1) {
        return kernels_[0]({epilogue_.At(context, 0, begin), input + begin * split_.extent,
                            end - begin, epsilon_});
      }
      for (int64_t i = begin; i < end; ++i) {
        const int64_t matrix = i / strips_;
        const int64_t column = i % strips_ * strip_;
        kernels_[i % strips_ == strips_ - 1](
            {epilogue_.At(context, matrix, 0, column),
             input + matrix * split_.extent * split_.inner + column, 1, epsilon_});
      }
    });
    return OkStatus();
  }

 private:
  AxisSplit split_;
  Ref input_;
  Epilogue epilogue_;
  float epsilon_;
  int64_t strip_, strips_;                     // Of the inner axis: their width, and their number.
  std::array<Kernel<ReduceSpec>, 2> kernels_;  // The second is for the last strip.
};

}  // namespace

Shape ReductionView(const Graph& graph, const Node& node) {
  const auto [outer, extent, inner] = SplitOf(graph.shape(node.outputs[0]), node);
  return inner == 1 ? Shape{outer, extent} : Shape{outer, extent, inner};
}

StepPtr MakeReduction(Planner& planner, const Group& group) {
  planner.requirements.implementation = "reduce";
  return std::make_unique<Reduction>(planner, group);
}

}  // namespace quern::cpu_jit
