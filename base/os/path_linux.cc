#include <algorithm>
#include <climits>
#include <cstdlib>

#include "base/os/path.h"
#include "base/os/posix.h"

namespace quern::os {

bool IsAbsolute(std::string_view path) { return path.starts_with('/'); }

std::string_view FolderOf(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "" : path.substr(0, std::max<size_t>(slash, 1));
}

std::string_view NameOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string JoinPath(std::string_view folder, std::string_view name) {
  if (IsAbsolute(name) || folder.empty()) return std::string(name);
  return absl::StrCat(folder, folder.ends_with('/') ? "" : "/", name);
}

std::string AbsolutePath(const std::string& path) {
  return JoinPath(RealPath(".").value_or(""), path);
}

StatusOr<std::string> RealPath(const std::string& path, std::string_view action) {
  char real[PATH_MAX];
  if (realpath(path.c_str(), real) == nullptr) return FileError(action, path);
  return real;
}

}  // namespace quern::os
