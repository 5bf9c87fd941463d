#include "plugins/opencl/tuning/tuning_file.h"

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "base/os/file_system.h"
#include "base/os/path.h"

namespace quern::opencl {
namespace {

using Json = nlohmann::json;

constexpr int kVersion = 1;
constexpr int kMaxDepth = 32;  // Writing JSON recurses.

StatusOr<Json> Read(const std::string& path) {
  const StatusOr<std::string> text = os::ReadFile(path);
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
  const os::FolderLock lock{std::string(os::FolderOf(os::AbsolutePath(path)))};

  QUERN_ASSIGN(Json root, Read(path));
  for (const auto& [key, variant] : winners) root["devices"][AsKey(device)][key] = variant;
  return os::WriteFile(path, root.dump(2) + "\n");
}

}  // namespace quern::opencl
