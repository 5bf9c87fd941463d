// Operators whose data decides how many results they have. See TruncationOf.

#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"

namespace quern::ops {
namespace {

Results PaddedNonZero(const Call& c) {
  const Tensor x = c[0].rank() > 0 ? c[0] : Flat(c[0]);
  const Tensors found =
      c.emitter.AddKernel(QUERN_OP_NON_ZERO, {Cast(x, Type::kBool)}, {{"leaves_rest", 1}});
  return {found[1], found[0]};
}

Results PaddedCompress(const Call& c) {
  const Tensor x = c.attributes.Has("axis") ? c[0] : Flat(c[0]);
  const int64_t axis = c.Int("axis");
  const Tensor condition = Slice(Flat(c[1]), 0, 0, std::min(c[1].count(), x.dim(axis)));
  const Tensors found = c.emitter.AddKernel(QUERN_OP_NON_ZERO, {condition}, {});
  return {found[1], Gather(x, Flat(found[0]), axis)};
}

Results PaddedNonMaxSuppression(const Call& c) {
  Tensor corners = c[0];
  if (c.Flag("center_point_box")) {
    const Tensor center = Slice(corners, -1, 0, 2), half = Slice(corners, -1, 2, 2) * 0.5;
    corners = Concat({center - half, center + half}, -1);
  }
  const auto given = [&](size_t index) { return c[index] && c[index].count() > 0; };
  const Tensors inputs = {corners, c[1], given(3) ? c[3] : Scalar(c.emitter, Type::kFloat32, 0),
                          given(4) ? c[4] : Tensor()};
  const Extent limit = given(2) ? IntegerOf(c[2]) : Extent(0);
  const Tensors found =
      c.emitter.AddKernel(QUERN_OP_SELECT_BOXES, inputs, {{"limit", limit}, {"leaves_rest", 1}});
  return {found[1], found[0]};
}

Results PaddedUnique(const Call& c) {
  const Tensor x = c.attributes.Has("axis") ? c[0] : Flat(c[0]);
  const int64_t axis = c.Int("axis");
  const Tensor slices = MoveAxis(x, axis, 0);
  const Tensor rows = Reshape(slices, {x.dim(axis), Product(slices.shape().Part(1))});
  const Tensors found =
      c.emitter.AddKernel(QUERN_OP_DISTINCT_ROWS, {rows}, {{"sorted", c.Int("sorted", 1)}});
  return {found[3], Gather(x, found[0], axis), found[0], found[1], found[2]};
}

Results Truncate(const Call& c) {
  if (!c.attributes.Has("axis")) return Reshape(c[0], c[0].shape());
  return Slice(c[0], c.Axis(0), 0, IntegerOf(c[1]));
}

// With all of the data known.
Results PadAndTruncate(const Call& c) {
  const Tensors padded = Apply({c.emitter, "Padded" + std::string(c.op), c.inputs, c.attributes});
  Results results;
  for (size_t index = 0; index + 1 < padded.size(); ++index) {
    results.push_back(
        Op("Truncate", {padded[index + 1], padded[0]}, TruncationOf(c.op, c.attributes, index)));
  }
  return results;
}

constexpr Lowering kLowerings[] = {
    {"NonZero", PadAndTruncate, Deciding(0), kDiscontinuous},
    {"Compress", PadAndTruncate, Deciding(1)},
    {"NonMaxSuppression", PadAndTruncate, Deciding(0, 1, 2, 3, 4), kDiscontinuous},
    {"Unique", PadAndTruncate, Deciding(0), kDiscontinuous},
    {"PaddedNonZero", PaddedNonZero, 0, kDiscontinuous},
    {"PaddedCompress", PaddedCompress},
    {"PaddedNonMaxSuppression", PaddedNonMaxSuppression, Deciding(2), kDiscontinuous},
    {"PaddedUnique", PaddedUnique, 0, kDiscontinuous},
    {"Truncate", Truncate, Deciding(1)},
};

}  // namespace

Attributes TruncationOf(std::string_view op, const Attributes& attributes, size_t output) {
  if (op == "NonZero") return {{"axis", 1}};
  if (op == "Unique" && output == 2) return {};  // It has an element for each of the input's.
  return {{"axis", output == 0 ? attributes.Int("axis") : 0}};
}

std::span<const Lowering> SelectionLowerings() { return kLowerings; }

}  // namespace quern::ops
