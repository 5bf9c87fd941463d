#include "plugins/opencl/driver/device.h"

#include <CL/cl_ext.h>

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace quern::opencl {
namespace {

// Queries a device, and keeps the first failure for the end.
class DeviceQueries {
 public:
  DeviceQueries(const Driver& driver, cl_device_id id) : driver_(driver), id_(id) {}

  template <typename T>
  T Value(cl_device_info what) {
    return Keep(Query<T>(driver_.clGetDeviceInfo, id_, what));
  }
  std::vector<size_t> Sizes(cl_device_info what) {
    return Keep(QueryArray<size_t>(driver_.clGetDeviceInfo, id_, what));
  }
  std::string Text(cl_device_info what) {
    std::string text = Keep(QueryString(driver_.clGetDeviceInfo, id_, what));
    absl::StripAsciiWhitespace(&text);
    return text;
  }
  const Status& status() const { return status_; }

 private:
  template <typename T>
  T Keep(StatusOr<T> answer) {
    status_.Update(answer.status());
    return std::move(answer).value_or(T{});
  }

  const Driver& driver_;
  cl_device_id id_;
  Status status_;
};

StatusOr<std::vector<cl_device_id>> DevicesOf(const Driver& driver, cl_platform_id platform) {
  cl_uint count = 0;
  cl_int code = driver.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
  if (code == CL_DEVICE_NOT_FOUND) return std::vector<cl_device_id>();
  std::vector<cl_device_id> ids(count);
  if (code == CL_SUCCESS && count > 0) {
    code = driver.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, ids.data(), nullptr);
  }
  QUERN_TRY(Check(code, "list devices"));
  return ids;
}

StatusOr<std::vector<cl_platform_id>> PlatformsOf(const Driver& driver) {
  cl_uint count = 0;
  cl_int code = driver.clGetPlatformIDs(0, nullptr, &count);
  if (code == CL_PLATFORM_NOT_FOUND_KHR || (code == CL_SUCCESS && count == 0)) {
    return Error(QUERN_NOT_FOUND, "no OpenCL driver is registered with the ICD loader");
  }
  std::vector<cl_platform_id> ids(count);
  if (code == CL_SUCCESS) code = driver.clGetPlatformIDs(count, ids.data(), nullptr);
  QUERN_TRY(Check(code, "list platforms"));
  return ids;
}

// By its number on the PCI bus, which those without that bus also have.
Maker MakerOf(cl_uint vendor_id) {
  switch (vendor_id) {
    case 0x1002:
      return Maker::kAmd;
    case 0x13b5:
      return Maker::kArm;
    case 0x5143:
      return Maker::kQualcomm;
    case 0x8086:
      return Maker::kIntel;
    default:
      return Maker::kOther;
  }
}

}  // namespace

StatusOr<Device> DescribeDevice(const std::shared_ptr<const Driver>& driver, cl_device_id id) {
  DeviceQueries ask(*driver, id);
  Device device;
  device.driver = driver;
  device.id = id;
  device.platform = ask.Value<cl_platform_id>(CL_DEVICE_PLATFORM);
  device.type = ask.Value<cl_device_type>(CL_DEVICE_TYPE);
  device.name = ask.Text(CL_DEVICE_NAME);
  device.driver_version = ask.Text(CL_DRIVER_VERSION);
  device.memory_bytes = ask.Value<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE);
  const std::string version = ask.Text(CL_DEVICE_VERSION);
  const std::vector<std::string> extensions = absl::StrSplit(ask.Text(CL_DEVICE_EXTENSIONS), ' ');
  const auto has = [&](const char* name) { return absl::c_linear_search(extensions, name); };
  QUERN_TRY(ask.status());
  if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1")) {
    return Error(QUERN_UNSUPPORTED, "\"", device.name, "\" has ", version,
                 ", but OpenCL 1.2 is needed");
  }
  QUERN_ASSIGN(device.platform_name,
               QueryString(driver->clGetPlatformInfo, device.platform, CL_PLATFORM_NAME));

  // Loaders call a driver's slot without testing it, so the version decides what may be called.
  if (!version.starts_with("OpenCL 1.")) {
    device.create_queue_with_properties = driver->clCreateCommandQueueWithProperties;
  } else if (has("cl_khr_create_command_queue")) {
    device.create_queue_with_properties =
        reinterpret_cast<decltype(device.create_queue_with_properties)>(
            driver->clGetExtensionFunctionAddressForPlatform(
                device.platform, "clCreateCommandQueueWithPropertiesKHR"));
  }

  Capabilities& can = device.capabilities;
  can.gpu = (device.type & CL_DEVICE_TYPE_CPU) == 0;
  can.maker = MakerOf(ask.Value<cl_uint>(CL_DEVICE_VENDOR_ID));
  can.compute_units = ask.Value<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS);
  can.max_work_group_size = ask.Value<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE);
  std::vector<size_t> item_sizes = ask.Sizes(CL_DEVICE_MAX_WORK_ITEM_SIZES);
  item_sizes.resize(3, 1);
  absl::c_copy(item_sizes, can.max_work_item_sizes.begin());
  can.local_memory_bytes = ask.Value<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE);
  can.dedicated_local_memory =
      ask.Value<cl_device_local_mem_type>(CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL;
  can.max_buffer_bytes = ask.Value<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  const size_t alignment_bits = ask.Value<cl_uint>(CL_DEVICE_MEM_BASE_ADDR_ALIGN);
  can.buffer_alignment = std::max<size_t>(alignment_bits / 8, 64);
  can.int64 = ask.Text(CL_DEVICE_PROFILE) == "FULL_PROFILE" || has("cles_khr_int64");
  if (has("cl_nv_device_attribute_query")) {
    can.ptx_architecture = 10 * ask.Value<cl_uint>(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
                           ask.Value<cl_uint>(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV);
    can.sub_buffers = false;  // This driver crashes when some that overlap are released.
  }
  const auto queues = ask.Value<cl_command_queue_properties>(CL_DEVICE_QUEUE_ON_HOST_PROPERTIES);
  can.out_of_order_queues = (queues & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0;
  const bool takes_hints = device.create_queue_with_properties != nullptr;
  can.priority_hints = takes_hints && has("cl_khr_priority_hints");
  can.throttle_hints = takes_hints && has("cl_khr_throttle_hints");
  can.pinned_transfers = can.gpu;
  // Simulators claim every type, and Oclgrind crashes if two threads build or allocate in it.
  can.thread_safe = can.gpu || (device.type & CL_DEVICE_TYPE_GPU) == 0;
  can.major_version = version.starts_with("OpenCL 1.")   ? 1
                      : version.starts_with("OpenCL 2.") ? 2
                                                         : 3;
  // From version 3 on, a driver can have them without the extension, as CLVK does.
  can.subgroups = (can.major_version > 1 && has("cl_khr_subgroups")) || has("cl_intel_subgroups") ||
                  (can.major_version > 2 && ask.Value<cl_uint>(CL_DEVICE_MAX_NUM_SUB_GROUPS) > 0);
  can.integer_dot_product = can.major_version > 1 && has("cl_khr_integer_dot_product");
  can.arm_dot_product = !can.integer_dot_product && has("cl_arm_integer_dot_product_int8");
  can.half_arithmetic = has("cl_khr_fp16");
  can.command_buffers = has("cl_khr_command_buffer");
  can.printf_callback = has("cl_arm_printf");
  QUERN_TRY(ask.status());
  return device;
}

DeviceSearch FindDevices(const std::shared_ptr<const Driver>& driver,
                         bool (*wanted)(std::string_view platform_name)) {
  const StatusOr<std::vector<cl_platform_id>> platforms = PlatformsOf(*driver);
  if (!platforms.ok()) return {{}, {std::string(platforms.status().message())}};

  DeviceSearch search;
  for (cl_platform_id platform : *platforms) {
    const std::string name =
        QueryString(driver->clGetPlatformInfo, platform, CL_PLATFORM_NAME).value_or("");
    const auto note = [&](std::string_view text) {
      search.notes.push_back(absl::StrCat("platform \"", name, "\": ", text));
    };
    if (!wanted(name)) {
      note("belongs to another target");
      continue;
    }
    const StatusOr<std::vector<cl_device_id>> ids = DevicesOf(*driver, platform);
    if (!ids.ok() || ids->empty()) {
      note(ids.ok() ? "has no device" : ids.status().message());
      continue;
    }
    for (cl_device_id id : *ids) {
      if (StatusOr<Device> device = DescribeDevice(driver, id); device.ok()) {
        search.devices.push_back(*std::move(device));
      } else {
        note(device.status().message());
      }
    }
  }
  return search;
}

}  // namespace quern::opencl
