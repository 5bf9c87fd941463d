// The steps that say where an extreme lies: along an axis, or in a pool's window.

#include <algorithm>
#include <limits>

#include "plugins/cpu_jit/steps/copy.h"
#include "plugins/cpu_jit/steps/portable/keys.h"
#include "plugins/cpu_jit/steps/portable/loops.h"
#include "plugins/cpu_jit/steps/portable/makers.h"

namespace quern::cpu_jit {
namespace {

// So many elements are worked on at a time, in the first cache.
constexpr int64_t kStrip = 1024;

// A line in a row ends with two searches across a vector's lanes. Shorter ones than this are rather
// transposed, so that each has a lane.
constexpr int64_t kShortestLineAlone = 64;

struct Search {
  Order order;
  bool last;
  int64_t extent;
};

// For up to a strip of lines that lie side by side.
template <typename T>
void SearchAcross(const void* from, int64_t stride, int64_t columns, const Search& search,
                  int64_t* y) {
  using Key = KeyType<T>;
  const Order order = search.order;
  Key best[kStrip], places[kStrip];
  // The first that is met wins a tie.
  const Key step = search.last ? -1 : 1, first = search.last ? search.extent - 1 : 0;
  std::fill_n(best, columns, std::numeric_limits<Key>::min());
  std::fill_n(places, columns, first);
  for (Key i = first; i >= 0 && i < search.extent; i += step) {
    const T* x = static_cast<const T*>(from) + i * stride;
    ForEachFetching({x + columns}, columns, [&](int64_t c) {
      const Key key = order.KeyOf(x[c]), old = best[c];
      const Key wins = -Key{key > old};  // As a mask, since masked stores are slow.
      places[c] ^= (places[c] ^ i) & wins;
      best[c] = std::max(key, old);
    });
  }
  for (int64_t c = 0; c < columns; ++c) y[c] = places[c];
}

// Finds the best key of each part of a row, and then searches the best part for it.
template <typename T>
int64_t SearchAlong(const void* from, const Search& search) {
  using Key = KeyType<T>;
  const auto* x = static_cast<const T*>(from);
  const auto [order, last, extent] = search;
  Key best = std::numeric_limits<Key>::min();
  int64_t begin = 0;
  for (int64_t first = 0; first < extent; first += kStrip) {
    Key most = std::numeric_limits<Key>::min();
    for (int64_t i = first, end = std::min(first + kStrip, extent); i < end; ++i) {
      most = std::max(most, order.KeyOf(x[i]));
    }
    if (most > best || (last && most == best)) begin = first;
    best = std::max(best, most);
  }
  const Key flip = last ? 0 : -1, count = std::min(kStrip, extent - begin);
  Key nearest = -kStrip;
  for (Key i = 0; i < count; ++i) {
    const Key place = order.KeyOf(x[begin + i]) == best ? i ^ flip : -kStrip;
    nearest = std::max(nearest, place);
  }
  return begin + (nearest ^ flip);
}

class ArgExtreme : public StepOf<ArgExtreme> {
 public:
  ArgExtreme(Planner& planner, const Group& group)
      : split_(SplitFor(*group.anchor, group.inputs[0].shape)),
        order_(group.anchor->attributes.Int("largest") != 0, /*nan_first=*/true),
        last_(group.anchor->attributes.Int("last") != 0),
        element_size_(ElementSize(InputType(planner, group))),
        input_(planner.Refer(group.inputs[0])),
        output_(planner.Refer(group.destination)) {
    WithNumber(InputType(planner, group), [&]<typename T>(T) {
      across_ = Vectorized<SearchAcross<T>>(planner.machine());
      along_ = Vectorized<SearchAlong<T>>(planner.machine());
    });
  }

  void Resize(Sizing& sizing) override { sizing.Resize(split_); }

  Status Run(RunContext& context) const override {
    const int64_t extent = split_.extent, inner = split_.inner, size = element_size_;
    const Search search = {order_, last_, extent};
    const std::byte* x = context.At(input_);
    auto* y = context.At<int64_t>(output_);
    const auto across = [&](int64_t at, int64_t end) {
      for (int64_t count = 0; at < end; at += count) {
        count = std::min({kStrip, inner - at % inner, end - at});
        across_(x + (at / inner * extent * inner + at % inner) * size, inner, count, search,
                y + at);
      }
    };
    const auto transposed = [&](int64_t at, int64_t end) {
      alignas(64) std::byte tile[16 * kStrip];
      const int64_t most = std::min(kStrip, std::ssize(tile) / size / extent / 16 * 16);
      for (int64_t count = 0; at < end; at += count) {
        count = std::min(most, end - at);
        CopyMatrix(tile, {count, 1}, x + at * extent * size, {1, extent}, extent, count, size);
        across_(tile, count, count, search, y + at);
      }
    };
    context.ParallelRanges(split_.outer * inner, extent * size, [&](int64_t at, int64_t end) {
      if (inner > 1) return across(at, end);
      if (extent < kShortestLineAlone) return transposed(at, end);
      for (; at < end; ++at) y[at] = along_(x + at * extent * size, search);
    });
    return OkStatus();
  }

 private:
  SizedSplit split_;
  Order order_;
  bool last_;
  int64_t element_size_;
  Ref input_, output_;
  decltype(&SearchAcross<float>) across_;
  decltype(&SearchAlong<float>) along_;
};

void KeepLarger(const float* x, int64_t count, int64_t pixel, float* __restrict best,
                int64_t* __restrict pixels) {
  for (int64_t c = 0; c < count; ++c) {
    pixels[c] ^= (pixels[c] ^ pixel) & -int64_t{x[c] > best[c]};
    best[c] = std::max(best[c], x[c]);
  }
}

class MaxPoolIndices : public StepOf<MaxPoolIndices> {
 public:
  MaxPoolIndices(Planner& planner, const Group& group)
      : window_(WindowOf(planner.graph, *group.anchor)),
        input_(planner.Refer(group.inputs[0])),
        output_(planner.Refer(group.destination)),
        keep_larger_(Vectorized<KeepLarger>(planner.machine())) {}

  void Resize(Sizing& sizing) override { sizing.Resize(window_); }

  Status Run(RunContext& context) const override {
    const int64_t channels = window_.input_channels;
    const int64_t bytes = 8 * channels * std::min(window_.taps(), kBytesWorthAThread);
    context.ParallelRanges(window_.output_pixels(), bytes, [&](int64_t begin, int64_t end) {
      for (int64_t pixel = begin; pixel < end && !context.cancelled(); ++pixel) {
        for (int64_t first = 0; first < channels; first += kStrip) {
          Pool(context.At<float>(input_) + first, pixel, std::min(kStrip, channels - first),
               context.At<int64_t>(output_) + pixel * channels + first);
        }
      }
    });
    return OkStatus();
  }

 private:
  // Visits the places that the taps have inside the input.
  static void ForEachSource(const WindowAxis& axis, int64_t position, auto visit) {
    const int64_t first = axis.Source(position, 0);
    const int64_t end = std::min(axis.input, axis.Source(position, axis.kernel));
    int64_t source = first >= 0 ? first : first + RoundUp(-first, axis.dilation);
    for (; source < end; source += axis.dilation) visit(source);
  }

  void Pool(const float* x, int64_t place, int64_t count, int64_t* y) const {
    const WindowAxis &depth = window_.depth, &height = window_.height, &width = window_.width;
    const int64_t row = place / width.output, plane = row / height.output;
    const int64_t channels = window_.input_channels;
    x += plane / depth.output * depth.input * height.input * width.input * channels;
    float best[kStrip];
    bool is_first = true;
    ForEachSource(depth, plane % depth.output, [&](int64_t d) {
      ForEachSource(height, row % height.output, [&](int64_t h) {
        ForEachSource(width, place % width.output, [&](int64_t w) {
          const int64_t pixel = (d * height.input + h) * width.input + w;
          if (!is_first) return keep_larger_(x + pixel * channels, count, pixel, best, y);
          std::copy_n(x + pixel * channels, count, best);
          std::fill_n(y, count, pixel);
          is_first = false;
        });
      });
    });
    if (is_first) std::fill_n(y, count, 0);
  }

  SizedWindow window_;
  Ref input_, output_;
  decltype(&KeepLarger) keep_larger_;
};

}  // namespace

StepPtr MakeArgExtreme(Planner& planner, const Group& group) {
  planner.requirements.implementation = "arg_extreme";
  return std::make_unique<ArgExtreme>(planner, group);
}

StepPtr MakeMaxPoolIndices(Planner& planner, const Group& group) {
  planner.requirements.implementation = "max_pool_indices";
  return std::make_unique<MaxPoolIndices>(planner, group);
}

}  // namespace quern::cpu_jit
