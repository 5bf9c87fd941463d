#include "base/error.h"
#include "base/os/file_system.h"
#include "base/os/library.h"
#include "base/os/path.h"
#include "base/os/windows_api.h"

namespace quern::os {

const std::string_view kLibraryPrefix, kLibrarySuffix = ".dll";
const std::string_view kProgramSuffix = ".exe";
const char* const kOpenClLoader = "OpenCL.dll";

// With these flags, neither the library nor those that it needs are taken from the current folder
// or from PATH. No reference to it is ever released.
StatusOr<Library> Library::Open(const std::string& path) {
  const bool has_folder = IsAbsolute(path);
  const std::wstring name = has_folder ? SystemPath(path) : Wide(path);
  const DWORD places =
      LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (has_folder ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0);

  DWORD mode = 0;  // By default, a damaged file brings up a dialogue box.
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
  HMODULE module = LoadLibraryExW(name.c_str(), nullptr, places);
  const DWORD code = GetLastError();
  SetThreadErrorMode(mode, nullptr);
  if (module != nullptr) return Library(module);
  const bool lacks_another = code == ERROR_MOD_NOT_FOUND && has_folder && IsFile(path);
  return Error(QUERN_BAD_FILE, path, ": ",
               lacks_another ? "a DLL that it needs was not found" : Reason(code));
}

void* Library::Symbol(const char* name) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), name));
}

// Windows' loader itself refuses a file that is cut short.
Status CheckLibraryFile(const std::string& path) {
  return IsFile(path) ? OkStatus() : Error(QUERN_BAD_FILE, "it is not a regular file");
}

std::string LibraryPathOf(const void* address) {
  HMODULE module = nullptr;
  if (!GetModuleHandleExW(
          GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
          static_cast<const wchar_t*>(address), &module)) {
    return "";
  }
  return PlainPath(
      TextFrom([&](wchar_t* text, DWORD size) { return GetModuleFileNameW(module, text, size); }));
}

std::string_view OwnLibraryFolder() {
  static const char kInThisLibrary = 0;
  static const std::string* const kPath =
      new std::string(RealPath(LibraryPathOf(&kInThisLibrary)).value_or(""));
  return FolderOf(*kPath);
}

}  // namespace quern::os
