#include "integrations/onnxruntime/partition.h"

#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <ranges>
#include <string>
#include <unordered_map>

#include "absl/strings/str_cat.h"

namespace quern::ort {
namespace {

struct Vertex;

// A value that is not a constant.
struct Edge {
  std::string name;
  bool is_internal = false;
  bool is_graph_output = false;
  Vertex* producer = nullptr;  // Null if it comes from outside the graph.
  std::vector<Vertex*> consumers;
};

struct Vertex {
  bool SharesPartWith(const Vertex* other) const {
    return other != nullptr && taken && other->taken && level == other->level;
  }

  Ort::ConstNode node;
  std::string op;
  std::vector<Edge*> inputs, outputs;
  std::vector<Vertex*> producers, consumers;
  bool has_internal_values = false;
  bool is_constant = true;  // It depends on no input of the graph.
  bool taken = true;
  int level = 0;
};

// Such a node belongs with its consumers, which fold it into themselves.
bool FollowsConsumers(const Vertex& vertex) {
  return (vertex.is_constant || vertex.op == "DequantizeLinear") && !vertex.consumers.empty();
}

bool CrossesBoundary(const Edge& edge) {
  return edge.producer == nullptr || edge.is_graph_output ||
         !std::ranges::all_of(edge.consumers,
                              [&](Vertex* each) { return edge.producer->SharesPartWith(each); });
}

class Partitioner {
 public:
  Partitioner(const Ort::ConstGraph& graph, const Ort::Logger& logger)
      : opset_(OpsetOf(graph)), logger_(logger) {
    for (const Ort::ConstNode& node : graph.GetNodes()) Add(node);
  }

  // Each node that is left to ONNX Runtime moves the boundaries, so the checks are repeated.
  std::vector<Subgraph> Run(Support& support) {
    for (Vertex& vertex : vertices_) {
      if (const Refusal refusal = support.Check(vertex.node, opset_)) Leave(vertex, *refusal);
    }
    while (true) {
      KeepQuantisedGroupsWhole();
      AssignLevels();
      changed_ = false;
      KeepInternalValuesInside();
      if (changed_) continue;
      std::vector<Subgraph> parts = CollectParts();
      if (!changed_) return parts;
    }
  }

 private:
  void Add(const Ort::ConstNode& node) {
    Vertex& vertex = vertices_.emplace_back();
    vertex.node = node;
    vertex.op = node.GetOperatorType();
    for (const Ort::ConstValueInfo& value : ReadBy(node)) {
      vertex.has_internal_values |= KindOf(value) == ValueKind::kInternal;
      if (value.IsConstantInitializer()) continue;
      Edge& edge = *vertex.inputs.emplace_back(&EdgeOf(value));
      edge.consumers.push_back(&vertex);
      vertex.is_constant &= edge.producer != nullptr && edge.producer->is_constant;
      if (edge.producer == nullptr) continue;
      vertex.producers.push_back(edge.producer);
      edge.producer->consumers.push_back(&vertex);
    }
    for (const Ort::ConstValueInfo& value : WrittenBy(node)) {
      Edge& edge = *vertex.outputs.emplace_back(&EdgeOf(value));
      edge.producer = &vertex;
      vertex.has_internal_values |= edge.is_internal;
    }
  }

  Edge& EdgeOf(const Ort::ConstValueInfo& value) {
    Edge& edge = edges_[value.GetName()];
    edge.name = value.GetName();
    edge.is_internal = KindOf(value) == ValueKind::kInternal;
    edge.is_graph_output = value.IsGraphOutput();
    return edge;
  }

  void Leave(Vertex& vertex, const std::string& reason) {
    if (!vertex.taken) return;
    vertex.taken = false;
    changed_ = true;
    if (!vertex.node.GetEpName().empty()) return;
    Log(logger_, ORT_LOGGING_LEVEL_INFO,
        absl::StrCat("leaves node \"", vertex.node.GetName(), "\" (", vertex.op,
                     ") to ONNX Runtime: ", reason));
  }

  // ONNX Runtime runs DequantizeLinear, an operator and QuantizeLinear as one, if it has them all.
  void KeepQuantisedGroupsWhole() {
    for (Vertex& vertex : std::views::reverse(vertices_)) {
      if (FollowsConsumers(vertex) && std::ranges::none_of(vertex.consumers, &Vertex::taken)) {
        Leave(vertex, "all that reads it is there");
      }
      if (vertex.op != "QuantizeLinear") continue;
      for (const Vertex* producer : vertex.producers) {
        if (!producer->taken &&
            std::ranges::count(producer->producers, "DequantizeLinear", &Vertex::op) != 0) {
          Leave(vertex, "the rest of its quantised group is there");
        }
      }
    }
  }

  void AssignLevels() {
    for (Vertex& vertex : vertices_) {
      vertex.level = 0;
      for (const Vertex* producer : vertex.producers) {
        vertex.level = std::max(vertex.level, producer->level + (producer->taken && !vertex.taken));
      }
    }
    for (Vertex& vertex : std::views::reverse(vertices_)) {
      if (!vertex.taken || !FollowsConsumers(vertex)) continue;
      vertex.level = std::numeric_limits<int>::max();
      for (const Vertex* consumer : vertex.consumers) {
        vertex.level = std::min(vertex.level, consumer->level - !consumer->taken);
      }
    }
  }

  void KeepInternalValuesInside() {
    for (Vertex& vertex : vertices_) {
      for (const auto* edges : {&vertex.inputs, &vertex.outputs}) {
        for (const Edge* edge : *edges) {
          if (!edge->is_internal || !CrossesBoundary(*edge)) continue;
          Leave(vertex, absl::StrCat("\"", edge->name, "\" can be no input or output of quern's"));
        }
      }
    }
  }

  std::vector<Subgraph> CollectParts() {
    std::map<int, std::vector<Vertex*>> levels;
    for (Vertex& vertex : vertices_) {
      if (vertex.taken) levels[vertex.level].push_back(&vertex);
    }
    std::vector<Subgraph> parts;
    for (const auto& [level, members] : levels) {
      Subgraph& part = parts.emplace_back(Subgraph{{}, {}, opset_});
      for (const Vertex* member : members) {
        part.nodes.push_back(member->node);
        for (const Edge* output : member->outputs) {
          if (CrossesBoundary(*output)) part.outputs.push_back(output->name);
        }
      }
      const Refusal refusal = Support::Check(part);
      if (!refusal) continue;
      // The likely cause is among the nodes that could not be tried alone.
      const bool has_suspects = std::ranges::any_of(members, &Vertex::has_internal_values);
      for (Vertex* member : members) {
        if (member->has_internal_values || !has_suspects) Leave(*member, *refusal);
      }
    }
    return parts;
  }

  const int64_t opset_;
  const Ort::Logger& logger_;
  std::deque<Vertex> vertices_;  // In topological order.
  std::unordered_map<std::string, Edge> edges_;
  bool changed_ = false;
};

}  // namespace

std::vector<Subgraph> Partition(const Ort::ConstGraph& graph, Support& support,
                                const Ort::Logger& logger) {
  return Partitioner(graph, logger).Run(support);
}

}  // namespace quern::ort
