// The plugin's device, once it is open.

#ifndef QUERN_PLUGINS_CPU_JIT_BACKEND_H_
#define QUERN_PLUGINS_CPU_JIT_BACKEND_H_

#include <memory>
#include <string>
#include <string_view>

#include "base/backend.h"
#include "plugins/cpu_jit/dispatch.h"
#include "plugins/cpu_jit/options.h"
#include "plugins/cpu_jit/plan.h"

namespace quern::cpu_jit {

class CpuBackend : public Backend {
 public:
  // See DeviceContext for the last.
  CpuBackend(Host host, const Machine& machine, bool ignores_cost = false)
      : device_{.host = host,
                .machine = machine,
                .winograd = Options(host).Bool("winograd"),
                .dump_folder = std::string(Options(host).Text("dump_sources")),
                .precision = PrecisionNamed(Options(host).Text("precision")),
                .ignores_cost = ignores_cost} {}

  std::string DeclineReason(const Graph& graph, const Node& node) override {
    return cpu_jit::DeclineReason(graph, node);
  }

  StatusOr<std::unique_ptr<Plan>> Compile(const Graph& graph) override {
    return CompilePlan(graph, device_);
  }

 private:
  // float16 has as many bits as tf32.
  static Precision PrecisionNamed(std::string_view name) {
    if (name == "tf32" || name == "f16") return Precision::kTf32;
    return name == "bf16" ? Precision::kBf16 : Precision::kF32;
  }

  DeviceContext device_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_BACKEND_H_
