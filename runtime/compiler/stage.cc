#include "runtime/compiler/stage.h"

#include <utility>

#include "base/ir/graph_abi.h"
#include "quern/ops.h"
#include "runtime/cancellation.h"

namespace quern {
namespace {

int64_t NextSerial() {
  static std::atomic<int64_t> serial = 0;
  return ++serial;
}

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
  const ExportedGraph graph(part.graph, plugin.takes_extents());
  const Status status = FromError(plugin.compile(part.device->backend(), graph.get(), &plan));
  if (!status.ok()) return InContext(status, "compiling for " + part.device->candidate().Text());
  PluginObject owner(plan, plugin.release_plan);

  size_t block_count = 0;
  const bool varies = graph.get()->variation_count > 0;
  const size_t* blocks = varies ? nullptr : plugin.scratchpad(plan, &block_count);
  return CompiledPartition{.device = part.device,
                           .plan = std::move(owner),
                           .inputs = part.inputs,
                           .outputs = part.outputs,
                           .varies = varies,
                           .scratchpad = {blocks, blocks + block_count},
                           .steps = ReportSteps(part, plan)};
}

}  // namespace

Stage::Stage(Domain domain) : serial(NextSerial()), domain(std::move(domain)) {}

bool Stage::Serves(std::span<const int64_t> numbers, Symbols::Values& values) const {
  return domain.Check(numbers, values) == nullptr && CheckPlans(values) == nullptr;
}

const char* Stage::CheckPlans(const Symbols::Values& values) const {
  for (const CompiledPartition& partition : partitions) {
    if (!partition.varies) continue;
    const Plugin& plugin = partition.device->plugin();
    if (const char* node = plugin.check_extents(partition.plan.get(), values.data())) return node;
  }
  return nullptr;
}

Status CompileStage(Specialised specialised, const std::shared_ptr<const Device>& target,
                    const Fallbacks& fallbacks, Stage& stage) {
  Graph& graph = specialised.graph;
  ComputeEachOutput(graph);

  stage.wiring = std::move(specialised.wiring);
  stage.inputs = graph.inputs;
  for (const Value& value : graph.values) {
    stage.value_bytes.push_back(value.type.bytes());
    if (value.constant) stage.constants.emplace_back(value.constant->id(), value.constant->size());
  }
  for (const ValueId output : graph.outputs) {
    const ConstantPtr& constant = graph.constant(output);
    stage.outputs.push_back({output, graph.type(output), constant != nullptr, {}});
    if (constant == nullptr) continue;
    QUERN_ASSIGN(stage.outputs.back().constant, constant->ReadAs<std::byte>());
  }

  QUERN_ASSIGN(const std::vector<Partition> parts, PartitionGraph(graph, target, fallbacks));
  for (const Partition& part : parts) {
    QUERN_TRY(CheckCancelled());
    QUERN_TRY(target->host().Progress("compiling", stage.partitions.size(), parts.size()));
    QUERN_ASSIGN(CompiledPartition partition, Compile(part));
    stage.partitions.push_back(std::move(partition));
  }
  if (!parts.empty()) QUERN_TRY(target->host().Progress("compiling", parts.size(), parts.size()));
  stage.domain.Seal();
  return OkStatus();
}

}  // namespace quern
