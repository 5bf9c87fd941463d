#include "runtime/compiler/passes/ramps.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "quern/ops.h"
#include "runtime/compiler/passes/rewrites.h"
#include "runtime/compiler/passes/views.h"

namespace quern::passes {
namespace {

constexpr int kMaxDepth = 16;  // Exporters' positions take about six nodes.

// Elements up to this magnitude wrap in no type that is read here, nor do their products in int64,
// and their differences can be a band's diagonals.
constexpr int64_t kLargest = int64_t{1} << 28;

// A larger constant is a table, not the positions of a sequence.
constexpr int64_t kMaxReadElements = int64_t{1} << 20;

Ramp Uniform(const Extents& shape, Extent number) {
  return {shape, Extents(shape.size(), 0), number};
}

bool IsUniform(const Ramp& ramp) {
  return std::ranges::count(ramp.steps, 0) == std::ssize(ramp.steps);
}

template <typename Integer>
std::optional<Ramp> OfConstant(const Value& value) {
  if (value.type.count() > kMaxReadElements) return std::nullopt;
  const StatusOr<std::vector<Integer>> numbers = value.constant->ReadAs<Integer>();
  const auto is_small = [](Integer number) { return number >= -kLargest && number <= kLargest; };
  if (!numbers.ok() || !std::ranges::all_of(*numbers, is_small)) return std::nullopt;

  Ramp ramp = Uniform(value.type.shape, numbers->front());
  const Shape strides = DenseStrides(ramp.shape);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (ramp.shape[axis] != 1) ramp.steps[axis] = (*numbers)[strides[axis]] - ramp.first;
  }
  const StridedMap map(ramp.shape, ramp.steps, ramp.first);
  for (int64_t i = 0; i < std::ssize(*numbers); ++i) {
    if ((*numbers)[i] != map.SourceOf(i)) return std::nullopt;
  }
  return ramp;
}

}  // namespace

// A ramp's elements are the positions that a map with its steps reads.
std::optional<Ramp> Ramp::Moved(const StridedMap& movement, const Extents& to) const {
  const std::optional<StridedMap> map = StridedMap(shape, steps, first).Then(movement);
  std::optional<Extents> moved = map ? map->StridesFor(to) : std::nullopt;
  return moved ? std::optional(Ramp{to, *std::move(moved), map->offset()}) : std::nullopt;
}

Ramp Ramp::Plus(const Ramp& other, Extent factor) const {
  Ramp sum = *this;
  sum.first += other.first * factor;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) sum.shape[axis] = other.shape[axis];
    sum.steps[axis] += other.steps[axis] * factor;
  }
  return sum;
}

bool Ramp::LiesIn(Extent lowest, Extent highest) const {
  Extent below = first - lowest, above = highest - first;  // The room that is left.
  Extents not_negative;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool falls = steps[axis].hint() < 0;
    const Extent step = not_negative.emplace_back(falls ? -steps[axis] : steps[axis]);
    Extent& room = falls ? below : above;
    // Divides, since the product might overflow.
    if (step.hint() > 0 && shape[axis].hint() - 1 > room.hint() / step.hint()) return false;
    room -= (shape[axis] - 1) * step;
  }
  not_negative.insert(not_negative.end(), {below, above});
  return GuardNotNegative(not_negative);
}

std::optional<Ramp> RampFinder::Find(ValueId value, int depth) {
  const auto& [name, type, constant] = editor_.value(value);
  const bool is_wide = type.element == Type::kInt64;
  if ((!is_wide && type.element != Type::kInt32) || type.count() == 0 || depth == kMaxDepth) {
    return std::nullopt;
  }
  if (const auto known = found_.find(value); known != found_.end()) return known->second;

  std::optional<Ramp> ramp;
  if (constant != nullptr) {
    ramp = (is_wide ? OfConstant<int64_t> : OfConstant<int32_t>)(editor_.value(value));
  } else if (const Node* node = editor_.Producer(value)) {
    ramp = OfNode(*node, depth + 1);
  }
  if (ramp && !ramp->LiesIn(-kLargest, kLargest)) ramp.reset();
  return found_[value] = ramp;
}

std::optional<Ramp> RampFinder::OfNode(const Node& node, int depth) {
  const ValueId output = node.outputs[0];
  const Extents& shape = editor_.shape(output);
  if (node.op == QUERN_OP_IOTA) return Ramp{shape, {1}, 0};
  if (node.op == QUERN_OP_LITERAL && Product(shape) == 1) {
    return Uniform(shape, node.attributes.ExtentsOf("values")[0]);
  }
  if (node.op == QUERN_OP_CAST) return Find(node.inputs[0], depth);
  if (node.op == "FlatIndex") return OfFlatIndex(node, depth);
  if (const View view = LookThroughMovements(editor_, output); view.source != output) {
    const std::optional<Ramp> source = Find(view.source, depth);
    return source ? source->Moved(view.map, shape) : std::nullopt;
  }

  if (node.op != QUERN_OP_ADD && node.op != QUERN_OP_SUB && node.op != QUERN_OP_MUL) {
    return std::nullopt;
  }
  const std::optional<Ramp> a = Find(node.inputs[0], depth);
  const std::optional<Ramp> b = a ? Find(node.inputs[1], depth) : std::nullopt;
  if (!b) return std::nullopt;
  if (node.op != QUERN_OP_MUL) return a->Plus(*b, node.op == QUERN_OP_ADD ? 1 : -1);
  if (IsUniform(*b)) return Uniform(shape, 0).Plus(*a, b->first);
  return IsUniform(*a) ? std::optional(Uniform(shape, 0).Plus(*b, a->first)) : std::nullopt;
}

// GatherND's, of tuples that are joined from one ramp for each coordinate.
std::optional<Ramp> RampFinder::OfFlatIndex(const Node& node, int depth) {
  const Extents bounds = node.attributes.ExtentsOf("extents"), strides = DenseStrides(bounds);
  const Extents& shape = editor_.shape(node.outputs[0]);
  const Node* join = editor_.Producer(node.inputs[0], QUERN_OP_CONCAT);
  const bool is_joined = join != nullptr && join->attributes.Int("axis") == std::ssize(shape);
  const std::vector<ValueId>& coordinates = (is_joined ? *join : node).inputs;
  if (coordinates.size() != bounds.size() || Product(bounds).hint() > kLargest) return std::nullopt;

  Ramp place = Uniform(shape, 0);
  for (size_t k = 0; k < bounds.size(); ++k) {
    const std::optional<Ramp> coordinate = Find(coordinates[k], depth);
    if (!coordinate || !coordinate->LiesIn(0, bounds[k] - 1)) return std::nullopt;
    place = place.Plus(*coordinate, strides[k]);  // Leaves out the last axis, of extent 1.
  }
  return place;
}

void GatherRampsAsViews(Editor& editor) {
  RampFinder finder(editor);
  for (const Node& node : editor.graph().nodes) {
    if (node.op != QUERN_OP_GATHER || editor.IsConstant(node.inputs[1])) continue;
    editor.StandIn(node);
    const int64_t axis = node.attributes.Int("axis");
    const auto [outer, extent, inner] = SplitAt(editor.shape(node.inputs[0]), axis, axis + 1);
    const std::optional<Ramp> indices = finder.Find(node.inputs[1]);
    if (!indices || !indices->LiesIn(0, extent - 1)) continue;

    StridedMap::Loops loops = {{outer, extent * inner}};
    for (size_t i = 0; i < indices->shape.size(); ++i) {
      loops.push_back({indices->shape[i], indices->steps[i] * inner});
    }
    loops.push_back({inner, 1});
    const ValueId output = node.outputs[0];
    editor.Replace(output, Materialise(editor, {node.inputs[0],
                                                {loops, indices->first * inner},
                                                editor.shape(output)}));
  }
}

}  // namespace quern::passes
