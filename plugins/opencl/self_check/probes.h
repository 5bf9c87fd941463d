// Tries the instructions that a driver's word does not settle: NVIDIA's for matrices, which nothing
// documents; Arm's dot product, which has only run on stand-ins; and arithmetic in halves.

#ifndef QUERN_PLUGINS_OPENCL_SELF_CHECK_PROBES_H_
#define QUERN_PLUGINS_OPENCL_SELF_CHECK_PROBES_H_

#include "plugins/opencl/cache/program_cache.h"
#include "plugins/opencl/driver/capabilities.h"
#include "plugins/opencl/driver/context.h"

namespace quern::opencl {

// The device's, with those that have a probe set only where it passes.
Capabilities ProbedCapabilities(const Context& context, ProgramCache& programs);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_SELF_CHECK_PROBES_H_
