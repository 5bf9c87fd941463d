// Compiles a graph into a list of steps and the memory between them, and runs that.

#ifndef QUERN_PLUGINS_CPU_JIT_PLAN_H_
#define QUERN_PLUGINS_CPU_JIT_PLAN_H_

#include <memory>

#include "base/backend.h"
#include "plugins/cpu_jit/steps/planner.h"

namespace quern::cpu_jit {

StatusOr<std::unique_ptr<Plan>> CompilePlan(const Graph& graph, DeviceContext& device);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_PLAN_H_
