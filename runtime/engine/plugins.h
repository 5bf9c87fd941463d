// Finds and loads plugins: the files libquern_*.so in the folders of the option "plugin_path", of
// QUERN_PLUGIN_PATH, and in quern/ beside this library. Of two with one target, the first is used.

#ifndef QUERN_RUNTIME_ENGINE_PLUGINS_H_
#define QUERN_RUNTIME_ENGINE_PLUGINS_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "quern/plugin.h"

namespace quern {

// A plugin's table, in this version's layout. Its library is never unloaded.
struct Plugin : quern_plugin {
  explicit Plugin(const quern_plugin& table) : quern_plugin(table) {}

  bool on_host() const { return (flags & QUERN_PLUGIN_ON_HOST) != 0; }
  bool takes_extents() const { return (flags & QUERN_PLUGIN_TAKES_EXTENTS) != 0; }
  bool Honours(std::string_view option) const;
};

class PluginFinder {
 public:
  explicit PluginFinder(std::string_view plugin_path);

  // Loads no other plugin, if this one's file is named after its target.
  StatusOr<Plugin> Find(std::string_view target);

  std::vector<Plugin> All();

  // For each file that failed to load, the reason.
  std::vector<std::string> Skipped() const;

 private:
  struct File {
    std::string path;
    bool is_named;                           // The path names it, not its folder.
    std::optional<StatusOr<Plugin>> plugin;  // Once it has been tried.
  };

  static const StatusOr<Plugin>& Load(File& file);

  std::vector<std::string> folders_;
  std::vector<File> files_;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_ENGINE_PLUGINS_H_
