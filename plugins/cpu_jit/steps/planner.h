// What a step is made with: addresses, packed weights, generated kernels and workspace.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_PLANNER_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_PLANNER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/host.h"
#include "base/ir/graph.h"
#include "base/weight_store.h"
#include "plugins/common/expression.h"
#include "plugins/cpu_jit/jit/code.h"
#include "plugins/cpu_jit/jit/machine.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"
#include "plugins/cpu_jit/steps/step.h"
#include "plugins/cpu_jit/steps/weight_arena.h"

namespace quern::cpu_jit {

// The fewest bits that the operands of a product of floats must keep: 8, 11 or 24.
enum class Precision { kBf16, kTf32, kF32 };

// What all of an engine's plans share.
struct DeviceContext {
  Host host;
  Machine machine;
  bool winograd;
  std::string dump_folder;  // Where generated code is written, if anywhere.
  Precision precision = Precision::kF32;
  bool ignores_cost = false;  // For tests: every kind of product takes all the layers that it can.
  WeightStore weights = {};
  WeightStore kernels = {};
  WeightArena arena = {};
};

template <typename Spec>
struct Kernel {
  void operator()(typename Spec::Arguments& arguments) const { entry(&arguments); }
  void operator()(typename Spec::Arguments&& arguments) const { entry(&arguments); }

  Code::Entry entry = nullptr;
};

// All that the plan has to know of a step besides how to run it.
struct Requirements {
  std::string implementation;
  std::vector<ValueId> values;  // That it reads or writes in memory.
  Extent shared_bytes;          // Of workspace, beside what Step::Resize books.
  int64_t bytes_per_thread = 0;
  bool keeps_denormals = false;  // The plan sets this, before the step is made.
  std::vector<std::shared_ptr<const void>> resources;  // Its weights and kernels.
  Status status;                                       // The first failure; the step must not run.
};

// Makes one step. After a failure its calls return null, so that making a step needs no error
// paths.
class Planner {
 public:
  using Pack = absl::FunctionRef<void(const void* constant, void* packed)>;

  Planner(const Graph& graph, DeviceContext& device) : graph(graph), device_(device) {}

  const Machine& machine() const { return device_.machine; }
  int lanes() const { return machine().lanes(); }
  bool winograd() const { return device_.winograd; }
  Precision precision() const { return device_.precision; }
  int threads() const { return device_.host.threads(); }

  // Whether to take a way of this cost, rather than the plain one.
  bool Pays(double cost, double plain_cost) const {
    return cost < plain_cost || device_.ignores_cost;
  }

  // The graph's example, for the choices that a step makes once. Nothing is booked through it.
  Sizing Example() const { return {machine(), threads()}; }

  Ref Refer(const Operand& operand);

  // A constant in another form, which `format` names in full. `pack` is given zeroed memory.
  template <typename T>
  const T* Packed(ValueId constant, std::string_view format, int64_t count, Pack pack) {
    return reinterpret_cast<const T*>(PackBytes(constant, format, count * sizeof(T), pack));
  }

  // The same where `fill` reads the constants itself, and is given memory that is not zeroed.
  std::byte* GetOrPack(ValueId constant, std::string_view format, size_t size,
                       absl::FunctionRef<Status(std::byte*)> fill);

  template <typename Spec>
  Kernel<Spec> KernelFor(const Spec& spec, const EpilogueSpec& epilogue = {}) {
    static_assert(std::has_unique_object_representations_v<Spec>, "its bytes are its key");
    return {FindKernel(Spec::kName, {reinterpret_cast<const char*>(&spec), sizeof(spec)}, epilogue,
                       [&](Assembler& assembler) { Generate(assembler, spec, epilogue); })};
  }

  // Both return where the piece starts, 64-byte aligned: the first in each thread's workspace.
  int64_t BookPerThread(int64_t bytes);
  Ref BookShared(Extent bytes);

  const Graph& graph;
  Requirements requirements;

  // Whether the caches lose the graph's weights from one run to the next.
  bool weights_exceed_cache = false;

  // If it is set, the step's epilogue widens this Range by its results.
  std::optional<Ref> range;

 private:
  std::byte* PackBytes(ValueId constant, std::string_view format, size_t size, Pack pack);
  Code::Entry FindKernel(std::string_view name, std::string_view spec, const EpilogueSpec& epilogue,
                         const std::function<void(Assembler&)>& generate);

  DeviceContext& device_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_PLANNER_H_
