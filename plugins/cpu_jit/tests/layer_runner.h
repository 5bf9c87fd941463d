// Compiles and runs a sample's graph with no runtime, on a chosen instruction set.

#ifndef QUERN_PLUGINS_CPU_JIT_TESTS_LAYER_RUNNER_H_
#define QUERN_PLUGINS_CPU_JIT_TESTS_LAYER_RUNNER_H_

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "base/backend.h"
#include "plugins/cpu_jit/steps/products/table.h"
#include "quern/quern.h"

namespace quern::cpu_jit {

// Each named instruction set that this processor has.
std::vector<Machine> Machines();

class LayerRunner {
 public:
  // Layers go to `kind` whatever that costs, unless the machine has an earlier one that takes them.
  // The work is divided for so many threads, but done by the caller's. Weights and scratchpads come
  // from the callbacks' allocator. The kernels are written to the folder, if there is one.
  LayerRunner(const Graph& graph, const Machine& machine, const ProductKind& kind, int threads,
              const quern_callbacks& memory, const std::string& dump_folder = "");
  LayerRunner(const LayerRunner&) = delete;
  LayerRunner& operator=(const LayerRunner&) = delete;

  // Whether the graph became one step, of that kind.
  bool uses_kind() const { return uses_kind_; }

  void Run(const void* input, void* output) const;

 private:
  struct HostWithMemory : quern_host {
    quern_callbacks memory;
  };
  static HostWithMemory MakeHost(int threads, const quern_callbacks& memory);

  HostWithMemory host_;
  DeviceContext device_;
  std::unique_ptr<Plan> plan_;
  std::unique_ptr<Execution> execution_;
  std::vector<HostMemory> blocks_;
  std::vector<quern_region> scratchpad_;
  bool uses_kind_ = false;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_TESTS_LAYER_RUNNER_H_
