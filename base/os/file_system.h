// Whole files and folders. An error names the path, and is NOT_FOUND if there is no such file.

#ifndef QUERN_BASE_OS_FILE_SYSTEM_H_
#define QUERN_BASE_OS_FILE_SYSTEM_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace quern::os {

// Links are followed. What exists and is neither of the others is a pipe or a device.
bool Exists(const std::string& path);
bool IsFile(const std::string& path);
bool IsFolder(const std::string& path);

struct FileFacts {
  uint64_t size;
  int64_t modified_ns;
};

// Nothing unless it is a regular file.
std::optional<FileFacts> FactsOf(const std::string& path);

// The names of what it holds, sorted.
StatusOr<std::vector<std::string>> ListFolder(const std::string& folder);

StatusOr<std::string> ReadFile(const std::string& path);

enum class Durability {
  kSynced,    // It outlasts a loss of power.
  kUnsynced,  // Much quicker.
};

// Replaces the file as a whole or not at all, whenever the process dies, and makes its folder.
Status WriteFile(const std::string& path, std::string_view contents,
                 Durability durability = Durability::kSynced);

// These do what they can, and report nothing.
void TouchFile(const std::string& path);
void RemoveFile(const std::string& path);

// Excludes other threads and processes that lock the same folder, which it makes. Where that
// cannot be done, it locks nothing.
class FolderLock {
 public:
  explicit FolderLock(const std::string& folder);
  FolderLock(const FolderLock&) = delete;
  ~FolderLock();

 private:
  intptr_t handle_;
};

}  // namespace quern::os

#endif  // QUERN_BASE_OS_FILE_SYSTEM_H_
