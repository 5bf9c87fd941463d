// Operators that rearrange a tensor in a way that is known before it runs.

#include <algorithm>

#include "base/ir/operator_table.h"
#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"
#include "runtime/reference/slice_range.h"

namespace quern::ops {
namespace {

// Counts from the end if negative, and stays within [low, high].
Results ShapeOf(const Call& c) {
  const int rank = c[0].rank();
  return Integers(c.emitter, c[0].shape().Part(ClampedIndex(c.Int("start"), rank, 0, rank),
                                               ClampedIndex(c.Int("end", rank), rank, 0, rank)));
}

Results ReshapeTo(const Call& c) {
  const Extents asked = IntegersOf(c[1]);
  Extents shape = asked;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] < 1) shape[axis].Fix();
    if (shape[axis] == 0 && !c.Flag("allowzero")) shape[axis] = c[0].dim(axis);
  }
  if (const auto unknown = std::ranges::find(shape, -1); unknown != shape.end()) {
    *unknown = 1;
    *unknown = Product(shape) > 0 ? c[0].count() / Product(shape) : Extent(-1);
  }
  Require(std::ranges::count(shape, -1) == 0 && Unify(Product(shape), c[0].count()), c[0].type(),
          " cannot be reshaped to ", asked);
  return Reshape(c[0], shape);
}

Results Flatten(const Call& c) {
  const int axis = c.Int("axis", 1) == c[0].rank() ? c[0].rank() : c.Axis(1);
  const ExtentSplit split = SplitAt(c[0].shape(), axis, axis);
  return Reshape(c[0], {split.outer, split.inner});
}

Results Squeeze(const Call& c) {
  const Shape axes = c[1] ? IntegersOf(c[1]) : Extents();
  Extents shape = c[0].shape();
  for (const int64_t axis : CheckedAxes(axes, c[0].rank())) {
    Require(shape[axis] == 1, "axis ", axis, " of ", c[0].type(), " cannot be squeezed out");
    shape[axis] = -1;
  }
  std::erase(shape, axes.empty() ? 1 : -1);
  return Reshape(c[0], shape);
}

Results UnsqueezeAt(const Call& c) {
  const int added = static_cast<int>(std::min<int64_t>(c[1].count(), QUERN_MAX_RANK));
  Shape axes = CheckedAxes(IntegersOf(c[1]), c[0].rank() + added);
  std::ranges::sort(axes);
  Extents shape = c[0].shape();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return Reshape(c[0], shape);
}

Results TransposeBy(const Call& c) {
  Shape perm = CheckedAxes(c.Ints("perm"), c[0].rank());
  if (perm.empty()) {
    perm = Sequence(0, c[0].rank());
    std::ranges::reverse(perm);
  }
  return Transpose(c[0], perm);
}

Results SliceBetween(const Call& c) {
  const Tensor x = c[0];
  const Extents begins = IntegersOf(c[1]), ends = IntegersOf(c[2]);
  const Shape axes =
      CheckedAxes(c[3] ? Shape(IntegersOf(c[3])) : Sequence(0, c[1].count()), x.rank());
  const Shape strides = c[4] ? IntegersOf(c[4]) : Extents(axes.size(), 1);
  Require(
      begins.size() == axes.size() && ends.size() == axes.size() && strides.size() == axes.size(),
      "starts, ends, axes and steps differ in length");

  Extents shape = x.shape(), starts(x.rank(), 0), steps(x.rank(), 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    const SliceRange range = SliceRangeOf(begins[i], ends[i], strides[i], shape[axes[i]]);
    shape[axes[i]] = range.count;
    starts[axes[i]] = range.start;
    steps[axes[i]] = range.step;
  }
  if (shape == x.shape() && steps == Extents(x.rank(), 1)) return x;
  return Primitive(kSliceOp, {x}, {{"starts", starts}, {"steps", steps}, {"shape", shape}});
}

Results Split(const Call& c) {
  const int axis = c.Axis(0);
  const Extent extent = c[0].dim(axis);
  const int64_t count = CheckedCount("the number of outputs", c.Int("num_outputs", c.output_count));
  const Extents sizes = c[1] ? IntegersOf(c[1]) : Extents();
  Require(!sizes.empty() || count <= static_cast<int64_t>(c.output_count), "num_outputs is ", count,
          ", but it has ", c.output_count, " outputs");
  Results parts;
  Extent start = 0;
  for (int64_t i = 0; i < (sizes.empty() ? count : std::ssize(sizes)); ++i) {
    const Extent size =
        sizes.empty() ? std::min(DivideUp(extent, count), extent - start) : sizes[i];
    Require(size >= 0 && size <= extent - start, "the sizes ", sizes, " do not add up to ", extent);
    parts.push_back(Slice(c[0], axis, start, size));
    start += size;
  }
  Require(Unify(start, extent), "the sizes ", sizes, " do not add up to ", extent);
  return parts;
}

// (x, split, position): one item of the sequence that SplitToSequence would make.
Results SplitPart(const Call& c) {
  const int axis = c.Axis(0);
  const Extent extent = c[0].dim(axis), position = IntegerOf(c[2]);
  if (!c[1] && !c.Flag("keepdims", true)) return At(c[0], axis, position);
  if (c[1] && c[1].rank() > 0) {
    const Tensors parts = Split(c);
    return parts[CheckedIndex(position, std::ssize(parts))];
  }
  const int64_t size = c[1] ? CheckedCount("split", IntegerOf(c[1])) : 1;
  const Extent start = CheckedIndex(position, DivideUp(extent, size)) * size;
  return Slice(c[0], axis, start, std::min<Extent>(size, extent - start));
}

Results Tile(const Call& c) {
  const Extents repeats = IntegersOf(c[1]);
  Tensor x = c[0];
  Require(std::ssize(repeats) == x.rank(), "the repeats ", repeats, " do not fit ", x.type());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] == 1) continue;
    Extents shape = x.shape(), repeated = shape;
    repeated.insert(repeated.begin() + axis, repeats[axis]);
    shape[axis] = Product(Extents{shape[axis], repeats[axis]});
    x = Reshape(Expand(Unsqueeze(x, axis), repeated), shape);
  }
  return x;
}

// Where the positions `i`, which may lie outside of [0, extent), take their values from.
Tensor PaddingSources(std::string_view mode, Tensor i, Extent extent) {
  if (mode == "edge" || extent == 1) return Clamp(i, 0, extent - 1);
  const Extent period = mode == "wrap" ? extent : 2 * (extent - 1);
  const Tensor phase = Binary("Modulo", i, period);
  return Where(phase < extent, phase, period - phase);
}

Results PadBy(const Call& c) {
  Tensor x = c[0];
  const int rank = x.rank();
  const Extents given = IntegersOf(c[1]);
  const Shape axes = c[3] ? CheckedAxes(IntegersOf(c[3]), rank) : Sequence(0, rank);
  Require(given.size() == 2 * axes.size(), "the pads ", given, " do not fit the axes ", axes);
  Extents pads(2 * x.shape().size(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    pads[axes[i]] = given[i];
    pads[rank + axes[i]] = given[axes.size() + i];
  }

  const std::string_view mode = c.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "constant") {
    if (!c[2] || c[2].count() == 0) return Pad(x, pads);
    const Tensor value = Reshape(Cast(c[2], x.element()), {});
    if (value.constant() != nullptr) return Pad(x, pads, value);
    return Where(Pad(Filled(c.emitter, {Type::kBool, x.shape()}, 1), pads), Pad(x, pads), value);
  }
  for (int axis = 0; axis < rank; ++axis) {
    x = PadAxis(x, axis, std::min<Extent>(pads[axis], 0), std::min<Extent>(pads[rank + axis], 0));
    const Extent before = CheckedExtent("a pad", std::max<Extent>(pads[axis], 0));
    const Extent after = CheckedExtent("a pad", std::max<Extent>(pads[rank + axis], 0));
    const Extent extent = x.dim(axis);
    if (before + after == 0) continue;
    Require(extent > 0, "an empty axis cannot be padded in mode ", mode);
    const Tensor positions = Iota(c.emitter, before + extent + after) - before;
    x = Gather(x, PaddingSources(mode, positions, extent), axis);
  }
  return x;
}

Results CenterCropPad(const Call& c) {
  Tensor x = c[0];
  const Extents shape = IntegersOf(c[1]);
  const Shape axes = c.Ints("axes").empty() ? Sequence(0, x.rank()) : c.Ints("axes");
  Require(shape.size() == axes.size(), "the shape ", shape, " does not fit the axes ", axes);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Extent growth = CheckedExtent("an extent", shape[i]) - x.dim(axes[i]);
    x = PadAxis(x, axes[i], growth / 2, growth - growth / 2);
  }
  return x;
}

struct Image {
  explicit Image(const Call& c)
      : block(CheckedCount("blocksize", c.Int("blocksize"))), pixels(ChannelsLast(c[0])) {
    Require(pixels.rank() == 4, "the input is ", c[0].type(), ", but must have 4 axes");
  }

  int64_t block;
  Tensor pixels;  // Channels-last, as its neighbours are going to be.
};

Results DepthToSpace(const Call& c) {
  const auto [b, x] = Image(c);
  const Extent n = x.dim(0), h = x.dim(1), w = x.dim(2), channels = x.dim(3) / (b * b);
  const Tensor y = c.Choice("mode", {"DCR", "CRD"}) == "DCR"
                       ? Transpose(Reshape(x, {n, h, w, b, b, channels}), {0, 1, 3, 2, 4, 5})
                       : Transpose(Reshape(x, {n, h, w, channels, b, b}), {0, 1, 4, 2, 5, 3});
  return ChannelsFirst(Reshape(y, {n, h * b, w * b, channels}));
}

Results SpaceToDepth(const Call& c) {
  const auto [b, x] = Image(c);
  const Extent n = x.dim(0), h = x.dim(1) / b, w = x.dim(2) / b, channels = x.dim(3);
  Require(Unify(x.shape(), {n, h * b, w * b, channels}), c[0].type(), " has no whole blocks of ",
          b);
  const bool dcr = c.Choice("mode", {"DCR", "CRD"}) == "DCR";
  const Tensor y = Transpose(Reshape(x, {n, h, b, w, b, channels}),
                             dcr ? Shape{0, 1, 3, 2, 4, 5} : Shape{0, 1, 3, 5, 2, 4});
  return ChannelsFirst(Reshape(y, {n, h, w, b * b * channels}));
}

// Packed bits are channels-last wherever they are, and a list or a scalar has no layout.
Results Reorder(const Call& c) {
  if (c[0].element() == Type::kBits || c[0].rank() < 2) return c[0];
  return c.op == "ToChannelsLast" ? ChannelsLast(c[0]) : ChannelsFirst(c[0]);
}

using C = const Call&;

constexpr Lowering kLowerings[] = {
    {"Reshape", ReshapeTo, Deciding(1)},
    {"Transpose", TransposeBy},
    {"Shape", ShapeOf, 0, kReadsOnlyType | kTakesHalves},
    {"Size", [](C c) -> Results { return Reshape(Integers(c.emitter, {c[0].count()}), {}); }, 0,
     kReadsOnlyType | kTakesHalves},
    {"Concat", [](C c) -> Results { return Concat(c.inputs, c.Int("axis")); }},
    {"Unsqueeze", UnsqueezeAt, Deciding(1)},
    {"Squeeze", Squeeze, Deciding(1)},
    {"Slice", SliceBetween, Deciding(1, 2, 3, 4)},
    {"Identity", [](C c) -> Results { return Reshape(c[0], c[0].shape()); }, 0, kTakesHalves},
    {"Flatten", Flatten},
    {"Split", Split, Deciding(1)},
    {"SplitPart", SplitPart, Deciding(1, 2)},
    {"Expand",
     [](C c) -> Results { return Expand(c[0], BroadcastShapes(c[0].shape(), IntegersOf(c[1]))); },
     Deciding(1)},
    {"Tile", Tile, Deciding(1)},
    {"Pad", PadBy, Deciding(1, 3)},
    {"CenterCropPad", CenterCropPad, Deciding(1)},
    {"DepthToSpace", DepthToSpace},
    {"SpaceToDepth", SpaceToDepth},
    {"ToChannelsFirst", Reorder},
    {"ToChannelsLast", Reorder},
};

}  // namespace

std::span<const Lowering> ShapeLowerings() { return kLowerings; }

}  // namespace quern::ops
