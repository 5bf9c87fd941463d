#ifndef QUERN_PLUGINS_OPENCL_LIBRARY_EXTENSION_H_
#define QUERN_PLUGINS_OPENCL_LIBRARY_EXTENSION_H_

#include "plugins/opencl/library/kernel_library.h"
#include "quern/opencl.h"

namespace quern::opencl {

// What quern_opencl_get returns: the C side of an engine's context, streams and kernel library.
struct OpenClExtension : quern_opencl {
  explicit OpenClExtension(KernelLibrary& kernels);

  KernelLibrary& library;
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_LIBRARY_EXTENSION_H_
