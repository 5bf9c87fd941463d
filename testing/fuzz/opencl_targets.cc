// The files that the OpenCL plugins keep.

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "plugins/opencl/cache/binary_archive.h"
#include "plugins/opencl/cache/fingerprint.h"
#include "plugins/opencl/tuning/tuning_file.h"
#include "testing/fuzz/targets.h"

namespace quern::fuzz {
namespace {

struct ScratchFolder {
  ScratchFolder() {
    if (mkdtemp(path.data()) == nullptr) std::abort();
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::string path = std::filesystem::temp_directory_path() / "quern_fuzz_XXXXXX";
};

// A file that can be read can also be added to, and then gives back what was added.
bool AcceptsTuning(std::string_view input) {
  static const ScratchFolder kFolder;
  const std::string path = kFolder.path + "/cache.json";
  std::ofstream(path, std::ios::binary) << input;
  StatusOr<opencl::Winners> expected = opencl::ReadWinners(path, "device");
  if (!expected.ok()) return false;
  (*expected)["added"] = "variant";
  if (!opencl::AddWinners(path, "device", {{"added", "variant"}}).ok() ||
      opencl::ReadWinners(path, "device") != expected) {
    std::abort();
  }
  return true;
}

Seeds TuningSeeds() {
  return {R"({"version": 1, "devices": {"device": {"gemm 8x8": "64x64"}, "other": {}}})",
          R"({"devices": {}, "version": 1.0, "more": [null, true, -2e3, {"\u00e9": []}]})"};
}

// No mutation gets past the fingerprint, so the file is also tried with the right one.
bool AcceptsBinaries(std::string_view input) {
  const size_t header = opencl::SerializeArchive({}).size();
  std::ignore = opencl::ParseArchive(input);
  if (input.size() < header) return false;
  const std::string fingerprint = opencl::Fingerprint(input.substr(header));
  const std::string sealed =
      std::string(input).replace(header - fingerprint.size(), fingerprint.size(), fingerprint);
  const StatusOr<opencl::BinaryArchive> archive = opencl::ParseArchive(sealed);
  if (!archive.ok()) return false;
  if (opencl::ParseArchive(opencl::SerializeArchive(*archive)) != archive) std::abort();
  return true;
}

Seeds BinariesSeeds() {
  return {opencl::SerializeArchive({}), opencl::SerializeArchive({{"key", "binary"}, {"k", ""}})};
}

}  // namespace

Target TuningTarget() { return {"tuning", AcceptsTuning, TuningSeeds}; }
Target BinariesTarget() { return {"binaries", AcceptsBinaries, BinariesSeeds}; }

}  // namespace quern::fuzz
