#include "plugins/cpu_jit/plan.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "base/ir/symbols.h"
#include "base/scratchpad.h"
#include "plugins/cpu_jit/chains.h"
#include "plugins/cpu_jit/denormals.h"
#include "plugins/cpu_jit/dispatch.h"
#include "plugins/cpu_jit/options.h"

namespace quern::cpu_jit {
namespace {

struct PlannedStep {
  StepPtr step;  // Sized for the graph's example, as is the workspace.
  Requirements requirements;
  Workspace workspace;
  bool varies = false;
  PieceId piece = 0;     // Of its workspace.
  bool skipped = false;  // By the option "single_kernel".
};

Workspace ResizeStep(Step& step, const Requirements& requirements, Sizing& sizing) {
  sizing.workspace = {RoundUp(sizing(requirements.shared_bytes), 64),
                      requirements.bytes_per_thread};
  step.Resize(sizing);
  return sizing.workspace;
}

struct CpuPlan : Plan {
  CpuPlan(Host host, const Machine& machine)
      : host(host), machine(machine), rules{.pool = Options(host).Bool("memory_pool")} {}

  StatusOr<std::unique_ptr<Execution>> CreateExecution(Stream* stream) const override;

  Host host;
  Machine machine;
  std::vector<PlannedStep> steps;
  size_t value_count = 0;
  std::vector<ValueId> inputs, outputs;
  std::vector<std::pair<ValueId, PieceId>> pieces;  // Of the values between steps.
  Extents piece_sizes;                              // For the workspaces, only an example.
  ScratchpadRules rules;
  ScratchpadRegistry registry;
  ScratchpadLayout layout;
};

class CpuExecution : public Execution {
 public:
  explicit CpuExecution(const CpuPlan& plan)
      : plan_(plan),
        context_(plan.host, plan.value_count),
        times_(Options(plan.host).Bool("profile") ? plan.steps.size() : 0),
        traces_(Options(plan.host).Bool("trace_tasks")),
        piece_sizes_(plan.piece_sizes.hints()),
        layout_(plan.layout) {
    for (const PlannedStep& planned : plan.steps) {
      resized_.push_back(planned.varies ? planned.step->Copy() : nullptr);
      workspaces_.push_back(planned.workspace);
    }
  }

  StatusOr<std::span<const size_t>> Resize(Variables variables) override {
    context_.SetVariables(variables);
    for (const auto& [value, piece] : plan_.pieces) {
      piece_sizes_[piece] = plan_.piece_sizes[piece].At(variables);
    }
    Sizing sizing(plan_.machine, plan_.host.threads(), variables);
    for (size_t index = 0; index < resized_.size(); ++index) {
      if (resized_[index] == nullptr) continue;
      workspaces_[index] = ResizeStep(*resized_[index], plan_.steps[index].requirements, sizing);
      per_thread_room_ = std::max(per_thread_room_, workspaces_[index].per_thread);
    }
    for (size_t index = 0; index < resized_.size(); ++index) {
      if (resized_[index] == nullptr) continue;
      piece_sizes_[plan_.steps[index].piece] =
          workspaces_[index].shared + sizing.threads * per_thread_room_;
    }
    QUERN_TRY(plan_.registry.Refit(
        plan_.rules, [&](PieceId piece) { return piece_sizes_[piece]; }, layout_));
    return layout_.blocks;
  }

  Status Run(const quern_run_args& args) override {
    const ScratchpadGrantor grantor(layout_, args.scratchpad);
    for (size_t i = 0; const ValueId value : plan_.inputs)
      context_.Bind(value, HostAddress(args.inputs[i++]));
    for (size_t i = 0; const ValueId value : plan_.outputs)
      context_.Bind(value, HostAddress(args.outputs[i++]));
    for (const auto& [value, piece] : plan_.pieces)
      context_.Bind(value, HostAddress(grantor.Get(piece)));

    const bool traces = traces_ && (args.flags & QUERN_RUN_INLINE) == 0;
    context_.SetTrace(traces ? &trace_ : nullptr);
    trace_.Begin();

    const os::ScopedFloatMode flushing(os::Denormals::kFlushResults);
    const double start = times_.empty() ? 0 : Microseconds();
    for (size_t index = 0; index < plan_.steps.size(); ++index) {
      const PlannedStep& planned = plan_.steps[index];
      if (traces) trace_.Mark(TaskTrace::kStep);
      if (planned.skipped) continue;
      const bool keeps = planned.requirements.keeps_denormals;
      const auto denormals = keeps ? os::Denormals::kKeep : os::Denormals::kFlushResults;
      std::optional<os::ScopedFloatMode> keeping;
      if (keeps) keeping.emplace(denormals);
      context_.BeginStep(HostAddress(grantor.Get(planned.piece)), workspaces_[index], denormals,
                         args);
      if (!times_.empty()) times_[index].start_us = Microseconds() - start;
      QUERN_TRY((planned.varies ? resized_[index] : planned.step)->Run(context_));
      if (IsCancelled(args)) return Error(QUERN_CANCELLED, "the run was cancelled");
      if (!times_.empty())
        times_[index].duration_us = Microseconds() - start - times_[index].start_us;
    }
    if (traces) plan_.host.Log(QUERN_LOG_DEBUG, "tasks:", trace_.Finish());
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
  bool traces_;
  TaskTrace trace_;
  std::vector<StepPtr> resized_;  // Copies of the steps that vary.
  std::vector<Workspace> workspaces_;

  // A smaller picture may have larger bands. So that it seldom needs a new layout for them, each
  // step that varies has as much room for a thread as any has needed.
  int64_t per_thread_room_ = 0;
  Shape piece_sizes_;
  ScratchpadLayout layout_;
};

StatusOr<std::unique_ptr<Execution>> CpuPlan::CreateExecution(Stream* /*stream*/) const {
  return std::make_unique<CpuExecution>(*this);
}

// The third cache is shared, so its size says little. Of an Ice Lake Xeon's, a process keeps about
// twelve times a core's second cache.
bool WeightsExceedCache(const Graph& graph, const Machine& machine) {
  int64_t bytes = 0;
  for (const Value& value : graph.values) {
    if (value.constant) bytes += static_cast<int64_t>(value.constant->size());
  }
  return bytes > 12 * machine.l2_bytes;
}

// Packing weights takes most of the time, so threads make steps side by side.
Status MakeSteps(const Graph& graph, const std::vector<Chain>& chains, DeviceContext& device,
                 CpuPlan& plan) {
  plan.steps.resize(chains.size());
  const std::vector<bool> keeps_denormals = FindNodesThatKeepDenormals(graph);
  const bool weights_exceed_cache = WeightsExceedCache(graph, device.machine);
  std::atomic<size_t> next = 0;
  return device.host.TryParallelFor(chains.size(), [&](size_t /*task*/) {
    // The last layers have the most weights. Taking them first evens out the threads' work, and
    // has their temporary copies gone before memory is fullest.
    const size_t done = next++;
    const size_t index = chains.size() - 1 - done;
    QUERN_TRY(device.host.Progress("compiling", done, chains.size()));
    Planner planner(graph, device);
    planner.weights_exceed_cache = weights_exceed_cache;
    for (const Group& group : chains[index].groups) {
      for (const int32_t node : group.nodes) {
        planner.requirements.keeps_denormals |= keeps_denormals[node];
      }
    }
    const std::string& name = graph.nodes[chains[index].groups[0].nodes[0]].name;
    const GuardScope scope(name);
    PlannedStep& planned = plan.steps[index];
    planned.step = chains[index].make(planner, chains[index].groups);
    QUERN_TRY(InContext(planner.requirements.status, name));
    planned.requirements = std::move(planner.requirements);
    Sizing example = planner.Example();
    planned.workspace = ResizeStep(*planned.step, planned.requirements, example);
    planned.varies = example.varies();
    return OkStatus();
  });
}

Status ArrangeMemory(const Graph& graph, CpuPlan& plan) {
  std::set<ValueId> callers(graph.inputs.begin(), graph.inputs.end());
  callers.insert(graph.outputs.begin(), graph.outputs.end());

  std::map<ValueId, PieceId> pieces;
  for (int index = 0; PlannedStep& planned : plan.steps) {
    const auto book = [&](const std::string& name, Extent bytes) {
      plan.piece_sizes.push_back(bytes);
      return plan.registry.Book(name, bytes.hint(), index);
    };
    for (const ValueId value : planned.requirements.values) {
      if (callers.contains(value)) continue;
      const auto [entry, is_new] = pieces.try_emplace(value);
      if (is_new) entry->second = book(graph.values[value].name, graph.type(value).bytes());
      plan.registry.Use(entry->second, index);
    }
    const auto [shared, per_thread] = planned.workspace;
    planned.piece = book("workspace", shared + plan.host.threads() * per_thread);
    ++index;
  }
  plan.pieces.assign(pieces.begin(), pieces.end());
  QUERN_ASSIGN(plan.layout, plan.registry.Arrange(plan.rules));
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

  auto plan = std::make_unique<CpuPlan>(device.host, device.machine);
  plan->value_count = graph.values.size();
  plan->inputs = graph.inputs;
  plan->outputs = graph.outputs;
  QUERN_TRY(MakeSteps(graph, chains, device, *plan));
  QUERN_TRY(ArrangeMemory(graph, *plan));
  Describe(graph, chains, device.machine.isa, *plan);
  return plan;
}

}  // namespace quern::cpu_jit
