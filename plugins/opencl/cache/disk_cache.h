#ifndef QUERN_PLUGINS_OPENCL_CACHE_DISK_CACHE_H_
#define QUERN_PLUGINS_OPENCL_CACHE_DISK_CACHE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace quern::opencl {

// A folder of program binaries, one file to a key. Files appear whole by renaming and never change,
// so any number of threads and processes share it without a lock.
class DiskCache {
 public:
  DiskCache(std::string folder, uint64_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  // Keys are valid file names. NotFound is a plain miss; another error says why an entry is
  // useless.
  StatusOr<std::string> Load(const std::string& key) const;
  // Then drops the least recently used entries until the rest fit.
  Status Store(const std::string& key, std::string binary) const;

 private:
  std::string PathOf(std::string_view key) const;
  void Trim() const;

  std::string folder_;
  uint64_t max_bytes_;
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_CACHE_DISK_CACHE_H_
