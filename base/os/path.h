// The names of files. Paths are UTF-8; on Linux, any bytes will do.

#ifndef QUERN_BASE_OS_PATH_H_
#define QUERN_BASE_OS_PATH_H_

#include <string>
#include <string_view>

#include "base/status.h"

namespace quern::os {

// Separates the paths of a list, as in $PATH.
extern const char kPathListSeparator;

// Each of these separates the names in a path. The first is the usual one.
extern const std::string_view kNameSeparators;

// The start of a path that says where it begins: "/", or on Windows such as "C:\", "C:", "\" or
// "\\server\share\". Empty if it has none.
std::string_view RootOf(std::string_view path);

// Whether it has a root, and so cannot be taken to lie in some folder.
inline bool IsAbsolute(std::string_view path) { return !RootOf(path).empty(); }

// "a/b/c" has the folder "a/b" and the name "c"; "c" has the folder "", and "/c" the folder "/".
std::string_view FolderOf(std::string_view path);
std::string_view NameOf(std::string_view path);

// Just `name` if that is absolute, or the folder is "".
std::string JoinPath(std::string_view folder, std::string_view name);

// From the current folder. The file need not exist, and links are not followed.
std::string AbsolutePath(const std::string& path);

// The absolute path of a file that exists, with no link, "." or ".." in it. An error reads
// "cannot `action` "PATH": REASON".
StatusOr<std::string> RealPath(const std::string& path, std::string_view action = "find");

}  // namespace quern::os

#endif  // QUERN_BASE_OS_PATH_H_
