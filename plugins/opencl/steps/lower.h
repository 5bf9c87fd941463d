// From a graph to kernel launches. Nothing under steps/ calls OpenCL.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_LOWER_H_
#define QUERN_PLUGINS_OPENCL_STEPS_LOWER_H_

#include <string>
#include <vector>

#include "base/error.h"
#include "base/ir/graph.h"
#include "plugins/opencl/kernels/launch.h"
#include "plugins/opencl/steps/target.h"

namespace quern::opencl {

// Why there is no kernel for a node; empty if there is one.
std::string DeclineReason(const Graph& graph, const Node& node, const Target& target);

// The steps in an order in which they can run. They refer to the graph and to the target.
StatusOr<std::vector<Step>> Lower(const Graph& graph, const Target& target);

// A kernel that builds only where Capabilities::matrix_instructions may be set. It is never run.
KernelSpec MatrixProbe();

// Capabilities::warpgroup_instructions may be set if this writes a 1 for each of its work-items to
// the buffer of ints that is its one parameter.
Launch WarpgroupProbe();

// The same for Capabilities::arm_dot_product and Capabilities::half_arithmetic.
Launch DotProductProbe();
Launch HalfSumsProbe();

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_LOWER_H_
