#include "runtime/compiler/stage.h"

#include <utility>

#include "base/ir/graph_abi.h"
#include "quern/ops.h"
#include "runtime/cancellation.h"

namespace quern {
namespace {

// An output that is an input, or another output, gets a node that copies it.
void ComputeEachOutput(Graph& graph) {
  std::vector<bool> taken(graph.values.size());
  for (const ValueId input : graph.inputs) taken[input] = true;
  for (ValueId& output : graph.outputs) {
    if (graph.constant(output) != nullptr) continue;
    if (!taken[output]) {
      taken[output] = true;
      continue;
    }
    const Value value = graph.values[output];
    const ValueId copy = graph.AddValue(value);
    graph.nodes.push_back({QUERN_OP_RESHAPE, value.name, {output}, {copy}, {}});
    output = copy;
  }
}

StatusOr<CompiledPartition> Compile(const Partition& part) {
  const Plugin& plugin = part.device->plugin();
  void* plan = nullptr;
  const Status status =
      FromError(plugin.compile(part.device->backend(), ExportedGraph(part.graph).get(), &plan));
  if (!status.ok()) return InContext(status, "compiling for " + part.device->candidate().Text());
  PluginObject owner(plan, plugin.release_plan);

  size_t block_count = 0;
  const size_t* blocks = plugin.scratchpad(plan, &block_count);
  return CompiledPartition{.device = part.device,
                           .plan = std::move(owner),
                           .inputs = part.inputs,
                           .outputs = part.outputs,
                           .scratchpad = {blocks, blocks + block_count},
                           .steps = ReportSteps(part, plan)};
}

}  // namespace

StatusOr<std::shared_ptr<const Stage>> CompileStage(Specialised specialised,
                                                    const std::shared_ptr<const Device>& target,
                                                    const Fallbacks& fallbacks) {
  Graph& graph = specialised.graph;
  ComputeEachOutput(graph);

  auto stage = std::make_shared<Stage>();
  stage->wiring = std::move(specialised.wiring);
  stage->inputs = graph.inputs;
  for (const Value& value : graph.values) stage->value_bytes.push_back(value.type.bytes());
  for (const ValueId output : graph.outputs) {
    const ConstantPtr& constant = graph.constant(output);
    stage->outputs.push_back({output, graph.type(output), constant != nullptr, {}});
    if (constant == nullptr) continue;
    QUERN_ASSIGN(stage->outputs.back().constant, constant->ReadAs<std::byte>());
  }

  QUERN_ASSIGN(const std::vector<Partition> parts, PartitionGraph(graph, target, fallbacks));
  for (const Partition& part : parts) {
    QUERN_TRY(CheckCancelled());
    QUERN_TRY(target->host().Progress("compiling", stage->partitions.size(), parts.size()));
    QUERN_ASSIGN(CompiledPartition partition, Compile(part));
    stage->partitions.push_back(std::move(partition));
  }
  if (!parts.empty()) QUERN_TRY(target->host().Progress("compiling", parts.size(), parts.size()));
  return std::shared_ptr<const Stage>(std::move(stage));
}

}  // namespace quern
