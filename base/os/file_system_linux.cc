#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>

#include "base/error.h"
#include "base/os/file_system.h"
#include "base/os/posix.h"

namespace quern::os {
namespace {

namespace fs = std::filesystem;

using Stream = std::unique_ptr<FILE, int (*)(FILE*)>;

Status NotRegular(const std::string& path) {
  return Error(QUERN_BAD_FILE, "\"", path, "\" is not a regular file");
}

}  // namespace

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool IsFile(const std::string& path) { return FactsOf(path).has_value(); }

bool IsFolder(const std::string& path) {
  struct stat info = {};
  return stat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode);
}

std::optional<FileFacts> FactsOf(const std::string& path) {
  struct stat info = {};
  if (stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode)) return std::nullopt;
  return FileFacts{static_cast<uint64_t>(info.st_size), Nanoseconds(info.st_mtim)};
}

// std::filesystem's iterator would end the process if it ran out of memory.
StatusOr<std::vector<std::string>> ListFolder(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  if (listing == nullptr) return FileError("read the folder", folder);
  std::vector<std::string> names;
  while (const dirent* entry = readdir(listing.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  std::ranges::sort(names);
  return names;
}

StatusOr<std::string> ReadFile(const std::string& path) {
  const Stream file(std::fopen(path.c_str(), "rbe"), std::fclose);
  struct stat info = {};
  if (!file || fstat(fileno(file.get()), &info) != 0) return FileError("read", path);
  if (!S_ISREG(info.st_mode)) return NotRegular(path);
  std::string contents(info.st_size, '\0');
  contents.resize(std::fread(contents.data(), 1, contents.size(), file.get()));
  if (std::ferror(file.get()) != 0) return FileError("read", path);
  return contents;
}

Status WriteFile(const std::string& path, std::string_view contents, Durability durability) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);  // Links stay.
  if (!error) fs::create_directories(target.parent_path(), error);
  if (error) return FileError("write", path, error.value());
  struct stat old = {};
  const bool replaces = stat(target.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) return NotRegular(path);

  const std::string draft = absl::StrCat(target.native(), ".", std::random_device()(), ".tmp");
  const Stream file(std::fopen(draft.c_str(), "wbxe"), std::fclose);
  if (!file) return FileError("write", path);
  if (replaces) fchmod(fileno(file.get()), old.st_mode);
  if (std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size() &&
      std::fflush(file.get()) == 0 &&
      (durability == Durability::kUnsynced || fsync(fileno(file.get())) == 0) &&
      std::rename(draft.c_str(), target.c_str()) == 0) {
    return OkStatus();
  }
  const int number = errno;
  RemoveFile(draft);
  return FileError("write", path, number);
}

void TouchFile(const std::string& path) { utimensat(AT_FDCWD, path.c_str(), nullptr, 0); }

void RemoveFile(const std::string& path) { unlink(path.c_str()); }

FolderLock::FolderLock(const std::string& folder) {
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  handle_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (handle_ >= 0) flock(handle_, LOCK_EX);
}

FolderLock::~FolderLock() {
  if (handle_ < 0) return;
  flock(handle_, LOCK_UN);  // Closing is not enough, if a forked child has a copy.
  close(handle_);
}

}  // namespace quern::os
