// The mock driver itself.
//
// Every OpenCL object starts with a pointer to its driver's dispatch table. The mock's platforms
// and devices are objects of its own. All others are PoCL's, with that pointer redirected to the
// table of the mock platform they were made on, so they need no wrapping and come back through
// here.

#include <CL/cl_ext.h>
#include <CL/cl_icd.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <mutex>
#include <stdexcept>
#include <tuple>
#include <type_traits>

#include "testing/mock_opencl/mock_opencl.h"

namespace quern::testing {
namespace {

// A loader lists platforms once. So there are always four, and the unused ones have no device.
constexpr size_t kSlots = 4;
constexpr cl_uint kTooOldForMatrices = 5;  // As an NVIDIA device's compute capability.

struct Object {
  const cl_icd_dispatch* dispatch;
};

struct Slot {
  cl_icd_dispatch table = {};
  Object platform{&table};
  Object device{&table};
  bool used = false;
  MockPlatform settings;
};

struct Pocl {
  Pocl() {
    void* library = dlopen("libpocl.so.2", RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) throw std::runtime_error(dlerror());
    const auto find =
        reinterpret_cast<void* (*)(const char*)>(dlsym(library, "clGetExtensionFunctionAddress"));
    reinterpret_cast<clIcdGetPlatformIDsKHR_fn>(find("clIcdGetPlatformIDsKHR"))(1, &platform,
                                                                                nullptr);
    table = reinterpret_cast<Object*>(platform)->dispatch;
    table->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
  }

  const cl_icd_dispatch* table = nullptr;
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
};

void FillTable(cl_icd_dispatch& table, const MockPlatform& settings);

class Mock final : public MockOpenCl {
 public:
  Mock() { Reset({MockPlatform()}); }

  void Reset(std::vector<MockPlatform> platforms) override {
    for (size_t i = 0; i < kSlots; ++i) {
      slots[i].used = i < platforms.size();
      Replace(i, slots[i].used ? platforms[i] : MockPlatform{.name = "Unused"});
    }
    FailNthCall(0, CL_SUCCESS, Lasting::kOnce);
    ForgetCalls();
  }
  void Replace(size_t index, MockPlatform platform) override {
    FillTable(slots.at(index).table, platform);
    slots[index].settings = std::move(platform);
  }
  void FailNthCall(int n, cl_int code, Lasting lasting) override {
    const std::lock_guard lock(mutex_);
    countdown_ = n;
    failure_ = code;
    lasting_ = lasting;
  }
  bool FailurePending() const override {
    const std::lock_guard lock(mutex_);
    return countdown_ > 0;
  }
  std::vector<MockCall> Calls(std::string_view function) const override {
    const std::lock_guard lock(mutex_);
    std::vector<MockCall> calls = calls_;
    std::erase_if(calls, [&](const MockCall& call) { return call.function != function; });
    return calls;
  }
  void ForgetCalls() override {
    const std::lock_guard lock(mutex_);
    calls_.clear();
  }
  int LiveReferences() const override { return references; }
  bool Print(std::string_view text) override {
    if (print != nullptr) print(text.data(), text.size(), 1, print_data);
    return print != nullptr;
  }

  // Records a call, and returns the code that it is to fail with, if any.
  cl_int Enter(const Slot& slot, const MockCall& call) {
    const std::lock_guard lock(mutex_);
    calls_.push_back(call);
    if (countdown_ > 0 ? --countdown_ == 0 : lasting_ == Lasting::kForever) return failure_;
    const auto failure = slot.settings.failures.find(call.function);
    return failure == slot.settings.failures.end() ? CL_SUCCESS : failure->second;
  }

  std::array<Slot, kSlots> slots;
  std::atomic<int> references = 0;
  void (*print)(const char*, size_t, size_t, void*) = nullptr;
  void* print_data = nullptr;

 private:
  mutable std::mutex mutex_;
  std::vector<MockCall> calls_;
  int countdown_ = 0;
  cl_int failure_ = CL_SUCCESS;
  Lasting lasting_ = Lasting::kOnce;
};

Mock& TheMock() {
  static Mock* const kMock = new Mock;
  return *kMock;
}
const Pocl& ThePocl() {
  static const Pocl kPocl;
  return kPocl;
}
const cl_icd_dispatch& Real() { return *ThePocl().table; }

template <typename T, typename... Candidates>
constexpr bool kIsOneOf = (std::is_same_v<T, Candidates> || ...);
template <typename T>
constexpr bool kIsCounted =
    kIsOneOf<T, cl_context, cl_command_queue, cl_mem, cl_program, cl_kernel, cl_event>;

// The platform of the first object among the arguments.
template <typename First, typename... Rest>
Slot& SlotOf(First first, Rest... rest) {
  if constexpr (kIsOneOf<First, const cl_device_id*, const cl_event*>) {
    return SlotOf(*first);
  } else if constexpr (kIsCounted<First> || kIsOneOf<First, cl_platform_id, cl_device_id>) {
    const cl_icd_dispatch* table = reinterpret_cast<Object*>(first)->dispatch;
    return *std::ranges::find(TheMock().slots, table, [](const Slot& slot) { return &slot.table; });
  } else {
    return SlotOf(rest...);
  }
}

template <typename T>
T ToPocl(T argument) {
  const Pocl& pocl = ThePocl();
  if constexpr (std::is_same_v<T, cl_platform_id>) return pocl.platform;
  if constexpr (std::is_same_v<T, cl_device_id>) return argument ? pocl.device : nullptr;
  if constexpr (std::is_same_v<T, const cl_device_id*>) return argument ? &pocl.device : nullptr;
  return argument;
}

void Adopt(const Slot& slot, void* object) {
  if (object == nullptr) return;
  static_cast<Object*>(object)->dispatch = &slot.table;
  ++TheMock().references;
}

// Records a call and either fails it, or passes it to PoCL and adopts the objects it makes.
template <typename Result, typename... Arguments>
Result Forward(const MockCall& call, Result (*real)(Arguments...),
               std::type_identity_t<Arguments>... arguments) {
  const Slot& slot = SlotOf(arguments...);
  if (const cl_int code = TheMock().Enter(slot, call); code != CL_SUCCESS) {
    if constexpr (std::is_same_v<std::tuple<Arguments...>, std::tuple<cl_command_queue>>) {
      real(arguments...);  // Once clFinish has failed, no command may touch the host's memory.
    }
    if constexpr (std::is_pointer_v<Result>) {
      cl_int* error = std::get<sizeof...(Arguments) - 1>(std::tuple(arguments...));
      if (error != nullptr) *error = code;
      return nullptr;
    } else {
      return code;
    }
  }
  const Result result = real(ToPocl(arguments)...);
  if constexpr (kIsCounted<Result>) Adopt(slot, result);
  if constexpr (kIsOneOf<cl_event*, Arguments...>) {
    cl_event* event = std::get<cl_event*>(std::tuple(arguments...));
    const bool succeeded = std::is_pointer_v<Result> == (result != Result{});
    if (event != nullptr && succeeded) Adopt(slot, *event);
  }
  return result;
}

// Where a clGet...Info call wants its answer.
struct Reply {
  cl_int Bytes(const void* data, size_t size) const {
    if (value != nullptr && capacity < size) return CL_INVALID_VALUE;
    if (value != nullptr) std::memcpy(value, data, size);
    if (size_out != nullptr) *size_out = size;
    return CL_SUCCESS;
  }
  cl_int Text(const std::string& text) const { return Bytes(text.c_str(), text.size() + 1); }
  cl_int Number(cl_ulong number) const { return Bytes(&number, sizeof number); }
  cl_int Pointer(const void* pointer) const { return Bytes(&pointer, sizeof pointer); }

  size_t capacity;
  void* value;
  size_t* size_out;
};

cl_int GetPlatformIds(cl_uint capacity, cl_platform_id* platforms, cl_uint* count) {
  for (size_t i = 0; i < std::min<size_t>(capacity, kSlots); ++i) {
    platforms[i] = reinterpret_cast<cl_platform_id>(&TheMock().slots[i].platform);
  }
  if (count != nullptr) *count = kSlots;
  return CL_SUCCESS;
}

cl_int GetPlatformInfo(cl_platform_id platform, cl_platform_info what, size_t capacity, void* value,
                       size_t* size) {
  const Reply reply{capacity, value, size};
  const MockPlatform& settings = SlotOf(platform).settings;
  if (what == CL_PLATFORM_NAME) return reply.Text(settings.name);
  if (what == CL_PLATFORM_VERSION) return reply.Text(settings.version);
  return Real().clGetPlatformInfo(ToPocl(platform), what, capacity, value, size);
}

cl_int GetDeviceIds(cl_platform_id platform, cl_device_type type, cl_uint capacity,
                    cl_device_id* devices, cl_uint* count) {
  Slot& slot = SlotOf(platform);
  if (!slot.used || (type & slot.settings.device_type) == 0) return CL_DEVICE_NOT_FOUND;
  if (const cl_int code = TheMock().Enter(slot, {"clGetDeviceIDs"})) return code;
  if (capacity > 0) devices[0] = reinterpret_cast<cl_device_id>(&slot.device);
  if (count != nullptr) *count = 1;
  return CL_SUCCESS;
}

std::string Extensions(const MockPlatform& settings) {
  std::array<char, 8192> real = {};
  Real().clGetDeviceInfo(ThePocl().device, CL_DEVICE_EXTENSIONS, real.size(), real.data(), nullptr);
  std::string names = std::string(real.data()) + " ";
  for (const std::string& name : settings.added_extensions) names += name + " ";
  for (const std::string& name : settings.hidden_extensions) {
    if (const size_t at = names.find(name + " "); at != std::string::npos) {
      names.erase(at, name.size());
    }
  }
  return names;
}

cl_int GetDeviceInfo(cl_device_id device, cl_device_info what, size_t capacity, void* value,
                     size_t* size) {
  const Slot& slot = SlotOf(device);
  if (const cl_int code = TheMock().Enter(slot, {"clGetDeviceInfo"})) return code;
  const Reply reply{capacity, value, size};
  switch (what) {
    case CL_DEVICE_PLATFORM:
      return reply.Pointer(&slot.platform);
    case CL_DEVICE_NAME:
      return reply.Text(slot.settings.device_name);
    case CL_DEVICE_TYPE:
      return reply.Number(slot.settings.device_type);
    case CL_DEVICE_VENDOR_ID:
      return reply.Bytes(&slot.settings.vendor_id, sizeof(cl_uint));
    case CL_DEVICE_VERSION:
      return reply.Text(slot.settings.version);
    case CL_DRIVER_VERSION:
      return reply.Text(slot.settings.driver_version);
    case CL_DEVICE_EXTENSIONS:
      return reply.Text(Extensions(slot.settings));
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
      return reply.Number(slot.settings.max_buffer_bytes);
    case CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV:
    case CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV:
      return reply.Bytes(&kTooOldForMatrices, sizeof kTooOldForMatrices);
    case CL_DEVICE_LOCAL_MEM_SIZE:
      return reply.Number(slot.settings.local_memory_bytes);
    case CL_DEVICE_QUEUE_ON_HOST_PROPERTIES:
      return reply.Number(
          CL_QUEUE_PROFILING_ENABLE |
          (slot.settings.out_of_order_queues ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0));
    default:
      return Real().clGetDeviceInfo(ToPocl(device), what, capacity, value, size);
  }
}

cl_context CreateContext(const cl_context_properties* properties, cl_uint count,
                         const cl_device_id* devices,
                         void (*notify)(const char*, const void*, size_t, void*), void* user_data,
                         cl_int* error) {
  Mock& mock = TheMock();
  mock.print = nullptr;
  mock.print_data = user_data;
  for (; properties != nullptr && properties[0] != 0; properties += 2) {
    if (properties[0] != CL_PRINTF_CALLBACK_ARM) continue;
    mock.print = reinterpret_cast<decltype(mock.print)>(properties[1]);
  }
  return Forward({"clCreateContext"}, Real().clCreateContext, nullptr, count, devices, notify,
                 user_data, error);
}

// PoCL knows no hints, so they are recorded and dropped.
cl_command_queue CreateQueue(cl_context context, cl_device_id device,
                             const cl_queue_properties* properties, cl_int* error) {
  MockCall call{"clCreateCommandQueue"};
  for (; properties != nullptr && properties[0] != 0; properties += 2) {
    call.properties[properties[0]] = properties[1];
  }
  const cl_command_queue_properties flags = call.properties[CL_QUEUE_PROPERTIES];
  return Forward(call, Real().clCreateCommandQueue, context, device, flags, error);
}

cl_program CreateProgram(cl_context context, cl_uint count, const char** texts,
                         const size_t* lengths, cl_int* error) {
  std::string source = SlotOf(context).settings.built_ins;
  for (cl_uint i = 0; i < count; ++i) {
    source.append(texts[i], lengths != nullptr && lengths[i] > 0 ? lengths[i] : strlen(texts[i]));
  }
  const auto& [right, wrong] = SlotOf(context).settings.miscompilation;
  if (const size_t at = source.find(right); at != std::string::npos) {
    source.replace(at, right.size(), wrong);
  }
  const char* text = source.c_str();
  return Forward({"clCreateProgramWithSource"}, Real().clCreateProgramWithSource, context, 1, &text,
                 nullptr, error);
}

cl_int GetWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what,
                        size_t capacity, void* value, size_t* size) {
  const cl_int code = Forward({"clGetKernelWorkGroupInfo"}, Real().clGetKernelWorkGroupInfo, kernel,
                              device, what, capacity, value, size);
  if (code != CL_SUCCESS || what != CL_KERNEL_WORK_GROUP_SIZE) return code;
  return Reply{capacity, value, size}.Number(SlotOf(kernel).settings.kernel_group_size);
}

cl_int EnqueueKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t* offset,
                     const size_t* global, const size_t* local, cl_uint waits,
                     const cl_event* wait_list, cl_event* event) {
  size_t items = 1;
  for (cl_uint axis = 0; local != nullptr && axis < axes; ++axis) items *= local[axis];
  if (items > SlotOf(kernel).settings.kernel_group_size) return CL_INVALID_WORK_GROUP_SIZE;
  return Forward({"clEnqueueNDRangeKernel"}, Real().clEnqueueNDRangeKernel, queue, kernel, axes,
                 offset, global, local, waits, wait_list, event);
}

void* FindExtensionFunction(std::string_view name) {
  if (name == "clIcdGetPlatformIDsKHR") return reinterpret_cast<void*>(&GetPlatformIds);
  if (name == "clGetPlatformInfo") return reinterpret_cast<void*>(&GetPlatformInfo);
  if (name == "clCreateCommandQueueWithPropertiesKHR") return reinterpret_cast<void*>(&CreateQueue);
  return nullptr;
}

void FillTable(cl_icd_dispatch& table, const MockPlatform& settings) {
#define FORWARD(name) \
  table.name = [](auto... arguments) { return Forward({#name}, Real().name, arguments...); }
  FORWARD(clCreateProgramWithBinary);
  FORWARD(clCreateSubBuffer);
  FORWARD(clCreateUserEvent);
  FORWARD(clEnqueueBarrierWithWaitList);
  FORWARD(clEnqueueCopyBuffer);
  FORWARD(clEnqueueMapBuffer);
  FORWARD(clEnqueueMarkerWithWaitList);
  FORWARD(clEnqueueReadBuffer);
  FORWARD(clEnqueueWriteBuffer);
  FORWARD(clFinish);
  FORWARD(clFlush);
  FORWARD(clGetEventInfo);
  FORWARD(clGetEventProfilingInfo);
  FORWARD(clGetKernelInfo);
  FORWARD(clGetMemObjectInfo);
  FORWARD(clGetProgramBuildInfo);
  FORWARD(clGetProgramInfo);
  FORWARD(clSetKernelArg);
  FORWARD(clSetUserEventStatus);
  FORWARD(clWaitForEvents);
#undef FORWARD

#define COUNT_REFERENCES(Kind)              \
  table.clRetain##Kind = [](auto object) {  \
    ++TheMock().references;                 \
    return Real().clRetain##Kind(object);   \
  };                                        \
  table.clRelease##Kind = [](auto object) { \
    --TheMock().references;                 \
    return Real().clRelease##Kind(object);  \
  }
  COUNT_REFERENCES(CommandQueue);
  COUNT_REFERENCES(Context);
  COUNT_REFERENCES(Event);
  COUNT_REFERENCES(Kernel);
  COUNT_REFERENCES(MemObject);
  COUNT_REFERENCES(Program);
#undef COUNT_REFERENCES

  // Like a release, an unmap has no failure that a caller could recover from.
  table.clEnqueueUnmapMemObject = [](auto... arguments) {
    return Real().clEnqueueUnmapMemObject(arguments...);
  };

  table.clGetPlatformIDs = GetPlatformIds;
  table.clGetPlatformInfo = GetPlatformInfo;
  table.clGetDeviceIDs = GetDeviceIds;
  table.clGetDeviceInfo = GetDeviceInfo;
  table.clCreateContext = CreateContext;
  table.clCreateProgramWithSource = CreateProgram;
  table.clGetKernelWorkGroupInfo = GetWorkGroupInfo;
  table.clEnqueueNDRangeKernel = EnqueueKernel;
  table.clGetExtensionFunctionAddressForPlatform = [](cl_platform_id, const char* name) {
    return FindExtensionFunction(name);
  };
  table.clCreateCommandQueueWithProperties =
      settings.version.starts_with("OpenCL 1.") ? nullptr : CreateQueue;
  table.clCreateCommandQueue = [](cl_context context, cl_device_id device,
                                  cl_command_queue_properties flags, cl_int* error) {
    const cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, flags, 0};
    return CreateQueue(context, device, properties, error);
  };
  table.clGetContextInfo = [](cl_context context, cl_context_info what, size_t capacity,
                              void* value, size_t* size) {
    if (what == CL_CONTEXT_DEVICES) {
      return Reply{capacity, value, size}.Pointer(&SlotOf(context).device);
    }
    return Forward({"clGetContextInfo"}, Real().clGetContextInfo, context, what, capacity, value,
                   size);
  };
  table.clGetCommandQueueInfo = [](cl_command_queue queue, cl_command_queue_info what,
                                   size_t capacity, void* value, size_t* size) {
    if (what == CL_QUEUE_DEVICE) return Reply{capacity, value, size}.Pointer(&SlotOf(queue).device);
    return Forward({"clGetCommandQueueInfo"}, Real().clGetCommandQueueInfo, queue, what, capacity,
                   value, size);
  };
  table.clCreateBuffer = [](cl_context context, cl_mem_flags flags, size_t bytes, void* host,
                            cl_int* error) {
    return Forward({.function = "clCreateBuffer", .bytes = bytes, .flags = flags},
                   Real().clCreateBuffer, context, flags, bytes, host, error);
  };
  table.clBuildProgram = [](cl_program program, cl_uint count, const cl_device_id* devices,
                            const char* options, void (*notify)(cl_program, void*), void* data) {
    return Forward({"clBuildProgram", options ? options : ""}, Real().clBuildProgram, program,
                   count, devices, options, notify, data);
  };
  table.clCreateKernel = [](cl_program program, const char* name, cl_int* error) {
    return Forward({"clCreateKernel", name}, Real().clCreateKernel, program, name, error);
  };
}

}  // namespace
}  // namespace quern::testing

#pragma GCC visibility push(default)
extern "C" {

quern::testing::MockOpenCl* quern_mock_opencl() { return &quern::testing::TheMock(); }

// The one symbol that a loader needs; it asks this function for the others.
void* quern_mock_find(const char* name) asm("clGetExtensionFunctionAddress");
void* quern_mock_find(const char* name) { return quern::testing::FindExtensionFunction(name); }

}  // extern "C"
#pragma GCC visibility pop
