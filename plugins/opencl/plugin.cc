// The target `opencl`: every driver that the ICD loader lists, except CLVK.

#include "absl/strings/str_join.h"
#include "plugins/opencl/backend.h"
#include "plugins/opencl/options.h"

namespace quern::opencl {
namespace {

bool IsNative(std::string_view platform_name) { return platform_name != kClvkPlatformName; }

StatusOr<std::vector<Device>> FindNativeDevices(Host host) {
  const StatusOr<std::shared_ptr<const Driver>> loader = Driver::OpenLoader();
  if (!loader.ok()) {
    return Error(QUERN_UNAVAILABLE, loader.status().message(),
                 ". Install one (Debian: ocl-icd-libopencl1), and the device's OpenCL driver");
  }
  DeviceSearch search = FindDevices(*loader, IsNative);
  if (search.devices.empty()) {
    return Error(QUERN_UNAVAILABLE,
                 "there is no native OpenCL device: ", absl::StrJoin(search.notes, "; "),
                 ". Install the device's OpenCL driver, or PoCL to run on the CPU");
  }
  for (const std::string& note : search.notes) host.Log(QUERN_LOG_DEBUG, "opencl: ", note);
  return std::move(search.devices);
}

constexpr Platform kNative = {.target = "opencl",
                              .options = Options::kNames.data(),
                              .translated = false,
                              .owns = IsNative,
                              .find_devices = FindNativeDevices,
                              .amend = [](Device&) {}};

}  // namespace
}  // namespace quern::opencl

const quern_plugin* quern_plugin_get(uint32_t /*abi_major*/, uint32_t /*abi_minor*/) {
  return quern::opencl::PluginOf<quern::opencl::kNative>::Table();
}
