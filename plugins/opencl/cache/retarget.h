// Gives an OpenCL program the instructions and the local memory that only NVIDIA's target sm_90a
// has.
//
// No build option lets a source use them. But this driver's binaries are PTX text, which it
// compiles again when one is loaded. So a kernel writes such instructions as comments in inline
// assembly, after "// sm_90a: ". Its binary is edited here: those are uncovered, "exit; // unless
// sm_90a" is removed, and the target is changed. The result is an ordinary binary to the caches.
//
// NVIDIA promises none of this, so self_check/probes.h decides whether it is used.

#ifndef QUERN_PLUGINS_OPENCL_CACHE_RETARGET_H_
#define QUERN_PLUGINS_OPENCL_CACHE_RETARGET_H_

#include <string>
#include <string_view>

#include "base/error.h"

namespace quern::opencl {

// Fails unless `binary` is PTX for sm_90 that has such comments.
StatusOr<std::string> RetargetToSm90a(std::string_view binary);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_CACHE_RETARGET_H_
