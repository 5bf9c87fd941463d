#ifndef QUERN_PLUGINS_OPENCL_CACHE_FILES_H_
#define QUERN_PLUGINS_OPENCL_CACHE_FILES_H_

#include <string>
#include <string_view>

#include "base/error.h"

namespace quern::opencl {

// NotFound if there is no such file.
StatusOr<std::string> ReadFile(const std::string& path);

// Replaces the file as a whole or not at all, whenever the process dies, and makes its folder.
Status WriteFile(const std::string& path, std::string_view contents);

// A 128-bit hash as 32 hexadecimal digits. It guards against accidents, not against attackers.
std::string Fingerprint(std::string_view bytes);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_CACHE_FILES_H_
