// Graphs and nodes, to and from the structs of the C ABI.

#ifndef QUERN_BASE_IR_GRAPH_ABI_H_
#define QUERN_BASE_IR_GRAPH_ABI_H_

#include <deque>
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
  explicit ExportedGraph(const Graph& graph);
  ExportedGraph(const ExportedGraph&) = delete;

  const quern_plugin_graph* get() const { return &graph_; }

 private:
  std::vector<quern_plugin_value> values_;
  std::vector<const quern_plugin_value*> value_pointers_;
  std::deque<ExportedNode> nodes_;
  std::vector<const quern_node*> node_pointers_;
  quern_plugin_graph graph_;
};

Node ImportNode(const quern_node& node);

// Its constants can be read only while `graph` lives.
Graph ImportGraph(const quern_plugin_graph& graph);

}  // namespace quern

#endif  // QUERN_BASE_IR_GRAPH_ABI_H_
