// Resize, one axis at a time. Kernels only follow a table; see runtime/reference/resize_table.h.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"
#include "runtime/reference/resize_table.h"

namespace quern::ops {
namespace {

struct Axis {
  bool varies() const { return input.varies() || output.varies(); }

  // Fixes the extents.
  operator ResizedAxis() const { return {input, output, scale, roi_begin, roi_end}; }

  int index;
  Extent input, output;
  double scale;  // Where the output's size was given, only as it is for the hints.
  bool is_sized;
  double roi_begin = 0, roi_end = 1;
};

// In float32, as the scale is: 0.7F times 10 is meant to be 7.
Extent ScaledExtent(Extent input, double scale) {
  constexpr int64_t kDenominator = 64, kWholeFloats = 1 << 24;
  const double numerator = scale * kDenominator;
  if (input.varies() && numerator == std::trunc(numerator) && numerator < kWholeFloats) {
    const int64_t common = std::gcd(static_cast<int64_t>(numerator), kDenominator);
    const Extent scaled = input * (static_cast<int64_t>(numerator) / common);
    if (scaled < kWholeFloats) return scaled / (kDenominator / common);
  }
  return static_cast<int64_t>(
      std::min<double>(std::floor(static_cast<float>(scale * input)), 0x1p40));
}

std::vector<Axis> ReadAxes(const Call& c) {
  const Tensor x = c[0];
  const Shape named = c.Ints("axes").empty() ? Sequence(0, x.rank()) : c.Ints("axes");
  const Shape axes = CheckedAxes(named, x.rank());
  const bool by_size = c[3] && c[3].count() > 0;
  const Extents sizes = by_size ? IntegersOf(c[3]) : Extents();
  const std::vector<double> scales = by_size ? std::vector<double>() : RealsOf(c[2]);
  Require(sizes.size() + scales.size() == axes.size(), "there are ", sizes.size() + scales.size(),
          " scales or sizes for ", axes.size(), " axes");
  const std::vector<double> roi = c[1] ? RealsOf(c[1]) : std::vector<double>();
  const std::string_view policy =
      c.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const bool keeps_ratio = by_size && policy != "stretch";

  std::vector<Axis> resized;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Extent input = x.dim(axes[i]), size = by_size ? sizes[i] : Extent();
    if (by_size && (keeps_ratio || c.Flag("antialias")) && size != input) {
      input.Fix();  // These read the ratio.
      size.Fix();
    }
    const double ratio = input > 0 ? static_cast<double>(size.hint()) / input.hint() : 1;
    const double scale = by_size ? ratio : scales[i];
    Require(scale > 0 || (by_size && scale == 0), "a scale or size is not positive");
    resized.push_back({static_cast<int>(axes[i]), input, size, scale, by_size && !keeps_ratio});
    if (roi.size() != 2 * axes.size()) continue;
    resized.back().roi_begin = roi[i];
    resized.back().roi_end = roi[axes.size() + i];
  }
  for (Axis& r : resized) {
    if (!by_size) r.output = ScaledExtent(r.input, r.scale);
    if (keeps_ratio) {
      const auto [least, most] = std::ranges::minmax(resized, {}, &Axis::scale);
      r.scale = (policy == "not_larger" ? least : most).scale;
      r.output = static_cast<int64_t>(std::min(std::round(r.scale * r.input), 0x1p40));
    }
    CheckedExtent("the output's extent", r.output);
    Require(r.input > 0 || r.output == 0, "an empty axis cannot be enlarged");
    c.emitter.Check({Type::kFloat64, {r.output}});
  }
  return resized;
}

// How many times the output repeats each element of the input; 0 if it does anything else.
int64_t RepeatsOf(const ResizeFilter& filter, const Axis& axis) {
  if (axis.output == 0 || axis.output.hint() % axis.input.hint() != 0) return 0;
  const int64_t factor = axis.output.hint() / axis.input.hint();
  if (factor > 1 && !filter.is_nearest()) return 0;

  // A few elements show what any number would, as long as float32 tells their places apart.
  constexpr int64_t kFew = 4, kMostPlaces = 1 << 20;
  const bool by_example = axis.varies() && axis.scale == factor && axis.output < kMostPlaces &&
                          filter.coordinates() != "tf_crop_and_resize" &&
                          (filter.IsPeriodic() || factor == 1);
  if (axis.varies() && !by_example) return 0;
  const ResizedAxis r = by_example ? ResizedAxis{kFew, kFew * factor, axis.scale} : axis;
  if (filter.is_nearest()) {
    const std::vector<double> sources = filter.TableFor(r).indices;
    for (int64_t i = 0; i < r.output; ++i) {
      if (static_cast<int64_t>(sources[i]) != i / factor) return 0;
    }
  } else if (filter.SourceOf(r, 0) != 0 || filter.SourceOf(r, r.output - 1) != r.output - 1) {
    return 0;
  }
  return Unify(axis.output, axis.input * factor) ? factor : 0;
}

// Repeats each element `factors` times along each axis. Images do so channels-last, as their
// neighbours are going to be.
Tensor Repeat(Tensor x, Shape factors) {
  if (Product(factors) == 1) return x;
  const bool is_image = x.rank() > 2 && factors[1] == 1;
  if (is_image) {
    x = ChannelsLast(x);
    std::rotate(factors.begin() + 1, factors.begin() + 2, factors.end());
  }
  Extents single, repeated, merged;
  for (int axis = 0; axis < x.rank(); ++axis) {
    single.push_back(x.dim(axis));
    repeated.push_back(x.dim(axis));
    merged.push_back(x.dim(axis) * factors[axis]);
    if (factors[axis] == 1) continue;
    single.push_back(1);
    repeated.push_back(factors[axis]);
  }
  x = Reshape(Expand(Reshape(x, single), repeated), merged);
  return is_image ? ChannelsFirst(x) : x;
}

// The weights and the indices: constants, unless the extents vary.
Tensors TableOf(const Call& c, const ResizeFilter& filter, const Axis& axis, Type weights) {
  const Extents shape = {axis.output, filter.TapsFor(axis.scale)};
  c.emitter.Check({Type::kFloat64, shape});
  if (axis.varies() && filter.coordinates() != "tf_crop_and_resize") {
    Attributes attributes = c.attributes;
    attributes.Set("input", axis.input)
        .Set("shape", shape)
        .Set("to", static_cast<int64_t>(weights));
    if (!axis.is_sized) attributes.Set("scale", static_cast<float>(axis.scale));
    return c.emitter.AddKernel(kResizeTableOp, {}, std::move(attributes));
  }
  const ResizeTable table = filter.TableFor(axis);
  const Type indices = filter.is_nearest() ? Type::kInt64 : Type::kInt32;
  return {Reshape(Reals(c.emitter, weights, table.weights), shape),
          Reshape(Reals(c.emitter, indices, table.indices), shape)};
}

Tensor Resample(const Call& c, const ResizeFilter& filter, Tensor x, const Axis& axis) {
  if (axis.output == 0) return Slice(x, axis.index, 0, 0);
  if (filter.is_nearest()) {
    return Gather(x, Flat(TableOf(c, filter, axis, Type::kFloat32)[1]), axis.index);
  }
  const Tensors table = TableOf(c, filter, axis, x.element());
  return Primitive(QUERN_OP_RESAMPLE, {x, table[1], table[0]}, {{"axis", axis.index}});
}

Tensor Extrapolate(const Call& c, const ResizeFilter& filter, Tensor y, const Axis& axis) {
  const ResizedAxis r = axis;
  std::vector<double> inside;
  for (int64_t i = 0; i < r.output; ++i) {
    const double source = filter.SourceOf(r, i);
    inside.push_back(source >= 0 && source <= r.input - 1);
  }
  if (std::ranges::count(inside, 0) == 0) return y;
  return Where(AlongAxis(Reals(c.emitter, Type::kBool, inside), axis.index, y.rank()), y,
               c.Float("extrapolation_value"));
}

// With corners aligned, a scale that gives a fractional size has two readings. ONNX's text, ONNX
// Runtime and PyTorch round the size down first; ONNX's tests of shrinking do not.
void RequireOneMeaning(const Call& c, const ResizeFilter& filter, const Axis& r) {
  const bool by_scale = !c[3] || c[3].count() == 0;
  if (c.Flag("quern.unknown_origin") && filter.coordinates() == "align_corners" && by_scale &&
      r.scale < 1 && r.output > 1 && static_cast<float>(r.scale * r.input) != r.output.hint()) {
    Refuse(QUERN_UNSUPPORTED, {"align_corners is ambiguous for a scale that shrinks ", r.input,
                               " to no whole number; give sizes instead"});
  }
}

Results Resize(const Call& c) {
  const ResizeFilter filter(c.attributes);
  const std::vector<Axis> axes = ReadAxes(c);
  for (const Axis& axis : axes) RequireOneMeaning(c, filter, axis);
  const Type type = c[0].element();
  const bool rounds = !IsFloat(type) && !filter.is_nearest();

  Tensor y = rounds ? Cast(c[0], ElementSize(type) < 4 ? Type::kFloat32 : Type::kFloat64) : c[0];
  Shape factors(y.rank(), 1);
  for (const Axis& axis : axes) {
    if (const int64_t repeats = RepeatsOf(filter, axis)) {
      factors[axis.index] = repeats;
    } else {
      y = Resample(c, filter, y, axis);
    }
  }
  y = Repeat(y, factors);
  if (rounds) y = SaturatingCast(Round(y), type);
  if (filter.coordinates() == "tf_crop_and_resize") {
    for (const Axis& axis : axes) y = Extrapolate(c, filter, y, axis);
  }
  return y;
}

constexpr Lowering kLowerings[] = {{"Resize", Resize, Deciding(1, 2, 3)}};

}  // namespace

std::span<const Lowering> ResizeLowerings() { return kLowerings; }

}  // namespace quern::ops
