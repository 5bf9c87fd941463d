#include "runtime/compiler/passes/editor.h"

#include <algorithm>
#include <utility>

#include "base/ir/dead_nodes.h"
#include "quern/ops.h"
#include "runtime/cancellation.h"
#include "runtime/compiler/lower/builder.h"
#include "runtime/reference/refusal.h"

namespace quern::passes {
namespace {

constexpr int64_t kMaxReadElements = 1 << 14;

const Node* NodeIf(const Graph& graph, int index, std::string_view op) {
  return index >= 0 && (op.empty() || graph.nodes[index].op == op) ? &graph.nodes[index] : nullptr;
}

// Walks from values to the nodes that they depend on, each of which it lists once, inputs first.
class DependencyWalk {
 public:
  DependencyWalk(const std::vector<Node>& nodes, size_t value_count)
      : nodes_(nodes), producers_(value_count, -1), seen_(nodes.size()) {
    for (int index = 0; index < std::ssize(nodes); ++index) {
      for (const ValueId output : nodes[index].outputs) {
        if (output != kNoValue) producers_[output] = index;
      }
    }
  }

  void From(ValueId value) {
    Enter(value);
    while (!path_.empty()) {
      auto& [index, next_input] = path_.back();
      if (next_input < nodes_[index].inputs.size()) {
        Enter(nodes_[index].inputs[next_input++]);
      } else {
        order_.push_back(index);
        path_.pop_back();
      }
    }
  }

  const std::vector<int>& order() const { return order_; }

 private:
  void Enter(ValueId value) {
    const int index = value == kNoValue ? -1 : producers_[value];
    if (index < 0 || seen_[index]) return;
    seen_[index] = true;
    path_.emplace_back(index, 0);
  }

  const std::vector<Node>& nodes_;
  std::vector<int> producers_, order_;
  std::vector<bool> seen_;
  std::vector<std::pair<int, size_t>> path_;
};

// The nodes in an order that can run and is close to the given one.
std::vector<Node> Schedule(std::vector<Node> nodes, size_t value_count) {
  DependencyWalk ordered(nodes, value_count);
  for (const Node& node : nodes) {
    for (const ValueId output : node.outputs) ordered.From(output);
  }
  std::vector<Node> scheduled;
  scheduled.reserve(ordered.order().size());
  for (const int index : ordered.order()) scheduled.push_back(std::move(nodes[index]));
  return scheduled;
}

}  // namespace

Editor::Editor(Graph graph, TakesComposite takes)
    : graph_(std::move(graph)),
      uses_(graph_),
      takes_(std::move(takes)),
      replacements_(graph_.values.size(), kNoValue) {}

const Node* Editor::Producer(ValueId value, std::string_view op) const {
  return NodeIf(graph_, uses_.producer[value], op);
}

const Node* Editor::OnlyReader(ValueId value, std::string_view op) const {
  return NodeIf(graph_, uses_.OnlyReader(value), op);
}

const Value& Editor::value(ValueId id) const {
  const ValueId old_count = std::ssize(graph_.values);
  return id < old_count ? graph_.values[id] : added_values_[id - old_count];
}

std::optional<std::vector<float>> Editor::Floats(ValueId id) const {
  const auto& [name, type, constant] = value(id);
  if (constant == nullptr || type.element != Type::kFloat32 || type.count() > kMaxReadElements) {
    return std::nullopt;
  }
  // One that cannot be read is left alone, and fails when a backend reads it.
  StatusOr<std::vector<float>> elements = constant->ReadAs<float>();
  return elements.ok() ? std::optional(*std::move(elements)) : std::nullopt;
}

std::optional<float> Editor::Scalar(ValueId id) const {
  const auto elements = type(id).count() == 1 ? Floats(id) : std::nullopt;
  return elements ? std::optional(elements->front()) : std::nullopt;
}

void Editor::StandIn(const Node& node) {
  origin_ = &node;
  guard_scope_.emplace(node.name);
}

ValueId Editor::AddValue(Value value) {
  ops::RequireOk(CheckCancelled());
  value.type.shape = AsShapeOfValue(std::move(value.type.shape));
  added_values_.push_back(std::move(value));
  replacements_.push_back(kNoValue);
  return static_cast<ValueId>(replacements_.size() - 1);
}

ValueId Editor::Add(std::string_view op, std::vector<ValueId> inputs, Attributes attributes,
                    ValueType type) {
  const ValueId output = AddValue({origin_->name, std::move(type), nullptr});
  added_nodes_.push_back(
      {{std::string(op), origin_->name, std::move(inputs), {output}, std::move(attributes)},
       static_cast<size_t>(origin_ - graph_.nodes.data())});
  return output;
}

ValueId Editor::AddComposite(std::string_view op, std::vector<ValueId> inputs,
                             Attributes attributes, ValueType type) {
  std::vector<const Value*> values;
  values.reserve(inputs.size());
  for (const ValueId input : inputs) values.push_back(input != kNoValue ? &value(input) : nullptr);
  const StatusOr<bool> taken =
      Ask(takes_, {std::string(op), origin_->name, {}, {}, attributes}, values, {type});
  status_.Update(taken.status());
  if (!taken.value_or(false)) return kNoValue;
  return Add(op, std::move(inputs), std::move(attributes), std::move(type));
}

ValueId Editor::AddConstant(ValueType type, const void* elements) {
  ConstantPtr constant = MakeConstant(elements, type.bytes());
  return AddValue({origin_->name, std::move(type), std::move(constant)});
}

ValueId Editor::Fold(std::string_view op, const std::vector<ValueId>& inputs,
                     const Attributes& attributes, ValueType type) {
  std::vector<Value> operands;
  operands.reserve(inputs.size());
  for (const ValueId input : inputs) operands.push_back(value(input));
  const StatusOr<Value> folded = quern::Fold(op, operands, attributes);
  status_.Update(folded.status());
  return AddValue({operands[0].name, std::move(type), folded.ok() ? folded->constant : nullptr});
}

ValueId Editor::Reshape(ValueId id, const Extents& shape) {
  const auto& [name, type, constant] = value(id);
  if (type.shape == shape) return id;
  if (constant != nullptr) return AddValue({name, {type.element, shape}, constant});
  return Add(QUERN_OP_RESHAPE, {id}, {}, {type.element, shape});
}

void Editor::Replace(ValueId old, ValueId replacement) {
  if (Resolve(replacement) == old) return;
  replacements_[old] = replacement;
  changed_ = true;
}

void Editor::ReplaceInputs(const Node& node, std::vector<ValueId> inputs) {
  Node copy = node;
  copy.inputs = std::move(inputs);
  for (ValueId& output : copy.outputs) {
    const ValueId old = std::exchange(output, AddValue(value(output)));
    Replace(old, output);
  }
  added_nodes_.push_back({std::move(copy), static_cast<size_t>(&node - graph_.nodes.data())});
}

ValueId Editor::Resolve(ValueId id) {
  if (id == kNoValue) return id;
  ValueId last = id;
  while (replacements_[last] != kNoValue) last = replacements_[last];
  while (id != last) id = std::exchange(replacements_[id], last);
  return last;
}

// The old and the new, each new one before that which it stands in for.
std::vector<Node> Editor::TakeNodes() {
  std::vector<std::pair<size_t, size_t>> places;
  places.reserve(added_nodes_.size());
  for (const AddedNode& added : added_nodes_) places.emplace_back(added.position, places.size());
  std::ranges::sort(places);

  std::vector<Node> nodes;
  nodes.reserve(graph_.nodes.size() + added_nodes_.size());
  auto place = places.begin();
  for (size_t position = 0; position < graph_.nodes.size(); ++position) {
    for (; place != places.end() && place->first == position; ++place) {
      nodes.push_back(std::move(added_nodes_[place->second].node));
    }
    nodes.push_back(std::move(graph_.nodes[position]));
  }
  return nodes;
}

Status Editor::Commit() {
  guard_scope_.reset();
  QUERN_TRY(status_);
  if (std::exchange(changed_, false)) {
    graph_.nodes = TakeNodes();
    std::ranges::move(added_values_, std::back_inserter(graph_.values));
    for (Node& node : graph_.nodes) {
      for (ValueId& input : node.inputs) input = Resolve(input);
    }
    for (ValueId& output : graph_.outputs) output = Resolve(output);
    RemoveDeadNodes(graph_);
    graph_.nodes = Schedule(std::move(graph_.nodes), graph_.values.size());

    std::vector<Value> values;
    values.reserve(replacements_.size());
    std::vector<ValueId> numbers(replacements_.size(), kNoValue);
    const auto renumber = [&](std::vector<ValueId>& ids) {
      for (ValueId& id : ids) {
        if (id == kNoValue) continue;
        if (numbers[id] == kNoValue) {
          numbers[id] = std::ssize(values);
          values.push_back(std::move(graph_.values[id]));
        }
        id = numbers[id];
      }
    };
    renumber(graph_.inputs);
    for (Node& node : graph_.nodes) {
      renumber(node.inputs);
      renumber(node.outputs);
    }
    renumber(graph_.outputs);
    graph_.values = std::move(values);
    uses_ = Uses(graph_);
  }
  added_values_.clear();
  added_nodes_.clear();
  replacements_.assign(graph_.values.size(), kNoValue);
  origin_ = nullptr;
  return OkStatus();
}

}  // namespace quern::passes
