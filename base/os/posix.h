// What the implementations for POSIX systems share.

#ifndef QUERN_BASE_OS_POSIX_H_
#define QUERN_BASE_OS_POSIX_H_

#include <cerrno>
#include <cstdint>
#include <ctime>
#include <string_view>
#include <system_error>

#include "base/error.h"

namespace quern::os {

// Such as: cannot open "a.onnx": Permission denied.
inline Status FileError(std::string_view action, std::string_view path, int number = errno) {
  return Error(number == ENOENT ? QUERN_NOT_FOUND : QUERN_BAD_FILE, "cannot ", action, " \"", path,
               "\": ", std::generic_category().message(number));
}

// Wraps around, for a time that is centuries away.
inline int64_t Nanoseconds(const timespec& time) {
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

}  // namespace quern::os

#endif  // QUERN_BASE_OS_POSIX_H_
