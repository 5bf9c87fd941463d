// Finds out which of NVIDIA's matrix instructions a driver lets OpenCL reach. Nothing documents
// that, so each kind is tried. So is Arm's dot product, which has only run on stand-ins.

#ifndef QUERN_PLUGINS_OPENCL_SELF_CHECK_PROBES_H_
#define QUERN_PLUGINS_OPENCL_SELF_CHECK_PROBES_H_

#include "plugins/opencl/cache/program_cache.h"
#include "plugins/opencl/driver/capabilities.h"
#include "plugins/opencl/driver/context.h"

namespace quern::opencl {

// The device's, with matrix_instructions, warpgroup_instructions and arm_dot_product set only where
// their probes pass.
Capabilities ProbedCapabilities(const Context& context, ProgramCache& programs);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_SELF_CHECK_PROBES_H_
