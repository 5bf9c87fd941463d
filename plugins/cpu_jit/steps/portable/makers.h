// Makes each portable step. portable.cc says what each can take. They run once, so they and the
// constructors in them are compiled to be small.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_MAKERS_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_MAKERS_H_

#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {

[[gnu::cold]] StepPtr MakeArithmetic(Planner& planner, const Group& group);

[[gnu::cold]] StepPtr MakeLiteral(Planner& planner, const Group& group);
[[gnu::cold]] StepPtr MakeIota(Planner& planner, const Group& group);
[[gnu::cold]] StepPtr MakeNoise(Planner& planner, const Group& group);

// MakeGather and MakeScatter also serve GatherElements and ScatterElements.
[[gnu::cold]] StepPtr MakeGather(Planner& planner, const Group& group);
[[gnu::cold]] StepPtr MakeScatter(Planner& planner, const Group& group);
[[gnu::cold]] StepPtr MakeFlatIndex(Planner& planner, const Group& group);

// QUERN_OP_ACCUMULATE, and the reductions that have no generated kernel.
[[gnu::cold]] StepPtr MakeFold(Planner& planner, const Group& group);

[[gnu::cold]] StepPtr MakeArgExtreme(Planner& planner, const Group& group);
[[gnu::cold]] StepPtr MakeMaxPoolIndices(Planner& planner, const Group& group);
[[gnu::cold]] StepPtr MakeTopK(Planner& planner, const Group& group);
[[gnu::cold]] StepPtr MakeDistinctRows(Planner& planner, const Group& group);

[[gnu::cold]] StepPtr MakeNonZero(Planner& planner, const Group& group);
[[gnu::cold]] StepPtr MakeSelectBoxes(Planner& planner, const Group& group);

// With so few, a vector of channels would be mostly empty, and images may as well lie in planes.
inline constexpr int64_t kFewChannels = 7;
[[gnu::cold]] StepPtr MakeGridSample(Planner& planner, const Group& group);
[[gnu::cold]] StepPtr MakePoolRegions(Planner& planner, const Group& group);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_MAKERS_H_
