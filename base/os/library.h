// Shared libraries. None is ever unloaded: plugins and drivers leave threads running in them.

#ifndef QUERN_BASE_OS_LIBRARY_H_
#define QUERN_BASE_OS_LIBRARY_H_

#include <string>
#include <string_view>

#include "base/status.h"

namespace quern::os {

// What the name of a library's file has before and after its own.
extern const std::string_view kLibraryPrefix, kLibrarySuffix;

// What the name of a program's file has after its own.
extern const std::string_view kProgramSuffix;

// The OpenCL ICD loader.
extern const char* const kOpenClLoader;

class Library {
 public:
  // Takes an absolute path, or a name to search for where the system and the application keep
  // their libraries, which is not the current folder. Its symbols stay its own.
  static StatusOr<Library> Open(const std::string& path);

  // Returns whether the library exports the function.
  template <typename Function>
  bool Find(const char* name, Function*& function) const {
    function = reinterpret_cast<Function*>(Symbol(name));
    return function != nullptr;
  }

 private:
  explicit Library(void* handle) : handle_(handle) {}

  void* Symbol(const char* name) const;

  void* handle_;
};

// Refuses what is no regular file, or is cut short: the system's loader would die of that.
Status CheckLibraryFile(const std::string& path);

// The file of the library that holds `address`; empty if that cannot be told.
std::string LibraryPathOf(const void* address);

// The real path of the folder that the calling library was loaded from; empty if unknown.
std::string_view OwnLibraryFolder();

}  // namespace quern::os

#endif  // QUERN_BASE_OS_LIBRARY_H_
