// Operators that read an image at points that their data gives: weighted sums of gathered pixels.

#include <algorithm>

#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"
#include "runtime/compiler/lower/ops/window.h"

namespace quern::ops {
namespace {

struct Sampling {
  std::string_view mode = "linear";
  std::string_view padding = "zeros";
  bool align_corners = false;
};

// A pixel for each point, and its weight. Indices are whole numbers, held as floats.
struct Tap {
  Tensor index, weight;
};

std::vector<Tap> TapsAround(Tensor x, std::string_view mode) {
  if (mode == "nearest") return {{Round(x), Scalar(x.emitter(), x.element(), 1, x.rank())}};
  const Tensor base = Floor(x), t = x - base;
  if (mode.ends_with("linear")) return {{base, 1 - t}, {base + 1, t}};
  constexpr double kA = -0.75;
  const auto near = [&](Tensor d) { return ((kA + 2) * d - (kA + 3)) * d * d + 1; };
  const auto far = [&](Tensor d) { return kA * (((d - 5) * d + 8) * d - 4); };
  return {{base - 1, far(1 + t)}, {base, near(t)}, {base + 1, near(1 - t)}, {base + 2, far(2 - t)}};
}

// Brings the tap inside the image, even if its index is NaN.
Tap Padded(Tap tap, Extent extent, const Sampling& how) {
  Tensor i = tap.index;
  if (how.padding == "zeros") tap.weight = Where((i >= 0) & (i < extent), tap.weight, 0);
  if (how.padding == "reflection") {
    const Extent period = std::max<Extent>(2 * (how.align_corners ? extent - 1 : extent), 1);
    i = i - Floor(i / period) * period;
    i = Min(i, (how.align_corners ? period : period - 1) - i);
  }
  return {Where(i > 0, Min(i, extent - 1), 0), tap.weight};
}

// x [N, C, image...] at `points`, a tensor [N, P] for each axis of the image, in pixels. Gives
// [N, P, C].
Tensor Sample(Tensor x, const Tensors& points, const Sampling& how) {
  if (points.size() > 3) Unsupported("sampling in ", points.size(), " dimensions");
  const Extent pixels = x.dim(0) * Product(x.shape().Part(2));
  const Type exact = pixels <= 1 << 24 ? x.element() : Type::kFloat64;
  std::vector<Tap> taps = {{Unsqueeze(Iota(x.emitter(), x.dim(0), exact), 1), {}}};
  for (int axis = 0; axis < std::ssize(points); ++axis) {
    std::vector<Tap> combined;
    for (const Tap& around : TapsAround(points[axis], how.mode)) {
      const Tap inner = Padded(around, x.dim(2 + axis), how);
      for (const Tap& outer : taps) {
        combined.push_back({outer.index * x.dim(2 + axis) + Cast(inner.index, exact),
                            outer.weight ? outer.weight * inner.weight : inner.weight});
      }
    }
    taps = std::move(combined);
  }
  const Tensor rows = Reshape(ChannelsLast(x), {pixels, x.dim(1)});
  const Type index_type = pixels <= 1 << 24 ? Type::kInt32 : Type::kInt64;
  Tensor sum;
  for (const Tap& tap : taps) {
    const Tensor pixel = Gather(rows, Cast(tap.index, index_type), 0);
    const Tensor weight = Unsqueeze(tap.weight, -1);
    // A pixel without weight may be infinite or NaN, and so is not even multiplied by 0.
    sum = Biased(Where(Equal(weight, 0), 0, pixel) * weight, sum);
  }
  return sum;
}

Results GridSample(const Call& c) {
  const Tensor grid = c[1];
  const Tensor x = Cast(c[0], IsFloat(c[0].element()) ? c[0].element() : grid.element());
  const int axes = x.rank() - 2;
  Require(grid.rank() == x.rank() && grid.dim(-1) == axes && Unify(grid.dim(0), x.dim(0)),
          "the grid ", grid.type(), " does not fit ", x.type());
  const Sampling how = {c.Choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"}),
                        c.Choice("padding_mode", {"zeros", "border", "reflection"}),
                        c.Flag("align_corners")};
  const Extents places = grid.shape().Part(0, axes + 1);
  const Tensor listed = Reshape(Cast(grid, x.element()), {x.dim(0), Product(places.Part(1)), axes});
  Tensors points;
  for (int axis = 0; axis < axes; ++axis) {
    const Tensor unit = At(listed, 2, axes - 1 - axis) + 1;
    const Extent extent = x.dim(2 + axis);
    points.push_back(how.align_corners ? unit * 0.5 * (extent - 1) : unit * 0.5 * extent - 0.5);
  }
  const Tensor y = Reshape(Sample(x, points, how), Joined(places, {x.dim(1)}));
  return Cast(ChannelsFirst(y), c[0].element());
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
  Tensor samples = Sample(Reshape(x, Joined({images, x.dim(1) / sets}, image)), points, {});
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
      Primitive("PoolRegions",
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
