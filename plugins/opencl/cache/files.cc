#include "plugins/opencl/cache/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>

namespace quern::opencl {
namespace {

namespace fs = std::filesystem;

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

Status Failure(std::string_view action, const std::string& path, std::error_code error) {
  return Error(error == std::errc::no_such_file_or_directory ? QUERN_NOT_FOUND : QUERN_BAD_FILE,
               "cannot ", action, " \"", path, "\": ", error.message());
}

std::error_code LastError() { return {errno, std::generic_category()}; }

}  // namespace

StatusOr<std::string> ReadFile(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rbe"), std::fclose);
  struct stat info = {};
  if (!file || fstat(fileno(file.get()), &info) != 0) return Failure("read", path, LastError());
  if (!S_ISREG(info.st_mode)) return Error(QUERN_BAD_FILE, "\"", path, "\" is not a regular file");
  std::string contents(info.st_size, '\0');
  contents.resize(std::fread(contents.data(), 1, contents.size(), file.get()));
  if (std::ferror(file.get()) != 0) return Failure("read", path, LastError());
  return contents;
}

Status WriteFile(const std::string& path, std::string_view contents) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);  // Links stay.
  if (!error) fs::create_directories(target.parent_path(), error);
  if (error) return Failure("write", path, error);
  struct stat old = {};
  const bool replaces = stat(target.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) {
    return Error(QUERN_BAD_FILE, "\"", path, "\" is not a regular file");
  }

  const std::string draft = absl::StrCat(target.native(), ".", std::random_device()(), ".tmp");
  const File file(std::fopen(draft.c_str(), "wbxe"), std::fclose);
  if (!file) return Failure("write", path, LastError());
  if (replaces) fchmod(fileno(file.get()), old.st_mode);
  if (std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size() &&
      std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0 &&
      std::rename(draft.c_str(), target.c_str()) == 0) {
    return OkStatus();
  }
  error = LastError();
  unlink(draft.c_str());
  return Failure("write", path, error);
}

std::string Fingerprint(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return absl::StrCat(absl::Hex(hash.high64, absl::kZeroPad16),
                      absl::Hex(hash.low64, absl::kZeroPad16));
}

}  // namespace quern::opencl
