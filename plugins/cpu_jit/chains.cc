#include "plugins/cpu_jit/chains.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "base/ir/window.h"
#include "plugins/cpu_jit/dispatch.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/portable/portable.h"
#include "quern/composites.h"
#include "quern/ops.h"

namespace quern::cpu_jit {
namespace {

using Groups = std::span<const Group>;

// A product of fewer pixels spends its time on reading weights.
constexpr int64_t kNarrowestRow = 12;

bool Is(const Group& group, std::string_view op) {
  return group.anchor != nullptr && group.anchor->op == op;
}

class Matcher {
 public:
  Matcher(const Graph& graph, Groups groups, const Machine& machine)
      : graph_(graph), machine_(machine), mentions_(graph.values.size()) {
    for (const ValueId output : graph.outputs) ++mentions_[output];
    for (const Group& group : groups) {
      ++mentions_[group.destination.value];
      for (const Operand& operand : group.expression.operands) ++mentions_[operand.value];
      for (const Operand& input : group.inputs) {
        if (input.value != kNoValue) ++mentions_[input.value];
      }
    }
  }

  Chain AtStartOf(Groups rest) const {
    if (const std::optional<Chain> chain = Separable(rest)) return *chain;
    if (const size_t size = ArithmeticRun(rest); size > 1) {
      return {rest.first(size), MakeFusedArithmetic};
    }
    if (GivesRange(rest)) {
      return {rest.first(2), [](Planner& planner, Groups groups) {
                return MakeQuantizationAfter(
                    planner, [&] { return MakeStep(planner, groups[0]); }, groups[1]);
              }};
    }
    return {rest.first(1),
            [](Planner& planner, Groups groups) { return MakeStep(planner, groups[0]); }};
  }

 private:
  // Whether a group's result is one input of the next, as it is, and nothing else.
  bool Feeds(Groups rest, size_t index, size_t position = 0) const {
    if (index + 1 >= rest.size() || position >= rest[index + 1].inputs.size()) return false;
    const Operand& result = rest[index].destination;
    const Operand& input = rest[index + 1].inputs[position];
    return mentions_[result.value] == 2 && input.value == result.value &&
           input.offset == result.offset && input.shape == result.shape && input.IsDense() &&
           result.IsDense();
  }

  // How many groups of arithmetic follow one another, each on the results of the last.
  size_t ArithmeticRun(Groups rest) const {
    size_t size = 0;
    for (const Group& group : rest.first(std::min(rest.size(), kMostFusedArithmetic))) {
      if (group.anchor == nullptr || !IsPortableArithmetic(graph_, *group.anchor)) break;
      bool is_fed = size == 0;
      for (size_t i = 0; !is_fed && i < group.inputs.size(); ++i) is_fed = Feeds(rest, size - 1, i);
      if (!is_fed || group.shape != rest[0].shape) break;
      ++size;
    }
    return size;
  }

  // Whether the second group needs the range of the first one's result, and that has an epilogue
  // through which each result goes just as it is stored.
  bool GivesRange(Groups rest) const {
    if (rest.size() < 2 || !Is(rest[1], QUERN_OP_QUANTIZATION_OF)) return false;
    const Group& layer = rest[0];
    const Operand& input = rest[1].inputs[0];
    const Extent count = graph_.type(input.value).count();
    return layer.destination.value == input.value && Product(layer.shape) == count &&
           Product(input.shape) == count &&
           (layer.anchor == nullptr || Is(layer, QUERN_OP_INTEGER_CONV) ||
            Is(layer, QUERN_OP_INTEGER_MAT_MUL) || Is(layer, QUERN_OP_NORMALIZE));
  }

  // The size of its weights if it is a pointwise convolution that can go a row at a time.
  std::optional<int64_t> PointwiseBytes(const Group& group) const {
    const bool of_integers = Is(group, QUERN_OP_INTEGER_CONV);
    const bool of_floats = Is(group, QUERN_OP_CONV) || Is(group, QUERN_OP_NARROW_CONV);
    if (!of_integers && (!of_floats || !graph_.constant(group.inputs[1].value)))
      return std::nullopt;
    const VaryingWindow window = WindowOf(graph_, *group.anchor);
    const auto same = [](const VaryingWindowAxis& axis) {
      return axis.stride == 1 && axis.pad_begin == 0 && axis.pad_end == 0;
    };
    if (window.taps() != 1 || window.groups != 1 || !same(window.height) || !same(window.width) ||
        window.width.output.hint() < kNarrowestRow ||
        !HasColumns(group.inputs[0], group.inputs[0].shape)) {
      return std::nullopt;
    }
    return graph_.type(group.inputs[1].value).bytes();
  }

  std::optional<Chain> Separable(Groups rest) const {
    // The weights are read for each row, so they have to stay in cache beside the rows.
    int64_t room = machine_.l2_bytes / 2;
    const auto fits = [&](const Group& pointwise) {
      const std::optional<int64_t> bytes = PointwiseBytes(pointwise);
      return bytes && (room -= *bytes) >= 0;
    };
    const size_t middle = Feeds(rest, 0) && fits(rest[0]) ? 1 : 0;
    const Group& depthwise = rest[middle];
    if (depthwise.anchor == nullptr || !IsDepthwise(graph_, *depthwise.anchor) ||
        depthwise.shape.size() != 4) {
      return std::nullopt;
    }
    const size_t size = middle + (Feeds(rest, middle) && fits(rest[middle + 1]) ? 2 : 1);
    return Chain{rest.first(size), [](Planner& planner, Groups groups) {
                   const size_t at = IsDepthwise(planner.graph, *groups[0].anchor) ? 0 : 1;
                   return MakeWindow(planner, at == 1 ? &groups[0] : nullptr, groups[at],
                                     at + 1 < groups.size() ? &groups[at + 1] : nullptr);
                 }};
  }

  const Graph& graph_;
  const Machine& machine_;
  std::vector<int> mentions_;  // How often each value is read or written.
};

}  // namespace

std::vector<Chain> FormChains(const Graph& graph, Groups groups, const Machine& machine) {
  const Matcher matcher(graph, groups, machine);
  std::vector<Chain> chains;
  while (!groups.empty()) {
    chains.push_back(matcher.AtStartOf(groups));
    groups = groups.subspan(chains.back().groups.size());
  }
  return chains;
}

}  // namespace quern::cpu_jit
