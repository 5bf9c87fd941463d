// Makes the step for each kind of group. plugins/cpu_jit/dispatch.cc says which is for what, and
// what each can take.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_STEPS_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_STEPS_H_

#include <memory>

#include "base/ir/window.h"
#include "plugins/common/fusion.h"
#include "plugins/cpu_jit/steps/planner.h"
#include "plugins/cpu_jit/steps/step.h"

namespace quern::cpu_jit {

using StepPtr = std::unique_ptr<Step>;

StepPtr MakeElementwise(Planner& planner, const Group& group);
StepPtr MakeRoundingToFloat16(Planner& planner, const Group& group);

// A convolution, or a matrix product seen as a pointwise one. `strides` are the input's.
StepPtr MakeDirectConvolution(Planner& planner, const Group& group, const VaryingWindow& window,
                              const Extents& strides);

// Null where a direct convolution is faster, or sums of whole numbers have to be exact.
StepPtr MakeWinogradConvolution(Planner& planner, const Group& group, const VaryingWindow& window);

// A depthwise convolution or a pooling, with the pointwise convolutions on either side, if not
// null.
StepPtr MakeWindow(Planner& planner, const Group* before, const Group& group, const Group* after);

// The second makes the layer before too, whose one epilogue must write all of the group's input.
StepPtr MakeQuantizationOf(Planner& planner, const Group& group);
StepPtr MakeQuantizationAfter(Planner& planner, absl::FunctionRef<StepPtr()> make_layer,
                              const Group& group);

StepPtr MakeBatchedProduct(Planner& planner, const Group& group);
StepPtr MakeAttention(Planner& planner, const Group& group);

StepPtr MakeRecurrent(Planner& planner, const Group& group);

// The shape in which a reduction, softmax or normalisation gives its results.
Extents ReductionView(const Graph& graph, const Node& node);
StepPtr MakeReduction(Planner& planner, const Group& group);

StepPtr MakeView(Planner& planner, const Group& group);
StepPtr MakeConcat(Planner& planner, const Group& group);
StepPtr MakePad(Planner& planner, const Group& group);
StepPtr MakeUpdateSlice(Planner& planner, const Group& group);
StepPtr MakeNarrowGather(Planner& planner, const Group& group);
StepPtr MakeResample(Planner& planner, const Group& group);

StepPtr MakeBinarize(Planner& planner, const Group& group);
StepPtr MakeBinaryConvolution(Planner& planner, const Group& group);
StepPtr MakeBinaryPool(Planner& planner, const Group& group);
StepPtr MakeUnpack(Planner& planner, const Group& group);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_STEPS_H_
