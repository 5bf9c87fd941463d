#include "plugins/opencl/driver/driver.h"

#include <CL/cl_icd.h>

#include "base/os/library.h"

namespace quern::opencl {
namespace {

constexpr cl_int kNvidiaIllegalAccess = -9999;

// Every object of an installable driver starts with a pointer to the driver's functions.
const cl_icd_dispatch& DispatchOf(const void* object) {
  return **static_cast<const cl_icd_dispatch* const*>(object);
}

std::string CodeName(cl_int code) {
  switch (code) {
#define NAME(name) \
  case name:       \
    return #name
    NAME(CL_BUILD_PROGRAM_FAILURE);
    NAME(CL_COMPILER_NOT_AVAILABLE);
    NAME(CL_DEVICE_NOT_AVAILABLE);
    NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    NAME(CL_INVALID_ARG_INDEX);
    NAME(CL_INVALID_ARG_SIZE);
    NAME(CL_INVALID_ARG_VALUE);
    NAME(CL_INVALID_BINARY);
    NAME(CL_INVALID_BUFFER_SIZE);
    NAME(CL_INVALID_BUILD_OPTIONS);
    NAME(CL_INVALID_COMMAND_QUEUE);
    NAME(CL_INVALID_CONTEXT);
    NAME(CL_INVALID_DEVICE);
    NAME(CL_INVALID_EVENT_WAIT_LIST);
    NAME(CL_INVALID_GLOBAL_WORK_SIZE);
    NAME(CL_INVALID_KERNEL_ARGS);
    NAME(CL_INVALID_KERNEL_NAME);
    NAME(CL_INVALID_MEM_OBJECT);
    NAME(CL_INVALID_OPERATION);
    NAME(CL_INVALID_QUEUE_PROPERTIES);
    NAME(CL_INVALID_VALUE);
    NAME(CL_INVALID_WORK_DIMENSION);
    NAME(CL_INVALID_WORK_GROUP_SIZE);
    NAME(CL_INVALID_WORK_ITEM_SIZE);
    NAME(CL_MAP_FAILURE);
    NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    NAME(CL_MISALIGNED_SUB_BUFFER_OFFSET);
    NAME(CL_OUT_OF_HOST_MEMORY);
    NAME(CL_OUT_OF_RESOURCES);
    NAME(CL_PROFILING_INFO_NOT_AVAILABLE);
#undef NAME
    default:
      return absl::StrCat("error ", code);
  }
}

quern_code Classify(cl_int code) {
  switch (code) {
    case CL_INVALID_BUFFER_SIZE:
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_HOST_MEMORY:
    case CL_OUT_OF_RESOURCES:
      return QUERN_OUT_OF_MEMORY;
    case CL_DEVICE_NOT_AVAILABLE:
    case kNvidiaIllegalAccess:
      return QUERN_DEVICE_LOST;
    case CL_BUILD_PROGRAM_FAILURE:
      return QUERN_INVALID_ARGUMENT;
    case CL_COMPILER_NOT_AVAILABLE:
      return QUERN_UNSUPPORTED;
    default:  // The CL_INVALID_... codes run downwards from this one.
      return code <= CL_INVALID_VALUE ? QUERN_INVALID_ARGUMENT : QUERN_INTERNAL;
  }
}

}  // namespace

StatusOr<std::shared_ptr<const Driver>> Driver::OpenLoader() {
  const StatusOr<os::Library> library = os::Library::Open(os::kOpenClLoader);
  if (!library.ok()) {
    return Error(QUERN_UNAVAILABLE, "the OpenCL ICD loader cannot be loaded (",
                 library.status().message(), ")");
  }
  auto driver = std::make_shared<Driver>();
#define FIND(name)                                             \
  if (!library->Find(#name, driver->name)) {                   \
    return Error(QUERN_UNAVAILABLE, os::kOpenClLoader,         \
                 " lacks " #name ", so it is older than 1.2"); \
  }
  QUERN_OPENCL_FUNCTIONS(FIND)
#undef FIND
  library->Find("clCreateCommandQueueWithProperties", driver->clCreateCommandQueueWithProperties);
  return driver;
}

std::shared_ptr<const Driver> Driver::Behind(const void* object) {
  const cl_icd_dispatch& dispatch = DispatchOf(object);
  auto driver = std::make_shared<Driver>();
#define COPY(name) driver->name = dispatch.name;
  QUERN_OPENCL_FUNCTIONS(COPY)
  COPY(clCreateCommandQueueWithProperties)
#undef COPY
  return driver;
}

StatusOr<std::shared_ptr<const Driver>> Driver::OpenLibrary(const std::string& path) {
  const StatusOr<os::Library> library = os::Library::Open(path);
  if (!library.ok()) return Error(QUERN_UNAVAILABLE, library.status().message());
  void* (*find_extension)(const char*) = nullptr;
  clIcdGetPlatformIDsKHR_fn get_platforms = nullptr;
  if (library->Find("clGetExtensionFunctionAddress", find_extension)) {
    get_platforms =
        reinterpret_cast<clIcdGetPlatformIDsKHR_fn>(find_extension("clIcdGetPlatformIDsKHR"));
  }
  if (get_platforms == nullptr) return Error(QUERN_UNAVAILABLE, "it is not an OpenCL driver");
  cl_platform_id platform = nullptr;
  if (get_platforms(1, &platform, nullptr) != CL_SUCCESS || platform == nullptr) {
    return Error(QUERN_UNAVAILABLE, "it has no platform");
  }
  auto driver = std::make_shared<Driver>(*Behind(platform));
  driver->clGetPlatformIDs = get_platforms;
  return driver;
}

std::string LibraryOf(cl_platform_id platform) {
  return os::LibraryPathOf(reinterpret_cast<void*>(DispatchOf(platform).clBuildProgram));
}

Status Check(cl_int code, std::string_view action) {
  if (code == CL_SUCCESS) return OkStatus();
  return Error(Classify(code), "OpenCL could not ", action, ": ", CodeName(code));
}

}  // namespace quern::opencl
