#include "plugins/opencl/tuning/tuning_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "plugins/opencl/cache/files.h"

namespace quern::opencl {
namespace {

using Json = nlohmann::json;

constexpr int kVersion = 1;
constexpr int kMaxDepth = 32;  // Writing JSON recurses.

StatusOr<Json> Read(const std::string& path) {
  const StatusOr<std::string> text = ReadFile(path);
  if (absl::IsNotFound(text.status()) || (text.ok() && absl::StripAsciiWhitespace(*text).empty())) {
    return Json{{"version", kVersion}, {"devices", Json::object()}};
  }
  QUERN_TRY(text.status());
  const auto refuse = [&](const auto&... reason) {
    return Error(QUERN_BAD_FILE, "cannot use the tuning cache \"", path, "\": ", reason...,
                 ". Mend it, or name another file");
  };
  try {
    bool too_deep = false;
    Json root = Json::parse(*text, [&](int depth, Json::parse_event_t, const Json&) {
      too_deep |= depth > kMaxDepth;
      return !too_deep;
    });
    if (too_deep) return refuse("it is nested more than ", kMaxDepth, " deep");
    if (!root.at("version").is_number() || root["version"] != kVersion) {
      return refuse("it has version ", root["version"].dump(), ", but this quern reads ", kVersion);
    }
    root.at("devices").get<std::map<std::string, Winners>>();  // Throws unless it has this form.
    return root;
  } catch (const Json::exception& error) {
    return refuse(error.what());
  }
}

// Drivers' names need not be the UTF-8 that JSON demands.
std::string AsKey(std::string text) {
  for (char& c : text) c = absl::ascii_isprint(c) ? c : '?';
  return text;
}

}  // namespace

StatusOr<Winners> ReadWinners(const std::string& path, const std::string& device) {
  QUERN_ASSIGN(const Json root, Read(path));
  return root["devices"].value(AsKey(device), Winners());
}

Status AddWinners(const std::string& path, const std::string& device, const Winners& winners) {
  // The file is replaced, so it cannot hold the lock itself; its folder does. Where the folder
  // cannot be made, writing says why.
  std::error_code ignored;
  const std::filesystem::path folder = std::filesystem::absolute(path, ignored).parent_path();
  std::filesystem::create_directories(folder, ignored);
  const int lock = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const absl::Cleanup unlock = [lock] {
    if (lock >= 0) close(lock);
  };
  if (lock >= 0) flock(lock, LOCK_EX);

  QUERN_ASSIGN(Json root, Read(path));
  for (const auto& [key, variant] : winners) root["devices"][AsKey(device)][key] = variant;
  return WriteFile(path, root.dump(2) + "\n");
}

}  // namespace quern::opencl
