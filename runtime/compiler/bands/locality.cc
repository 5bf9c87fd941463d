#include "runtime/compiler/bands/locality.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "base/ir/operator_table.h"
#include "base/ir/window.h"
#include "quern/ops.h"

namespace quern::bands {
namespace {

// Along spatial axis number `index` of the node's own.
WindowAxis WindowAlong(const Graph& graph, const Node& node, size_t index) {
  const Window window = HintOf(WindowOf(graph, node));
  const std::array axes = {window.depth, window.height, window.width};
  return axes[index + 5 - graph.type(node.inputs[0]).rank()];
}

// A view or a reshape, as the elements that each row of its result takes.
struct RowSources {
  RowSources(const Graph& graph, const Node& node, const RowAxis& output)
      : strides(node.op == QUERN_OP_VIEW ? node.attributes.ExtentsOf("strides").hints()
                                         : DenseStrides(output.shape)),
        offset(node.attributes.ExtentOf("offset").hint()),
        stride(strides[output.index]),
        input(graph.type(node.inputs[0])) {
    for (size_t axis = output.index + 1; axis < strides.size(); ++axis) {
      (strides[axis] < 0 ? lowest : highest) += (output.shape[axis] - 1) * strides[axis];
    }
  }

  // A transposition is not, since each of its rows takes from all of the input's.
  bool AreLocal() const {
    return stride > 0 && highest - lowest < 2 * std::max(stride, input.size);
  }

  Rows Of(Rows rows) const {
    return {(offset + rows.begin * stride + lowest) / input.size,
            (offset + (rows.end - 1) * stride + highest) / input.size + 1};
  }

  Shape strides;
  int64_t offset, stride, lowest = 0, highest = 0;
  RowAxis input;
};

// Whether the first input is local, given that it has the result's row axis.
bool FirstIsLocal(const Graph& graph, const Node& node, const RowAxis& output) {
  const auto index = static_cast<int64_t>(output.index);
  if (IsWindow(node)) {
    if (output.index + 1 == output.shape.size()) return false;
    if (index == 0) return true;
    if (node.op == QUERN_OP_MAX_POOL_INDICES) return false;  // They count from the first row.
    // No window may lie in the padding alone, or a part might have no input.
    const WindowAxis axis = WindowAlong(graph, node, output.index - 1);
    return axis.Source(0, axis.kernel - 1) >= 0 && axis.Source(axis.output - 1, 0) < axis.input;
  }
  switch (FamilyOf(node.op)) {
    case Family::kAlongAxes: {
      const std::vector<int64_t>& axes = node.attributes.Ints("axes");
      return !axes.empty() && axes.front() > index;
    }
    case Family::kPad: {
      const Extents pads = node.attributes.ExtentsOf("pads");
      return pads[index].hint() == 0 && pads[output.shape.size() + index].hint() == 0;
    }
    case Family::kAlongAxis: {
      const int64_t axis = node.attributes.Int("axis");
      if (axis != index || node.op == QUERN_OP_CONCAT) return axis > index;
      const bool is_list = node.op == QUERN_OP_RESAMPLE || graph.type(node.inputs[1]).rank() == 1;
      return is_list && std::all_of(node.inputs.begin() + 1, node.inputs.end(), [&](ValueId table) {
               return graph.constant(table) != nullptr;
             });
    }
    default:
      return false;
  }
}

void NarrowWindow(const Graph& graph, const RowAxis& output, Rows rows, Part& part) {
  const WindowAxis axis = WindowAlong(graph, part.node, output.index - 1);
  const Rows reach = {axis.Source(rows.begin, 0), axis.Source(rows.end - 1, axis.kernel - 1) + 1};
  const Rows inside = {std::max<int64_t>(reach.begin, 0), std::min(reach.end, axis.input)};
  Shape pads = part.node.attributes.Ints("pads");
  pads[output.index - 1] = inside.begin - reach.begin;
  pads[output.index - 1 + pads.size() / 2] = std::min(reach.end - inside.end, axis.pad_end);
  part.node.attributes.Set("pads", std::move(pads));
  part.reads[0] = inside;
}

void NarrowView(const Graph& graph, const RowAxis& output, Rows rows, Part& part) {
  const RowSources sources(graph, part.node, output);
  int64_t offset = sources.offset + rows.begin * sources.stride;
  if (part.reads[0]) {
    part.reads[0] = sources.Of(rows);
    offset -= part.reads[0]->begin * sources.input.size;
    const bool fills = part.reads[0]->count() * sources.input.size == rows.count() * output.size;
    if (part.node.op == QUERN_OP_RESHAPE && fills) return;
  }
  part.node.op = QUERN_OP_VIEW;
  part.node.attributes = {{"offset", offset}, {"strides", sources.strides}};
}

// Replaces a Gather's or a Resample's constant input with some of its rows, which it may change.
template <typename T>
Status NarrowTable(Graph& graph, ValueId& table, Rows rows, auto change) {
  ValueType type = graph.type(table);
  QUERN_ASSIGN(std::vector<T> all, graph.constant(table)->template ReadAs<T>());
  const int64_t size = std::ssize(all) / type.shape[0].hint();
  const std::span<T> some = std::span(all).subspan(rows.begin * size, rows.count() * size);
  change(some);
  type.shape[0] = rows.count();
  table = graph.AddValue(
      {graph.values[table].name, type, MakeConstant(some.data(), some.size_bytes())});
  return OkStatus();
}

Status NarrowTables(Graph& graph, Rows rows, Part& part) {
  const int64_t extent = RowAxis(graph.type(part.node.inputs[0])).extent;
  const auto count_from_first = [&](auto indices) {
    for (auto& index : indices) index += index < 0 ? extent : 0;
    // An index that is out of range stays so, and fails the run.
    const auto [least, greatest] = std::ranges::minmax(indices);
    const int64_t first = std::clamp<int64_t>(least, 0, extent - 1);
    part.reads[0] = {first, std::clamp<int64_t>(greatest, first, extent - 1) + 1};
    for (auto& index : indices) index = index < 0 ? extent : index - first;
  };
  std::vector<ValueId>& inputs = part.node.inputs;
  QUERN_TRY(graph.type(inputs[1]).element == Type::kInt32
                ? NarrowTable<int32_t>(graph, inputs[1], rows, count_from_first)
                : NarrowTable<int64_t>(graph, inputs[1], rows, count_from_first));
  return inputs.size() > 2 ? NarrowTable<std::byte>(graph, inputs[2], rows, [](auto /*weights*/) {})
                           : OkStatus();
}

}  // namespace

RowAxis::RowAxis(const ValueType& type) : shape(type.shape.hints()) {
  while (index < shape.size() && shape[index] == 1) ++index;
  if (index == shape.size()) return;
  extent = shape[index];
  size = Product(std::span(shape).subspan(index + 1));
}

Shape RowAxis::ShapeOf(Rows rows) const {
  Shape some = shape;
  some[index] = rows.count();
  return some;
}

std::vector<bool> LocalInputs(const Graph& graph, const Node& node) {
  const auto is_plain = [&](ValueId value) {
    return value == kNoValue ||
           (graph.type(value).element != Type::kBits && Product(graph.shape(value).hints()) > 0);
  };
  if (node.inputs.empty() || node.outputs.size() != 1 || node.outputs[0] == kNoValue ||
      !is_plain(node.outputs[0]) || !std::ranges::all_of(node.inputs, is_plain) ||
      FindSchema(node.op) == nullptr) {
    return {};
  }
  const RowAxis output(graph.type(node.outputs[0]));
  if (output.extent == 1) return {};
  if (node.op == QUERN_OP_VIEW || node.op == QUERN_OP_RESHAPE) {
    const RowSources sources(graph, node, output);
    return {sources.input.extent > 1 && sources.AreLocal()};
  }

  const auto shares_axis = [&](ValueId input) {
    const RowAxis axis(graph.type(input));
    return axis.extent > 1 && axis.index == output.index;
  };
  std::vector<bool> local(node.inputs.size());
  if (FamilyOf(node.op) == Family::kElementwise) {
    std::transform(node.inputs.begin(), node.inputs.end(), local.begin(), shares_axis);
  } else if (shares_axis(node.inputs[0]) && FirstIsLocal(graph, node, output)) {
    std::fill_n(local.begin(), node.op == QUERN_OP_CONCAT ? local.size() : 1, true);
  } else {
    local.clear();
  }
  return local;
}

StatusOr<Part> PartOf(Graph& graph, const Node& node, Rows rows) {
  Part part = {node, {}};
  for (const bool is_local : LocalInputs(graph, node)) {
    part.reads.push_back(is_local ? std::optional(rows) : std::nullopt);
  }
  const RowAxis output(graph.type(node.outputs[0]));
  if (node.op == QUERN_OP_VIEW || node.op == QUERN_OP_RESHAPE) {
    NarrowView(graph, output, rows, part);
  } else if (IsWindow(node) && output.index > 0) {
    NarrowWindow(graph, output, rows, part);
  } else if (FamilyOf(node.op) == Family::kAlongAxis &&
             std::cmp_equal(node.attributes.Int("axis"), output.index)) {
    QUERN_TRY(NarrowTables(graph, rows, part));
  }
  return part;
}

}  // namespace quern::bands
