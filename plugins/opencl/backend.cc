#include "plugins/opencl/backend.h"

#include <algorithm>
#include <mutex>

#include "base/ir/operator_table.h"
#include "plugins/opencl/driver/context.h"
#include "plugins/opencl/driver/stream.h"
#include "plugins/opencl/library/extension.h"
#include "plugins/opencl/library/kernel_library.h"
#include "plugins/opencl/plan/compiled_graph.h"
#include "plugins/opencl/plan/constants.h"
#include "plugins/opencl/plan/execution.h"
#include "plugins/opencl/plan/variants.h"
#include "plugins/opencl/self_check/probes.h"
#include "plugins/opencl/self_check/self_check.h"
#include "plugins/opencl/steps/footprint.h"
#include "plugins/opencl/steps/lower.h"
#include "plugins/opencl/tuning/tuner.h"

namespace quern::opencl {
namespace {

class KernelPlan final : public Plan {
 public:
  KernelPlan(const Context& context, Executions& executions, CompiledGraph compiled)
      : context_(context), executions_(executions), compiled_(std::move(compiled)) {
    scratchpad_blocks = compiled_.blocks;
    step_infos = compiled_.steps;
  }

  StatusOr<std::unique_ptr<Execution>> CreateExecution(Stream* stream) const override {
    return KernelExecution::Create(context_, compiled_, static_cast<QueueStream&>(*stream),
                                   executions_);
  }

 private:
  const Context& context_;
  Executions& executions_;
  const CompiledGraph compiled_;
};

class OpenClBackend final : public DeviceBackend {
 public:
  explicit OpenClBackend(std::unique_ptr<Context> context) : context_(std::move(context)) {}

  Status Start() {
    const Settings& settings = context_->settings();
    target_.capabilities = context_->capabilities();
    target_.precision = static_cast<Precision>(
        std::ranges::find(kPrecisionNames, settings.precision) - kPrecisionNames.begin());
    target_.winograd = settings.winograd;
    target_.half_sums = settings.half_sums;
    target_.is_custom = [this](const Node& node) { return library_.HasOperator(node.op); };
    QUERN_TRY(self_check_.KnownVerdict());
    QUERN_TRY(library_.SetFolder(settings.kernel_dir));
    return tuner_.Load();
  }

  std::string DeclineReason(const Graph& graph, const Node& node) override {
    std::string reason = library_.HasOperator(node.op) ? "" : SchemaViolation(graph, node);
    if (reason.empty()) reason = opencl::DeclineReason(graph, node, ProbedTarget());
    return reason.empty() ? FootprintDeclineReason(graph, node, ProbedTarget()) : reason;
  }

  StatusOr<std::unique_ptr<Plan>> Compile(const Graph& graph) override {
    Target target = ProbedTarget();
    target.custom = [&](const Node& node, auto inputs, auto outputs) {
      return library_.LaunchFor(graph, node, inputs, outputs);
    };
    const auto winners = [&](const std::vector<Step>& steps) { return tuner_.WinnersFor(steps); };
    QUERN_ASSIGN(const auto steps, BuildSteps(*context_, programs_, graph, target, winners));
    QUERN_TRY(self_check_.VerdictFor(steps, ProbedTarget()));
    QUERN_ASSIGN(CompiledGraph compiled, MakeCompiledGraph(*context_, constants_, graph, steps));
    return std::make_unique<KernelPlan>(*context_, executions_, std::move(compiled));
  }

  const void* Extension(std::string_view name) override {
    return name == QUERN_OPENCL_EXTENSION ? static_cast<quern_opencl*>(&extension_) : nullptr;
  }

  StatusOr<std::unique_ptr<Stream>> CreateStream() override {
    QUERN_ASSIGN(Queue queue, context_->QueueForRuns());
    return std::make_unique<QueueStream>(*context_, std::move(queue));
  }

  StatusOr<void*> Allocate(size_t size) override {
    QUERN_ASSIGN(Buffer buffer, context_->NewBuffer(size));
    return buffer.release();
  }

  StatusOr<void*> Wrap(void* native, size_t size) override {
    auto* memory = static_cast<cl_mem>(native);
    const auto get_info = Driver::Behind(memory)->clGetMemObjectInfo;  // It may be another's.
    QUERN_ASSIGN(cl_context owner, Query<cl_context>(get_info, memory, CL_MEM_CONTEXT));
    QUERN_ASSIGN(const auto type, Query<cl_mem_object_type>(get_info, memory, CL_MEM_TYPE));
    QUERN_ASSIGN(const size_t capacity, Query<size_t>(get_info, memory, CL_MEM_SIZE));
    if (owner != context_->get() || type != CL_MEM_OBJECT_BUFFER) {
      return Error(QUERN_INVALID_ARGUMENT, "the cl_mem is not a buffer of the engine's context");
    }
    if (capacity < size) {
      return Error(QUERN_INVALID_ARGUMENT, "the cl_mem has ", capacity, " bytes, not ", size);
    }
    return Buffer::Retain(context_->cl(), memory).release();
  }

  void Release(void* memory) override {
    executions_.Unbind(static_cast<cl_mem>(memory));
    context_->cl().clReleaseMemObject(static_cast<cl_mem>(memory));
  }

 private:
  // The probes are builds, so they wait until the application has had the time to load binaries.
  const Target& ProbedTarget() {
    std::call_once(probed_,
                   [this] { target_.capabilities = ProbedCapabilities(*context_, programs_); });
    return target_;
  }

  const std::unique_ptr<Context> context_;
  ProgramCache programs_{*context_};
  SelfCheck self_check_{*context_, programs_};
  Constants constants_{*context_};
  Tuner tuner_{*context_, programs_, constants_};
  KernelLibrary library_{*context_, programs_};
  OpenClExtension extension_{library_};
  Executions executions_;
  Target target_;
  std::once_flag probed_;
};

StatusOr<std::vector<Device>> DevicesOf(const Platform& platform, Host host) {
  QUERN_ASSIGN(std::vector<Device> devices, CallersDevices(host));
  if (devices.empty()) return platform.find_devices(host);
  if (platform.owns(devices[0].platform_name)) return devices;
  return Error(QUERN_UNAVAILABLE, "the caller's OpenCL objects are of the platform \"",
               devices[0].platform_name, "\", which belongs to another target");
}

quern_device_kind KindOf(cl_device_type type) {
  if ((type & CL_DEVICE_TYPE_CPU) != 0) return QUERN_DEVICE_CPU;  // Simulators claim every type.
  return (type & CL_DEVICE_TYPE_GPU) != 0 ? QUERN_DEVICE_GPU : QUERN_DEVICE_ACCELERATOR;
}

}  // namespace

StatusOr<std::vector<DeviceInfo>> ListDevices(const Platform& platform, Host host) {
  QUERN_ASSIGN(const std::vector<Device> devices, DevicesOf(platform, host));
  std::vector<DeviceInfo> infos;
  infos.reserve(devices.size());
  for (const Device& device : devices) {
    infos.push_back({device.name, device.platform_name, device.driver_version, KindOf(device.type),
                     platform.translated, device.memory_bytes});
  }
  return infos;
}

StatusOr<std::unique_ptr<Backend>> OpenBackend(const Platform& platform, Host host, size_t device) {
  QUERN_ASSIGN(std::vector<Device> devices, DevicesOf(platform, host));
  if (device >= devices.size()) return Error(QUERN_UNAVAILABLE, "device ", device, " has gone");
  platform.amend(devices[device]);
  QUERN_ASSIGN(std::unique_ptr<Context> context, Context::Open(host, std::move(devices[device])));
  auto backend = std::make_unique<OpenClBackend>(std::move(context));
  QUERN_TRY(backend->Start());
  return backend;
}

}  // namespace quern::opencl
