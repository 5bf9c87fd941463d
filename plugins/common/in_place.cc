#include "plugins/common/in_place.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include "quern/ops.h"

namespace quern {
namespace {

// A dense value's new place: its rows of `width` elements lie `pitch` apart.
struct Relocation {
  ValueId from, to;
  Extent width, pitch, offset;

  // False if the operand runs across rows in a way that strides can no longer express, or might in
  // some run.
  bool Apply(Operand& operand) const {
    if (operand.value != from) return true;
    operand.value = to;
    if (pitch == width) {
      operand.offset += offset;
      return true;
    }
    if ((width.varies() || operand.offset.varies()) && !Divides(width, operand.offset))
      return false;
    const Extent column = operand.offset % width;
    Extent before = column, after = width - 1 - column;  // What it leaves of a row at each end.
    for (size_t axis = 0; axis < operand.shape.size(); ++axis) {
      Extent& stride = operand.strides[axis];
      if (Divides(width, stride)) {
        stride = stride / width * pitch;
      } else if (const Extent reach = (operand.shape[axis] - 1) * stride; reach < 0) {
        before += reach;
      } else {
        after -= reach;
      }
    }
    operand.offset = offset + operand.offset / width * pitch + column;
    return !before.varies() && !after.varies() && before >= 0 && after >= 0;
  }

  bool Apply(Group& group) const {
    const auto apply = [&](Operand& operand) { return Apply(operand); };
    return apply(group.destination) && std::ranges::all_of(group.inputs, apply) &&
           std::ranges::all_of(group.expression.operands, apply);
  }
};

// Slices that are put together as they lay become one input again.
void JoinNeighbours(Group& concat) {
  const int64_t axis = concat.anchor->attributes.Int("axis");
  std::vector<Operand> joined;
  for (const Operand& input : concat.inputs) {
    Operand* last = joined.empty() ? nullptr : &joined.back();
    if (last != nullptr && last->value == input.value && last->strides == input.strides &&
        last->offset + last->shape[axis] * last->strides[axis] == input.offset) {
      last->shape[axis] += input.shape[axis];
    } else if (input.shape[axis] != 0) {
      joined.push_back(input);
    }
  }
  concat.inputs = std::move(joined);
}

class Placer {
 public:
  Placer(const Graph& graph, absl::FunctionRef<bool(const Group&)> can_run,
         std::vector<Group>& groups)
      : graph_(graph), can_run_(can_run), groups_(groups) {
    for (size_t index = 0; index < groups.size(); ++index) {
      const Group& group = groups[index];
      if (group.outputs.size() == 1) writer_[group.outputs[0]] = index;
      for (const Operand& input : group.inputs) readers_[input.value].insert(index);
      for (const Operand& input : group.expression.operands) readers_[input.value].insert(index);
    }
    for (const ValueId output : graph.outputs) writer_.erase(output);
  }

  // Backwards, so that a group's own destination is settled before its inputs follow it.
  void Run() {
    for (size_t index = groups_.size(); index-- > 0;) {
      const Group& group = groups_[index];
      if (group.anchor == nullptr || group.expression.terms.size() > 1) continue;
      if (group.anchor->op == QUERN_OP_CONCAT) PlaceInputs(index);
      if (group.anchor->op == QUERN_OP_VIEW) AbsorbTransposition(index);
    }
    std::erase_if(groups_, [](const Group& group) { return group.nodes.empty(); });
  }

 private:
  // Whether an operand is all of a value that a group computes and that is free to move.
  bool IsMovable(const Operand& operand) const {
    const ValueType& type = graph_.type(operand.value);
    return writer_.contains(operand.value) && type.element != Type::kBits && operand.offset == 0 &&
           operand.IsDense() && Product(operand.shape) == type.count();
  }

  void PlaceInputs(size_t concat) {
    constexpr size_t kMaxInputs = 64;  // Each move copies the group.
    JoinNeighbours(groups_[concat]);
    const int64_t axis = groups_[concat].anchor->attributes.Int("axis");
    const std::vector<Operand> slots = SlotsOf(groups_[concat]);
    for (size_t i = 0; i < slots.size() && slots.size() <= kMaxInputs; ++i) {
      const Operand& input = groups_[concat].inputs[i];
      const auto [rows, extent, inner] = SplitAt(input.shape, axis, axis + 1);
      const Extent width = extent * inner;
      const std::optional<Extents> strides = slots[i].StridesAs({rows, width});
      if (!IsMovable(input) || !strides || ((*strides)[1] != 1 && width != 1)) continue;
      TryRelocate(
          {input.value, slots[i].value, width, rows != 1 ? (*strides)[0] : width, slots[i].offset});
    }
  }

  void TryRelocate(const Relocation& relocation) {
    const size_t writer = writer_.at(relocation.from);
    std::map<size_t, Group> changed = {{writer, groups_[writer]}};
    for (const size_t reader : readers_[relocation.from]) changed[reader] = groups_[reader];
    for (auto& [index, group] : changed) {
      if (!relocation.Apply(group) || !can_run_(group)) return;
    }
    changed[writer].outputs = {relocation.to};
    for (auto& [index, group] : changed) groups_[index] = std::move(group);
    readers_[relocation.to].merge(readers_[relocation.from]);
    writer_.erase(relocation.from);
    writer_.erase(relocation.to);  // It has several writers now.
  }

  void AbsorbTransposition(size_t index) {
    Group& view = groups_[index];
    std::vector<size_t> axes(view.shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::stable_sort(axes, std::greater(),
                             [&](size_t i) { return view.inputs[0].strides[i].hint(); });
    const auto in_source_order = [&](Operand operand) {
      const Operand original = operand;
      for (size_t i = 0; i < axes.size(); ++i) {
        operand.shape[i] = original.shape[axes[i]];
        operand.strides[i] = original.strides[axes[i]];
      }
      return operand;
    };
    const Operand source = in_source_order(view.inputs[0]);
    if (!IsMovable(source) || readers_[source.value].size() != 1) return;

    Group writer = groups_[writer_.at(source.value)];
    const Operand destination = in_source_order(view.destination);
    std::optional<Extents> strides = destination.StridesAs(writer.shape);
    if (!strides) return;
    writer.destination = {destination.value, writer.shape, *std::move(strides), destination.offset};
    writer.outputs = view.outputs;
    if (!can_run_(writer)) return;
    writer.nodes.insert(writer.nodes.end(), view.nodes.begin(), view.nodes.end());
    view.nodes.clear();
    groups_[writer_.at(source.value)] = std::move(writer);
    writer_.erase(destination.value);
  }

  const Graph& graph_;
  absl::FunctionRef<bool(const Group&)> can_run_;
  std::vector<Group>& groups_;
  std::map<ValueId, size_t> writer_;  // Of the values that may still move.
  std::map<ValueId, std::set<size_t>> readers_;
};

}  // namespace

void WriteInPlace(const Graph& graph, absl::FunctionRef<bool(const Group&)> can_run,
                  std::vector<Group>& groups) {
  Placer(graph, can_run, groups).Run();
}

std::vector<Operand> SlotsOf(const Group& concat) {
  const int64_t axis = concat.anchor->attributes.Int("axis");
  std::vector<Operand> slots;
  Operand slot = concat.destination;
  for (const Operand& input : concat.inputs) {
    slot.shape = input.shape;
    slots.push_back(slot);
    slot.offset += input.shape[axis] * slot.strides[axis];
  }
  return slots;
}

}  // namespace quern
