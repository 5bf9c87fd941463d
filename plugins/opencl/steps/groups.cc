#include "plugins/opencl/steps/groups.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "quern/ops.h"

namespace quern::opencl {

bool IsAllOfItsValue(const Graph& graph, const Operand& operand) {
  return operand.offset == 0 && operand.IsDense() &&
         Product(operand.shape) == graph.type(operand.value).count();
}

Readers ReadersOf(const Graph& graph, const std::vector<Group>& groups) {
  Readers readers(graph.values.size());
  for (const ValueId output : graph.outputs) readers[output].push_back(nullptr);
  for (const Group& group : groups) {
    for (const auto* operands : {&group.inputs, &group.expression.operands}) {
      for (const Operand& operand : *operands) {
        if (operand.value != kNoValue) readers[operand.value].push_back(&group);
      }
    }
  }
  return readers;
}

void WriteUpdatesInPlace(const Graph& graph, std::vector<Group>& groups) {
  const Readers readers = ReadersOf(graph, groups);  // Groups move, but these counts hold.
  for (auto update = groups.begin(); update != groups.end(); ++update) {
    if (!IsOp(*update, QUERN_OP_UPDATE_SLICE)) continue;
    const ValueId cache = update->inputs[0].value;
    Operand& part = update->inputs[1];
    const auto map =
        std::ranges::find(groups.begin(), update, std::vector{part.value}, &Group::outputs);
    if (map == update || (map->anchor != nullptr && !IsOp(*map, QUERN_OP_VIEW)) ||
        map->binarize != nullptr || std::ranges::count(graph.inputs, cache) == 0 ||
        readers[cache].size() != 1 || readers[part.value].size() != 1 ||
        !IsAllOfItsValue(graph, part) || !IsAllOfItsValue(graph, map->destination)) {
      continue;
    }
    const Attributes& attributes = update->anchor->attributes;
    Operand slice = update->destination;
    slice.shape = part.shape;
    slice.offset += attributes.ExtentOf("start") * slice.strides[attributes.Int("axis")];
    std::optional<Extents> strides = slice.StridesAs(map->shape);
    if (!strides) continue;
    map->destination = {slice.value, map->shape, *std::move(strides), slice.offset};
    map->outputs = update->outputs;
    part = std::move(slice);
    std::rotate(map, update, update + 1);
  }
}

}  // namespace quern::opencl
