// Launches that are recorded once and then enqueued by one call, through cl_khr_command_buffer.
//
// The extension is provisional. This uses only what all of its revisions have alike.

#ifndef QUERN_PLUGINS_OPENCL_DRIVER_COMMAND_BUFFER_H_
#define QUERN_PLUGINS_OPENCL_DRIVER_COMMAND_BUFFER_H_

#include <CL/cl_ext.h>

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "base/error.h"
#include "plugins/opencl/driver/device.h"

namespace quern::opencl {

class CommandBuffer {
 public:
  // The kernel's arguments count as they are while it is recorded.
  struct Command {
    cl_kernel kernel;
    std::array<size_t, 3> global, local;
  };

  // The commands run one after another. The device has Capabilities::command_buffers.
  static StatusOr<CommandBuffer> Record(const Device& device, cl_command_queue queue,
                                        std::span<const Command> commands);

  // Whether its last run has ended. Not every driver lets it be enqueued before that.
  StatusOr<bool> IsIdle() const;
  Status Enqueue();

 private:
  using Object = std::unique_ptr<_cl_command_buffer_khr, clReleaseCommandBufferKHR_fn>;

  CommandBuffer(const Driver& cl, Object object, clEnqueueCommandBufferKHR_fn enqueue)
      : cl_(&cl), object_(std::move(object)), enqueue_(enqueue) {}

  const Driver* cl_;
  Object object_;
  clEnqueueCommandBufferKHR_fn enqueue_;
  Handle<cl_event> last_run_;
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_DRIVER_COMMAND_BUFFER_H_
