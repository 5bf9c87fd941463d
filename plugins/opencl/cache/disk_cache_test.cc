#include "plugins/opencl/cache/disk_cache.h"

#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "gtest/gtest.h"
#include "plugins/opencl/cache/test_folder.h"

namespace quern::opencl {
namespace {

namespace fs = std::filesystem;
using DiskCacheTest = FolderTest;

TEST_F(DiskCacheTest, DropsWhatWasUsedLeastRecently) {
  const DiskCache cache(folder_, 2500);
  const std::string other = Write("notes.txt", std::string(5000, 'x'));
  for (const char* key : {"a", "b"}) {
    ASSERT_TRUE(cache.Store(key, std::string(1000, *key)).ok());
    fs::last_write_time(folder_ + "/" + key + ".clbin",
                        fs::file_time_type::clock::now() - std::chrono::hours(1));
  }
  EXPECT_TRUE(cache.Load("a").ok());
  ASSERT_TRUE(cache.Store("c", std::string(1000, 'c')).ok());
  EXPECT_EQ(*cache.Load("a"), std::string(1000, 'a'));
  EXPECT_TRUE(absl::IsNotFound(cache.Load("b").status()));
  EXPECT_TRUE(fs::exists(other));
}

TEST_F(DiskCacheTest, ProcessesShareIt) {
  ExpectInEachProcess([&](int process) {
    const DiskCache cache(folder_, 50000);  // Too small, so that they also evict.
    for (int i = 0; i < 20; ++i) {
      const std::string key(1, 'a' + (i + process) % 8), binary(10000, key[0]);
      cache.Store(key, binary).IgnoreError();
      const StatusOr<std::string> loaded = cache.Load(key);
      if (loaded.ok() ? *loaded != binary : !absl::IsNotFound(loaded.status())) return false;
    }
    return true;
  });
}

// Past a limit on the size of files, a write fails as on a full disk, or else kills the process.
TEST_F(DiskCacheTest, AWriteThatIsCutShortLeavesTheOldEntry) {
  const DiskCache cache(folder_, 1 << 20);
  ASSERT_TRUE(cache.Store("key", "old").ok());
  for (const bool killed : {false, true}) {
    const pid_t child = Spawn([&] {
      const rlimit size = {4096, 4096}, no_core = {0, 0};
      setrlimit(RLIMIT_FSIZE, &size);
      setrlimit(RLIMIT_CORE, &no_core);
      signal(SIGXFSZ, killed ? SIG_DFL : SIG_IGN);
      return !cache.Store("key", std::string(100000, 'x')).ok();
    });
    EXPECT_EQ(Succeeded(child), !killed);
    EXPECT_EQ(*cache.Load("key"), "old");
    EXPECT_EQ(FileCount(), killed ? 2 : 1);
  }
  ASSERT_TRUE(DiskCache(folder_, 1000).Store("key", "new").ok());
  EXPECT_EQ(FileCount(), 1);
}

}  // namespace
}  // namespace quern::opencl
