// OpenCL as a table of functions. Nothing links against an OpenCL library, so the plugins load on
// machines that have none, and one process can talk to the ICD loader and to CLVK at once.

#ifndef QUERN_PLUGINS_OPENCL_DRIVER_DRIVER_H_
#define QUERN_PLUGINS_OPENCL_DRIVER_DRIVER_H_

#include <CL/cl.h>

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"

// Every OpenCL 1.2 function that quern calls.
#define QUERN_OPENCL_FUNCTIONS(X)             \
  X(clBuildProgram)                           \
  X(clCreateBuffer)                           \
  X(clCreateCommandQueue)                     \
  X(clCreateContext)                          \
  X(clCreateKernel)                           \
  X(clCreateProgramWithBinary)                \
  X(clCreateProgramWithSource)                \
  X(clCreateSubBuffer)                        \
  X(clEnqueueBarrierWithWaitList)             \
  X(clEnqueueCopyBuffer)                      \
  X(clEnqueueMapBuffer)                       \
  X(clEnqueueMarkerWithWaitList)              \
  X(clEnqueueNDRangeKernel)                   \
  X(clEnqueueReadBuffer)                      \
  X(clEnqueueUnmapMemObject)                  \
  X(clEnqueueWriteBuffer)                     \
  X(clFinish)                                 \
  X(clFlush)                                  \
  X(clGetCommandQueueInfo)                    \
  X(clGetContextInfo)                         \
  X(clGetDeviceIDs)                           \
  X(clGetDeviceInfo)                          \
  X(clGetEventInfo)                           \
  X(clGetEventProfilingInfo)                  \
  X(clGetExtensionFunctionAddressForPlatform) \
  X(clGetKernelInfo)                          \
  X(clGetKernelWorkGroupInfo)                 \
  X(clGetMemObjectInfo)                       \
  X(clGetPlatformIDs)                         \
  X(clGetPlatformInfo)                        \
  X(clGetProgramBuildInfo)                    \
  X(clGetProgramInfo)                         \
  X(clReleaseCommandQueue)                    \
  X(clReleaseContext)                         \
  X(clReleaseEvent)                           \
  X(clReleaseKernel)                          \
  X(clReleaseMemObject)                       \
  X(clReleaseProgram)                         \
  X(clRetainCommandQueue)                     \
  X(clRetainContext)                          \
  X(clRetainEvent)                            \
  X(clRetainKernel)                           \
  X(clRetainMemObject)                        \
  X(clRetainProgram)                          \
  X(clSetKernelArg)                           \
  X(clWaitForEvents)

namespace quern::opencl {

// The library behind a table is never closed: drivers leave threads running in it.
struct Driver {
  // The system's ICD loader, and through it every registered driver.
  static StatusOr<std::shared_ptr<const Driver>> OpenLoader();
  // Whichever driver made `object`, a context or any other handle of an installable driver.
  static std::shared_ptr<const Driver> Behind(const void* object);
  // One installable client driver, with no need for a loader.
  static StatusOr<std::shared_ptr<const Driver>> OpenLibrary(const std::string& path);

// NOLINTNEXTLINE(bugprone-macro-parentheses): a name that is being declared.
#define QUERN_DECLARE_FUNCTION(name) decltype(&::name) name = nullptr;
  QUERN_OPENCL_FUNCTIONS(QUERN_DECLARE_FUNCTION)
  QUERN_DECLARE_FUNCTION(clCreateCommandQueueWithProperties)  // Only on OpenCL 2.0 and later.
#undef QUERN_DECLARE_FUNCTION
};

// The file that implements `platform`, or "" if that cannot be told.
std::string LibraryOf(cl_platform_id platform);

// OK for CL_SUCCESS. Otherwise "OpenCL could not <action>: CL_NAME".
Status Check(cl_int code, std::string_view action);

// One reference to an OpenCL object. It carries its own release function, so it may outlive
// whatever made it.
template <typename T>
class Handle {
 public:
  Handle() = default;
  // Takes over the reference that a creating call returned; `object` may be null.
  Handle(const Driver& driver, T object) : object_(object), count_(Counters(driver, object)) {}
  // Adds a reference to somebody else's object.
  static Handle Retain(const Driver& driver, T object) {
    if (object != nullptr) Counters(driver, object).retain(object);
    return Handle(driver, object);
  }

  Handle(const Handle& other) : object_(other.object_), count_(other.count_) {
    if (object_ != nullptr) count_.retain(object_);
  }
  Handle(Handle&& other) noexcept : object_(other.release()), count_(other.count_) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(object_, other.object_);
    std::swap(count_, other.count_);
    return *this;
  }
  ~Handle() {
    if (object_ != nullptr) count_.release(object_);
  }

  T get() const { return object_; }
  T release() { return std::exchange(object_, nullptr); }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  struct Count {
    cl_int (*retain)(T) = nullptr;
    cl_int (*release)(T) = nullptr;
  };
#define QUERN_COUNTERS(type, Name)                          \
  static Count Counters(const Driver& driver, type) {       \
    return {driver.clRetain##Name, driver.clRelease##Name}; \
  }
  QUERN_COUNTERS(cl_command_queue, CommandQueue)
  QUERN_COUNTERS(cl_context, Context)
  QUERN_COUNTERS(cl_event, Event)
  QUERN_COUNTERS(cl_kernel, Kernel)
  QUERN_COUNTERS(cl_mem, MemObject)
  QUERN_COUNTERS(cl_program, Program)
#undef QUERN_COUNTERS

  T object_ = nullptr;
  Count count_;
};

// Calls `create(arguments..., &error)`, a function that returns a new object.
template <typename Function, typename... Arguments>
auto Create(const Driver& driver, std::string_view action, Function create, Arguments... arguments)
    -> StatusOr<Handle<decltype(create(arguments..., nullptr))>> {
  cl_int code = CL_SUCCESS;
  const auto object = create(arguments..., &code);
  if (code != CL_SUCCESS) return Check(code, action);
  return Handle(driver, object);
}

// Calls one of the clGet...Info functions for a single value, an array or a string.
template <typename T, typename Function, typename... Arguments>
StatusOr<T> Query(Function get_info, Arguments... arguments) {
  T value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a handle.
  const cl_int code = get_info(arguments..., sizeof(T), &value, nullptr);
  if (code != CL_SUCCESS) return Check(code, "answer a query");
  return value;
}

template <typename T, typename Function, typename... Arguments>
StatusOr<std::vector<T>> QueryArray(Function get_info, Arguments... arguments) {
  size_t bytes = 0;
  cl_int code = get_info(arguments..., 0, nullptr, &bytes);
  std::vector<T> values(bytes / sizeof(T));  // NOLINT(bugprone-sizeof-expression)
  if (code == CL_SUCCESS && bytes > 0) code = get_info(arguments..., bytes, values.data(), nullptr);
  if (code != CL_SUCCESS) return Check(code, "answer a query");
  return values;
}

template <typename Function, typename... Arguments>
StatusOr<std::string> QueryString(Function get_info, Arguments... arguments) {
  StatusOr<std::vector<char>> text = QueryArray<char>(get_info, arguments...);
  if (!text.ok()) return text.status();
  text->push_back('\0');
  return std::string(text->data());
}

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_DRIVER_DRIVER_H_
