// Operators that read or write where indices say.

#include "runtime/compiler/composites/indexing.h"

#include "quern/composites.h"
#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"

namespace quern::ops {
namespace {

// One known index is a slice, which can merge with its neighbours.
Results GatherAlong(const Call& c) {
  const int axis = c.Axis(0);
  if (c[1].count() != 1 || !c[1].constant() || c[0].constant() || IsFloat(c[1].element())) {
    return Gather(c[0], c[1], axis);
  }
  const Extents& shape = c[0].shape();
  return Reshape(Slice(c[0], axis, CheckedIndex(IntegersOf(c[1])[0], shape[axis]), 1),
                 Joined(Joined(shape.Part(0, axis), c[1].shape()), shape.Part(axis + 1)));
}

Results GatherElements(const Call& c) {
  if (c.emitter.ShapeTensorElements(c[0]) != nullptr) {  // Gather folds on extents.
    return Gather(Flat(c[0]), ElementPlaces(c[0], c[1], c.Axis(0)), 0);
  }
  return Op(QUERN_OP_GATHER_ELEMENTS, c.inputs, c.attributes);
}

Results GatherNd(const Call& c) {
  const Tensor x = c[0], indices = c[1];
  const int64_t batch_axes = CheckedAxis(c.Int("batch_dims"), indices.rank());
  const int64_t end = batch_axes + indices.dim(-1);
  const Tensor rows = Rows(x, end);
  const Extents batch = x.shape().Part(0, batch_axes), extents = x.shape().Part(batch_axes, end);
  Require(Unify(batch, indices.shape().Part(0, batch_axes)), "the batches of ", x.type(), " and ",
          indices.type(), " differ");
  Tensor places = FlatIndex(indices, extents);
  const Extents shape = Joined(places.shape(), x.shape().Part(end));
  if (batch_axes > 0) {
    places = Rows(places, batch_axes);
    places = places + Coordinate(c.emitter, places.shape(), 0) * Product(extents);
  }
  return Reshape(Gather(rows, places, 0), shape);
}

Results ScatterElements(const Call& c) {
  const Tensor indices = c[1].element() == Type::kInt32 ? Cast(c[1], Type::kInt64) : c[1];
  return Op(QUERN_OP_SCATTER_ELEMENTS, {c[0], indices, c[2]}, c.attributes);
}

Results ScatterNd(const Call& c) {
  const int64_t axes = c[1].dim(-1);
  return Scatter(c[0], axes, FlatIndex(c[1], c[0].shape().Part(0, axes)), c[2], ReductionOf(c));
}

Results TensorScatter(const Call& c) {
  const Tensor cache = c[0], update = c[1];
  const int axis = c.Axis(-2);
  const Extents rows = update.shape().Part(0, axis + 1);
  Require(axis > 0 && update.rank() == cache.rank(), update.type(), " does not fit ", cache.type());
  Tensor positions = Coordinate(c.emitter, rows, axis);
  if (c[2]) positions = positions + AlongAxis(c[2], 0, axis + 1);
  if (c.Choice("mode", {"linear", "circular"}) == "circular") {
    positions = Binary("Modulo", positions, cache.dim(axis));
  }
  const Tensor grid = Filled(c.emitter, {Type::kBool, cache.shape().Part(0, axis + 1)}, 0);
  return Scatter(cache, axis + 1, ElementPlaces(grid, Expand(positions, rows), axis), update,
                 "none");
}

Results MaxUnpool(const Call& c) {
  const Shape& kernel = c.Ints("kernel_shape");
  const size_t axes = kernel.size();
  const Shape strides = c.Ints("strides").empty() ? Shape(axes, 1) : c.Ints("strides");
  const Shape pads = c.Ints("pads").empty() ? Shape(2 * axes, 0) : c.Ints("pads");
  Shape shape = c[0].shape();
  Require(shape.size() == axes + 2 && strides.size() == axes && pads.size() == 2 * axes,
          "the window does not fit ", c[0].type());
  for (size_t i = 0; i < axes; ++i) {
    shape[2 + i] =
        (CheckedCount("an extent", shape[2 + i]) - 1) * CheckedCount("a stride", strides[i]) +
        CheckedCount("the kernel's extent", kernel[i]) - CheckedCount("a pad", pads[i], 0) -
        CheckedCount("a pad", pads[axes + i], 0);
  }
  // The indices count in `output_shape`, as MaxPool's counted in its input. ONNX 1.22's test counts
  // them in the shape above, and pads the result.
  if (c[2]) {
    const Shape asked = IntegersOf(c[2]);
    Require(asked.size() == shape.size(), "the shape ", asked, " does not fit ", c[0].type());
    if (asked != shape && c.Flag("quern.unknown_origin")) {
      Refuse(QUERN_UNSUPPORTED,
             {"the indices are ambiguous for an output_shape of ", asked, " in place of ", shape});
    }
    shape = asked;
  }
  return Scatter(Filled(c.emitter, {c[0].element(), shape}, 0), c[0].rank(), c[1], c[0], "none");
}

Results OneHot(const Call& c) {
  const Extent depth = IntegerOf(c[1]);
  const Tensor indices = Unsqueeze(Cast(c[0], Type::kInt64), c.Int("axis", -1));
  // Where floats hold each class exactly, the comparison and the choice fuse.
  const Type type = depth < 1 << 24 ? Type::kFloat32 : Type::kInt64;
  const Tensor classes = AlongAxis(Iota(c.emitter, depth, type), c.Int("axis", -1), indices.rank());
  const Tensor hot = Cast(Where(indices < 0, indices + depth, indices), type);
  return Where(Equal(hot, classes), At(c[2], 0, 1), At(c[2], 0, 0));
}

Results Trilu(const Call& c) {
  const Tensor x = c[0];
  const Tensor diagonal = Iota(c.emitter, x.dim(-1)) - Unsqueeze(Iota(c.emitter, x.dim(-2)), 1);
  const Term k = c[1] ? Term(Reshape(c[1], {})) : Term(0);
  return Where(c.Flag("upper", true) ? diagonal >= k : diagonal <= k, x, 0);
}

Results ReverseSequence(const Call& c) {
  const Tensor x = c[0];
  const int time = CheckedAxis(c.Int("time_axis"), x.rank());
  const Tensor step = Coordinate(c.emitter, x.shape(), time);
  const Tensor length = AlongAxis(Cast(c[1], Type::kInt64), c.Int("batch_axis", 1), x.rank());
  const Tensor source = Expand(Where(step < length, length - 1 - step, step), x.shape());
  return Op(QUERN_OP_GATHER_ELEMENTS, {x, source}, {{"axis", time}});
}

constexpr Lowering kLowerings[] = {
    {"Gather", GatherAlong},
    {"GatherElements", GatherElements},
    {"GatherND", GatherNd},
    {"ScatterElements", ScatterElements},
    {"ScatterND", ScatterNd},
    {"TensorScatter", TensorScatter},
    {"MaxUnpool", MaxUnpool, Deciding(2)},
    {"OneHot", OneHot, Deciding(1), kTakesHalves},
    {"Trilu", Trilu},
    {"ReverseSequence", ReverseSequence},
};

}  // namespace

std::span<const Lowering> IndexingLowerings() { return kLowerings; }

}  // namespace quern::ops
