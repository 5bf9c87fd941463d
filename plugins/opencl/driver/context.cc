#include "plugins/opencl/driver/context.h"

#include <CL/cl_ext.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "absl/strings/str_split.h"

namespace quern::opencl {
namespace {

// A cl_context that the caller has retained outlives its engine, and its printf callback cannot be
// taken back. So the callback gets a token, which stops working, in place of a pointer.
class PrintfRouter {
 public:
  static PrintfRouter& Get() {
    static auto* const kRouter = new PrintfRouter;
    return *kRouter;
  }

  uintptr_t Add(Host host) {
    const std::lock_guard lock(mutex_);
    hosts_.emplace(++last_token_, host);
    return last_token_;
  }
  void Remove(uintptr_t token) {
    const std::lock_guard lock(mutex_);
    hosts_.erase(token);
  }

  static void CL_CALLBACK Print(const char* text, size_t size, size_t /*complete*/, void* token) {
    PrintfRouter& self = Get();
    const std::lock_guard lock(self.mutex_);
    const auto host = self.hosts_.find(reinterpret_cast<uintptr_t>(token));
    if (host == self.hosts_.end()) return;
    const absl::ByAnyChar line_ends(std::string_view("\n\0", 2));
    for (std::string_view line :
         absl::StrSplit(std::string_view(text, size), line_ends, absl::SkipEmpty())) {
      host->second.Log(QUERN_LOG_INFO, "kernel: ", line);
    }
  }

 private:
  std::mutex mutex_;
  std::map<uintptr_t, Host> hosts_;
  uintptr_t last_token_ = 0;
};

// OpenCL takes user data, which printf's callback needs, only along with a callback of this kind.
void CL_CALLBACK IgnoreNotice(const char*, const void*, size_t, void*) {}

struct CallersObjects {
  cl_context context;
  cl_device_id device;
  cl_command_queue queue;
};

// A queue implies its context and its device.
StatusOr<CallersObjects> ReadCallersObjects(Host host) {
  const CallersObjects given = {
      static_cast<cl_context>(Options(host).Pointer("opencl.context")),
      static_cast<cl_device_id>(Options(host).Pointer("opencl.device")),
      static_cast<cl_command_queue>(Options(host).Pointer("opencl.queue"))};
  if (given.queue == nullptr) return given;
  const auto get_info = Driver::Behind(given.queue)->clGetCommandQueueInfo;
  QUERN_ASSIGN(cl_context context, Query<cl_context>(get_info, given.queue, CL_QUEUE_CONTEXT));
  QUERN_ASSIGN(cl_device_id device, Query<cl_device_id>(get_info, given.queue, CL_QUEUE_DEVICE));
  if (given.context != nullptr && given.context != context) {
    return Error(QUERN_INVALID_ARGUMENT, "\"opencl.queue\" is not a queue of \"opencl.context\"");
  }
  if (given.device != nullptr && given.device != device) {
    return Error(QUERN_INVALID_ARGUMENT, "\"opencl.queue\" is not a queue of \"opencl.device\"");
  }
  return CallersObjects{context, device, given.queue};
}

}  // namespace

StatusOr<std::vector<Device>> CallersDevices(Host host) {
  QUERN_ASSIGN(const CallersObjects given, ReadCallersObjects(host));
  std::vector<cl_device_id> ids;
  if (given.context != nullptr) {
    QUERN_ASSIGN(ids, QueryArray<cl_device_id>(Driver::Behind(given.context)->clGetContextInfo,
                                               given.context, CL_CONTEXT_DEVICES));
    if (given.device != nullptr && std::ranges::count(ids, given.device) == 0) {
      return Error(QUERN_INVALID_ARGUMENT, "\"opencl.device\" is not in \"opencl.context\"");
    }
  }
  if (given.device != nullptr) ids = {given.device};
  std::vector<Device> devices;
  for (cl_device_id id : ids) {
    QUERN_ASSIGN(devices.emplace_back(), DescribeDevice(Driver::Behind(id), id));
  }
  return devices;
}

Context::Context(Host host, Device device)
    : host_(host), settings_(host), device_(std::move(device)) {}

Context::~Context() {
  if (queue_.handle && !queue_.callers) cl().clFinish(queue_.handle.get());
  PrintfRouter::Get().Remove(printf_token_);
}

StatusOr<std::unique_ptr<Context>> Context::Open(Host host, Device device) {
  auto self = std::make_unique<Context>(host, std::move(device));
  QUERN_ASSIGN(const CallersObjects given, ReadCallersObjects(host));
  if (given.queue != nullptr) QUERN_TRY(self->AdoptQueue(given.queue));
  QUERN_TRY(self->ChooseHints());
  self->context_ = Handle<cl_context>::Retain(self->cl(), given.context);
  if (given.context == nullptr) QUERN_TRY(self->OpenContext());
  if (given.queue == nullptr) {
    QUERN_ASSIGN(self->queue_,
                 self->NewQueue(self->settings_.profile ? CL_QUEUE_PROFILING_ENABLE : 0));
  }
  const bool overlaps =
      given.queue != nullptr ? self->queue_.out_of_order : self->capabilities().out_of_order_queues;
  if (self->settings_.parallel_branches && !overlaps) {
    host.Log(QUERN_LOG_INFO, "there is no out-of-order queue, so branches run one after another");
  }
  return self;
}

Status Context::OpenContext() {
  std::vector<cl_context_properties> properties = {
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(device_.platform)};
  if (capabilities().printf_callback) {
    constexpr cl_context_properties kPrintfBytes = 1 << 20;
    printf_token_ = PrintfRouter::Get().Add(host_);
    properties.insert(
        properties.end(),
        {CL_PRINTF_CALLBACK_ARM, reinterpret_cast<cl_context_properties>(&PrintfRouter::Print),
         CL_PRINTF_BUFFERSIZE_ARM, kPrintfBytes});
  }
  properties.push_back(0);
  QUERN_ASSIGN(context_,
               Create(cl(), "create a context", cl().clCreateContext, properties.data(), 1,
                      &device_.id, IgnoreNotice, reinterpret_cast<void*>(printf_token_)));
  return OkStatus();
}

Status Context::AdoptQueue(cl_command_queue queue) {
  QUERN_ASSIGN(const auto flags, Query<cl_command_queue_properties>(cl().clGetCommandQueueInfo,
                                                                    queue, CL_QUEUE_PROPERTIES));
  if (settings_.profile && (flags & CL_QUEUE_PROFILING_ENABLE) == 0) {
    return Error(QUERN_INVALID_ARGUMENT,
                 "the option \"profile\" needs \"opencl.queue\" to have CL_QUEUE_PROFILING_ENABLE");
  }
  queue_ = {.handle = Handle<cl_command_queue>::Retain(cl(), queue),
            .out_of_order = (flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0,
            .callers = true};
  return OkStatus();
}

Status Context::ChooseHints() {
  struct Hint {
    std::string_view name, level;
    bool supported;
    cl_queue_properties key, low, medium, high;
  };
  for (const Hint& hint :
       {Hint{"priority", settings_.priority, capabilities().priority_hints, CL_QUEUE_PRIORITY_KHR,
             CL_QUEUE_PRIORITY_LOW_KHR, CL_QUEUE_PRIORITY_MED_KHR, CL_QUEUE_PRIORITY_HIGH_KHR},
        Hint{"throttle", settings_.throttle, capabilities().throttle_hints, CL_QUEUE_THROTTLE_KHR,
             CL_QUEUE_THROTTLE_LOW_KHR, CL_QUEUE_THROTTLE_MED_KHR, CL_QUEUE_THROTTLE_HIGH_KHR}}) {
    if (hint.level.empty() || hint.level == "disabled") continue;
    if (hint.supported && !queue_.callers) {
      hints_.push_back(hint.key);
      hints_.push_back(hint.level == "low"    ? hint.low
                       : hint.level == "high" ? hint.high
                                              : hint.medium);
      continue;
    }
    const std::string problem =
        queue_.callers
            ? absl::StrCat("the option \"", hint.name,
                           "\" cannot change \"opencl.queue\"; create that with the hint")
            : absl::StrCat("the option \"", hint.name, "\" needs cl_khr_", hint.name,
                           "_hints, which \"", device_.name, "\" does not offer");
    if (!settings_.hints_are_optional) return Error(QUERN_UNSUPPORTED, problem);
    host_.Log(QUERN_LOG_INFO, "going on without a hint: ", problem);
  }
  return OkStatus();
}

StatusOr<Queue> Context::QueueForRuns() const {
  if (queue_.callers) return queue_;
  const bool overlap = settings_.parallel_branches && capabilities().out_of_order_queues;
  return NewQueue((settings_.profile ? CL_QUEUE_PROFILING_ENABLE : 0) |
                  (overlap ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0));
}

StatusOr<Queue> Context::NewQueue(cl_command_queue_properties flags) const {
  std::vector<cl_queue_properties> properties = hints_;
  properties.insert(properties.end(), {CL_QUEUE_PROPERTIES, flags, 0});
  Queue queue = {.handle = {},
                 .out_of_order = (flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0};
  QUERN_ASSIGN(queue.handle,
               hints_.empty() ? Create(cl(), "create a queue", cl().clCreateCommandQueue, get(),
                                       device_.id, flags)
                              : Create(cl(), "create a queue", device_.create_queue_with_properties,
                                       get(), device_.id, properties.data()));
  return queue;
}

Status Context::ForEach(size_t count, absl::FunctionRef<Status(size_t)> task) const {
  if (capabilities().thread_safe) return host_.TryParallelFor(count, task);
  for (size_t i = 0; i < count; ++i) QUERN_TRY(task(i));
  return OkStatus();
}

StatusOr<Buffer> Context::NewBuffer(size_t bytes, const void* contents, cl_mem_flags flags) const {
  if (bytes > capabilities().max_buffer_bytes) {
    return Error(QUERN_OUT_OF_MEMORY, "a buffer of ", bytes,
                 " bytes is needed, but the largest on \"", device_.name, "\" has ",
                 capabilities().max_buffer_bytes);
  }
  if (bytes == 0) return NewBuffer(capabilities().buffer_alignment, nullptr, flags);
  return Create(cl(), absl::StrCat("allocate ", bytes, " bytes"), cl().clCreateBuffer, get(),
                flags | (contents != nullptr ? CL_MEM_COPY_HOST_PTR : 0), bytes,
                const_cast<void*>(contents));
}

}  // namespace quern::opencl
