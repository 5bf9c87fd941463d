#include "tools/command/dot.h"

#include <map>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tools/command/inputs.h"
#include "tools/command/text.h"

namespace quern::tools {
namespace {

class Drawing {
 public:
  // Returns the vertex's number.
  size_t Add(std::initializer_list<std::string_view> lines, std::string_view style) {
    const auto escape = [](std::string* out, std::string_view line) {
      *out += absl::StrReplaceAll(OneLine(line), {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
    };
    absl::StrAppend(&vertices_, "  n", count_, " [label=\"", absl::StrJoin(lines, "\\n", escape),
                    "\", ", style, "];\n");
    return count_++;
  }

  size_t Add(const quern_port& port) {
    return Add({port.name, PortText(port)}, "shape=ellipse, fillcolor=white");
  }

  void Join(const std::set<size_t>& sources, size_t destination) {
    for (const size_t source : sources) {
      if (source != destination) edges_.emplace(source, destination);
    }
  }

  std::string Source() const {
    std::string text = "digraph model {\n  node [shape=box, style=filled];\n" + vertices_;
    for (const auto& [from, to] : edges_) absl::StrAppend(&text, "  n", from, " -> n", to, ";\n");
    return text + "}\n";
  }

 private:
  size_t count_ = 0;
  std::string vertices_;
  std::set<std::pair<size_t, size_t>> edges_;
};

}  // namespace

std::string DrawSteps(const Graph& graph, std::span<const quern_step* const> steps) {
  Drawing drawing;
  std::map<std::string_view, std::set<size_t>> sources;  // The vertices that a value comes from.
  for (const quern_port* port : graph.inputs()) sources[port->name] = {drawing.Add(*port)};

  std::map<std::string_view, std::set<size_t>> vertices;  // Those that a node is part of.
  for (const quern_step* step : steps) {
    const size_t vertex =
        drawing.Add({step->name, step->ops, absl::StrCat(step->target, ": ", step->implementation)},
                    *step->fallback != '\0' ? "fillcolor=orange" : "fillcolor=lightblue");
    for (const char* node : std::span(step->node_names, step->node_count)) {
      vertices[node].insert(vertex);
    }
  }

  // A node that is in no step, having been folded away, passes its inputs' sources on.
  for (const quern_node* node : graph.nodes()) {
    if (node->op == std::string_view("Shape")) continue;  // It reads no elements.
    std::set<size_t> flow;
    for (const int32_t value : std::span(node->inputs, node->input_count)) {
      if (value != QUERN_NO_VALUE) flow.merge(std::set(sources[graph.ValueName(value)]));
    }
    for (const size_t vertex : vertices[node->name]) {
      drawing.Join(flow, vertex);
      flow = {vertex};
    }
    for (const int32_t value : std::span(node->outputs, node->output_count)) {
      if (value != QUERN_NO_VALUE) sources[graph.ValueName(value)] = flow;
    }
  }
  for (const quern_port* port : graph.outputs()) {
    drawing.Join(sources[port->name], drawing.Add(*port));
  }
  return drawing.Source();
}

}  // namespace quern::tools
