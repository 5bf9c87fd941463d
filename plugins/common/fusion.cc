#include "plugins/common/fusion.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "plugins/common/sources.h"
#include "quern/composites.h"
#include "quern/ops.h"

namespace quern {
namespace {

// Grows each group backwards from its last node, taking in producers whose results nothing else
// needs. Reshapes and free casts are transparent: a value shares one `origin` with those.
class Fuser {
 public:
  Fuser(const Graph& graph, const FusionRules& rules)
      : graph_(graph),
        rules_(rules),
        uses_(graph),
        sources_(graph, uses_, rules),
        origin_(graph.values.size()),
        readers_(graph.values.size()),
        is_output_(uses_.is_output),
        taken_(graph.nodes.size()) {
    for (ValueId value = 0; value < std::ssize(origin_); ++value) origin_[value] = value;
    for (int index = 0; index < std::ssize(graph.nodes); ++index) {
      const Node& node = graph.nodes[index];
      if (node.op != QUERN_OP_VIEW && sources_.IsFree(index)) {
        const ValueId origin = origin_[node.outputs[0]] = origin_[node.inputs[0]];
        if (uses_.is_output[node.outputs[0]]) is_output_[origin] = true;
        continue;
      }
      for (const ValueId input : node.inputs) {
        if (input != kNoValue) readers_[origin_[input]].push_back(index);
      }
    }
  }

  StatusOr<std::vector<Group>> Run() {
    QUERN_TRY(ReadLiterals());
    std::vector<Group> groups;
    for (int root = static_cast<int>(graph_.nodes.size()) - 1; root >= 0; --root) {
      if (!taken_[root] && !sources_.IsFree(root)) groups.push_back(GroupEndingAt(root));
    }
    std::ranges::reverse(groups);
    JoinBinarizations(groups);
    for (Group& group : groups) group.destination = Operand::Dense(group.outputs[0], group.shape);
    return groups;
  }

 private:
  struct Members {
    std::set<int> elementwise;
    int anchor = -1;
  };

  Status ReadLiterals() {
    for (const Node& node : graph_.nodes) {
      if (!IsExpressible(graph_, node)) continue;
      for (const ValueId input : node.inputs) {
        const Value& value = graph_.values[input];
        if (value.constant && value.type.element == Type::kFloat32 && value.type.count() == 1) {
          QUERN_TRY(value.constant->Read(&literals_[input]));
        }
      }
    }
    return OkStatus();
  }

  Group GroupEndingAt(int root) {
    const Node& last = graph_.nodes[root];
    Group group;
    for (const ValueId output : last.outputs) {
      group.outputs.push_back(output == kNoValue ? output : sources_.Of(output).value);
    }
    group.shape = graph_.shape(last.outputs[0]);

    Members members = {.elementwise = {}, .anchor = root};
    if (IsExpressible(graph_, last)) {
      members = Grow(root, {}, group);
      const std::set<int> apart = QuantisersOfOtherLayers(members);
      if (!apart.empty()) members = Grow(root, apart, group);
    }

    if (members.anchor >= 0) {
      group.anchor = &graph_.nodes[members.anchor];
      group.nodes.push_back(members.anchor);
      for (const ValueId input : group.anchor->inputs) {
        group.inputs.push_back(input == kNoValue ? Operand{} : sources_.Of(input));
      }
      if (group.anchor->op == QUERN_OP_VIEW) group.inputs[0] = sources_.Viewed(*group.anchor);
    }
    group.nodes.insert(group.nodes.end(), members.elementwise.begin(), members.elementwise.end());
    for (const int index : group.nodes) taken_[index] = true;
    return group;
  }

  // Those members that do not follow from the anchor. Each is better off after its own layer, whose
  // result is then bytes rather than floats.
  std::set<int> QuantisersOfOtherLayers(const Members& members) const {
    std::set<int> following = {members.anchor}, others;
    if (members.anchor < 0) return others;
    for (const int index : members.elementwise) {
      const Node& node = graph_.nodes[index];
      const auto follows = [&](ValueId input) {
        return following.contains(uses_.producer[origin_[input]]);
      };
      if (std::ranges::any_of(node.inputs, follows)) {
        following.insert(index);
      } else if (node.op == QUERN_OP_QUANTIZE) {
        others.insert(index);
      }
    }
    return others;
  }

  // Sets the group's expression and shape. The nodes `apart` do not join.
  Members Grow(int root, const std::set<int>& apart, Group& group) const {
    group.shape = graph_.shape(graph_.nodes[root].outputs[0]);
    Members members = {.elementwise = {root}};
    group.expression = *Express(members, group.shape);

    // The latest first, so that it is settled by then which of a node's readers have joined.
    std::set<int, std::greater<>> candidates;
    const auto consider_producers = [&](int index) {
      for (const ValueId input : graph_.nodes[index].inputs) {
        candidates.insert(uses_.producer[origin_[input]]);
      }
    };
    consider_producers(root);
    while (!candidates.empty() && members.elementwise.size() < rules_.max_nodes) {
      const int index = candidates.extract(candidates.begin()).value();
      if (index < 0 || apart.contains(index) || !FeedsOnly(index, members, Product(group.shape)))
        continue;

      const Node& node = graph_.nodes[index];
      const bool elementwise = IsExpressible(graph_, node);
      Members larger = members;
      Extents shape = group.shape;
      if (elementwise) {
        larger.elementwise.insert(index);
      } else if (members.anchor < 0 && graph_.type(node.outputs[0]).element == Type::kFloat32) {
        larger.anchor = index;
        shape = graph_.shape(node.outputs[0]);
      } else {
        continue;
      }

      std::optional<Expression> expression = Express(larger, shape);
      if (!expression || expression->operands.size() > rules_.max_operands) continue;
      if (larger.anchor >= 0 && !TakesEpilogue(larger.anchor, *expression, group)) continue;
      members = std::move(larger);
      group.expression = *std::move(expression);
      group.shape = std::move(shape);
      if (elementwise) consider_producers(index);
    }
    return members;
  }

  bool TakesEpilogue(int anchor, const Expression& expression, const Group& group) const {
    const Type type = graph_.type(group.outputs[0]).element;
    return (type == Type::kFloat32 || IsByte(type)) &&
           rules_.TakesEpilogue(graph_.nodes[anchor], expression);
  }

  // Whether a node's one result has `count` elements, and goes to these members alone.
  bool FeedsOnly(int index, const Members& members, Extent count) const {
    const Node& node = graph_.nodes[index];
    if (sources_.IsFree(index) || node.outputs.size() != 1) return false;
    const ValueId result = node.outputs[0];
    return !is_output_[result] && graph_.type(result).count() == count &&
           std::ranges::all_of(readers_[result],
                               [&](int reader) { return members.elementwise.contains(reader); });
  }

  // Nothing if an operand has no strides in `shape`.
  std::optional<Expression> Express(const Members& members, const Extents& shape) const {
    Expression expression;
    std::map<ValueId, int> computed;  // Terms, by origin.
    const auto add = [&](Term term) {
      expression.terms.push_back(term);
      return static_cast<int>(expression.terms.size()) - 1;
    };
    if (members.anchor >= 0) {
      computed[graph_.nodes[members.anchor].outputs[0]] = add({Function::kResult});
    }

    std::vector<int> operand_terms;
    for (const int index : members.elementwise) {
      const Node& node = graph_.nodes[index];
      std::array<int, 3> arguments = {};
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const ValueId input = node.inputs[i];
        if (const auto term = computed.find(origin_[input]); term != computed.end()) {
          arguments[i] = term->second;
        } else if (const auto literal = literals_.find(input); literal != literals_.end()) {
          arguments[i] = add({.function = Function::kLiteral, .literal = literal->second});
        } else {
          const std::optional<Operand> operand = Broadcast(input, node, shape);
          if (!operand) return std::nullopt;
          auto& operands = expression.operands;
          const int place = std::ranges::find(operands, *operand) - operands.begin();
          if (place == std::ssize(operands)) {
            operands.push_back(*operand);
            operand_terms.push_back(add({.function = Function::kOperand, .operand = place}));
          }
          arguments[i] = operand_terms[place];
        }
      }
      const std::optional<Function> function = FunctionOf(graph_, node);
      computed[node.outputs[0]] = function ? add({*function, arguments}) : arguments[0];
    }
    return expression;
  }

  // An input of an elementwise node, expanded to that node's shape and seen in `shape`.
  std::optional<Operand> Broadcast(ValueId input, const Node& node, const Extents& shape) const {
    Operand operand = sources_.Of(input);
    for (size_t axis = 0; axis < operand.shape.size(); ++axis) {
      if (operand.shape[axis] == 1) operand.strides[axis] = 0;
    }
    operand.shape = graph_.shape(node.outputs[0]);
    std::optional<Extents> strides = operand.StridesAs(shape);
    if (!strides) return std::nullopt;
    return Operand{operand.value, shape, *std::move(strides), operand.offset};
  }

  void JoinBinarizations(std::vector<Group>& groups) const {
    std::set<const Node*> joined;
    for (Group& group : groups) {
      const ValueId result = group.outputs[0];
      if (group.anchor == nullptr || group.outputs.size() != 1 || is_output_[result]) continue;
      if (readers_[result].size() != 1) continue;
      const Node& reader = graph_.nodes[readers_[result][0]];
      if (reader.op != QUERN_OP_BINARIZE || !rules_.TakesBinarize(*group.anchor) ||
          graph_.shape(reader.inputs[0]).back() != group.shape.back()) {
        continue;
      }
      group.binarize = &reader;
      group.nodes.push_back(readers_[result][0]);
      group.outputs = {sources_.Of(reader.outputs[0]).value};
      joined.insert(&reader);
    }
    std::erase_if(groups, [&](const Group& group) { return joined.contains(group.anchor); });
  }

  const Graph& graph_;
  const FusionRules& rules_;
  const Uses uses_;
  const Sources sources_;
  std::vector<ValueId> origin_;
  std::vector<std::vector<int>> readers_;  // By origin, as is the next.
  std::vector<bool> is_output_;
  std::vector<bool> taken_;
  std::map<ValueId, float> literals_;
};

}  // namespace

StatusOr<std::vector<Group>> Fuse(const Graph& graph, const FusionRules& rules) {
  return Fuser(graph, rules).Run();
}

}  // namespace quern
