// Turns a kernel's name or spec into the one string that a driver compiles.
//
// Includes are resolved here and not by the driver, so that the text alone decides a program's
// cache key and a dumped source builds by itself.

#ifndef QUERN_PLUGINS_OPENCL_KERNELS_SOURCES_H_
#define QUERN_PLUGINS_OPENCL_KERNELS_SOURCES_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "plugins/opencl/kernels/launch.h"

namespace quern::opencl {

struct SourceFile {
  std::string_view name;
  std::string_view text;
};
// kernels/*.cl, as embedded at build time.
std::span<const SourceFile> EmbeddedSources();

// The whole text of `spec`, whose file is an embedded one or has an absolute path. A user's
// includes are looked for beside the file, in `folder` and among the embedded files; else they are
// left to the driver.
StatusOr<std::string> ComposeSource(const KernelSpec& spec, const std::string& folder = "");

// The file that defines the kernel `entry`: one in `folder`, if that is set, or an embedded one.
StatusOr<std::string> FindKernelFile(std::string_view entry, const std::string& folder);

// Whether a driver would read other files to build `source`.
bool HasIncludes(std::string_view source);

// Makes an OpenCL C identifier, which is also a safe file name, of any text.
std::string SafeIdentifier(std::string_view text);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_KERNELS_SOURCES_H_
