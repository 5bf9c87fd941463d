// cpu_jit with AMX, real or the stand-in, for every layer that can use it, whatever that costs.

#include <memory>
#include <vector>

#include "base/backend.h"
#include "plugins/cpu_jit/backend.h"
#include "plugins/cpu_jit/options.h"
#include "plugins/cpu_jit/tests/amx_stand_in.h"

namespace quern::cpu_jit {
namespace {

StatusOr<std::vector<DeviceInfo>> ListDevices(Host /*host*/) {
  return std::vector<DeviceInfo>{{HasRealAmx() ? "AMX" : "a stand-in for AMX", "cpu_jit", "amx"}};
}

StatusOr<std::unique_ptr<Backend>> Open(Host host, size_t /*device*/) {
  QUERN_ASSIGN(const Machine machine, DetectMachine({}));
  return std::make_unique<CpuBackend>(host, WithAmx(machine), /*ignores_cost=*/true);
}

}  // namespace
}  // namespace quern::cpu_jit

const quern_plugin* quern_plugin_get(uint32_t /*abi_major*/, uint32_t /*abi_minor*/) {
  using namespace quern::cpu_jit;  // NOLINT(google-build-using-namespace)
  static const quern_plugin kTable = quern::MakePluginTable<ListDevices, Open>(
      "amx", QUERN_PLUGIN_ON_HOST | QUERN_PLUGIN_TAKES_EXTENTS, Options::kNames.data());
  return &kTable;
}
