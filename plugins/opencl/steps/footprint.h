// A node's kernels may need padded copies and temporaries that are larger than its own tensors.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_FOOTPRINT_H_
#define QUERN_PLUGINS_OPENCL_STEPS_FOOTPRINT_H_

#include <string>

#include "base/ir/graph.h"
#include "plugins/opencl/steps/target.h"

namespace quern::opencl {

// For a node that has kernels: why those of no variant fit the device's buffers; else empty.
std::string FootprintDeclineReason(const Graph& graph, const Node& node, const Target& target);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_FOOTPRINT_H_
