// Finds neighbouring groups that run better as one step, because the tensors between them then
// never leave the cache, or need not be read again: a depthwise convolution with its pointwise
// neighbours, a layer with the dynamic quantiser that needs its range, and arithmetic on integers.

#ifndef QUERN_PLUGINS_CPU_JIT_CHAINS_H_
#define QUERN_PLUGINS_CPU_JIT_CHAINS_H_

#include <span>
#include <vector>

#include "base/ir/graph.h"
#include "plugins/common/fusion.h"
#include "plugins/cpu_jit/jit/machine.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {

struct Chain {
  std::span<const Group> groups;
  StepPtr (*make)(Planner& planner, std::span<const Group> groups);
};

// Every group is in one chain, most of them alone.
std::vector<Chain> FormChains(const Graph& graph, std::span<const Group> groups,
                              const Machine& machine);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_CHAINS_H_
