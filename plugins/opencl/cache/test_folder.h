// A fixture with an empty folder, and with child processes that may share it.

#ifndef QUERN_PLUGINS_OPENCL_CACHE_TEST_FOLDER_H_
#define QUERN_PLUGINS_OPENCL_CACHE_TEST_FOLDER_H_

#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "base/os/file_system.h"
#include "gtest/gtest.h"

namespace quern::opencl {

class FolderTest : public ::testing::Test {
 protected:
  FolderTest() { EXPECT_NE(mkdtemp(folder_.data()), nullptr); }

  std::string Write(const std::string& name, std::string_view text) {
    EXPECT_TRUE(os::WriteFile(folder_ + "/" + name, text).ok());
    return folder_ + "/" + name;
  }
  size_t FileCount() const {
    return std::distance(std::filesystem::directory_iterator(folder_), {});
  }

  static pid_t Spawn(const std::function<bool()>& body) {
    const pid_t child = fork();
    if (child == 0) _exit(body() ? 0 : 1);
    return child;
  }
  static bool Succeeded(pid_t child) {
    int status = 0;
    return waitpid(child, &status, 0) == child && status == 0;
  }

  // Runs `body` in eight processes at once, each with its number.
  static void ExpectInEachProcess(const std::function<bool(int)>& body) {
    pid_t children[8];
    for (int i = 0; i < 8; ++i) children[i] = Spawn([&] { return body(i); });
    for (const pid_t child : children) EXPECT_TRUE(Succeeded(child));
  }

  std::string folder_ = ::testing::TempDir() + "/test_XXXXXX";
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_CACHE_TEST_FOLDER_H_
