// What the implementations for Windows share.

#ifndef QUERN_BASE_OS_WINDOWS_API_H_
#define QUERN_BASE_OS_WINDOWS_API_H_

#include <windows.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/os/file_handle.h"

namespace quern::os {

// For a read or a write, whose count has 32 bits.
inline constexpr size_t kMostBytesAtOnce = size_t{16} << 20;

// What is not valid becomes U+FFFD.
std::wstring Wide(std::string_view utf8);
std::string Utf8(std::wstring_view wide);

// Calls one of the many functions that fill a buffer and return the length of the text, or else a
// size that is too large for it. Empty on failure.
template <typename Fill>
std::wstring TextFrom(Fill fill) {
  for (std::wstring text(MAX_PATH, L'\0');; text.resize(2 * text.size())) {
    const DWORD length = fill(text.data(), static_cast<DWORD>(text.size()));
    if (length < text.size()) return text.substr(0, length);
  }
}

// The full path as the system's functions take it, whatever its length. Empty, which they all
// refuse, if `path` is not UTF-8.
std::wstring SystemPath(std::string_view path);

// The other way.
std::string PlainPath(std::wstring_view path);

// Whether it names such as NUL, CON or a named pipe, which may notice being opened.
bool IsDevice(std::string_view path);

// Opens a file or a folder, and leaves others free to write, rename and delete it, as on Linux.
FileHandle OpenShared(std::string_view path, DWORD access, DWORD disposition = OPEN_EXISTING);

inline HANDLE Native(const FileHandle& handle) { return reinterpret_cast<HANDLE>(handle.get()); }

// Such as "Access is denied", in the user's language.
std::string Reason(DWORD code);

// Such as: cannot open "a.onnx": Access is denied.
Status FileError(std::string_view action, std::string_view path, DWORD code = GetLastError());

// From Windows' hundreds of nanoseconds since 1601 to nanoseconds since 1970. Wraps around, for a
// time that is centuries away.
inline int64_t Nanoseconds(uint64_t ticks) { return (ticks - 116'444'736'000'000'000) * 100; }

}  // namespace quern::os

#endif  // QUERN_BASE_OS_WINDOWS_API_H_
