#include "plugins/opencl/cache/disk_cache.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <vector>

#include "absl/strings/match.h"
#include "plugins/opencl/cache/binary_archive.h"
#include "plugins/opencl/cache/files.h"

namespace quern::opencl {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".clbin";

}  // namespace

std::string DiskCache::PathOf(std::string_view key) const {
  return absl::StrCat(folder_, "/", key, kExtension);
}

StatusOr<std::string> DiskCache::Load(const std::string& key) const {
  QUERN_ASSIGN(const std::string bytes, ReadFile(PathOf(key)));
  QUERN_ASSIGN(BinaryArchive archive, ParseArchive(bytes));
  if (!archive.contains(key)) return Error(QUERN_BAD_FILE, "it holds another program");
  std::error_code read_only;
  fs::last_write_time(PathOf(key), fs::file_time_type::clock::now(), read_only);
  return std::move(archive[key]);
}

Status DiskCache::Store(const std::string& key, std::string binary) const {
  const Status status = WriteFile(PathOf(key), SerializeArchive({{key, std::move(binary)}}));
  Trim();
  return status;
}

// Another process may remove any file at any moment, so errors here mean nothing. What a killed
// writer left behind has the extension inside its name, and ages out like an entry.
void DiskCache::Trim() const {
  struct Entry {
    fs::path path;
    fs::file_time_type used;
    uint64_t bytes;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator it(folder_, error), end; it != end; it.increment(error)) {
    if (!absl::StrContains(it->path().filename().native(), kExtension)) continue;
    Entry entry{it->path(), it->last_write_time(error), it->file_size(error)};
    if (!error) entries.push_back(std::move(entry));
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  uint64_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > max_bytes_) fs::remove(entry.path, error);
  }
}

}  // namespace quern::opencl
