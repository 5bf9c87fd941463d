#include "base/os/path.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace quern::os {

std::string_view FolderOf(std::string_view path) {
  const size_t last = path.find_last_of(kNameSeparators);
  return path.substr(0, std::max(last == std::string_view::npos ? 0 : last, RootOf(path).size()));
}

std::string_view NameOf(std::string_view path) {
  return path.substr(std::max(path.find_last_of(kNameSeparators) + 1, RootOf(path).size()));
}

std::string JoinPath(std::string_view folder, std::string_view name) {
  if (IsAbsolute(name) || folder.empty()) return std::string(name);
  // "C:" is that drive's current folder, and with a separator it would be the drive's top.
  const bool is_separated = kNameSeparators.find(folder.back()) != std::string_view::npos ||
                            (folder.ends_with(':') && folder == RootOf(folder));
  return absl::StrCat(folder, is_separated ? "" : kNameSeparators.substr(0, 1), name);
}

}  // namespace quern::os
