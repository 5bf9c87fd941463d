// Graphs and nodes, to and from the structs of the C ABI.

#ifndef QUERN_BASE_IR_GRAPH_ABI_H_
#define QUERN_BASE_IR_GRAPH_ABI_H_

#include <deque>
#include <span>
#include <vector>

#include "base/ir/graph.h"
#include "quern/plugin.h"

namespace quern {

// Points into the node, which must outlive it. Attributes that C has no form for are left out.
class ExportedNode {
 public:
  explicit ExportedNode(const Node& node);
  ExportedNode(const ExportedNode&) = delete;

  const quern_node* get() const { return &node_; }

 private:
  std::vector<quern_attribute> attributes_;
  std::vector<const quern_attribute*> attribute_pointers_;
  quern_node node_;
};

// Points into the graph, which must outlive it.
class ExportedGraph {
 public:
  // Unless the plugin `takes_extents`, this fixes all that vary.
  explicit ExportedGraph(const Graph& graph, bool takes_extents = false);
  ExportedGraph(const ExportedGraph&) = delete;

  const quern_plugin_graph* get() const { return &graph_; }

 private:
  void AddVariations(int32_t owner, const char* attribute, const Extents& numbers, bool may_vary);

  std::deque<Shape> shapes_;
  std::vector<int64_t> variables_;
  std::deque<std::vector<quern_term>> terms_;
  std::deque<quern_variation> variations_;
  std::vector<const quern_variation*> variation_pointers_;
  std::vector<quern_plugin_value> values_;
  std::vector<const quern_plugin_value*> value_pointers_;
  std::deque<ExportedNode> nodes_;
  std::vector<const quern_node*> node_pointers_;
  quern_plugin_graph graph_;
};

Node ImportNode(const quern_node& node);

// The example values of its variables; none if it comes from a runtime of version 1.0.
std::span<const int64_t> VariablesOf(const quern_plugin_graph& graph);

// Its constants can be read only while `graph` lives. `symbols` are for its variables; without
// them, it is imported as it is in the example.
Graph ImportGraph(const quern_plugin_graph& graph, Symbols* symbols = nullptr);

}  // namespace quern

#endif  // QUERN_BASE_IR_GRAPH_ABI_H_
