// Samples an image at the points of a grid, a block of points at a time.
//
// First each axis gets its taps: 1, 2 or 4 pixels for each point, and their weights. That is
// vectorised along the points, and rounds as the composite's decomposition does, since the nearest
// pixel may depend on the last bit. The sums are then vectorised along the channels. A few channels
// are read one by one instead, four points to a vector, in whatever layout they have.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "plugins/cpu_jit/steps/copy.h"
#include "plugins/cpu_jit/steps/portable/blend.h"
#include "plugins/cpu_jit/steps/portable/loops.h"
#include "plugins/cpu_jit/steps/portable/makers.h"

namespace quern::cpu_jit {
namespace {

constexpr int64_t kBlock = 128;
constexpr int kMaxTaps = 4;

enum class Padding { kZeros, kBorder, kReflection };

struct Sampling {
  int taps;  // On each axis.
  Padding padding;
  bool align_corners;
};

struct AxisTaps {
  int32_t pixels[kMaxTaps][kBlock];
  float weights[kMaxTaps][kBlock];
};

// Cubic convolution with a = -0.75, at a distance of up to one pixel, and of up to two.
float NearWeight(float d) { return (1.25F * d - 2.25F) * d * d + 1; }
float FarWeight(float d) { return -0.75F * (((d - 5) * d + 8) * d - 4); }

// `points` is a whole block of (x, y), from -1 to 1, and `axis` says which of the two to take.
void MakeTaps(const float* points, int axis, int64_t extent, const Sampling& how,
              AxisTaps& __restrict taps) {
  const auto size = static_cast<float>(extent);
  const float scale = how.align_corners ? size - 1 : size, shift = how.align_corners ? 0 : 0.5F;
  float x[kBlock], base[kBlock];
  for (int64_t i = 0; i < 2 * kBlock; i += 16) __builtin_prefetch(points + 4 * kBlock + i);
  for (int64_t p = 0; p < kBlock; ++p) {
    const float across = points[2 * p], down = points[2 * p + 1];
    x[p] = ((axis == 0 ? across : down) + 1) * 0.5F * scale - shift;
  }
  auto& weights = taps.weights;
  if (how.taps == 1) {
    for (int64_t p = 0; p < kBlock; ++p) {
      base[p] = std::nearbyint(x[p]);
      weights[0][p] = 1;
    }
  } else if (how.taps == 2) {
    for (int64_t p = 0; p < kBlock; ++p) {
      base[p] = std::floor(x[p]);
      weights[1][p] = x[p] - base[p];
      weights[0][p] = 1 - weights[1][p];
    }
  } else {
    for (int64_t p = 0; p < kBlock; ++p) {
      base[p] = std::floor(x[p]);
      const float t = x[p] - base[p];
      weights[0][p] = FarWeight(1 + t);
      weights[1][p] = NearWeight(t);
      weights[2][p] = NearWeight(1 - t);
      weights[3][p] = FarWeight(2 - t);
    }
  }

  const float period = std::max(2 * scale, 1.F), mirror = how.align_corners ? period : period - 1;
  for (int tap = 0; tap < how.taps; ++tap) {
    const auto offset = static_cast<float>(how.taps == 4 ? tap - 1 : tap);
    for (int64_t p = 0; p < kBlock; ++p) x[p] = base[p] + offset;
    if (how.padding == Padding::kZeros) {
      for (int64_t p = 0; p < kBlock; ++p) {
        // As a mask, since masked stores are slow.
        const int32_t inside = -((x[p] >= 0) & (x[p] < size));
        weights[tap][p] = std::bit_cast<float>(std::bit_cast<int32_t>(weights[tap][p]) & inside);
      }
    } else if (how.padding == Padding::kReflection) {
      for (float& place : x) {
        const float phase = place - std::floor(place / period) * period;
        place = std::min(phase, mirror - phase);
      }
    }
    for (int64_t p = 0; p < kBlock; ++p) {  // NaN goes to 0.
      taps.pixels[tap][p] = static_cast<int32_t>(std::min(std::max(0.F, x[p]), size - 1));
    }
  }
}

// A block of points, and where they are read and written. Strides count floats.
struct Samples {
  AxisTaps down, across;
  int taps, width;
  int64_t count, channels;
  const float* image;
  int64_t row_stride, pixel_stride, channel_stride;
  float* output;
  int64_t point_stride, output_channel_stride;

  const float* Pixel(int64_t p, int row, int column) const {
    return image + down.pixels[row][p] * row_stride + across.pixels[column][p] * pixel_stride;
  }
  float Weight(int64_t p, int row, int column) const {
    return down.weights[row][p] * across.weights[column][p];
  }

  // Taps are numbered row by row.
  template <int kTaps>
  auto BlendOf(int64_t p, int first_tap, int64_t channel) const {
    constexpr int kCount = std::min(kTaps * kTaps, 4);
    Blend<kCount> blend;
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) {
      const int row = first_tap / kTaps + i / kTaps, column = i % kTaps;
      blend.Set(i, Pixel(p, row, column) + channel, Weight(p, row, column));
    }
    return blend;
  }
};

template <int kTaps>
void SumAlongChannels(const Samples& s) {
  for (int64_t p = 0; p < s.count; ++p) {
    for (int64_t first = 0; first < s.channels; first += kBlendChannels) {
      float* y = s.output + p * s.point_stride + first;
      const int64_t count = std::min(kBlendChannels, s.channels - first);
      s.BlendOf<kTaps>(p, 0, first).Write(y, count);
      for (int tap = 4; tap < kTaps * kTaps; tap += 4)
        s.BlendOf<kTaps>(p, tap, first).Add(y, count);
    }
  }
}

// Leaves out the pixels that have no weight.
[[gnu::noinline]] float CarefulSum(const Samples& s, int64_t p, int64_t offset) {
  float sum = 0;
  for (int row = 0; row < s.taps; ++row) {
    for (int column = 0; column < s.taps; ++column) {
      const float weight = s.Weight(p, row, column);
      if (weight != 0) sum += weight * s.Pixel(p, row, column)[offset];
    }
  }
  return sum;
}

using Four [[gnu::vector_size(16), gnu::may_alias]] = float;

// sum_four(plane, p) gives four points from p on. This goes a plane at a time, since planes may lie
// so that they evict one another from the cache. A sum is NaN if a pixel without weight has done
// any harm.
void ForEachPlane(const Samples& s, const int64_t* first_offsets, auto sum_four) {
  // Most grids move down the image, in steps too ragged for the processor to foresee.
  const int64_t ahead = 8 * s.row_stride;
  alignas(Four) float sums[kBlock];
  for (int64_t channel = 0; channel < s.channels; ++channel) {
    const float* x = s.image + channel * s.channel_stride;
    Four all = {};
    for (int64_t p = 0; p < s.count; p += 4) {
      __builtin_prefetch(x + first_offsets[p] + ahead, 0, 2);
      all += *reinterpret_cast<Four*>(&sums[p]) = sum_four(x, p);
    }
    if (std::isnan(all[0] + all[1] + all[2] + all[3])) {
      for (int64_t p = 0; p < s.count; ++p) sums[p] = CarefulSum(s, p, channel * s.channel_stride);
    }
    CopyMatrix(s.output + channel * s.output_channel_stride, {0, s.point_stride}, sums, {0, 1}, 1,
               s.count);
  }
}

// For linear sampling in planes: one load takes a row's two pixels. Where padding has made them
// one, or exchanged them, their weights go to the two that hold those.
void SumPairs(const Samples& s) {
  using TwoPairs [[gnu::vector_size(16)]] = int64_t;
  int64_t offsets[2][kBlock];
  alignas(Four) float weights[2][2 * kBlock];
  for (int64_t p = 0; p < kBlock; ++p) {
    const int32_t first = s.across.pixels[0][p], second = s.across.pixels[1][p];
    const float of_first = s.across.weights[0][p], of_second = s.across.weights[1][p];
    const int32_t left = std::min({first, second, s.width - 2});
    const float of_left = (first == left ? of_first : 0) + (second == left ? of_second : 0);
    const float of_right = (first == left ? 0 : of_first) + (second == left ? 0 : of_second);
    for (int row = 0; row < 2; ++row) {
      offsets[row][p] = int64_t{s.down.pixels[row][p]} * static_cast<int32_t>(s.row_stride) + left;
      weights[row][2 * p] = s.down.weights[row][p] * of_left;
      weights[row][2 * p + 1] = s.down.weights[row][p] * of_right;
    }
  }
  ForEachPlane(s, offsets[0], [&](const float* x, int64_t p) {
    const auto pair = [&](int row, int64_t point) {
      int64_t bits;
      std::memcpy(&bits, x + offsets[row][point], sizeof(bits));
      return bits;
    };
    const auto terms = [&](int row, int64_t point) {
      return *reinterpret_cast<const Four*>(&weights[row][2 * point]) *
             std::bit_cast<Four>(TwoPairs{pair(row, point), pair(row, point + 1)});
    };
    const Four a = terms(0, p) + terms(1, p), b = terms(0, p + 2) + terms(1, p + 2);
    return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
  });
}

void SumEachChannel(const Samples& s) {
  if (s.taps == 2 && s.pixel_stride == 1 && s.width > 1 && std::in_range<int32_t>(s.row_stride)) {
    return SumPairs(s);
  }
  const int taps = s.taps * s.taps;
  int64_t rows[kMaxTaps][kBlock], columns[kMaxTaps][kBlock], offsets[kMaxTaps * kMaxTaps][kBlock];
  alignas(Four) float weights[kMaxTaps * kMaxTaps][kBlock];
  for (int i = 0; i < s.taps; ++i) {
    for (int64_t p = 0; p < kBlock; ++p) {
      rows[i][p] = s.down.pixels[i][p] * s.row_stride;
      columns[i][p] = s.across.pixels[i][p] * s.pixel_stride;
    }
  }
  for (int tap = 0; tap < taps; ++tap) {
    const int row = tap / s.taps, column = tap % s.taps;
    for (int64_t p = 0; p < kBlock; ++p) {
      offsets[tap][p] = rows[row][p] + columns[column][p];
      weights[tap][p] = s.Weight(p, row, column);
    }
  }

  ForEachPlane(s, offsets[0], [&](const float* x, int64_t p) {
    const auto term = [&](int tap) {
      const int64_t* at = &offsets[tap][p];
      return *reinterpret_cast<const Four*>(&weights[tap][p]) *
             Four{x[at[0]], x[at[1]], x[at[2]], x[at[3]]};
    };
    Four sum = term(0);
    if (taps > 1) sum += term(1) + (term(2) + term(3));
    for (int tap = 4; tap < taps; ++tap) sum += term(tap);
    return sum;
  });
}

using Sum = void (*)(const Samples& samples);

Sum SumFor(int taps, int64_t channels, const Machine& machine) {
  if (channels <= kFewChannels) return VectorizedWidest<SumEachChannel>(machine);
  if (taps == 1) return Vectorized<SumAlongChannels<1>>(machine);
  if (taps == 2) return Vectorized<SumAlongChannels<2>>(machine);
  return Vectorized<SumAlongChannels<4>>(machine);
}

Sampling SamplingOf(const Attributes& attributes) {
  const std::string_view mode = attributes.Text("mode"), padding = attributes.Text("padding_mode");
  return {mode == "nearest"  ? 1
          : mode == "linear" ? 2
                             : 4,
          padding == "zeros"    ? Padding::kZeros
          : padding == "border" ? Padding::kBorder
                                : Padding::kReflection,
          attributes.Int("align_corners") != 0};
}

class GridSample : public StepOf<GridSample> {
 public:
  [[gnu::cold]] GridSample(Planner& planner, const Group& group)
      : how_(SamplingOf(group.anchor->attributes)),
        image_shape_(group.inputs[0].shape),
        image_strides_(group.inputs[0].strides),
        image_(planner.Refer(group.inputs[0])),
        grid_(planner.Refer(group.inputs[1])),
        output_(planner.Refer(group.destination)),
        make_taps_(VectorizedWidest<MakeTaps>(planner.machine())) {
    // An image's points are one long row, if the output allows.
    const Extents& shape = group.shape;
    const Extents joined = {shape[0], 1, shape[1] * shape[2], shape[3]};
    const std::optional<Extents> strides = group.destination.StridesAs(joined);
    shape_ = strides ? joined : shape;
    strides_ = strides ? *strides : group.destination.strides;
    sum_ = SumFor(how_.taps, shape[3].hint(), planner.machine());
  }

  void Resize(Sizing& sizing) override {
    sizing.Resize(image_shape_, image_strides_, shape_, strides_);
  }

  Status Run(RunContext& context) const override {
    const int64_t height = shape_[1], width = shape_[2], channels = shape_[3];
    const int64_t bytes = 32 + 4 * channels * how_.taps * how_.taps;
    context.ParallelRanges(shape_[0] * height * width, bytes, [&](int64_t at, int64_t end) {
      Samples s;
      s.taps = how_.taps;
      s.width = static_cast<int>(image_shape_[2]);
      s.channels = channels;
      s.row_stride = image_strides_[1];
      s.pixel_stride = image_strides_[2];
      s.channel_stride = image_strides_[3];
      s.point_stride = strides_[2];
      s.output_channel_stride = strides_[3];
      float padded[2 * kBlock] = {};
      for (; at < end; at += s.count) {
        const int64_t row = at / width, column = at % width, image = row / height;
        s.count = std::min({kBlock, width - column, end - at});
        s.image = context.At<float>(image_) + image * image_strides_[0];
        s.output = context.At<float>(output_) + image * strides_[0] + row % height * strides_[1] +
                   column * strides_[2];
        const float* points = context.At<float>(grid_) + 2 * at;
        if (s.count < kBlock) points = std::copy_n(points, 2 * s.count, padded) - 2 * s.count;
        make_taps_(points, 0, image_shape_[2], how_, s.across);
        make_taps_(points, 1, image_shape_[1], how_, s.down);
        sum_(s);
      }
    });
    return OkStatus();
  }

 private:
  Sampling how_;
  SizedShape image_shape_, image_strides_;
  SizedShape shape_, strides_;  // Of the output.
  Ref image_, grid_, output_;
  decltype(&MakeTaps) make_taps_;
  Sum sum_;
};

}  // namespace

StepPtr MakeGridSample(Planner& planner, const Group& group) {
  planner.requirements.implementation = "grid_sample";
  return std::make_unique<GridSample>(planner, group);
}

}  // namespace quern::cpu_jit
