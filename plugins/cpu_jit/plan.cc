#include "plugins/cpu_jit/plan.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "base/scratchpad.h"
#include "plugins/cpu_jit/chains.h"
#include "plugins/cpu_jit/denormals.h"
#include "plugins/cpu_jit/dispatch.h"
#include "plugins/cpu_jit/options.h"

namespace quern::cpu_jit {
namespace {

struct PlannedStep {
  StepPtr step;
  Requirements requirements;
  PieceId workspace = 0;
  bool skipped = false;  // By the option "single_kernel".
};

struct CpuPlan : Plan {
  explicit CpuPlan(Host host) : host(host) {}

  StatusOr<std::unique_ptr<Execution>> CreateExecution(Stream* stream) const override;

  Host host;
  std::vector<PlannedStep> steps;
  size_t value_count = 0;
  std::vector<ValueId> inputs, outputs;
  std::map<ValueId, PieceId> pieces;  // Of the values between steps.
  ScratchpadLayout layout;
};

class CpuExecution : public Execution {
 public:
  explicit CpuExecution(const CpuPlan& plan)
      : plan_(plan),
        context_(plan.host, plan.value_count),
        times_(Options(plan.host).Bool("profile") ? plan.steps.size() : 0) {}

  Status Run(const quern_run_args& args) override {
    const ScratchpadGrantor grantor(plan_.layout, args.scratchpad);
    for (size_t i = 0; const ValueId value : plan_.inputs)
      context_.Bind(value, HostAddress(args.inputs[i++]));
    for (size_t i = 0; const ValueId value : plan_.outputs)
      context_.Bind(value, HostAddress(args.outputs[i++]));
    for (const auto& [value, piece] : plan_.pieces)
      context_.Bind(value, HostAddress(grantor.Get(piece)));

    const os::ScopedFloatMode flushing(os::Denormals::kFlushResults);
    const double start = times_.empty() ? 0 : Microseconds();
    for (size_t index = 0; index < plan_.steps.size(); ++index) {
      const PlannedStep& planned = plan_.steps[index];
      if (planned.skipped) continue;
      const bool keeps = planned.requirements.keeps_denormals;
      const auto denormals = keeps ? os::Denormals::kKeep : os::Denormals::kFlushResults;
      std::optional<os::ScopedFloatMode> keeping;
      if (keeps) keeping.emplace(denormals);
      context_.BeginStep(HostAddress(grantor.Get(planned.workspace)),
                         planned.requirements.workspace, denormals, args);
      if (!times_.empty()) times_[index].start_us = Microseconds() - start;
      QUERN_TRY(planned.step->Run(context_));
      if (IsCancelled(args)) return Error(QUERN_CANCELLED, "the run was cancelled");
      if (!times_.empty())
        times_[index].duration_us = Microseconds() - start - times_[index].start_us;
    }
    return OkStatus();
  }

  StepTime TimeOf(size_t step) override { return step < times_.size() ? times_[step] : StepTime{}; }

 private:
  static double Microseconds() {
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double, std::micro>(now).count();
  }

  const CpuPlan& plan_;
  RunContext context_;
  std::vector<StepTime> times_;
};

StatusOr<std::unique_ptr<Execution>> CpuPlan::CreateExecution(Stream* /*stream*/) const {
  return std::make_unique<CpuExecution>(*this);
}

// Packing weights takes most of the time, so threads make steps side by side.
Status MakeSteps(const Graph& graph, const std::vector<Chain>& chains, DeviceContext& device,
                 CpuPlan& plan) {
  plan.steps.resize(chains.size());
  const std::vector<bool> keeps_denormals = FindNodesThatKeepDenormals(graph);
  std::atomic<size_t> next = 0;
  return device.host.TryParallelFor(device.host.threads(), [&](size_t /*thread*/) {
    // The last layers have the most weights. Taking them first evens out the threads' work, and
    // has their temporary copies gone before memory is fullest.
    for (size_t done = 0; (done = next++) < chains.size();) {
      const size_t index = chains.size() - 1 - done;
      QUERN_TRY(device.host.Progress("compiling", done, chains.size()));
      Planner planner(graph, device);
      for (const Group& group : chains[index].groups) {
        for (const int32_t node : group.nodes) {
          planner.requirements.keeps_denormals |= keeps_denormals[node];
        }
      }
      plan.steps[index].step = chains[index].make(planner, chains[index].groups);
      QUERN_TRY(InContext(planner.requirements.status,
                          graph.nodes[chains[index].groups[0].nodes[0]].name));
      plan.steps[index].requirements = std::move(planner.requirements);
    }
    return OkStatus();
  });
}

Status ArrangeMemory(const Graph& graph, CpuPlan& plan) {
  std::set<ValueId> callers(graph.inputs.begin(), graph.inputs.end());
  callers.insert(graph.outputs.begin(), graph.outputs.end());

  ScratchpadRegistry registry;
  for (int index = 0; PlannedStep& planned : plan.steps) {
    for (const ValueId value : planned.requirements.values) {
      if (callers.contains(value)) continue;
      const auto [entry, is_new] = plan.pieces.try_emplace(value);
      if (is_new)
        entry->second = registry.Book(graph.values[value].name, graph.type(value).bytes(), index);
      registry.Use(entry->second, index);
    }
    const Workspace& sizes = planned.requirements.workspace;
    planned.workspace =
        registry.Book("workspace", sizes.shared + plan.host.threads() * sizes.per_thread, index++);
  }
  QUERN_ASSIGN(plan.layout, registry.Arrange({.pool = Options(plan.host).Bool("memory_pool")}));
  plan.scratchpad_blocks = plan.layout.blocks;
  return OkStatus();
}

void Describe(const Graph& graph, const std::vector<Chain>& chains, Isa isa, CpuPlan& plan) {
  const std::string_view only = Options(plan.host).Text("single_kernel");
  for (size_t index = 0; index < chains.size(); ++index) {
    const std::string& kernel = plan.steps[index].requirements.implementation;
    StepInfo& info = plan.step_infos.emplace_back();
    info.implementation = kernel.empty() ? "copy" : absl::StrCat("jit:", IsaName(isa), ":", kernel);
    for (const Group& group : chains[index].groups) {
      info.nodes.insert(info.nodes.end(), group.nodes.begin(), group.nodes.end());
    }
    const auto is_named = [&](int32_t node) { return graph.nodes[node].name == only; };
    plan.steps[index].skipped = !only.empty() && std::ranges::none_of(info.nodes, is_named);
  }
}

}  // namespace

StatusOr<std::unique_ptr<Plan>> CompilePlan(const Graph& graph, DeviceContext& device) {
  QUERN_ASSIGN(const std::vector<Group> groups, FormGroups(graph));
  const std::vector<Chain> chains = FormChains(graph, groups, device.machine);

  auto plan = std::make_unique<CpuPlan>(device.host);
  plan->value_count = graph.values.size();
  plan->inputs = graph.inputs;
  plan->outputs = graph.outputs;
  QUERN_TRY(MakeSteps(graph, chains, device, *plan));
  QUERN_TRY(ArrangeMemory(graph, *plan));
  Describe(graph, chains, device.machine.isa, *plan);
  return plan;
}

}  // namespace quern::cpu_jit
