#include "runtime/compiler/composites/sampling.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "quern/composites.h"
#include "runtime/compiler/composites/composite.h"
#include "runtime/compiler/lower/ops/formula.h"

namespace quern::ops {
namespace {

void RequireAxes(int64_t axes) {
  if (axes > 3) Unsupported("sampling in ", axes, " dimensions");
}

// A pixel for each point, and its weight. Indices are whole numbers, held as floats.
struct Tap {
  Tensor index, weight;
};

std::vector<Tap> TapsAround(Tensor x, std::string_view mode) {
  if (mode == "nearest") return {{Round(x), Scalar(x.emitter(), x.element(), 1, x.rank())}};
  const Tensor base = Floor(x), t = x - base;
  if (mode == "linear") return {{base, 1 - t}, {base + 1, t}};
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

Extents ResultShape(Tensor x, Tensor grid) {
  return Joined(grid.shape().Part(0, grid.rank() - 1), {x.dim(-1)});
}

Composite::Checked Check(const Call& c) {
  const Tensor x = c[0], grid = c[1];
  Require(c.inputs.size() == 2 && IsFloat(x.element()) && grid.element() == x.element() &&
              x.rank() > 2 && grid.rank() == x.rank() && Unify(grid.dim(-1), x.rank() - 2) &&
              Unify(grid.dim(0), x.dim(0)),
          "the grid ", grid.type(), " does not fit the channels-last image ", x.type());
  RequireAxes(x.rank() - 2);
  std::string_view mode = c.Choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  if (mode.starts_with("bi")) mode.remove_prefix(2);
  const std::string padding(c.Choice("padding_mode", {"zeros", "border", "reflection"}));
  return {{{"mode", std::string(mode)},
           {"padding_mode", padding},
           {"align_corners", int64_t{c.Flag("align_corners")}}},
          {{x.element(), ResultShape(x, grid)}}};
}

Results Decompose(const Call& c) {
  const Tensor x = c[0], grid = c[1];
  const int axes = x.rank() - 2;
  const Sampling how = {c.attributes.Text("mode"), c.attributes.Text("padding_mode"),
                        c.Flag("align_corners")};
  const Tensor listed = Reshape(grid, {x.dim(0), Product(grid.shape().Part(1, axes + 1)), axes});
  Tensors points;
  for (int axis = 0; axis < axes; ++axis) {
    const Tensor unit = At(listed, 2, axes - 1 - axis) + 1;
    const Extent extent = x.dim(1 + axis);
    points.push_back(how.align_corners ? unit * 0.5 * (extent - 1) : unit * 0.5 * extent - 0.5);
  }
  return Reshape(Sample(x, points, how), ResultShape(x, grid));
}

constexpr Composite kComposites[] = {{QUERN_OP_GRID_SAMPLE, Check, Decompose}};

}  // namespace

Tensor Sample(Tensor x, const Tensors& points, const Sampling& how) {
  RequireAxes(std::ssize(points));
  const Extent pixels = x.dim(0) * Product(x.shape().Part(1, x.rank() - 1));
  const Type exact = pixels <= 1 << 24 ? x.element() : Type::kFloat64;
  std::vector<Tap> taps = {{Unsqueeze(Iota(x.emitter(), x.dim(0), exact), 1), {}}};
  for (int axis = 0; axis < std::ssize(points); ++axis) {
    std::vector<Tap> combined;
    for (const Tap& around : TapsAround(points[axis], how.mode)) {
      const Tap inner = Padded(around, x.dim(1 + axis), how);
      for (const Tap& outer : taps) {
        combined.push_back({outer.index * x.dim(1 + axis) + Cast(inner.index, exact),
                            outer.weight ? outer.weight * inner.weight : inner.weight});
      }
    }
    taps = std::move(combined);
  }
  const Tensor rows = Reshape(x, {pixels, x.dim(-1)});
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

std::span<const Composite> SamplingComposites() { return kComposites; }

}  // namespace quern::ops
