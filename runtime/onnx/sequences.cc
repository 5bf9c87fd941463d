#include "runtime/onnx/sequences.h"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/onnx/opsets.h"

namespace quern::onnx {
namespace {

constexpr std::string_view kOperators[] = {"ConcatFromSequence", "SequenceAt",
                                           "SequenceConstruct",  "SequenceEmpty",
                                           "SequenceInsert",     "SplitToSequence"};

// So that copying lists takes time in proportion to the graph.
constexpr size_t kMaxItems = 1024;

class Resolver {
 public:
  explicit Resolver(Graph& graph) : graph_(graph) {}

  bool Run() {
    const auto is_sequence = [&](ValueId id) {
      return lists_.contains(id) || splits_.contains(id);
    };
    for (const Node& node : graph_.nodes) {
      const bool resolves = IsSequenceOperator(node.op);
      if (resolves && (node.outputs.size() != 1 || !Resolve(node))) return false;
      if (!resolves) nodes_.push_back(node);
    }
    const auto reads_sequence = [&](const Node& node) {
      return std::ranges::any_of(node.inputs, is_sequence);
    };
    if (std::ranges::any_of(nodes_, reads_sequence)) return false;
    if (std::ranges::any_of(graph_.outputs, is_sequence)) return false;
    graph_.nodes = std::move(nodes_);
    return true;
  }

 private:
  bool Resolve(const Node& node) {
    const ValueId output = node.outputs[0];
    if (node.op == "SplitToSequence") return splits_.emplace(output, &node).second;
    if (node.op == "SequenceEmpty" || node.op == "SequenceConstruct") {
      return lists_.emplace(output, node.inputs).second;
    }
    if (const auto split = splits_.find(node.input(0)); split != splits_.end()) {
      const Node& from = *split->second;
      nodes_.push_back({"SplitPart",
                        node.name,
                        {from.input(0), from.input(1), node.input(1)},
                        {output},
                        from.attributes});
      return node.op == "SequenceAt";
    }
    const auto list = lists_.find(node.input(0));
    if (list == lists_.end() || list->second.size() > kMaxItems) return false;
    std::vector<ValueId> items = list->second;
    const int64_t size = std::ssize(items);

    if (node.op == "ConcatFromSequence") {
      Join(node, std::move(items));
    } else if (node.op == "SequenceAt") {
      const std::optional<int64_t> place = Place(node.input(1), size);
      if (!place || *place == size) return false;
      nodes_.push_back({"Identity", node.name, {items[*place]}, {output}, {}});
    } else {
      const auto place = node.input(2) == kNoValue ? size : Place(node.input(2), size);
      if (!place) return false;
      items.insert(items.begin() + *place, node.input(1));
      lists_.emplace(output, std::move(items));
    }
    return true;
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

  // From 0 to `size`.
  std::optional<int64_t> Place(ValueId position, int64_t size) const {
    if (position == kNoValue || graph_.constant(position) == nullptr) return std::nullopt;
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

  Graph& graph_;
  std::vector<Node> nodes_;
  std::unordered_map<ValueId, std::vector<ValueId>> lists_;
  std::unordered_map<ValueId, const Node*> splits_;  // How many parts they have is not known yet.
};

}  // namespace

bool IsSequenceOperator(std::string_view op) { return std::ranges::count(kOperators, op) != 0; }

std::set<std::string> ResolveSequences(Graph& graph) {
  std::set<std::string> used;
  for (const Node& node : graph.nodes) {
    if (IsSequenceOperator(node.op)) used.insert(node.op);
  }
  if (!used.empty() && Resolver(graph).Run()) used.clear();
  return used;
}

}  // namespace quern::onnx
