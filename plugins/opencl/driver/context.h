#ifndef QUERN_PLUGINS_OPENCL_DRIVER_CONTEXT_H_
#define QUERN_PLUGINS_OPENCL_DRIVER_CONTEXT_H_

#include <memory>
#include <vector>

#include "base/error.h"
#include "base/host.h"
#include "plugins/opencl/driver/device.h"
#include "plugins/opencl/driver/driver.h"
#include "plugins/opencl/driver/settings.h"

namespace quern::opencl {

using Buffer = Handle<cl_mem>;
using Event = Handle<cl_event>;

struct Queue {
  Handle<cl_command_queue> handle;
  bool out_of_order = false;
  bool callers = false;  // It holds other work too, which is not ours to wait for.
};

// The devices that the options "opencl.context", "opencl.device" and "opencl.queue" leave to choose
// from; none if none of them is set.
StatusOr<std::vector<Device>> CallersDevices(Host host);

// An engine's device, with a cl_context of its own or the caller's. Safe to share between threads.
class Context {
 public:
  static StatusOr<std::unique_ptr<Context>> Open(Host host, Device device);
  Context(Host host, Device device);
  Context(const Context&) = delete;
  ~Context();

  const Host& host() const { return host_; }
  const Settings& settings() const { return settings_; }
  const Device& device() const { return device_; }
  const Capabilities& capabilities() const { return device_.capabilities; }
  const Driver& cl() const { return *device_.driver; }
  cl_context get() const { return context_.get(); }

  // The caller's queue, or else one in order. It serves the kernel library.
  const Queue& queue() const { return queue_; }
  // The caller's queue, or else a new one, as the settings want it.
  StatusOr<Queue> QueueForRuns() const;
  // A new queue with the engine's hints.
  StatusOr<Queue> NewQueue(cl_command_queue_properties flags) const;

  // Runs tasks that call the driver, on several threads if it can bear that.
  Status ForEach(size_t count, absl::FunctionRef<Status(size_t)> task) const;

  // A size of 0 gives a small buffer, since kernels take no null pointer.
  StatusOr<Buffer> NewBuffer(size_t bytes, const void* contents = nullptr,
                             cl_mem_flags flags = CL_MEM_READ_WRITE) const;
  StatusOr<Buffer> NewZeros(size_t bytes) const {
    return NewBuffer(bytes, std::vector<char>(bytes).data());
  }

 private:
  Status OpenContext();
  Status AdoptQueue(cl_command_queue queue);
  Status ChooseHints();

  Host host_;
  Settings settings_;
  Device device_;
  uintptr_t printf_token_ = 0;
  std::vector<cl_queue_properties> hints_;
  Handle<cl_context> context_;
  Queue queue_;
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_DRIVER_CONTEXT_H_
