#include <pthread.h>

#include <atomic>
#include <cstdlib>

#include "base/os/process.h"

namespace quern::os {
namespace {

std::atomic<uint32_t> fork_count = 0;

[[gnu::constructor]] void CountForks() {
  pthread_atfork(nullptr, nullptr, [] { ++fork_count; });
}

}  // namespace

uint32_t ForkCount() { return fork_count.load(std::memory_order_relaxed); }

std::string Environment(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

std::string UserCacheFolder() {
  if (std::string cache = Environment("XDG_CACHE_HOME"); cache.starts_with('/')) return cache;
  const std::string home = Environment("HOME");
  return home.starts_with('/') ? home + "/.cache" : "";
}

}  // namespace quern::os
