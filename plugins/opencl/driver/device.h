#ifndef QUERN_PLUGINS_OPENCL_DRIVER_DEVICE_H_
#define QUERN_PLUGINS_OPENCL_DRIVER_DEVICE_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "plugins/opencl/driver/capabilities.h"
#include "plugins/opencl/driver/driver.h"

namespace quern::opencl {

// What CLVK calls its platform. It is all that separates the targets `opencl` and `clvk`.
inline constexpr std::string_view kClvkPlatformName = "clvk";

struct Device {
  // Tells apart whatever cannot share program binaries or tuning results.
  std::string Identity() const { return platform_name + " | " + name + " | " + driver_version; }

  std::shared_ptr<const Driver> driver;
  cl_platform_id platform = nullptr;
  cl_device_id id = nullptr;
  cl_device_type type = 0;
  std::string name;
  std::string platform_name;
  std::string driver_version;
  cl_ulong memory_bytes = 0;
  Capabilities capabilities;
  // The core function or its KHR equivalent; null if the driver has neither.
  decltype(&::clCreateCommandQueueWithProperties) create_queue_with_properties = nullptr;
};

struct DeviceSearch {
  std::vector<Device> devices;     // In the driver's order.
  std::vector<std::string> notes;  // What was passed over, and why.
};

// The devices of the platforms whose name `wanted` accepts. A broken platform costs only its own.
DeviceSearch FindDevices(const std::shared_ptr<const Driver>& driver,
                         bool (*wanted)(std::string_view platform_name));

StatusOr<Device> DescribeDevice(const std::shared_ptr<const Driver>& driver, cl_device_id id);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_DRIVER_DEVICE_H_
