// Pools regions of an image, as RoiAlign does. Each bin of a region is the mean or the maximum of a
// grid of samples, each of which blends four pixels along their channels.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

#include "plugins/cpu_jit/steps/portable/blend.h"
#include "plugins/cpu_jit/steps/portable/loops.h"
#include "plugins/cpu_jit/steps/portable/makers.h"

namespace quern::cpu_jit {
namespace {

constexpr int64_t kMostSamplesAcross = 4096;

// The samples of a bin along one axis of the image.
struct SampleAxis {
  float begin, step;
  int64_t count;
  int64_t extent, stride;
};

// The two pixels around a sample on one axis. One that is over a pixel outside has no weight.
struct Neighbours {
  Neighbours(const SampleAxis& axis, int64_t sample) {
    float point = axis.begin + static_cast<float>(sample) * axis.step;
    if (!(point >= -1 && point <= static_cast<float>(axis.extent))) return;
    point = std::max(point, 0.F);
    const int64_t before = std::min(static_cast<int64_t>(point), axis.extent - 1);
    const bool has_next = before + 1 < axis.extent;
    offsets[0] = before * axis.stride;
    offsets[1] = (before + has_next) * axis.stride;
    weights[1] = has_next ? point - static_cast<float>(before) : 0;
    weights[0] = 1 - weights[1];
  }

  int64_t offsets[2] = {};
  float weights[2] = {};
};

struct Bin {
  SampleAxis across, down;
  bool takes_max;
};

// Takes one row of samples into the sums or maxima of a run of channels.
void PoolRow(const float* image, const Bin& bin, int64_t row, int64_t begin, int64_t end,
             float* __restrict y, int64_t channels) {
  const float share = bin.takes_max ? 1 : 1 / static_cast<float>(bin.across.count * bin.down.count);
  const Neighbours down(bin.down, row);
  for (int64_t column = begin; column < end; ++column) {
    const Neighbours across(bin.across, column);
    Blend<4> blend;
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      blend.Set(i, image + down.offsets[i / 2] + across.offsets[i % 2],
                down.weights[i / 2] * across.weights[i % 2] * share);
    }
    if (!bin.takes_max) {
      blend.Add(y, channels);
      continue;
    }
    for (int i = 0; i < 4; ++i) {
      for (int64_t c = 0; c < channels; ++c) y[c] = std::max(y[c], blend.Term(i, c));
    }
  }
}

class PoolRegions : public StepOf<PoolRegions> {
 public:
  PoolRegions(Planner& planner, const Group& group)
      : name_(group.anchor->name),
        image_shape_(group.inputs[0].shape),
        shape_(group.shape),
        samples_(group.anchor->attributes.Int("samples")),
        takes_max_(group.anchor->attributes.Int("max") != 0),
        image_(planner.Refer(group.inputs[0])),
        corners_(planner.Refer(group.inputs[1])),
        sizes_(planner.Refer(group.inputs[2])),
        images_(planner.Refer(group.inputs[3])),
        output_(planner.Refer(group.destination)),
        pool_row_(Vectorized<PoolRow>(planner.machine())) {}

  void Resize(Sizing& sizing) override { sizing.Resize(image_shape_, shape_); }

  Status Run(RunContext& context) const override {
    const int64_t height = image_shape_[1], width = image_shape_[2], channels = shape_[3];
    IndexCheck check;
    std::atomic<bool> is_too_fine = false;
    const auto pool = [&](int64_t begin, int64_t end) {
      for (int64_t place = begin; place < end && !context.cancelled(); ++place) {
        const int64_t row = place / shape_[2], region = row / shape_[1];
        int64_t image = context.At<int64_t>(images_)[region];
        if (!check.Resolve(image, image_shape_[0])) return;
        const Bin bin = {AxisOf(context, region, 0, place % shape_[2], channels),
                         AxisOf(context, region, 1, row % shape_[1], width * channels), takes_max_};
        if (std::max(bin.across.count, bin.down.count) > kMostSamplesAcross) {
          is_too_fine = true;
          return;
        }
        const float* pixels = context.At<float>(image_) + image * height * width * channels;
        for (int64_t first = 0; first < channels; first += kBlendChannels) {
          Pool(context, pixels + first, bin, context.At<float>(output_) + place * channels + first,
               std::min(kBlendChannels, channels - first));
        }
      }
    };
    context.ParallelRanges(shape_[0] * shape_[1] * shape_[2], 256 + 32 * channels, pool);
    if (!is_too_fine) return check.StatusFor(name_);
    return Error(QUERN_INVALID_ARGUMENT, "node \"", name_, "\": a bin needs more than ",
                 kMostSamplesAcross, " samples across");
  }

 private:
  // `axis` is 0 across and 1 down, and `place` counts the region's bins along it.
  SampleAxis AxisOf(const RunContext& context, int64_t region, int axis, int64_t place,
                    int64_t stride) const {
    const float size = context.At<float>(sizes_)[2 * region + axis] / shape_[2 - axis];
    const float count = samples_ > 0 ? samples_ : size > 0 ? std::ceil(size) : 0;
    const float step = size / count;
    return {context.At<float>(corners_)[2 * region + axis] + place * size + step / 2, step,
            static_cast<int64_t>(std::min<float>(count, kMostSamplesAcross + 1)),
            image_shape_[2 - axis], stride};
  }

  void Pool(const RunContext& context, const float* pixels, const Bin& bin, float* y,
            int64_t channels) const {
    const int64_t columns = bin.across.count, samples = columns * bin.down.count;
    std::fill_n(y, channels,
                takes_max_ && samples > 0 ? -std::numeric_limits<float>::infinity() : 0);
    const bool is_long = !takes_max_ && samples > kMaxSerialTerms;
    double totals[kBlendChannels];  // Of a long sum's parts.
    if (is_long) std::fill_n(totals, channels, 0);
    for (int64_t row = 0; row < bin.down.count && !context.cancelled(); ++row) {
      for (int64_t begin = 0; begin < columns; begin += kMaxSerialTerms) {
        pool_row_(pixels, bin, row, begin, std::min(begin + kMaxSerialTerms, columns), y, channels);
        for (int64_t c = 0; is_long && c < channels; ++c) totals[c] += std::exchange(y[c], 0);
      }
    }
    if (is_long) std::copy_n(totals, channels, y);
  }

  std::string name_;
  SizedShape image_shape_, shape_;
  int64_t samples_;
  bool takes_max_;
  Ref image_, corners_, sizes_, images_, output_;
  decltype(&PoolRow) pool_row_;
};

}  // namespace

StepPtr MakePoolRegions(Planner& planner, const Group& group) {
  planner.requirements.implementation = "pool_regions";
  return std::make_unique<PoolRegions>(planner, group);
}

}  // namespace quern::cpu_jit
