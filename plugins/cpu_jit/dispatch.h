// Which operators cpu_jit takes, which step runs each, and what layouts that step can work with.

#ifndef QUERN_PLUGINS_CPU_JIT_DISPATCH_H_
#define QUERN_PLUGINS_CPU_JIT_DISPATCH_H_

#include <string>
#include <vector>

#include "base/error.h"
#include "base/ir/graph.h"
#include "plugins/common/fusion.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {

// Why a node is declined; empty if it is taken.
std::string DeclineReason(const Graph& graph, const Node& node);

StatusOr<std::vector<Group>> FormGroups(const Graph& graph);

// Whether a node is a convolution that the window kernel runs.
bool IsDepthwise(const Graph& graph, const Node& node);

StepPtr MakeStep(Planner& planner, const Group& group);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_DISPATCH_H_
