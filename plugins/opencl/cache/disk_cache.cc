#include "plugins/opencl/cache/disk_cache.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "absl/strings/match.h"
#include "base/os/file_system.h"
#include "base/os/path.h"
#include "plugins/opencl/cache/binary_archive.h"

namespace quern::opencl {
namespace {

constexpr std::string_view kExtension = ".clbin";

}  // namespace

std::string DiskCache::PathOf(std::string_view key) const {
  return absl::StrCat(folder_, "/", key, kExtension);
}

StatusOr<std::string> DiskCache::Load(const std::string& key) const {
  QUERN_ASSIGN(const std::string bytes, os::ReadFile(PathOf(key)));
  QUERN_ASSIGN(BinaryArchive archive, ParseArchive(bytes));
  if (!archive.contains(key)) return Error(QUERN_BAD_FILE, "it holds another program");
  os::TouchFile(PathOf(key));
  return std::move(archive[key]);
}

Status DiskCache::Store(const std::string& key, std::string binary) const {
  const Status status = os::WriteFile(PathOf(key), SerializeArchive({{key, std::move(binary)}}));
  Trim();
  return status;
}

// Another process may remove any file at any moment, so errors here mean nothing. What a killed
// writer left behind has the extension inside its name, and ages out like an entry.
void DiskCache::Trim() const {
  struct Entry {
    std::string path;
    int64_t used;
    uint64_t bytes;
  };
  std::vector<Entry> entries;
  for (const std::string& name : os::ListFolder(folder_).value_or(std::vector<std::string>())) {
    if (!absl::StrContains(name, kExtension)) continue;
    std::string path = os::JoinPath(folder_, name);
    if (const auto facts = os::FactsOf(path)) {
      entries.push_back({std::move(path), facts->modified_ns, facts->size});
    }
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  uint64_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > max_bytes_) os::RemoveFile(entry.path);
  }
}

}  // namespace quern::opencl
