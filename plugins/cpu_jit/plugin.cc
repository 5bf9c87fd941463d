// The plugin's entry point, and its one device.

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "base/backend.h"
#include "base/os/process.h"
#include "plugins/cpu_jit/backend.h"
#include "plugins/cpu_jit/jit/machine.h"
#include "plugins/cpu_jit/options.h"

namespace quern::cpu_jit {
namespace {

StatusOr<Machine> MachineFor(Host host) {
  constexpr char kVariable[] = "QUERN_MAX_CPU_ISA";
  const std::string environment = os::Environment(kVariable);
  return DetectMachine(std::array{IsaLimit{kVariable, environment},
                                  IsaLimit{"max_cpu_isa", Options(host).Text("max_cpu_isa")}});
}

StatusOr<std::vector<DeviceInfo>> ListDevices(Host host) {
  QUERN_ASSIGN(const Machine machine, MachineFor(host));
  return std::vector<DeviceInfo>{{ProcessorName(), "cpu_jit", IsaName(machine.isa)}};
}

StatusOr<std::unique_ptr<Backend>> Open(Host host, size_t /*device*/) {
  QUERN_ASSIGN(const Machine machine, MachineFor(host));
  return std::make_unique<CpuBackend>(host, machine);
}

}  // namespace
}  // namespace quern::cpu_jit

const quern_plugin* quern_plugin_get(uint32_t /*abi_major*/, uint32_t /*abi_minor*/) {
  using namespace quern::cpu_jit;  // NOLINT(google-build-using-namespace)
  static const quern_plugin kTable = quern::MakePluginTable<ListDevices, Open>(
      "cpu", QUERN_PLUGIN_ON_HOST | QUERN_PLUGIN_TAKES_EXTENTS, Options::kNames.data());
  return &kTable;
}
