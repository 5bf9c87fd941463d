// The steps for the operators around a network: those that index, sort, scan, sample, or compute on
// integers. Their loops are C++, since their pace is set by memory or by what the data decides, and
// generating them would gain little. They take no fused expression.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_PORTABLE_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_PORTABLE_H_

#include <optional>
#include <span>

#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {

struct PortableStep {
  StepPtr (*make)(Planner& planner, const Group& group);

  // Which tensors may have any strides. The others are dense.
  bool first_input = false, other_inputs = false, output = false;
};

// Nothing if there is none for the node, with its types. It must conform to its schema.
std::optional<PortableStep> FindPortableStep(const Graph& graph, const Node& node);

// Whether a node is elementwise, with an operator and types that MakeFusedArithmetic takes.
bool IsPortableArithmetic(const Graph& graph, const Node& node);

// Each group's result is one dense input of the next, of its shape, and is read by nothing else.
inline constexpr size_t kMostFusedArithmetic = 6;
[[gnu::cold]] StepPtr MakeFusedArithmetic(Planner& planner, std::span<const Group> groups);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_PORTABLE_H_
