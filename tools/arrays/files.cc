#include "tools/arrays/files.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>

#include "tools/arrays/fail.h"

namespace quern::tools {
namespace {

namespace fs = std::filesystem;

// A device such as /dev/zero has no end.
constexpr size_t kMostStreamedBytes = size_t{1} << 30;

// Returns errno, or 0.
int Write(const fs::path& path, std::string_view bytes) {
  FILE* const file = std::fopen(path.c_str(), "wb");
  if (file == nullptr) return errno;
  const int failure = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() ? 0 : errno;
  return std::fclose(file) == 0 ? failure : errno;
}

int Replace(const fs::path& path, std::string_view bytes) {
  const fs::path temporary = path.parent_path() / absl::StrCat(".quern-", getpid());
  int failure = Write(temporary, bytes);
  if (failure == 0 && std::rename(temporary.c_str(), path.c_str()) != 0) failure = errno;
  if (failure != 0) std::remove(temporary.c_str());
  return failure;
}

}  // namespace

std::string ReadFile(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (file == nullptr) Fail("cannot read \"", path, "\": ", std::strerror(errno));
  const bool regular = fs::is_regular_file(path);
  std::string bytes;
  if (regular) bytes.reserve(fs::file_size(path));
  std::array<char, 1 << 16> block;
  while (std::feof(file.get()) == 0) {
    bytes.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ferror(file.get()) != 0) Fail("cannot read \"", path, "\": ", std::strerror(errno));
    if (!regular && bytes.size() > kMostStreamedBytes) {
      Fail("cannot read \"", path, "\": the limit for a pipe or device is 1 GB");
    }
  }
  return bytes;
}

void WriteFile(const std::string& path, std::string_view bytes) {
  std::error_code error;
  int failure = 0;
  if (fs::is_other(path, error)) {  // Such as /dev/stdout, which must not be replaced.
    failure = Write(path, bytes);
  } else {
    const fs::path file = fs::weakly_canonical(fs::current_path() / path, error);
    if (!error) fs::create_directories(file.parent_path(), error);
    failure = error ? error.value() : Replace(file, bytes);
  }
  if (failure != 0) Fail("cannot write \"", path, "\": ", std::strerror(failure));
}

}  // namespace quern::tools
