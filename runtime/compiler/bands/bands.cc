#include "runtime/compiler/bands/bands.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>

#include "base/ir/symbols.h"
#include "quern/ops.h"
#include "runtime/compiler/bands/locality.h"

namespace quern {
namespace {

using bands::Part;
using bands::RowAxis;
using bands::Rows;

// The most inputs of a concatenation that plugins write in place.
constexpr int64_t kMostBands = 64;

// A band has a multiple of so many rows, so that four halvings still leave whole Winograd tiles.
constexpr int64_t kRoundRows = 64;

// A node that reads a local one's result whole has to wait for the last band. It begins a new
// phase. Within a phase, the nodes that are not local come first, and then each region of local
// ones.
class Regions {
 public:
  explicit Regions(const Graph& graph)
      : uses_(graph),
        is_whole_(uses_.is_output),
        phase_(graph.nodes.size()),
        region_(graph.nodes.size()) {
    std::iota(region_.begin(), region_.end(), 0);
    for (const Node& node : graph.nodes) local_.push_back(bands::LocalInputs(graph, node));
    for (int index = 0; index < std::ssize(graph.nodes); ++index) {
      ForEachProducer(graph, index, [&](ValueId /*input*/, int producer, bool in_parts) {
        const bool waits = IsLocal(producer) && !in_parts;
        phase_[index] = std::max(phase_[index], phase_[producer] + (waits ? 1 : 0));
      });
      ForEachProducer(graph, index, [&](ValueId input, int producer, bool in_parts) {
        if (in_parts && IsLocal(producer) && phase_[producer] == phase_[index]) {
          region_[Root(producer)] = Root(index);
        } else {
          is_whole_[input] = true;
        }
      });
    }
  }

  // Each list is a region, or a node that is not local. They can run in this order.
  std::vector<std::vector<int>> InOrder() {
    std::map<std::tuple<int, bool, int>, std::vector<int>> sorted;
    for (int index = 0; index < std::ssize(region_); ++index) {
      sorted[{phase_[index], IsLocal(index), Root(index)}].push_back(index);
    }
    std::vector<std::vector<int>> lists;
    lists.reserve(sorted.size());
    for (auto& [key, nodes] : sorted) lists.push_back(std::move(nodes));
    return lists;
  }

  // Whether a value is needed outside of its region.
  bool IsWhole(ValueId value) const { return value == kNoValue || is_whole_[value]; }

 private:
  bool IsLocal(int node) const { return !local_[node].empty(); }

  void ForEachProducer(const Graph& graph, int index, auto visit) const {
    const std::vector<ValueId>& inputs = graph.nodes[index].inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] == kNoValue || uses_.producer[inputs[i]] < 0) continue;
      visit(inputs[i], uses_.producer[inputs[i]], IsLocal(index) && local_[index][i]);
    }
  }

  int Root(int node) {
    while (region_[node] != node) node = region_[node] = region_[region_[node]];
    return node;
  }

  Uses uses_;
  std::vector<bool> is_whole_;
  std::vector<std::vector<bool>> local_;
  std::vector<int> phase_, region_;
};

// Appends a region's nodes to a graph, band by band.
class BandWriter {
 public:
  BandWriter(Graph& graph, const Regions& regions, std::vector<Node> nodes)
      : graph_(graph), regions_(regions), nodes_(std::move(nodes)) {}

  Status Write(int64_t count) {
    for (int64_t band = 1; band <= count; ++band) QUERN_TRY(WriteBand(band, count));
    for (const Node& node : nodes_) {
      const ValueId whole = node.outputs[0];
      if (!regions_.IsWhole(whole)) continue;
      std::vector<ValueId> pieces;
      for (const Piece& piece : pieces_[whole]) pieces.push_back(piece.value);
      graph_.nodes.push_back({QUERN_OP_CONCAT, node.name, pieces, {whole}, AlongRows(whole)});
    }
    return OkStatus();
  }

 private:
  struct Piece {
    Rows rows;
    ValueId value;
  };

  Status WriteBand(int64_t band, int64_t count) {
    // Backwards, each node learns how far its readers get.
    std::map<ValueId, int64_t> needed;
    std::vector<std::pair<Part, Rows>> parts;
    for (size_t index = nodes_.size(); index-- > 0;) {
      const ValueId output = nodes_[index].outputs[0];
      const std::vector<Piece>& done = pieces_[output];
      Rows rows = {done.empty() ? 0 : done.back().rows.end, needed[output]};
      if (regions_.IsWhole(output)) {
        const int64_t extent = RowAxis(graph_.type(output)).extent;
        int64_t step = DivideUp(extent, count);
        if (step > kRoundRows / 2) step = RoundUp(step, kRoundRows);
        rows.end = std::max(rows.end, std::min(band * step, extent));
      }
      if (rows.count() <= 0) continue;
      QUERN_ASSIGN(Part part, bands::PartOf(graph_, nodes_[index], rows));
      for (size_t i = 0; i < part.reads.size(); ++i) {
        int64_t& end = needed[part.node.inputs[i]];
        if (part.reads[i]) end = std::max(end, part.reads[i]->end);
      }
      parts.emplace_back(std::move(part), rows);
    }

    std::ranges::reverse(parts);
    for (auto& [part, rows] : parts) {
      Node& node = part.node;
      for (size_t i = 0; i < part.reads.size(); ++i) {
        if (part.reads[i]) node.inputs[i] = Read(node.inputs[i], *part.reads[i], node.name);
      }
      const ValueId whole = node.outputs[0];
      pieces_[whole].push_back({rows, Add(std::move(node), whole, rows)});
    }
    return OkStatus();
  }

  ValueId Read(ValueId whole, Rows rows, const std::string& name) {
    const RowAxis axis(graph_.type(whole));
    const auto made = pieces_.find(whole);
    const std::vector<Piece> given = {{{0, axis.extent}, whole}};
    std::vector<ValueId> slices;
    for (const Piece& piece : made != pieces_.end() ? made->second : given) {
      const Rows shared = {std::max(rows.begin, piece.rows.begin),
                           std::min(rows.end, piece.rows.end)};
      if (shared.count() <= 0) continue;
      const Attributes slice = {{"offset", (shared.begin - piece.rows.begin) * axis.size},
                                {"strides", DenseStrides(axis.shape)}};
      slices.push_back(shared == piece.rows
                           ? piece.value
                           : Add({QUERN_OP_VIEW, name, {piece.value}, {}, slice}, whole, shared));
    }
    return slices.size() == 1
               ? slices[0]
               : Add({QUERN_OP_CONCAT, name, slices, {}, AlongRows(whole)}, whole, rows);
  }

  // Adds a node whose result is some rows of a value.
  ValueId Add(Node node, ValueId whole, Rows rows) {
    Value piece = {graph_.values[whole].name, graph_.type(whole), nullptr};
    piece.type.shape = RowAxis(piece.type).ShapeOf(rows);
    node.outputs = {graph_.AddValue(std::move(piece))};
    return graph_.nodes.emplace_back(std::move(node)).outputs[0];
  }

  Attributes AlongRows(ValueId value) const {
    return {{"axis", static_cast<int64_t>(RowAxis(graph_.type(value)).index)}};
  }

  Graph& graph_;
  const Regions& regions_;
  std::vector<Node> nodes_;
  std::map<ValueId, std::vector<Piece>> pieces_;
};

// Where the region's size varies, the answer holds as a guard.
int64_t BandCount(const Graph& graph, const Regions& regions, const std::vector<int>& region,
                  const BandLimits& limits) {
  Extent largest = 0;
  const Node* window = nullptr;
  for (const int index : region) {
    const Node& node = graph.nodes[index];
    if (bands::IsWindow(node)) window = &node;
    if (region.size() == 1 || regions.IsWhole(node.outputs[0])) continue;
    const Extent bytes = graph.type(node.outputs[0]).bytes();
    if (bytes.hint() > largest.hint()) largest = bytes;
  }
  if (window == nullptr) return 1;
  const GuardScope scope(window->name);
  return largest < limits.whole_bytes
             ? 1
             : std::min(DivideUp(largest.hint(), limits.piece_bytes), kMostBands);
}

bool Varies(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    for (const Attribute& attribute : node.attributes) {
      if (attribute.varying.varies()) return true;
    }
  }
  return std::ranges::any_of(graph.values,
                             [](const Value& value) { return value.type.shape.varies(); });
}

}  // namespace

StatusOr<Graph> InBands(Graph graph, const BandLimits& limits) {
  if (std::ranges::none_of(graph.nodes, bands::IsWindow)) return graph;

  Regions regions(graph);
  const std::vector<std::vector<int>> lists = regions.InOrder();
  std::vector<int64_t> counts(lists.size());
  for (size_t i = 0; i < lists.size(); ++i) counts[i] = BandCount(graph, regions, lists[i], limits);
  if (std::ranges::max(counts) == 1) return graph;
  if (Varies(graph)) return Error(QUERN_UNSUPPORTED, "so large an image has to run in bands");

  std::vector<Node> all = std::exchange(graph.nodes, {});
  for (size_t i = 0; i < lists.size(); ++i) {
    std::vector<Node> nodes;
    std::vector<Node>& target = counts[i] > 1 ? nodes : graph.nodes;
    for (const int index : lists[i]) target.push_back(std::move(all[index]));
    if (counts[i] > 1) QUERN_TRY(BandWriter(graph, regions, std::move(nodes)).Write(counts[i]));
  }
  return graph;
}

}  // namespace quern
