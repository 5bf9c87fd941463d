// A layer for the ICD loader, which makes every device call itself a GPU with a GPU's local memory.
// quern then takes its GPU tiles, so any driver's compiler can be tested on them:
//
//   OPENCL_LAYERS=/path/to/libgpu_layer.so quern_conformance --target=opencl
//
// For one maker's tiles, set QUERN_LAYER_VENDOR_ID to its number on the PCI bus, such as 0x13b5.

#include <CL/cl_layer.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace {

constexpr cl_ulong kLocalMemoryBytes = 32 << 10;  // The least that OpenCL 1.2 allows.

const cl_icd_dispatch* below = nullptr;

template <typename T>
void Overwrite(void* answer, T value) {
  if (answer != nullptr) std::memcpy(answer, &value, sizeof value);
}

cl_int GetDeviceInfo(cl_device_id device, cl_device_info what, size_t capacity, void* answer,
                     size_t* size) {
  const cl_int code = below->clGetDeviceInfo(device, what, capacity, answer, size);
  if (code != CL_SUCCESS) return code;
  if (what == CL_DEVICE_TYPE) Overwrite<cl_device_type>(answer, CL_DEVICE_TYPE_GPU);
  if (what == CL_DEVICE_LOCAL_MEM_SIZE) Overwrite(answer, kLocalMemoryBytes);
  const char* const vendor = std::getenv("QUERN_LAYER_VENDOR_ID");
  if (what == CL_DEVICE_VENDOR_ID && vendor != nullptr) {
    Overwrite<cl_uint>(answer, std::strtoul(vendor, nullptr, 0));
  }
  return CL_SUCCESS;
}

}  // namespace

#pragma GCC visibility push(default)

cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void* param_value,
                      size_t* param_value_size_ret) {
  constexpr cl_layer_api_version kVersion = CL_LAYER_API_VERSION_100;
  if (param_name != CL_LAYER_API_VERSION ||
      (param_value != nullptr && param_value_size < sizeof kVersion)) {
    return CL_INVALID_VALUE;
  }
  Overwrite(param_value, kVersion);
  Overwrite(param_value_size_ret, sizeof kVersion);
  return CL_SUCCESS;
}

// The loader passes by the entries that are null.
cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch* target_dispatch,
                   cl_uint* num_entries_ret, const cl_icd_dispatch** layer_dispatch_ret) {
  static cl_icd_dispatch table = {};
  table.clGetDeviceInfo = GetDeviceInfo;
  below = target_dispatch;
  *layer_dispatch_ret = &table;
  *num_entries_ret = std::min<cl_uint>(num_entries, sizeof table / sizeof(void*));
  return CL_SUCCESS;
}

#pragma GCC visibility pop
