#include "plugins/cpu_jit/steps/bands.h"

#include <algorithm>
#include <numeric>

namespace quern::cpu_jit {
namespace {

bool MayBePadded(const VaryingWindowAxis& axis) {
  const Extent beyond = axis.Span() - axis.input;
  return axis.pad_begin != 0 || (beyond.varies() && axis.pad_end != 0) || beyond > 0;
}

bool IsPointwise(const WindowAxis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.input == axis.output && axis.pad_begin == 0;
}

// Writes every sum of one multiple of each stride, in row-major order.
void Grid(const std::array<int64_t, 4>& counts, const std::array<int64_t, 4>& strides,
          int64_t* offsets) {
  for (int64_t i = 0; i < counts[3]; ++i) offsets[i] = i * strides[3];
  for (int64_t axis = 2, inner = counts[3]; axis >= 0; inner *= counts[axis--]) {
    for (int64_t i = 1; i < counts[axis]; ++i) {
      const int64_t start = i * strides[axis];
      std::transform(offsets, offsets + inner, offsets + i * inner,
                     [&](int64_t offset) { return start + offset; });
    }
  }
}

}  // namespace

PixelStrides PixelStridesOf(const Shape& strides) {
  const size_t rank = strides.size();
  return {strides[0], rank == 5 ? strides[1] : 0, strides[rank - 3], strides[rank - 2]};
}

Bands::Bands(const VaryingWindow& window, const Layout& layout, int64_t pixels)
    : input_strides_(layout.strides),
      element_bytes_(layout.element_bytes),
      pixel_bytes_(layout.pixel_bytes),
      pixels_(pixels),
      copies_(layout.must_copy || MayBePadded(window.depth) || MayBePadded(window.height) ||
              MayBePadded(window.width)),
      joins_taps_(
          layout.may_join_taps && window.width.dilation == 1 &&
          (copies_ || layout.strides[layout.strides.size() - 2] * element_bytes_ == pixel_bytes_)),
      taps_(window.taps() / (joins_taps_ ? window.width.kernel : 1)) {
  // Room for the largest band that Divide can make, by rounding twice.
  if (window.output_pixels().varies() || layout.strides.varies()) rows_.resize(3 * pixels);
}

void Bands::Resize(Sizing& sizing, const Window& window, int64_t unit) {
  sizing.Resize(input_strides_);
  strides_ = PixelStridesOf(input_strides_);
  for (int64_t& stride : strides_) stride *= element_bytes_;
  axes_ = {WindowAxis{window.batch, window.batch}, window.depth, window.height, window.width};
  Divide(std::min(pixels_, DivideUp(window.output_pixels(), unit)), unit);

  std::array<int64_t, 4> outputs, output_strides, taps, tap_strides;
  for (int axis = 3; axis >= 0; --axis) {
    const WindowAxis& a = axes_[axis];
    outputs[axis] = axis < split_axis_ ? 1 : axis == split_axis_ ? band_extent_ : a.output;
    const int64_t reach = (outputs[axis] - 1) * a.stride + 1;
    tap_distances_[axis] = copies_ ? std::min(a.dilation, reach) : a.dilation;
    extents_[axis] = reach + (a.kernel - 1) * tap_distances_[axis];
    pitches_[axis] = !copies_    ? strides_[axis]
                     : axis == 3 ? pixel_bytes_
                                 : pitches_[axis + 1] * extents_[axis + 1];
    output_strides[axis] = a.stride * pitches_[axis];
    taps[axis] = axis == 3 && joins_taps_ ? 1 : a.kernel;
    tap_strides[axis] = tap_distances_[axis] * pitches_[axis];
  }
  rows_.resize(std::max<size_t>(rows_.size(), band_extent_ * inner_pixels_));
  Grid(outputs, output_strides, rows_.data());
  Grid(taps, tap_strides, taps_.data());
}

void Bands::Divide(int64_t pixels, int64_t unit) {
  // Without a window, rows that follow one another are one long row, which divides more finely.
  WindowAxis& width = axes_[3];
  for (int axis = 2; axis >= 0 && IsPointwise(width) && IsPointwise(axes_[axis]); --axis) {
    if (axes_[axis].input > 1 && strides_[axis] != width.input * strides_[3]) break;
    width.output = width.input *= axes_[axis].input;
    axes_[axis] = {};
  }

  split_axis_ = 3;
  inner_pixels_ = count_ = 1;
  while (split_axis_ > 0 && 2 * inner_pixels_ * axes_[split_axis_].output <= 3 * pixels) {
    inner_pixels_ *= axes_[split_axis_--].output;
  }
  for (int axis = 0; axis < split_axis_; ++axis) count_ *= axes_[axis].output;
  const int64_t extent = axes_[split_axis_].output;
  const int64_t wanted = std::max<int64_t>((extent * inner_pixels_ + pixels / 2) / pixels, 1);
  band_extent_ = DivideUp(extent, RoundUp(wanted, unit / std::gcd(unit, count_)));
  pieces_ = DivideUp(extent, band_extent_);
  count_ *= pieces_;
}

Bands::Band Bands::operator[](int64_t index) const {
  Band band = {};
  const int64_t extent = axes_[split_axis_].output;
  const int64_t start = band.origin[split_axis_] = index % pieces_ * band_extent_;
  int64_t outer = index / pieces_;
  band.first_pixel = (outer * extent + start) * inner_pixels_;
  band.pixels = std::min(band_extent_, extent - start) * inner_pixels_;
  for (int axis = split_axis_ - 1; axis >= 0; outer /= axes_[axis--].output) {
    band.origin[axis] = outer % axes_[axis].output;
  }
  return band;
}

int64_t Bands::SourceOf(int axis, int64_t index) const {
  const int64_t distance = tap_distances_[axis];
  return distance == axes_[axis].dilation
             ? index
             : index / distance * axes_[axis].dilation + index % distance;
}

const std::byte* Bands::Fetch(
    const Band& band, const std::byte* input, std::byte* copy,
    absl::FunctionRef<void(std::byte*, const std::byte*, int64_t)> convert,
    absl::FunctionRef<void(std::byte*, int64_t)> pad) const {
  std::array<int64_t, 4> first;
  for (int axis = 0; axis < 4; ++axis) first[axis] = axes_[axis].Source(band.origin[axis], 0);
  if (!copies_) {
    return input + std::inner_product(first.begin(), first.end(), strides_.begin(), int64_t{0});
  }

  const int64_t run = tap_distances_[3] == axes_[3].dilation ? extents_[3] : tap_distances_[3];
  const int64_t lines = extents_[0] * extents_[1] * extents_[2];
  for (int64_t line = 0; line < lines; ++line) {
    bool inside = true;
    int64_t offset = 0;
    for (int64_t axis = 2, rest = line; axis >= 0; rest /= extents_[axis--]) {
      const int64_t source = first[axis] + SourceOf(static_cast<int>(axis), rest % extents_[axis]);
      inside = inside && axes_[axis].Inside(source);
      offset += source * strides_[axis];
    }
    for (int64_t start = 0; start < extents_[3]; start += run) {
      std::byte* to = copy + line * pitches_[2] + start * pitches_[3];
      const int64_t x = first[3] + SourceOf(3, start);
      const int64_t begin = inside ? std::clamp<int64_t>(-x, 0, run) : run;
      const int64_t end = std::clamp(axes_[3].input - x, begin, run);
      pad(to, begin);
      if (end > begin) {
        convert(to + begin * pitches_[3], input + offset + (x + begin) * strides_[3], end - begin);
      }
      pad(to + end * pitches_[3], run - end);
    }
  }
  return copy;
}

}  // namespace quern::cpu_jit
