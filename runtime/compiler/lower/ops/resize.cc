// Resize, one axis at a time. Which inputs make an output, and with what weights, is worked out
// here, so that kernels only follow a table.

#include <algorithm>
#include <cmath>

#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"

namespace quern::ops {
namespace {

struct ResizedAxis {
  int axis;
  int64_t input, output;
  double scale;
  double roi_begin = 0, roi_end = 1;
};

std::vector<ResizedAxis> ReadAxes(const Call& c) {
  const Tensor x = c[0];
  const Shape named = c.Ints("axes").empty() ? Sequence(0, x.rank()) : c.Ints("axes");
  const Shape axes = CheckedAxes(named, x.rank());
  const bool by_size = c[3] && c[3].count() > 0;
  const std::vector<double> numbers = RealsOf(c[by_size ? 3 : 2]);
  Require(numbers.size() == axes.size(), "there are ", numbers.size(), " scales or sizes for ",
          axes.size(), " axes");
  const std::vector<double> roi = c[1] ? RealsOf(c[1]) : std::vector<double>();
  const std::string_view policy =
      c.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});

  std::vector<ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t input = x.dim(axes[i]);
    const double scale = !by_size ? numbers[i] : input > 0 ? numbers[i] / input : 1;
    Require(scale > 0 || (by_size && scale == 0), "a scale or size is not positive");
    resized.push_back({static_cast<int>(axes[i]), input, 0, scale});
    if (roi.size() != 2 * axes.size()) continue;
    resized.back().roi_begin = roi[i];
    resized.back().roi_end = roi[axes.size() + i];
  }
  for (size_t i = 0; i < resized.size(); ++i) {
    ResizedAxis& r = resized[i];
    // In float32, as the scale is: 0.7F times 10 is meant to be 7.
    double size = by_size ? numbers[i] : std::floor(static_cast<float>(r.scale * r.input));
    if (by_size && policy != "stretch") {
      const auto [least, most] = std::ranges::minmax(resized, {}, &ResizedAxis::scale);
      r.scale = (policy == "not_larger" ? least : most).scale;
      size = std::round(r.scale * r.input);
    }
    r.output = CheckedCount("the output's extent", std::clamp(size, -1.0, 0x1p40), 0);
    Require(r.input > 0 || r.output == 0, "an empty axis cannot be enlarged");
    c.emitter.Check({Type::kFloat64, {r.output}});
  }
  return resized;
}

std::string_view CoordinateMode(const Call& c) {
  return c.Choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                   "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

// Where output `i` lies in the input.
double SourceOf(std::string_view mode, const ResizedAxis& r, double i) {
  const double last = r.input - 1;
  if (mode == "asymmetric") return i / r.scale;
  if (mode == "tf_half_pixel_for_nn") return (i + 0.5) / r.scale;
  if (mode == "align_corners") return r.output > 1 ? i * last / (r.output - 1) : 0;
  if (mode == "tf_crop_and_resize") {
    const double fraction = r.output > 1 ? i / (r.output - 1) : 0.5;
    const double source = (r.roi_begin + fraction * (r.roi_end - r.roi_begin)) * last;
    return std::isnan(source) ? -1 : std::clamp(source, -1.0, last + 1);
  }
  if (mode == "pytorch_half_pixel" && r.output == 1) return 0;
  const double offset = mode == "half_pixel_symmetric" ? (r.input - r.output / r.scale) / 2 : 0;
  return offset + (i + 0.5) / r.scale - 0.5;
}

Shape NearestSources(const Call& c, const ResizedAxis& r) {
  std::string_view rule = c.Choice(
      "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "quern.legacy"});
  if (rule == "quern.legacy") rule = r.scale < 1 ? "ceil" : "floor";
  const std::string_view mode = CoordinateMode(c);
  Shape sources;
  for (int64_t i = 0; i < r.output; ++i) {
    // Rounding to float32 puts what misses a tie by an error in the scale back onto it.
    const double x = static_cast<float>(SourceOf(mode, r, i));
    const double nearest = rule == "floor"               ? std::floor(x)
                           : rule == "ceil"              ? std::ceil(x)
                           : rule == "round_prefer_ceil" ? std::floor(x + 0.5)
                                                         : std::ceil(x - 0.5);
    sources.push_back(std::clamp<double>(nearest, 0, r.input - 1));
  }
  return sources;
}

bool OnlyRepeats(const Shape& sources, const ResizedAxis& r) {
  if (r.output == 0 || r.output % r.input != 0) return false;
  for (int64_t i = 0; i < r.output; ++i) {
    if (sources[i] != i / (r.output / r.input)) return false;
  }
  return true;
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
  Shape single, repeated, merged;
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

Tensor Nearest(const Call& c, Tensor x, const std::vector<ResizedAxis>& axes) {
  Shape factors(x.rank(), 1);
  for (const ResizedAxis& r : axes) {
    const Shape sources = NearestSources(c, r);
    if (OnlyRepeats(sources, r)) {
      factors[r.axis] = r.output / r.input;
    } else {
      x = Gather(x, Integers(c.emitter, sources), r.axis);
    }
  }
  return Repeat(x, factors);
}

double CubicWeight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

// 0 times an infinite pixel is NaN. So the taps of one output that have no weight read the pixel of
// the heaviest tap instead, and share its weight.
void RedirectWeightlessTaps(std::span<double> indices, std::span<double> weights) {
  // Less than this comes of rounding a source that lies on a pixel.
  const auto is_weightless = [](double weight) { return std::abs(weight) < 0x1p-30; };
  const size_t heaviest = std::ranges::max_element(weights) - weights.begin();
  const double share = weights[heaviest] / (1.0 + std::ranges::count_if(weights, is_weightless));
  for (size_t tap = 0; tap < weights.size(); ++tap) {
    if (tap != heaviest && !is_weightless(weights[tap])) continue;
    indices[tap] = indices[heaviest];
    weights[tap] = share;
  }
}

Tensor Interpolate(const Call& c, Tensor x, const ResizedAxis& r, bool cubic) {
  const std::string_view mode = CoordinateMode(c);
  if (r.output == 0) return Slice(x, r.axis, 0, 0);
  if (r.output == r.input && SourceOf(mode, r, 0) == 0 &&
      SourceOf(mode, r, r.output - 1) == r.output - 1) {
    return x;
  }
  // Antialiasing widens the filter as much as the image shrinks.
  const double narrowing = c.Flag("antialias") ? std::min(r.scale, 1.0) : 1;
  const auto reach = static_cast<int64_t>(std::ceil((cubic ? 2 : 1) / narrowing));
  const bool excludes_outside = c.Flag("exclude_outside");
  const double a = c.Float("cubic_coeff_a", -0.75F);
  const Shape table = {r.output, 2 * reach};
  c.emitter.Check({Type::kFloat64, table});

  std::vector<double> indices, weights;
  for (int64_t i = 0; i < r.output; ++i) {
    const double source = SourceOf(mode, r, i);
    double sum = 0;
    for (int64_t tap = 1 - reach; tap <= reach; ++tap) {
      const double index = std::floor(source) + tap;
      const double distance = std::abs(index - source) * narrowing;
      const double weight = cubic ? CubicWeight(distance, a) : std::max(1 - distance, 0.0);
      indices.push_back(std::clamp<double>(index, 0, r.input - 1));
      sum += weights.emplace_back(excludes_outside && index != indices.back() ? 0 : weight);
    }
    for (double& weight : std::span(weights).last(2 * reach)) weight /= sum != 0 ? sum : 1;
    RedirectWeightlessTaps(std::span(indices).last(2 * reach), std::span(weights).last(2 * reach));
  }
  return Primitive(QUERN_OP_RESAMPLE,
                   {x, Reshape(Reals(c.emitter, Type::kInt32, indices), table),
                    Reshape(Reals(c.emitter, x.element(), weights), table)},
                   {{"axis", r.axis}});
}

Tensor Extrapolate(const Call& c, Tensor y, const ResizedAxis& r) {
  std::vector<double> inside;
  for (int64_t i = 0; i < r.output; ++i) {
    const double source = SourceOf("tf_crop_and_resize", r, i);
    inside.push_back(source >= 0 && source <= r.input - 1);
  }
  if (std::ranges::count(inside, 0) == 0) return y;
  return Where(AlongAxis(Reals(c.emitter, Type::kBool, inside), r.axis, y.rank()), y,
               c.Float("extrapolation_value"));
}

// With corners aligned, a scale that gives a fractional size has two readings. ONNX's text, ONNX
// Runtime and PyTorch round the size down first; ONNX's tests of shrinking do not.
void RequireOneMeaning(const Call& c, const ResizedAxis& r) {
  const bool by_scale = !c[3] || c[3].count() == 0;
  if (c.Flag("quern.unknown_origin") && CoordinateMode(c) == "align_corners" && by_scale &&
      r.scale < 1 && r.output > 1 && static_cast<float>(r.scale * r.input) != r.output) {
    Refuse(QUERN_UNSUPPORTED, {"align_corners is ambiguous for a scale that shrinks ", r.input,
                               " to no whole number; give sizes instead"});
  }
}

Results Resize(const Call& c) {
  const std::vector<ResizedAxis> axes = ReadAxes(c);
  for (const ResizedAxis& r : axes) RequireOneMeaning(c, r);
  const std::string_view mode = c.Choice("mode", {"nearest", "linear", "bilinear", "cubic"});
  const Type type = c[0].element();
  Tensor y = c[0];
  if (mode == "nearest") {
    y = Nearest(c, y, axes);
  } else {
    if (!IsFloat(type)) y = Cast(y, ElementSize(type) < 4 ? Type::kFloat32 : Type::kFloat64);
    for (const ResizedAxis& r : axes) y = Interpolate(c, y, r, mode == "cubic");
    if (!IsFloat(type)) y = SaturatingCast(Round(y), type);
  }
  if (CoordinateMode(c) == "tf_crop_and_resize") {
    for (const ResizedAxis& r : axes) y = Extrapolate(c, y, r);
  }
  return y;
}

constexpr Lowering kLowerings[] = {{"Resize", Resize, Deciding(1, 2, 3)}};

}  // namespace

std::span<const Lowering> ResizeLowerings() { return kLowerings; }

}  // namespace quern::ops
