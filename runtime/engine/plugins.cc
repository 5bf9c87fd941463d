#include "runtime/engine/plugins.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/os/file_system.h"
#include "base/os/fork.h"
#include "base/os/library.h"
#include "base/os/path.h"
#include "base/os/process.h"

namespace quern {
namespace {

// A file that is named in place of a folder is taken for a plugin, whatever its name.
std::vector<std::string> PluginsIn(const std::string& folder) {
  if (!os::IsFolder(folder)) return {folder};
  const std::string prefix = absl::StrCat(os::kLibraryPrefix, "quern_");
  std::vector<std::string> paths;
  for (const std::string& name : os::ListFolder(folder).value_or(std::vector<std::string>())) {
    if (name.starts_with(prefix) && name.ends_with(os::kLibrarySuffix)) {
      paths.push_back(os::JoinPath(folder, name));
    }
  }
  return paths;
}

bool IsComplete(const Plugin& plugin) {
  const auto all = [](auto... entries) { return ((entries != nullptr) && ...); };
  return all(plugin.target, plugin.list_devices, plugin.open, plugin.close, plugin.review,
             plugin.compile, plugin.release_plan, plugin.scratchpad, plugin.step,
             plugin.create_execution, plugin.release_execution, plugin.run) &&
         (!plugin.takes_extents() || all(plugin.check_extents, plugin.resize)) &&
         (plugin.on_host() ||
          all(plugin.create_stream, plugin.release_stream, plugin.wait, plugin.allocate,
              plugin.wrap, plugin.release_memory, plugin.write, plugin.read));
}

StatusOr<Plugin> Open(const std::string& path) {
  QUERN_TRY(os::CheckLibraryFile(path));
  const os::ForkBarrier barrier;  // A child could not use a library that is half loaded.
  QUERN_ASSIGN(const os::Library library, os::Library::Open(path));
  decltype(&quern_plugin_get) get = nullptr;
  if (!library.Find("quern_plugin_get", get)) {
    return Error(QUERN_BAD_FILE, "it does not export quern_plugin_get");
  }

  const quern_plugin* given = get(QUERN_ABI_MAJOR, QUERN_ABI_MINOR);
  if (given == nullptr) {
    return Error(QUERN_FAILED_PRECONDITION, "it has no table for ABI ", QUERN_ABI_MAJOR, ".",
                 QUERN_ABI_MINOR);
  }
  quern_plugin table = {};
  std::memcpy(&table, given, std::min(given->struct_size, sizeof(table)));
  if (table.abi_major != QUERN_ABI_MAJOR) {
    return Error(QUERN_FAILED_PRECONDITION, "it was built for ABI ", table.abi_major, ".",
                 table.abi_minor, ", but this runtime accepts ", QUERN_ABI_MAJOR, ".x");
  }
  const Plugin plugin(table);
  if (!IsComplete(plugin)) return Error(QUERN_BAD_FILE, "its table lacks a required entry");
  return plugin;
}

}  // namespace

bool Plugin::Honours(std::string_view option) const {
  for (const char* const* name = options; name != nullptr && *name != nullptr; ++name) {
    if (*name == option) return true;
  }
  return false;
}

PluginFinder::PluginFinder(std::string_view plugin_path) {
  for (const std::string& list : {std::string(plugin_path), os::Environment("QUERN_PLUGIN_PATH")}) {
    for (const auto folder : absl::StrSplit(list, os::kPathListSeparator, absl::SkipEmpty())) {
      folders_.emplace_back(folder);
    }
  }
  if (const std::string_view own = os::OwnLibraryFolder(); !own.empty()) {
    folders_.push_back(os::JoinPath(own, "quern"));
  }
  for (const std::string& folder : folders_) {
    const StatusOr<std::string> real = os::RealPath(folder);
    if (!real.ok()) continue;
    for (const std::string& path : PluginsIn(*real)) {
      if (std::ranges::count(files_, path, &File::path) != 0) continue;
      files_.push_back({.path = path, .is_named = path == *real, .plugin = {}});
    }
  }
}

const StatusOr<Plugin>& PluginFinder::Load(File& file) {
  if (!file.plugin) {
    file.plugin = Open(file.path);
    if (!file.plugin->ok()) {
      file.plugin = InContext(file.plugin->status(), "cannot load plugin \"" + file.path + "\"");
    }
  }
  return *file.plugin;
}

StatusOr<Plugin> PluginFinder::Find(std::string_view target) {
  const std::string name = absl::StrCat(os::kLibraryPrefix, "quern_",
                                        target == "cpu" ? "cpu_jit" : target, os::kLibrarySuffix);
  for (File& file : files_) {
    if (!file.is_named && os::NameOf(file.path) != name) continue;
    if (Load(file).ok() && Load(file)->target == target) return Load(file);
  }

  std::string targets;
  for (const Plugin& plugin : All()) {
    if (plugin.target == target) return plugin;
    absl::StrAppend(&targets, plugin.target, ", ");
  }
  std::vector<std::string> message = Skipped();
  message.insert(message.begin(),
                 absl::StrCat("there is no target \"", target, "\"; there are ", targets,
                              "auto and reference. Plugins were looked for in ",
                              absl::StrJoin(folders_, ", ")));
  return Error(QUERN_NOT_FOUND, absl::StrJoin(message, "; "));
}

std::vector<Plugin> PluginFinder::All() {
  std::vector<Plugin> plugins;
  for (File& file : files_) {
    if (!Load(file).ok()) continue;
    const std::string_view target = Load(file)->target;
    if (std::ranges::count(plugins, target, &Plugin::target) == 0) plugins.push_back(*Load(file));
  }
  return plugins;
}

std::vector<std::string> PluginFinder::Skipped() const {
  std::vector<std::string> reasons;
  for (const File& file : files_) {
    if (file.plugin && !file.plugin->ok()) reasons.emplace_back(file.plugin->status().message());
  }
  return reasons;
}

}  // namespace quern
