#include "tools/arrays/files.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "base/os/file_system.h"
#include "base/os/program.h"
#include "tools/arrays/fail.h"

namespace quern::tools {
namespace {

// A device such as /dev/zero has no end.
constexpr size_t kMostStreamedBytes = size_t{1} << 30;

// Returns errno, or 0.
int WriteStream(const std::string& path, std::string_view bytes) {
  FILE* const file = os::OpenStream(path, "wb");
  if (file == nullptr) return errno;
  const int failure = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() ? 0 : errno;
  return std::fclose(file) == 0 ? failure : errno;
}

}  // namespace

std::string ReadFile(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(os::OpenStream(path, "rb"), std::fclose);
  if (file == nullptr) Fail("cannot read \"", path, "\": ", std::strerror(errno));
  const std::optional<os::FileFacts> regular = os::FactsOf(path);
  std::string bytes;
  if (regular) bytes.reserve(regular->size);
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
  // Such as /dev/stdout, which must not be replaced.
  const bool is_device = os::Exists(path) && !os::IsFile(path) && !os::IsFolder(path);
  if (!is_device) {
    const Status status = os::WriteFile(path, bytes, os::Durability::kUnsynced);
    if (!status.ok()) Fail(status.message());
  } else if (const int failure = WriteStream(path, bytes); failure != 0) {
    Fail("cannot write \"", path, "\": ", std::strerror(failure));
  }
}

}  // namespace quern::tools
