#include "runtime/engine/plugins.h"

#include <dirent.h>
#include <dlfcn.h>
#include <elf.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <memory>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace quern {
namespace {

// Empty if there is no such file.
std::string RealPath(const std::string& path) {
  char real[PATH_MAX];
  return realpath(path.c_str(), real) != nullptr ? real : "";
}

// Found as the library loads, since the loader's path may be relative to a folder that is left.
struct OwnFolder {
  OwnFolder() noexcept {
    Dl_info library;
    if (dladdr(this, &library) == 0 || realpath(library.dli_fname, path) == nullptr) return;
    *std::strrchr(path, '/') = '\0';
  }

  char path[PATH_MAX] = "";
} const kOwnFolder;

// A file that is named in place of a folder is taken for a plugin, whatever its name.
std::vector<std::string> PluginsIn(const std::string& folder) {
  std::vector<std::string> paths;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  if (listing == nullptr && errno == ENOTDIR) return {folder};
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name.starts_with("libquern_") && name.ends_with(".so")) {
      paths.push_back(absl::StrCat(folder, "/", name));
    }
  }
  std::ranges::sort(paths);
  return paths;
}

// The dynamic loader maps a library's segments unchecked, and dies of one that was cut short.
Status CheckWhole(const std::string& path) {
  struct stat facts;
  if (stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) {
    return Error(QUERN_BAD_FILE, "it is not a regular file");
  }
  Elf64_Ehdr header = {};
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(&header), sizeof(header));
  const uint64_t needed = header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize;
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_ident[EI_CLASS] == ELFCLASS64 &&
      std::cmp_less(facts.st_size, needed)) {
    return Error(QUERN_BAD_FILE, "it is cut short, at ", facts.st_size, " of ", needed, " bytes");
  }
  return OkStatus();
}

bool IsComplete(const Plugin& plugin) {
  const auto all = [](auto... entries) { return ((entries != nullptr) && ...); };
  return all(plugin.target, plugin.list_devices, plugin.open, plugin.close, plugin.review,
             plugin.compile, plugin.release_plan, plugin.scratchpad, plugin.step,
             plugin.create_execution, plugin.release_execution, plugin.run) &&
         (plugin.on_host() ||
          all(plugin.create_stream, plugin.release_stream, plugin.wait, plugin.allocate,
              plugin.wrap, plugin.release_memory, plugin.write, plugin.read));
}

StatusOr<Plugin> Open(const std::string& path) {
  QUERN_TRY(CheckWhole(path));
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) return Error(QUERN_BAD_FILE, dlerror());
  auto* get = reinterpret_cast<decltype(&quern_plugin_get)>(dlsym(library, "quern_plugin_get"));
  dlclose(library);
  if (get == nullptr) return Error(QUERN_BAD_FILE, "it does not export quern_plugin_get");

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
  const char* environment = secure_getenv("QUERN_PLUGIN_PATH");
  folders_ = absl::StrSplit(absl::StrCat(plugin_path, ":", environment ? environment : ""), ':',
                            absl::SkipEmpty());
  if (*kOwnFolder.path != '\0') folders_.push_back(absl::StrCat(kOwnFolder.path, "/quern"));
  for (const std::string& folder : folders_) {
    const std::string real = RealPath(folder);
    for (const std::string& path : PluginsIn(real)) {
      if (std::ranges::count(files_, path, &File::path) != 0) continue;
      files_.push_back({.path = path, .is_named = path == real, .plugin = {}});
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
  const std::string name = absl::StrCat("/libquern_", target == "cpu" ? "cpu_jit" : target, ".so");
  for (File& file : files_) {
    if (!file.is_named && !file.path.ends_with(name)) continue;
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
