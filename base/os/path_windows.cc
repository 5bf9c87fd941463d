#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/os/path.h"
#include "base/os/windows_api.h"

namespace quern::os {
namespace {

// A failure has all attributes.
bool MayPassThroughALink(std::string_view path) {
  for (; path != RootOf(path); path = FolderOf(path)) {
    if (GetFileAttributesW(SystemPath(path).c_str()) & FILE_ATTRIBUTE_REPARSE_POINT) return true;
  }
  return false;
}

}  // namespace

const char kPathListSeparator = ';';
const std::string_view kNameSeparators = "\\/";

std::string_view RootOf(std::string_view path) {
  const auto separates = [&](size_t at) {
    return at < path.size() && absl::StrContains(kNameSeparators, path[at]);
  };
  if (path.size() >= 2 && absl::ascii_isalpha(path[0]) && path[1] == ':') {
    return path.substr(0, separates(2) ? 3 : 2);
  }
  if (!separates(0) || !separates(1)) return path.substr(0, separates(0) ? 1 : 0);

  // Two names follow, as in \\server\share or \\?\C:, or else \\?\UNC and two more.
  size_t end = 2;
  for (int names = absl::StartsWithIgnoreCase(path, R"(\\?\UNC\)") ? 4 : 2; names > 0; --names) {
    end = path.find_first_of(kNameSeparators, end);
    if (end++ == std::string_view::npos) return path;
  }
  return path.substr(0, end);
}

std::string AbsolutePath(const std::string& path) {
  const std::wstring full = SystemPath(path);
  return full.empty() ? path : PlainPath(full);
}

StatusOr<std::string> RealPath(const std::string& path, std::string_view action) {
  if (IsDevice(path)) return AbsolutePath(path);
  const FileHandle file = OpenShared(path, FILE_READ_ATTRIBUTES);
  if (!file.is_open()) return FileError(action, path);
  DWORD code = ERROR_SUCCESS;
  const std::wstring real = TextFrom([&](wchar_t* text, DWORD size) {
    const DWORD length = GetFinalPathNameByHandleW(Native(file), text, size, VOLUME_NAME_DOS);
    code = GetLastError();
    return length;
  });
  if (!real.empty()) return PlainPath(real);

  // Some RAM disks cannot name an open file, nor can Wine one whose path is long.
  std::string full = AbsolutePath(path);
  if (MayPassThroughALink(full)) return FileError(action, path, code);
  return full;
}

}  // namespace quern::os
