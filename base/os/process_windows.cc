#include "base/os/path.h"
#include "base/os/process.h"
#include "base/os/windows_api.h"

namespace quern::os {

uint32_t ForkCount() { return 0; }

// The C library's copy of the environment is in the ANSI code page, and misses later changes.
std::string Environment(const char* name) {
  const std::wstring wide_name = Wide(name);
  return Utf8(TextFrom([&](wchar_t* text, DWORD size) {
    return GetEnvironmentVariableW(wide_name.c_str(), text, size);
  }));
}

// SHGetKnownFolderPath would load the shell and the window manager into every process.
std::string UserCacheFolder() {
  std::string folder = Environment("LOCALAPPDATA");
  return IsAbsolute(folder) ? folder : "";
}

}  // namespace quern::os
