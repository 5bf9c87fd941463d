#include "runtime/compiler/partition.h"

#include <algorithm>
#include <new>
#include <queue>
#include <unordered_map>
#include <utility>

#include "base/ir/graph_abi.h"
#include "quern/ops.h"
#include "runtime/cancellation.h"

namespace quern {
namespace {

using DeclineReasons = std::vector<std::string>;  // For each node; empty if the backend takes it.

StatusOr<DeclineReasons> Review(const Device& device, const Graph& reviewed) {
  const ExportedGraph graph(reviewed, device.plugin().takes_extents());
  struct Verdict {
    DeclineReasons decline_reasons;
    bool out_of_memory = false;
  } verdict = {DeclineReasons(graph.get()->node_count)};
  const auto decline = [](void* context, size_t node, const char* reason) {
    auto& [decline_reasons, out_of_memory] = *static_cast<Verdict*>(context);
    try {
      if (node >= decline_reasons.size()) return;
      decline_reasons[node] = reason != nullptr && *reason != '\0' ? reason : "it gave no reason";
    } catch (const std::bad_alloc&) {
      out_of_memory = true;
    }
  };
  QUERN_TRY(FromError(device.plugin().review(device.backend(), graph.get(), decline, &verdict)));
  if (verdict.out_of_memory) throw std::bad_alloc();
  return std::move(verdict.decline_reasons);
}

// Such as: 2 nodes: "a" (Det): unknown operator; "b" ...
std::string ListDeclined(const Graph& graph, const DeclineReasons& decline_reasons,
                         const std::vector<int>& declined) {
  constexpr size_t kMostListed = 8;
  std::string text = absl::StrCat(declined.size(), declined.size() == 1 ? " node" : " nodes");
  for (size_t i = 0; i < std::min(declined.size(), kMostListed); ++i) {
    const Node& node = graph.nodes[declined[i]];
    absl::StrAppend(&text, i == 0 ? ": \"" : "; \"", node.name, "\" (", node.op,
                    "): ", decline_reasons[declined[i]]);
  }
  return declined.size() > kMostListed ? text + "; and more" : text;
}

class Partitioner {
 public:
  explicit Partitioner(const Graph& graph)
      : graph_(graph), uses_(graph), owners_(graph.nodes.size()), part_of_(graph.nodes.size()) {}

  Status Assign(const std::shared_ptr<const Device>& target, const Fallbacks& fallbacks);
  std::vector<Partition> Cut();

 private:
  void KeepReshapesWithProducers();
  std::vector<std::vector<int>> Schedule();
  Partition Extract(const std::vector<int>& nodes) const;

  const Graph& graph_;
  const Uses uses_;
  std::vector<std::shared_ptr<const Device>> devices_;
  std::vector<DeclineReasons> decline_reasons_;  // By device, as far as they were asked.
  std::vector<size_t> owners_, part_of_;         // By node.
};

Status Partitioner::Assign(const std::shared_ptr<const Device>& target,
                           const Fallbacks& fallbacks) {
  devices_ = {target};
  for (size_t rank = 0;; ++rank) {
    QUERN_TRY(CheckCancelled());
    QUERN_ASSIGN(decline_reasons_.emplace_back(), Review(*devices_[rank], graph_));
    std::vector<int> declined;
    for (size_t node = 0; node < owners_.size(); ++node) {
      if (owners_[node] != rank || decline_reasons_[rank][node].empty()) continue;
      ++owners_[node];
      declined.push_back(node);
    }
    if (declined.empty()) break;

    if (rank == 0) std::ranges::copy(fallbacks(), std::back_inserter(devices_));
    const std::string refusal =
        absl::StrCat("target \"", devices_[rank]->info().target, "\" declines ",
                     ListDeclined(graph_, decline_reasons_[rank], declined));
    if (rank + 1 == devices_.size()) {
      return Error(QUERN_UNSUPPORTED, rank == 0 ? "there is no fallback, and " : "", refusal);
    }
    target->host().Log(QUERN_LOG_INFO, "falling back to \"", devices_[rank + 1]->info().target,
                       "\", as ", refusal);
  }
  KeepReshapesWithProducers();
  return OkStatus();
}

// A reshape is free where its input lies, and not worth a trip to the device and back.
void Partitioner::KeepReshapesWithProducers() {
  for (size_t node = 0; node < owners_.size(); ++node) {
    if (graph_.nodes[node].op != QUERN_OP_RESHAPE) continue;
    const int producer = uses_.producer[graph_.nodes[node].inputs[0]];
    if (producer < 0 || owners_[producer] <= owners_[node]) continue;
    if (!decline_reasons_[owners_[producer]][node].empty()) continue;
    owners_[node] = owners_[producer];
    decline_reasons_[0][node] = decline_reasons_[0][producer];
  }
}

// Backends take turns, and each runs all that it can. The target comes last, so that it finds the
// most ready.
std::vector<std::vector<int>> Partitioner::Schedule() {
  std::vector<int> awaited(owners_.size());
  for (const Node& node : graph_.nodes) {
    for (const ValueId output : node.outputs) {
      if (output == kNoValue) continue;
      for (const int reader : uses_.readers[output]) ++awaited[reader];
    }
  }
  std::vector<std::priority_queue<int, std::vector<int>, std::greater<>>> ready(devices_.size());
  for (size_t node = 0; node < owners_.size(); ++node) {
    if (awaited[node] == 0) ready[owners_[node]].push(node);
  }

  std::vector<std::vector<int>> parts;
  size_t turn = 0;
  for (size_t left = owners_.size(); left > 0;) {
    turn = (turn + devices_.size() - 1) % devices_.size();
    if (!ready[turn].empty()) parts.emplace_back();
    for (; !ready[turn].empty(); --left) {
      const int node = ready[turn].top();
      ready[turn].pop();
      parts.back().push_back(node);
      part_of_[node] = parts.size() - 1;
      for (const ValueId output : graph_.nodes[node].outputs) {
        if (output == kNoValue) continue;
        for (const int reader : uses_.readers[output]) {
          if (--awaited[reader] == 0) ready[owners_[reader]].push(reader);
        }
      }
    }
  }
  return parts;
}

Partition Partitioner::Extract(const std::vector<int>& nodes) const {
  Partition part;
  part.device = devices_[owners_[nodes[0]]];
  const auto is_outside = [&](int node) { return part_of_[node] != part_of_[nodes[0]]; };
  std::unordered_map<ValueId, ValueId> renumbered = {{kNoValue, kNoValue}};
  for (const int index : nodes) {
    Node node = graph_.nodes[index];
    for (ValueId& input : node.inputs) {
      const auto [entry, is_new] = renumbered.try_emplace(input);
      if (is_new) entry->second = part.graph.AddValue(graph_.values[input]);
      if (is_new && graph_.constant(input) == nullptr) {
        part.inputs.push_back(input);
        part.graph.inputs.push_back(entry->second);
      }
      input = entry->second;
    }
    for (ValueId& output : node.outputs) {
      if (output == kNoValue) continue;
      const ValueId own = renumbered[output] = part.graph.AddValue(graph_.values[output]);
      if (uses_.is_output[output] || std::ranges::any_of(uses_.readers[output], is_outside)) {
        part.outputs.push_back(output);
        part.graph.outputs.push_back(own);
      }
      output = own;
    }
    part.graph.nodes.push_back(std::move(node));
    part.decline_reasons.push_back(decline_reasons_[0][index]);
  }
  return part;
}

std::vector<Partition> Partitioner::Cut() {
  std::vector<Partition> parts;
  for (const std::vector<int>& nodes : Schedule()) parts.push_back(Extract(nodes));
  return parts;
}

}  // namespace

StatusOr<bool> TakesAll(const Device& device, const Graph& graph) {
  QUERN_ASSIGN(const DeclineReasons reasons, Review(device, graph));
  return std::ranges::all_of(reasons, &std::string::empty);
}

StatusOr<std::vector<Partition>> PartitionGraph(const Graph& graph,
                                                const std::shared_ptr<const Device>& target,
                                                const Fallbacks& fallbacks) {
  if (graph.nodes.empty()) return std::vector<Partition>();
  Partitioner partitioner(graph);
  QUERN_TRY(partitioner.Assign(target, fallbacks));
  QUERN_TRY(CheckCancelled());
  return partitioner.Cut();
}

}  // namespace quern
