// Runs steps on the first OpenCL device, in the plainest way: each storage is a buffer of exactly
// its size, so that Oclgrind sees every stray access.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_TEST_DEVICE_H_
#define QUERN_PLUGINS_OPENCL_STEPS_TEST_DEVICE_H_

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "plugins/opencl/driver/device.h"
#include "plugins/opencl/kernels/launch.h"
#include "plugins/opencl/steps/target.h"

namespace quern::opencl {

class TestDevice {
 public:
  static StatusOr<TestDevice> Open();

  const Capabilities& capabilities() const { return device_.capabilities; }
  bool Builds(const KernelSpec& spec) { return ProgramFor(spec).ok(); }

  // Returns the graph's first output. All that a launch writes starts as NaN.
  StatusOr<std::vector<float>> Run(const std::vector<Launch>& launches,
                                   const std::vector<std::vector<float>>& inputs,
                                   Variables variables = {});

 private:
  Status Build(cl_program program, const std::string& options) const;
  StatusOr<cl_program> ProgramFor(const KernelSpec& spec);
  StatusOr<Handle<cl_mem>> NewBuffer(const Storage& storage, size_t size,
                                     const std::vector<std::vector<float>>& inputs) const;

  Device device_;
  Handle<cl_context> context_;
  Handle<cl_command_queue> queue_;
  std::map<std::string, Handle<cl_program>> programs_;
};

TestDevice& TheDevice();

// That device, taken for a GPU. Where it lacks the matrix instructions, their stand-ins run.
Target GpuTarget(Precision precision, bool matrix_instructions);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_TEST_DEVICE_H_
