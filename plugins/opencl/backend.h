// The backend that the plugins `opencl` and `clvk` share. They differ only in their Platform.

#ifndef QUERN_PLUGINS_OPENCL_BACKEND_H_
#define QUERN_PLUGINS_OPENCL_BACKEND_H_

#include <memory>
#include <string_view>
#include <vector>

#include "base/backend.h"
#include "plugins/opencl/driver/device.h"

namespace quern::opencl {

struct Platform {
  const char* target;
  const char* const* options;  // As in quern_plugin.
  bool translated;
  bool (*owns)(std::string_view platform_name);
  // Finds its devices, when the caller brings none. With none, says where it looked.
  StatusOr<std::vector<Device>> (*find_devices)(Host host);
  // Corrects what the driver says of a device that is being opened.
  void (*amend)(Device& device);
};

StatusOr<std::vector<DeviceInfo>> ListDevices(const Platform& platform, Host host);
StatusOr<std::unique_ptr<Backend>> OpenBackend(const Platform& platform, Host host, size_t device);

// A plugin's table takes functions without state.
template <const Platform& platform>
struct PluginOf {
  static auto List(Host host) { return ListDevices(platform, host); }
  static auto Open(Host host, size_t device) { return OpenBackend(platform, host, device); }

  static const quern_plugin* Table() {
    static const quern_plugin kTable =
        MakePluginTable<List, Open>(platform.target, QUERN_PLUGIN_TAKES_EXTENTS, platform.options);
    return &kTable;
  }
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_BACKEND_H_
