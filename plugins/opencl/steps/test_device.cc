#include "plugins/opencl/steps/test_device.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <variant>

#include "plugins/opencl/cache/program_cache.h"
#include "plugins/opencl/cache/retarget.h"
#include "plugins/opencl/kernels/sources.h"
#include "plugins/opencl/steps/lower.h"

namespace quern::opencl {

StatusOr<TestDevice> TestDevice::Open() {
  QUERN_ASSIGN(const auto driver, Driver::OpenLoader());
  const DeviceSearch search = FindDevices(driver, [](std::string_view) { return true; });
  if (search.devices.empty()) return Error(QUERN_UNAVAILABLE, "there is no OpenCL device");
  TestDevice opened;
  const auto gpu =
      std::ranges::find(search.devices, cl_device_type{CL_DEVICE_TYPE_GPU}, &Device::type);
  const Device& device = opened.device_ = gpu != search.devices.end() ? *gpu : search.devices[0];
  QUERN_ASSIGN(opened.context_, Create(*driver, "create a context", driver->clCreateContext,
                                       nullptr, 1, &device.id, nullptr, nullptr));
  QUERN_ASSIGN(opened.queue_, Create(*driver, "create a queue", driver->clCreateCommandQueue,
                                     opened.context_.get(), device.id, 0));
  return opened;
}

Status TestDevice::Build(cl_program program, const std::string& options) const {
  const Driver& cl = *device_.driver;
  if (cl.clBuildProgram(program, 1, &device_.id, options.c_str(), nullptr, nullptr) == 0) {
    return OkStatus();
  }
  QUERN_ASSIGN(const std::string log,
               QueryString(cl.clGetProgramBuildInfo, program, device_.id, CL_PROGRAM_BUILD_LOG));
  return Error(QUERN_INTERNAL, options, ": ", log);
}

StatusOr<cl_program> TestDevice::ProgramFor(const KernelSpec& spec) {
  const Driver& cl = *device_.driver;
  QUERN_ASSIGN(const std::string source, ComposeSource(spec));
  const std::string options = spec.options.ToString() + (capabilities().gpu ? "" : " -DKEEP_LOOPS");
  Handle<cl_program>& kept = programs_[options + source];
  if (kept) return kept.get();

  const char* text = source.c_str();
  QUERN_ASSIGN(auto program, Create(cl, "create a program", cl.clCreateProgramWithSource,
                                    context_.get(), 1, &text, nullptr));
  QUERN_TRY(InContext(Build(program.get(), options), spec.file));
  if (spec.sm_90a) {
    QUERN_ASSIGN(const std::string binary, BinaryOf(device_, program));
    QUERN_ASSIGN(const std::string retargeted, RetargetToSm90a(binary));
    const size_t size = retargeted.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(retargeted.data());
    QUERN_ASSIGN(program, Create(cl, "load a binary", cl.clCreateProgramWithBinary, context_.get(),
                                 1, &device_.id, &size, &bytes, nullptr));
    QUERN_TRY(InContext(Build(program.get(), options), spec.file));
  }
  kept = std::move(program);
  return kept.get();
}

StatusOr<Handle<cl_mem>> TestDevice::NewBuffer(
    const Storage& storage, size_t size, const std::vector<std::vector<float>>& inputs) const {
  using enum Storage::Kind;
  const bool garbage = storage.kind == kTemporary || storage.kind == kOutput;
  std::vector<std::byte> bytes(std::max<size_t>(size, 1), garbage ? std::byte{0xff} : std::byte{0});
  if (storage.kind == kConstant) QUERN_TRY(storage.fill(bytes));
  if (storage.kind == kInput) std::memcpy(bytes.data(), inputs[storage.index].data(), size);
  return Create(*device_.driver, "create a buffer", device_.driver->clCreateBuffer, context_.get(),
                CL_MEM_COPY_HOST_PTR, bytes.size(), bytes.data());
}

StatusOr<std::vector<float>> TestDevice::Run(const std::vector<Launch>& launches,
                                             const std::vector<std::vector<float>>& inputs,
                                             Variables variables) {
  const Driver& cl = *device_.driver;
  std::map<StorageRef, Handle<cl_mem>> buffers;
  for (const Launch& launch : launches) {
    QUERN_ASSIGN(cl_program program, ProgramFor(launch.kernel));
    QUERN_ASSIGN(const auto kernel, Create(cl, "create a kernel", cl.clCreateKernel, program,
                                           launch.kernel.entry.c_str()));
    for (cl_uint i = 0; i < launch.arguments.size(); ++i) {
      const Argument& argument = launch.arguments[i];
      if (const auto* given = std::get_if<ByValue>(&argument)) {
        ByValue value = *given;
        value.Update(variables);
        QUERN_TRY(Check(cl.clSetKernelArg(kernel.get(), i, value.bytes.size(), value.bytes.data()),
                        "set a value"));
        continue;
      }
      const auto* read = std::get_if<Reads>(&argument);
      const StorageRef& storage = read ? read->storage : std::get<Writes>(argument).storage;
      if (!buffers[storage]) {
        QUERN_ASSIGN(buffers[storage], NewBuffer(*storage, storage->bytes.At(variables), inputs));
      }
      cl_mem memory = buffers[storage].get();
      QUERN_TRY(Check(cl.clSetKernelArg(kernel.get(), i, sizeof(cl_mem), &memory), "set a buffer"));
    }
    const size_t items = RoundUp(launch.global[0].At(variables), launch.local[0]);
    QUERN_TRY(Check(cl.clEnqueueNDRangeKernel(queue_.get(), kernel.get(), 1, nullptr, &items,
                                              launch.local.data(), 0, nullptr, nullptr),
                    "launch " + launch.kernel.entry));
  }

  for (const auto& [storage, buffer] : buffers) {
    if (storage->kind != Storage::Kind::kOutput || storage->index != 0) continue;
    const size_t bytes = storage->bytes.At(variables);
    std::vector<float> output(bytes / sizeof(float));
    QUERN_TRY(Check(cl.clEnqueueReadBuffer(queue_.get(), buffer.get(), CL_TRUE, 0, bytes,
                                           output.data(), 0, nullptr, nullptr),
                    "read the output"));
    return output;
  }
  return Error(QUERN_INTERNAL, "no launch writes the output");
}

TestDevice& TheDevice() {
  static auto* const device = new TestDevice(TestDevice::Open().value());
  return *device;
}

Target GpuTarget(Precision precision, bool matrix_instructions) {
  Target target = {.capabilities = TheDevice().capabilities(), .precision = precision};
  Capabilities& device = target.capabilities;
  device.gpu = true;
  device.maker = Maker::kOther;
  device.compute_units = 16;
  device.local_memory_bytes = std::min<size_t>(device.local_memory_bytes, 48 << 10);
  device.matrix_instructions = matrix_instructions;
  if (device.ptx_architecture > 0 && !TheDevice().Builds(MatrixProbe()))
    device.ptx_architecture = 0;
  device.warpgroup_instructions = matrix_instructions && device.ptx_architecture == 90;
  return target;
}

}  // namespace quern::opencl
