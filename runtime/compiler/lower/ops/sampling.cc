// Operators that read an image at points that their data gives: weighted sums of gathered pixels.

#include "runtime/compiler/composites/sampling.h"

#include <algorithm>

#include "quern/composites.h"
#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"
#include "runtime/compiler/lower/ops/window.h"

namespace quern::ops {
namespace {

Results GridSample(const Call& c) {
  const Type type = IsFloat(c[0].element()) ? c[0].element() : c[1].element();
  const Tensors inputs = {ChannelsLast(Cast(c[0], type)), Cast(c[1], type)};
  return Cast(ChannelsFirst(Op(QUERN_OP_GRID_SAMPLE, inputs, c.attributes)), c[0].element());
}

Results AffineGrid(const Call& c) {
  const Tensor theta = c[0];
  const Extents image = IntegersOf(c[1]).Part(2);
  const int axes = static_cast<int>(std::min<size_t>(image.size(), QUERN_MAX_RANK));
  Require(theta.shape() == Extents{theta.dim(0), axes, axes + 1}, "theta is ", theta.type(),
          ", which does not fit the image ", image);
  const auto column = [&](int index) {
    return Reshape(At(theta, 2, index), Joined(Joined({theta.dim(0)}, Shape(axes, 1)), {axes}));
  };
  Tensor grid = column(axes);
  for (int axis = 0; axis < axes; ++axis) {
    const Tensor i = Iota(c.emitter, image[axis], theta.element());
    const Tensor unit = c.Flag("align_corners") ? 2 * i / std::max<Extent>(image[axis] - 1, 1)
                                                : (2 * i + 1) / image[axis];
    grid = grid + AlongAxis(unit - 1, 1 + axis, axes + 2) * column(axes - 1 - axis);
  }
  return grid;
}

Results DeformConv(const Call& c) {
  const Tensor x = c[0], w = c[1];
  const Shape image = x.shape().Part(2), kernel = w.shape().Part(2);
  const WindowAxes window = ReadWindow(c, image, kernel);
  const int axes = static_cast<int>(window.size());
  const int64_t batch = x.dim(0), groups = CheckedCount("group", c.Int("group", 1));
  const int64_t sets = CheckedCount("offset_group", c.Int("offset_group", 1));
  Require(x.dim(1) % sets == 0 && x.dim(1) >= sets, "offset_group does not fit ", x.type());
  Shape output;
  for (const VaryingWindowAxis& axis : window) output.push_back(axis.output);
  const int64_t images = batch * sets, taps = Product(kernel), pixels = Product(output);

  const Tensor offsets = Reshape(c[2], {images, taps, axes, pixels});
  Tensors points;
  for (int i = 0; i < axes; ++i) {
    const WindowAxis& axis = window[i];
    const Tensor tap = AlongAxis(Iota(c.emitter, axis.kernel, x.element()), i, 2 * axes);
    const Tensor pixel = AlongAxis(Iota(c.emitter, axis.output, x.element()), axes + i, 2 * axes);
    const Tensor regular =
        Expand(tap * axis.dilation + pixel * axis.stride - axis.pad_begin, Joined(kernel, output));
    points.push_back(Flat(regular) + Reshape(At(offsets, 2, i), {images, regular.count()}));
  }
  const Tensor planes = Reshape(x, Joined({images, x.dim(1) / sets}, image));
  Tensor samples = Sample(ChannelsLast(planes), points, {});
  if (c[4]) samples = samples * Reshape(c[4], {images, taps * pixels, 1});

  samples =
      Transpose(Reshape(samples, {batch, sets, taps, pixels, x.dim(1) / sets}), {0, 3, 1, 4, 2});
  const Tensor columns = Reshape(samples, Joined(Joined({batch}, output), {x.dim(1) * taps}));
  const Tensor filters = Reshape(w, Joined({w.dim(0), w.dim(1) * taps}, Shape(axes, 1)));
  return ChannelsFirst(Op(QUERN_OP_CONV, {columns, filters, c[3]}, {{"group", groups}}));
}

Results RoiAlign(const Call& c) {
  const bool half_pixel = c.Choice("coordinate_transformation_mode",
                                   {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const Tensor boxes = Cast(c[1], Type::kFloat32) * c.Float("spatial_scale", 1);
  const Tensor corners = Slice(boxes, 1, 0, 2), sizes = Slice(boxes, 1, 2, 2) - corners;
  const Tensor y =
      Primitive(QUERN_OP_POOL_REGIONS,
                {ChannelsLast(Cast(c[0], Type::kFloat32)), half_pixel ? corners - 0.5 : corners,
                 half_pixel ? sizes : Max(sizes, 1), Cast(c[2], Type::kInt64)},
                {{"pooled_shape", Shape{c.Int("output_height", 1), c.Int("output_width", 1)}},
                 {"samples", c.Int("sampling_ratio")},
                 {"max", c.Choice("mode", {"avg", "max"}) == "max"}});
  return Cast(ChannelsFirst(y), c[0].element());
}

constexpr Lowering kLowerings[] = {
    {"GridSample", GridSample, 0, kDiscontinuous},
    {"AffineGrid", AffineGrid, Deciding(1)},
    {"DeformConv", DeformConv},
    {"RoiAlign", RoiAlign, 0, kDiscontinuous},
};

}  // namespace

std::span<const Lowering> SamplingLowerings() { return kLowerings; }

}  // namespace quern::ops
