// Chooses the way in which each step of a graph runs, and builds its kernels.

#ifndef QUERN_PLUGINS_OPENCL_PLAN_VARIANTS_H_
#define QUERN_PLUGINS_OPENCL_PLAN_VARIANTS_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/error.h"
#include "base/ir/graph.h"
#include "plugins/opencl/cache/kernel.h"
#include "plugins/opencl/steps/target.h"
#include "plugins/opencl/tuning/tuning_file.h"

namespace quern::opencl {

struct BuiltStep {
  std::vector<int> nodes;
  std::string implementation;  // With the variant: "cl:conv:64x32/4x4/8x2".
  Candidate candidate;         // It has its dispatches.
};

using FindWinners = absl::FunctionRef<StatusOr<Winners>(const std::vector<Step>&)>;

// Lowers the graph, and takes for each step its winner, or else the first variant that fits the
// device. How large a kernel's work-groups may be is known only once it is built. If that leaves a
// step without a variant, the graph is lowered again for smaller ones.
//
// A winner is for one shape. So tuning fixes the graph's extents, as does a step that has one.
StatusOr<std::vector<BuiltStep>> BuildSteps(const Context& context, ProgramCache& programs,
                                            const Graph& graph, Target target,
                                            FindWinners find_winners);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_PLAN_VARIANTS_H_
