#include "plugins/cpu_jit/tests/layer_runner.h"

#include <array>
#include <cstdlib>
#include <iostream>
#include <string_view>

#include "absl/strings/str_split.h"
#include "plugins/cpu_jit/options.h"
#include "plugins/cpu_jit/plan.h"

namespace quern::cpu_jit {
namespace {

void Require(const Status& status) {
  if (status.ok()) return;
  std::cerr << status.message() << '\n';
  std::abort();
}

}  // namespace

std::vector<Machine> Machines() {
  static_assert(std::string_view(kOwnOptions[0].info.name) == "max_cpu_isa");
  std::vector<Machine> machines;
  for (const auto choice : absl::StrSplit(kOwnOptions[0].info.choices, '|')) {
    const std::string name(choice);
    const Machine machine = DetectMachine(std::array{IsaLimit{"the test", name}}).value();
    if (IsaName(machine.isa) == name) machines.push_back(machine);
  }
  return machines;
}

LayerRunner::HostWithMemory LayerRunner::MakeHost(int threads, const quern_callbacks& memory) {
  static constexpr auto kMemoryOf = [](const quern_host* host) {
    return static_cast<const HostWithMemory*>(host)->memory;
  };
  HostWithMemory host = {{}, memory};
  host.struct_size = sizeof(quern_host);
  host.threads = threads;
  host.option = [](const quern_host*, const char*) { return ""; };
  host.allocate = [](const quern_host* self, size_t size) {
    return kMemoryOf(self).allocate(kMemoryOf(self).context, size, 64);
  };
  host.deallocate = [](const quern_host* self, void* block, size_t size) {
    kMemoryOf(self).deallocate(kMemoryOf(self).context, block, size);
  };
  host.parallel_for = [](const quern_host*, size_t count, void (*task)(void*, size_t), void* data) {
    for (size_t index = 0; index < count; ++index) task(data, index);
  };
  host.progress = [](const quern_host*, const char*, size_t, size_t) { return 0; };
  return host;
}

LayerRunner::LayerRunner(const Graph& graph, const Machine& machine, const ProductKind& kind,
                         int threads, const quern_callbacks& memory, const std::string& dump_folder)
    : host_(MakeHost(threads, memory)),
      device_{.host = Host(&host_),
              .machine = machine,
              .winograd = false,
              .dump_folder = dump_folder,
              .precision = kind.precision,
              .ignores_cost = true} {
  StatusOr<std::unique_ptr<Plan>> plan = CompilePlan(graph, device_);
  if (absl::IsUnimplemented(plan.status())) return;  // It prefers the decomposition.
  Require(plan.status());
  plan_ = *std::move(plan);
  execution_ = plan_->CreateExecution(nullptr).value();
  for (const size_t size : plan_->scratchpad_blocks) {
    scratchpad_.push_back({blocks_.emplace_back(device_.host.Allocate(size).value()).get(), 0});
  }
  uses_kind_ = plan_->step_infos.size() == 1 &&
               plan_->step_infos[0].implementation.ends_with(absl::StrCat(":", kind.name));
}

void LayerRunner::Run(const void* input, void* output) const {
  const quern_region in = {const_cast<void*>(input), 0}, out = {output, 0};
  Require(execution_->Run({sizeof(quern_run_args), &in, &out, scratchpad_.data(), 0, nullptr}));
}

}  // namespace quern::cpu_jit
