#include <climits>
#include <cstdlib>

#include "base/os/path.h"
#include "base/os/posix.h"

namespace quern::os {

const char kPathListSeparator = ':';
const std::string_view kNameSeparators = "/";

std::string_view RootOf(std::string_view path) { return path.starts_with('/') ? "/" : ""; }

std::string AbsolutePath(const std::string& path) {
  return JoinPath(RealPath(".").value_or(""), path);
}

StatusOr<std::string> RealPath(const std::string& path, std::string_view action) {
  char real[PATH_MAX];
  if (realpath(path.c_str(), real) == nullptr) return FileError(action, path);
  return real;
}

}  // namespace quern::os
