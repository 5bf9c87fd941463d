// The steps for the operators around a network: those that index, sort, scan, sample, or compute on
// integers. Their loops are C++, since their pace is set by memory or by what the data decides, and
// generating them would gain little. They take no fused expression.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_PORTABLE_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_PORTABLE_H_

#include <optional>

#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {

struct PortableStep {
  StepPtr (*make)(Planner& planner, const Group& group);

  // Which tensors may have any strides. The others are dense.
  bool first_input = false, other_inputs = false, output = false;
};

// Nothing if there is none for the node, with its types. It must conform to its schema.
std::optional<PortableStep> FindPortableStep(const Graph& graph, const Node& node);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_PORTABLE_H_
