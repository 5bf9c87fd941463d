#include "plugins/opencl/driver/command_buffer.h"

#include <utility>

namespace quern::opencl {
namespace {

template <typename Function>
StatusOr<Function> Find(const Device& device, const char* name) {
  void* address = device.driver->clGetExtensionFunctionAddressForPlatform(device.platform, name);
  if (address == nullptr) return Error(QUERN_UNSUPPORTED, "the driver has no ", name);
  return reinterpret_cast<Function>(address);
}

}  // namespace

StatusOr<CommandBuffer> CommandBuffer::Record(const Device& device, cl_command_queue queue,
                                              std::span<const Command> commands) {
#define QUERN_FIND(name) Find<name##_fn>(device, #name)
  QUERN_ASSIGN(const auto create, QUERN_FIND(clCreateCommandBufferKHR));
  QUERN_ASSIGN(const auto record, QUERN_FIND(clCommandNDRangeKernelKHR));
  QUERN_ASSIGN(const auto finalize, QUERN_FIND(clFinalizeCommandBufferKHR));
  QUERN_ASSIGN(const auto enqueue, QUERN_FIND(clEnqueueCommandBufferKHR));
  QUERN_ASSIGN(const auto release, QUERN_FIND(clReleaseCommandBufferKHR));
#undef QUERN_FIND

  cl_int code = CL_SUCCESS;
  Object object(create(1, &queue, nullptr, &code), release);
  QUERN_TRY(Check(code, "create a command buffer"));
  cl_sync_point_khr latest = 0;
  for (const Command& command : commands) {
    const cl_uint waits = &command == commands.data() ? 0 : 1;
    const cl_sync_point_khr before = latest;
    QUERN_TRY(Check(
        record(object.get(), nullptr, nullptr, command.kernel, 3, nullptr, command.global.data(),
               command.local.data(), waits, waits > 0 ? &before : nullptr, &latest, nullptr),
        "record a launch"));
  }
  QUERN_TRY(Check(finalize(object.get()), "finalize a command buffer"));
  return CommandBuffer(*device.driver, std::move(object), enqueue);
}

StatusOr<bool> CommandBuffer::IsIdle() const {
  if (!last_run_) return true;
  QUERN_ASSIGN(const auto status, Query<cl_int>(cl_->clGetEventInfo, last_run_.get(),
                                                CL_EVENT_COMMAND_EXECUTION_STATUS));
  return status == CL_COMPLETE;
}

Status CommandBuffer::Enqueue() {
  cl_event event = nullptr;
  QUERN_TRY(
      Check(enqueue_(0, nullptr, object_.get(), 0, nullptr, &event), "enqueue a command buffer"));
  last_run_ = Handle(*cl_, event);
  return OkStatus();
}

}  // namespace quern::opencl
