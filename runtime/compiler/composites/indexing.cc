#include "runtime/compiler/composites/indexing.h"

#include <string>

#include "quern/composites.h"
#include "runtime/compiler/composites/composite.h"
#include "runtime/compiler/lower/ops/formula.h"

namespace quern::ops {
namespace {

void RequireFit(Tensor x, Tensor indices, int axis) {
  bool fits = indices.rank() == x.rank() && x.element() != Type::kBits;
  for (int other = 0; fits && other < x.rank(); ++other) {
    fits = other == axis || indices.dim(other) <= x.dim(other);
  }
  Require(fits, "the indices ", indices.type(), " do not fit ", x.type());
  Require(indices.element() == Type::kInt64 || indices.element() == Type::kInt32,
          "the indices are ", indices.type(), ", but must be int32 or int64");
}

Composite::Checked CheckGather(const Call& c) {
  Require(c.inputs.size() == 2, "it has ", c.inputs.size(), " inputs, but takes 2");
  RequireFit(c[0], c[1], c.Axis(0));
  return {{{"axis", c.Axis(0)}}, {{c[0].element(), c[1].shape()}}};
}

Results DecomposeGather(const Call& c) {
  return Gather(Flat(c[0]), ElementPlaces(c[0], c[1], c.Axis(0)), 0);
}

Composite::Checked CheckScatter(const Call& c) {
  Require(c.inputs.size() == 3, "it has ", c.inputs.size(), " inputs, but takes 3");
  RequireFit(c[0], c[1], c.Axis(0));
  Require(c[2].element() == c[0].element() && Unify(c[2].shape(), c[1].shape()), "the updates ",
          c[2].type(), " do not fit ", c[0].type(), " at the indices ", c[1].type());
  return {{{"axis", c.Axis(0)}, {"reduction", std::string(ReductionOf(c))}}, {c[0].type()}};
}

Results DecomposeScatter(const Call& c) {
  return Scatter(c[0], c[0].rank(), ElementPlaces(c[0], c[1], c.Axis(0)), c[2], ReductionOf(c));
}

constexpr Composite kComposites[] = {{QUERN_OP_GATHER_ELEMENTS, CheckGather, DecomposeGather},
                                     {QUERN_OP_SCATTER_ELEMENTS, CheckScatter, DecomposeScatter}};

}  // namespace

Tensor FlatIndex(Tensor indices, const Extents& extents) {
  return Primitive(QUERN_OP_FLAT_INDEX, {indices}, {{"extents", extents}});
}

Tensor Coordinate(Emitter& emitter, const Extents& shape, int axis) {
  return AlongAxis(Iota(emitter, shape[axis]), axis, static_cast<int>(shape.size()));
}

Tensor ElementPlaces(Tensor x, Tensor indices, int axis) {
  RequireFit(x, indices, axis);
  const Extents strides = DenseStrides(x.shape());
  Tensor base = Scalar(x.emitter(), Type::kInt64, 0);
  for (int other = 0; other < x.rank(); ++other) {
    if (other == axis) continue;
    base = base + Coordinate(x.emitter(), indices.shape(), other) * strides[other];
  }
  const Tensor places = FlatIndex(Unsqueeze(indices, -1), {x.dim(axis)});
  return (strides[axis] == 1 ? places : places * strides[axis]) + base;
}

Tensor Rows(Tensor x, int64_t axes) {
  Require(axes <= x.rank(), "the indices name more axes than ", x.type(), " has");
  const ExtentSplit split = SplitAt(x.shape(), axes, axes);
  return Reshape(x, {split.outer, split.inner});
}

Tensor Scatter(Tensor x, int64_t axes, Tensor places, Tensor updates, std::string_view reduction) {
  const Tensor rows = Rows(x, axes);
  const Tensors inputs = {rows, Flat(places), Reshape(updates, {places.count(), rows.dim(1)})};
  return Reshape(Primitive(QUERN_OP_SCATTER_ROWS, inputs, {{"reduction", std::string(reduction)}}),
                 x.shape());
}

std::string_view ReductionOf(const Call& c) {
  return c.Choice("reduction", {"none", "add", "mul", "max", "min"});
}

std::span<const Composite> IndexingComposites() { return kComposites; }

}  // namespace quern::ops
