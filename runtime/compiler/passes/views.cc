#include "runtime/compiler/passes/views.h"

#include <algorithm>
#include <utility>

#include "quern/ops.h"
#include "runtime/compiler/lower/operators.h"
#include "runtime/compiler/passes/families.h"

namespace quern::passes {
namespace {

constexpr int kMaxMovements = 16;  // In a row, so that looking back takes constant time.
constexpr int64_t kMaxIndices = 4096;

// A Gather whose indices are constant and evenly spaced is a slice.
std::optional<StridedMap> GatherAsSlice(const Editor& editor, const Node& node) {
  const auto& [name, type, constant] = editor.value(node.inputs[1]);
  if (constant == nullptr || type.element != Type::kInt64 || type.count() > kMaxIndices) {
    return std::nullopt;
  }
  StatusOr<std::vector<int64_t>> read = constant->ReadAs<int64_t>();
  if (!read.ok()) return std::nullopt;
  const int64_t axis = node.attributes.Int("axis");
  const auto [outer, extent, inner] = SplitAt(editor.shape(node.inputs[0]), axis, axis + 1);
  const auto [lowest, highest] = std::ranges::minmax(*read);
  if (lowest < -extent.hint() || highest >= extent.hint()) return std::nullopt;
  Extents indices = *read;
  for (Extent& index : indices) {
    if (index < 0) index += extent;
  }
  const Extent step = indices.size() > 1 ? indices[1] - indices[0] : Extent(0);
  for (size_t i = 1; i < indices.size(); ++i) {
    if (indices[i] - indices[i - 1] != step) return std::nullopt;
  }
  if (!GuardNotNegative({lowest + extent, extent - 1 - highest})) return std::nullopt;
  return StridedMap({outer, std::ssize(indices), inner}, {extent * inner, step * inner, 1},
                    indices[0] * inner);
}

StridedMap SliceMap(const Node& node, const Extents& source, const Extents& result) {
  const Extents starts = node.attributes.ExtentsOf("starts");
  const Extents steps = node.attributes.ExtentsOf("steps");
  Extents strides = DenseStrides(source);
  Extent offset = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    offset += starts[axis] * strides[axis];
    if (result[axis] != 1) strides[axis] *= steps[axis];
  }
  return {result, strides, offset};
}

}  // namespace

View WholeOf(const Editor& editor, ValueId value) {
  return {value, StridedMap::Identity(editor.type(value).count()), editor.shape(value)};
}

bool IsWhole(const Editor& editor, const View& view) {
  const StridedMap::Loops& loops = view.map.loops();
  const Extent count = editor.type(view.source).count();
  return loops.empty() ? count == 1 : loops.size() == 1 && loops[0] == StridedMap::Loop{count, 1};
}

bool Varies(const View& view) {
  const auto varies = [](const StridedMap::Loop& loop) {
    return loop.extent.varies() || loop.stride.varies();
  };
  return view.map.offset().varies() || std::ranges::any_of(view.map.loops(), varies);
}

std::optional<StridedMap> MovementOf(const Editor& editor, const Node& node) {
  if (node.inputs.empty() || node.inputs[0] == kNoValue || node.outputs[0] == kNoValue) {
    return std::nullopt;
  }
  if (FamilyOf(node.op) != Family::kMovement && node.op != QUERN_OP_GATHER) return std::nullopt;
  const ValueType& source = editor.type(node.inputs[0]);
  const Extents& result = editor.shape(node.outputs[0]);
  if (source.element == Type::kBits || source.count() == 0) return std::nullopt;
  if (node.op == QUERN_OP_RESHAPE) return StridedMap::Identity(source.count());
  if (node.op == kTransposeOp) {
    return StridedMap::Transposition(source.shape, node.attributes.Ints("perm"));
  }
  if (node.op == QUERN_OP_VIEW) {
    return StridedMap(result, node.attributes.ExtentsOf("strides"),
                      node.attributes.ExtentOf("offset"));
  }
  if (node.op == kSliceOp) return SliceMap(node, source.shape, result);
  if (node.op == kExpandOp) return StridedMap::Broadcast(source.shape, result);
  return node.op == QUERN_OP_GATHER ? GatherAsSlice(editor, node) : std::nullopt;
}

View LookThroughMovements(const Editor& editor, ValueId value) {
  View view = WholeOf(editor, value);
  for (int count = 0; count < kMaxMovements; ++count) {
    const Node* node = editor.Producer(view.source);
    std::optional<StridedMap> map = node != nullptr ? MovementOf(editor, *node) : std::nullopt;
    if (map) map = map->Then(view.map);
    if (!map) break;
    view.source = node->inputs[0];
    view.map = *std::move(map);
  }
  return view;
}

View WithoutRepeats(View view) {
  const auto repeats = [](const StridedMap::Loop& loop) { return loop.stride == 0; };
  if (std::ranges::none_of(view.map.loops(), repeats)) return view;
  const auto axes = view.map.ByAxis(view.shape);
  if (!axes) return view;
  StridedMap::Loops kept;
  for (size_t axis = 0; axis < axes->size(); ++axis) {
    const StridedMap::Loops& loops = (*axes)[axis];
    if (std::ranges::all_of(loops, repeats)) {
      view.shape[axis] = 1;
    } else {
      kept.insert(kept.end(), loops.begin(), loops.end());
    }
  }
  view.map = {kept, view.map.offset()};
  return view;
}

ValueId Materialise(Editor& editor, const View& view) {
  if (IsWhole(editor, view)) return editor.Reshape(view.source, view.shape);

  // Plugins can read through a View best if it has its reader's axes.
  ValueType type = {editor.type(view.source).element, view.shape};
  std::optional<Extents> strides = view.map.StridesFor(view.shape);
  if (!strides) {
    type.shape.clear();
    strides.emplace();
    for (const auto [extent, stride] : view.map.loops()) {
      type.shape.push_back(extent);
      strides->push_back(stride);
    }
  }
  Attributes attributes = {{"offset", view.map.offset()}, {"strides", *strides}};
  const ValueId moved =
      editor.IsConstant(view.source) && !Varies(view)
          ? editor.Fold(QUERN_OP_VIEW, {view.source}, attributes.Set("shape", type.shape), type)
          : editor.Add(QUERN_OP_VIEW, {view.source}, std::move(attributes), type);
  return editor.Reshape(moved, view.shape);
}

}  // namespace quern::passes
