#include "runtime/reference/resize_table.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "runtime/reference/refusal.h"

namespace quern::ops {
namespace {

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

}  // namespace

ResizeFilter::ResizeFilter(const Attributes& attributes)
    : mode_(CheckedChoice(attributes, "mode", {"nearest", "linear", "bilinear", "cubic"})),
      coordinates_(CheckedChoice(
          attributes, "coordinate_transformation_mode",
          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
           "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
      rounding_(is_nearest() ? CheckedChoice(attributes, "nearest_mode",
                                             {"round_prefer_floor", "round_prefer_ceil", "floor",
                                              "ceil", "quern.legacy"})
                             : ""),
      antialiases_(attributes.Int("antialias") != 0),
      excludes_outside_(attributes.Int("exclude_outside") != 0),
      cubic_coefficient_(attributes.Float("cubic_coeff_a", -0.75F)) {}

bool ResizeFilter::IsPeriodic() const {
  return coordinates_ != "align_corners" && coordinates_ != "tf_crop_and_resize";
}

double ResizeFilter::SourceOf(const ResizedAxis& axis, double i) const {
  const double last = axis.input - 1;
  if (coordinates_ == "asymmetric") return i / axis.scale;
  if (coordinates_ == "tf_half_pixel_for_nn") return (i + 0.5) / axis.scale;
  if (coordinates_ == "align_corners") return axis.output > 1 ? i * last / (axis.output - 1) : 0;
  if (coordinates_ == "tf_crop_and_resize") {
    const double fraction = axis.output > 1 ? i / (axis.output - 1) : 0.5;
    const double source = (axis.roi_begin + fraction * (axis.roi_end - axis.roi_begin)) * last;
    return std::isnan(source) ? -1 : std::clamp(source, -1.0, last + 1);
  }
  if (coordinates_ == "pytorch_half_pixel" && axis.output == 1) return 0;
  const double offset =
      coordinates_ == "half_pixel_symmetric" ? (axis.input - axis.output / axis.scale) / 2 : 0;
  return offset + (i + 0.5) / axis.scale - 0.5;
}

double ResizeFilter::NearestTo(const ResizedAxis& axis, double source) const {
  // Rounding to float32 puts what misses a tie by an error in the scale back onto it.
  const double x = static_cast<float>(source);
  const bool is_legacy = rounding_ == "quern.legacy";
  if (rounding_ == "ceil" || (is_legacy && axis.scale < 1)) return std::ceil(x);
  if (rounding_ == "floor" || is_legacy) return std::floor(x);
  return rounding_ == "round_prefer_ceil" ? std::floor(x + 0.5) : std::ceil(x - 0.5);
}

// Antialiasing widens the filter as much as the image shrinks.
double ResizeFilter::Narrowing(double scale) const {
  return antialiases_ ? std::min(scale, 1.0) : 1;
}

int64_t ResizeFilter::TapsFor(double scale) const {
  if (is_nearest()) return 1;
  const double reach = std::ceil((mode_ == "cubic" ? 2 : 1) / Narrowing(scale));
  return 2 * static_cast<int64_t>(std::min<double>(reach, kMaxElements));
}

ResizeTable ResizeFilter::TableFor(const ResizedAxis& axis) const {
  const int64_t taps = TapsFor(axis.scale);
  ResizeTable table = {std::vector<double>(axis.output * taps),
                       std::vector<double>(axis.output * taps)};
  for (int64_t i = 0; i < axis.output; ++i) {
    FillRow(axis, i, std::span(table.indices).subspan(i * taps, taps),
            std::span(table.weights).subspan(i * taps, taps));
  }
  return table;
}

void ResizeFilter::FillRow(const ResizedAxis& axis, int64_t i, std::span<double> indices,
                           std::span<double> weights) const {
  const double source = SourceOf(axis, i);
  if (is_nearest()) {
    indices[0] = std::clamp<double>(NearestTo(axis, source), 0, axis.input - 1);
    weights[0] = 1;
    return;
  }
  const int64_t reach = std::ssize(indices) / 2;
  double sum = 0;
  for (int64_t tap = 0; tap < 2 * reach; ++tap) {
    const double index = std::floor(source) + (tap + 1 - reach);
    const double distance = std::abs(index - source) * Narrowing(axis.scale);
    const double weight =
        mode_ == "cubic" ? CubicWeight(distance, cubic_coefficient_) : std::max(1 - distance, 0.0);
    indices[tap] = std::clamp<double>(index, 0, axis.input - 1);
    sum += weights[tap] = excludes_outside_ && index != indices[tap] ? 0 : weight;
  }
  for (double& weight : weights) weight /= sum != 0 ? sum : 1;
  RedirectWeightlessTaps(indices, weights);
}

}  // namespace quern::ops
