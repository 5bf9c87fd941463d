// The target `clvk`: OpenCL on Vulkan. This file finds CLVK and states its limits; all else is
// plugins/opencl.

#include "absl/strings/str_join.h"
#include "base/os/file_system.h"
#include "base/os/library.h"
#include "base/os/path.h"
#include "base/os/process.h"
#include "plugins/clvk/options.h"
#include "plugins/opencl/backend.h"
#include "plugins/opencl/cache/fingerprint.h"

namespace quern::opencl {
namespace {

constexpr int kTypicalComputeUnits = 32;

bool IsClvk(std::string_view platform_name) { return platform_name == kClvkPlatformName; }

StatusOr<std::vector<Device>> FindClvkDevices(Host host) {
  const std::string option(clvk::Options(host).Text("clvk_library"));
  const std::string library = option.empty() ? os::Environment("QUERN_CLVK_LIBRARY") : option;
  std::string place =
      "among the ICD loader's drivers, as neither the option \"clvk_library\" nor "
      "QUERN_CLVK_LIBRARY is set";

  // Even if CLVK is named: it calls itself libOpenCL.so.1, and once open would answer to that name
  // when the target `opencl` asks for the loader.
  StatusOr<std::shared_ptr<const Driver>> driver = Driver::OpenLoader();
  if (!library.empty()) {
    driver = Driver::OpenLibrary(os::AbsolutePath(library));
    place = absl::StrCat("in \"", library, "\", which ",
                         option.empty() ? "QUERN_CLVK_LIBRARY" : "the option \"clvk_library\"",
                         " names");
  }

  DeviceSearch search = driver.ok() ? FindDevices(*driver, IsClvk)
                                    : DeviceSearch{{}, {std::string(driver.status().message())}};
  if (!search.devices.empty()) return std::move(search.devices);
  return Error(QUERN_UNAVAILABLE, "there is no CLVK device ", place, ": ",
               absl::StrJoin(search.notes, "; "),
               ". CLVK needs a Vulkan driver. Build it from https://github.com/kpet/clvk, and set "
               "QUERN_CLVK_LIBRARY to its ",
               os::kLibraryPrefix, "OpenCL", os::kLibrarySuffix);
}

// CLVK's version strings are those of the Vulkan driver. What it compiles also depends on its own
// code, on its compiler where that is a program apart, and on its settings.
std::string BuildIdentity(cl_platform_id platform) {
  const std::string library = LibraryOf(platform);
  std::string identity;
  const std::string compiler = absl::StrCat("clspv", os::kProgramSuffix);
  for (const std::string& file : {library, os::JoinPath(os::FolderOf(library), compiler),
                                  os::Environment("CLVK_CLSPV_PATH")}) {
    identity += Fingerprint(os::ReadFile(file).value_or(""));
  }
  for (const char* setting :
       {"CLVK_CLSPV_OPTIONS", "CLVK_CLSPV_NATIVE_BUILTINS", "CLVK_CLSPV_LIBRARY_BUILTINS",
        "CLVK_PHYSICAL_ADDRESSING", "CLVK_SPIRV_ARCH"}) {
    absl::StrAppend(&identity, os::Environment(setting), "\n");
  }
  return Fingerprint(identity).substr(0, 16);
}

void StateLimits(Device& device) {
  absl::StrAppend(&device.driver_version, ", build ", BuildIdentity(device.platform));
  Capabilities& can = device.capabilities;
  can.out_of_order_queues = false;
  can.priority_hints = can.throttle_hints = false;
  can.pinned_transfers = false;          // It copies with the CPU either way.
  can.dedicated_local_memory = can.gpu;  // It claims some on every device.
  // Vulkan does not count them, so it says 1 of most GPUs unless CLVK_MAX_COMPUTE_UNITS is set.
  if (can.gpu && can.compute_units == 1) can.compute_units = kTypicalComputeUnits;
  // What does not fit Vulkan's push constants gets memory that is allocated anew for each launch.
  can.small_arguments = true;
  can.ptx_architecture = 0;
  can.exact_math = false;
}

constexpr Platform kClvk = {.target = "clvk",
                            .options = clvk::Options::kNames.data(),
                            .translated = true,
                            .owns = IsClvk,
                            .find_devices = FindClvkDevices,
                            .amend = StateLimits};

}  // namespace
}  // namespace quern::opencl

const quern_plugin* quern_plugin_get(uint32_t /*abi_major*/, uint32_t /*abi_minor*/) {
  return quern::opencl::PluginOf<quern::opencl::kClvk>::Table();
}
