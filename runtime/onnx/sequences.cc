#include "runtime/onnx/sequences.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <ranges>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/onnx/model.h"
#include "runtime/onnx/opsets.h"
#include "runtime/onnx/sequence_operators.h"

namespace quern::onnx {
namespace {

// Longer lists are left to the run, so that copying them takes time in proportion to the graph.
constexpr size_t kMaxItems = 1024;

// Follows the items of each sequence as far as they are known, and rewrites the nodes that read
// them. Then it drops the sequences that have no reader left.
class Resolver {
 public:
  Resolver(Graph& graph, bool is_subgraph) : graph_(graph), is_subgraph_(is_subgraph) {}

  void Run() {
    for (const Node& node : graph_.nodes) {
      if (node.outputs.size() == 1 && node.outputs[0] != kNoValue) {
        if (RewriteReader(node)) continue;
        Follow(node);
      }
      nodes_.push_back(node);
    }
    DropUnreadSequences();
    graph_.nodes = std::move(nodes_);
  }

 private:
  const std::vector<ValueId>* ItemsOf(ValueId sequence) const {
    const auto list = lists_.find(sequence);
    return list != lists_.end() ? &list->second : nullptr;
  }

  void Follow(const Node& node) {
    const ValueId output = node.outputs[0];
    if (node.op == "SplitToSequence") splits_.emplace(output, &node);
    if (node.op == "SequenceEmpty") lists_.try_emplace(output);
    if (node.op == "SequenceConstruct") lists_.emplace(output, node.inputs);

    const std::vector<ValueId>* before = ItemsOf(node.input(0));
    if (before == nullptr || before->size() > kMaxItems) return;
    std::vector<ValueId> items = *before;
    const int64_t size = std::ssize(items);
    if (node.op == "SequenceInsert") {
      const auto place = node.input(2) == kNoValue ? size : Place(node.input(2), size);
      if (!place) return;
      items.insert(items.begin() + *place, node.input(1));
    } else if (node.op == "SequenceErase") {
      const auto place = node.input(1) == kNoValue ? size - 1 : Place(node.input(1), size);
      if (!place || *place < 0 || *place == size) return;
      items.erase(items.begin() + *place);
    } else if (node.op != "Identity") {
      return;
    }
    lists_.emplace(output, std::move(items));
  }

  bool RewriteReader(const Node& node) {
    if (const auto split = splits_.find(node.input(0)); split != splits_.end()) {
      // SplitPart is compiled for each position, which in a loop's body would be at each trip.
      if (node.op != "SequenceAt" || (is_subgraph_ && !IsConstant(node.input(1)))) return false;
      const Node& from = *split->second;
      nodes_.push_back({"SplitPart",
                        node.name,
                        {from.input(0), from.input(1), node.input(1)},
                        node.outputs,
                        from.attributes});
      return true;
    }
    const std::vector<ValueId>* items = ItemsOf(node.input(0));
    if (items == nullptr) return false;
    const int64_t size = std::ssize(*items);
    if (node.op == "ConcatFromSequence" && size != 0 && items->size() <= kMaxItems) {
      Join(node, *items);
      return true;
    }
    ValueId result = kNoValue;
    if (node.op == "SequenceLength") result = graph_.AddValue(ScalarValue(size));
    if (node.op == "SequenceAt") {
      const std::optional<int64_t> place = Place(node.input(1), size);
      if (place && *place != size) result = (*items)[*place];
    }
    if (result != kNoValue) nodes_.push_back({"Identity", node.name, {result}, node.outputs, {}});
    return result != kNoValue;
  }

  void Join(const Node& node, std::vector<ValueId> items) {
    const int64_t axis = node.attributes.Int("axis");
    if (node.attributes.Int("new_axis") != 0) {
      const ValueId axes = graph_.AddValue(ListValue(Shape{axis}));
      for (ValueId& item : items) {
        const ValueId raised = graph_.AddValue({node.name, {}, nullptr});
        nodes_.push_back(
            {"Unsqueeze", node.name, {std::exchange(item, raised), axes}, {raised}, {}});
      }
    }
    nodes_.push_back({"Concat", node.name, std::move(items), node.outputs, {{"axis", axis}}});
  }

  bool IsConstant(ValueId value) const {
    return value != kNoValue && graph_.constant(value) != nullptr;
  }

  // From 0 to `size`.
  std::optional<int64_t> Place(ValueId position, int64_t size) const {
    if (!IsConstant(position)) return std::nullopt;
    const TensorType& type = graph_.type(position);
    int64_t place = 0;
    if (type.count() != 1 || (type.element != Type::kInt64 && type.element != Type::kInt32) ||
        !graph_.constant(position)->Read(&place).ok()) {
      return std::nullopt;
    }
    if (type.element == Type::kInt32) place = static_cast<int32_t>(place);
    if (place < -size || place > size) return std::nullopt;
    return place < 0 ? place + size : place;
  }

  void DropUnreadSequences() {
    std::vector<bool> read(graph_.values.size());
    const auto is_dropped = [&](const Node& node) {
      if (node.outputs.size() != 1) return false;
      const ValueId output = node.outputs[0];
      return (lists_.contains(output) || splits_.contains(output)) && !read[output];
    };
    for (const ValueId output : graph_.outputs) read[output] = true;
    for (const Node& node : std::views::reverse(nodes_)) {
      if (is_dropped(node)) continue;
      for (const ValueId input : node.inputs) {
        if (input != kNoValue) read[input] = true;
      }
    }
    std::erase_if(nodes_, is_dropped);
  }

  Graph& graph_;
  const bool is_subgraph_;
  std::vector<Node> nodes_;
  std::unordered_map<ValueId, std::vector<ValueId>> lists_;
  std::unordered_map<ValueId, const Node*> splits_;  // How many parts they have is not known yet.
};

ValueId AddNode(std::string op, const Node& origin, std::vector<ValueId> inputs, Graph& graph) {
  const ValueId output = graph.AddValue({origin.name, {}, nullptr});
  graph.nodes.push_back({std::move(op), origin.name, std::move(inputs), {output}, {}});
  return output;
}

}  // namespace

// The loop carries a sequence for each output, and captures all of the node's inputs.
Status AddSequenceMap(const Node& map, Graph& graph) {
  const auto* given = map.attributes.Get<std::shared_ptr<const Graph>>("body");
  const int64_t mapped = std::ssize(map.inputs) - map.attributes.Int(kCaptures);
  if (given == nullptr || mapped < 1 || mapped > std::ssize(map.inputs) ||
      (*given)->inputs.size() != map.inputs.size() ||
      (*given)->outputs.size() != map.outputs.size()) {
    return Error(QUERN_BAD_FILE, "it needs a sequence, and a body with its inputs and outputs");
  }
  const Graph& function = **given;
  Graph body;
  body.values = function.values;
  const auto add_input = [&] {
    return body.inputs.emplace_back(body.AddValue({map.name, {}, {}}));
  };
  const ValueId trip = add_input();
  body.outputs.push_back(add_input());

  Node loop = {"Loop", map.name, {}, map.outputs, {{kCaptures, std::ssize(map.inputs)}}};
  loop.inputs = {AddNode("SequenceLength", map, {map.inputs[0]}, graph), kNoValue};
  for (size_t i = 0; i < map.outputs.size(); ++i) {
    add_input();
    loop.inputs.push_back(AddNode("SequenceEmpty", map, {}, graph));
  }
  for (int64_t i = 0; i < mapped; ++i) {
    const ValueId whole = add_input();
    body.nodes.push_back({kMappedItemOp, map.name, {whole, trip}, {function.inputs[i]}, {}});
  }
  body.inputs.insert(body.inputs.end(), function.inputs.begin() + mapped, function.inputs.end());
  loop.inputs.insert(loop.inputs.end(), map.inputs.begin(), map.inputs.end());

  body.nodes.insert(body.nodes.end(), function.nodes.begin(), function.nodes.end());
  for (size_t i = 0; i < map.outputs.size(); ++i) {
    body.outputs.push_back(
        AddNode("SequenceInsert", map, {body.inputs[2 + i], function.outputs[i]}, body));
  }
  loop.attributes.Set("body", std::make_shared<const Graph>(std::move(body)));
  graph.nodes.push_back(std::move(loop));
  return OkStatus();
}

void ResolveSequences(Graph& graph, bool is_subgraph) {
  if (std::ranges::any_of(graph.nodes, IsSequenceOperator, &Node::op)) {
    Resolver(graph, is_subgraph).Run();
  }
}

}  // namespace quern::onnx
