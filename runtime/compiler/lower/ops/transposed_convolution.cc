// ConvTranspose, as ordinary convolutions.
//
// On each axis, output `position * stride + phase` is a convolution of the input with those taps
// that fall on its phase. Neighbouring phases whose taps read the same inputs form a run, and one
// convolution computes a run of each axis, with the phases as further channels. A kernel that is a
// multiple of its stride has one run, and others mostly two. The results are then interleaved.
//
// Filling the shorter phases up with zero weights would need only one convolution, but more
// multiplications, and 0 times an infinite pixel would spoil outputs whose window does not hold it.

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"
#include "runtime/compiler/lower/ops/window.h"

namespace quern::ops {
namespace {

// Position p of these phases reads the inputs from p - `farthest` to p - `nearest`.
struct PhaseRun {
  int64_t phases = 0, taps = 0;
  int64_t farthest = 0, nearest = 0;
  Shape table = {};  // [phases, taps]: which of the kernel's taps meets each of those inputs.
};

std::vector<PhaseRun> PhaseRuns(const VaryingWindowAxis& axis) {
  std::map<int64_t, Shape> taps_by_phase;
  for (int64_t tap = axis.kernel - 1; tap >= 0; --tap) {
    taps_by_phase[tap * axis.dilation % axis.stride].push_back(tap);
  }
  std::vector<PhaseRun> runs;
  int64_t next = 0;
  for (const auto& [phase, taps] : taps_by_phase) {
    if (phase > next) runs.push_back({.phases = phase - next});
    const int64_t farthest = taps.front() * axis.dilation / axis.stride;
    if (runs.empty() || runs.back().taps != std::ssize(taps) || runs.back().farthest != farthest) {
      runs.push_back({0, std::ssize(taps), farthest, taps.back() * axis.dilation / axis.stride});
    }
    ++runs.back().phases;
    runs.back().table.insert(runs.back().table.end(), taps.begin(), taps.end());
    next = phase + 1;
  }
  if (next < axis.stride) runs.push_back({.phases = axis.stride - next});
  return runs;
}

class TransposedConvolution {
 public:
  explicit TransposedConvolution(const Call& c)
      : x_(ChannelsLast(c[0])),
        bias_(c[2]),
        window_(ReadTransposedWindow(c)),
        groups_(CheckedCount("group", c.Int("group", 1))),
        width_(c[1].dim(1)) {
    Require(c[1].dim(0) == x_.dim(-1) && x_.dim(-1) % groups_ == 0, "the weights ", c[1].type(),
            " do not fit ", x_.dim(-1), " channels in ", groups_, " groups");
    if (window_.size() > 3) Unsupported("a window of ", window_.size(), " dimensions");
    w_ = Reshape(c[1], Joined({groups_, x_.dim(-1) / groups_}, c[1].shape().Part(1)));
    for (const VaryingWindowAxis& axis : window_) {
      c.emitter.Check({Type::kInt64, {axis.kernel}});
      const std::vector<PhaseRun>& runs = runs_.emplace_back(PhaseRuns(axis));
      const int64_t farthest = std::ranges::max(runs, {}, &PhaseRun::farthest).farthest;
      first_.push_back(std::min<Extent>(axis.pad_begin / axis.stride, farthest));
      end_.push_back(std::max(DivideUp(axis.pad_begin + axis.output, axis.stride), axis.input));
    }
  }

  Tensor Emit() const {
    Extents shape = {x_.dim(0)};
    for (int i = 0; i < axes(); ++i) shape.push_back((end_[i] - first_[i]) * window_[i].stride);
    Tensor y = Reshape(Assemble({}), Joined(shape, {groups_ * width_}));
    for (int i = 0; i < axes(); ++i) {
      const VaryingWindowAxis& axis = window_[i];
      y = Slice(y, 1 + i, axis.pad_begin - first_[i] * axis.stride, axis.output);
    }
    return ChannelsFirst(y);
  }

 private:
  using Choice = std::vector<const PhaseRun*>;  // A run of each of the first axes.

  int axes() const { return static_cast<int>(window_.size()); }

  // [N, (position, phase)..., channel], with the chosen phases and all those of the other axes.
  Tensor Assemble(const Choice& chosen) const {
    if (std::ssize(chosen) == axes()) return Compute(chosen);
    Tensors parts;
    for (const PhaseRun& run : runs_[chosen.size()]) {
      Choice longer = chosen;
      longer.push_back(&run);
      parts.push_back(Assemble(longer));
    }
    return Concat(parts, 2 + 2 * std::ssize(chosen));
  }

  // [N, (position, phase)..., channel]
  Tensor Compute(const Choice& runs) const {
    Extents interleaved = {x_.dim(0)};
    Shape phases, order = {0};
    for (int i = 0; i < axes(); ++i) {
      interleaved = Joined(interleaved, {end_[i] - first_[i], runs[i]->phases});
      phases.push_back(runs[i]->phases);
      order = Joined(order, {1 + i, axes() + 2 + i});
    }
    interleaved.push_back(groups_ * width_);
    if (std::ranges::count(runs, 0, &PhaseRun::taps) > 0) {
      return Expand(
          bias_ ? Reshape(bias_, {groups_ * width_}) : Scalar(x_.emitter(), x_.element(), 0),
          interleaved);
    }
    const Shape channels = Joined(Joined({groups_}, phases), {width_});
    Tensor y = Convolve(runs, channels);
    y = Reshape(y, Joined(y.shape().Part(0, axes() + 1), channels));
    return Reshape(Transpose(y, Joined(order, {axes() + 1, 2 * axes() + 2})), interleaved);
  }

  // [N, position..., channel], where `channels` is [group, phase..., output].
  Tensor Convolve(const Choice& runs, const Shape& channels) const {
    Tensor w = w_;
    Shape phase_axes, tap_axes, taps, dilations;
    Extents pads_begin, pads_end;
    for (int i = 0; i < axes(); ++i) {
      const PhaseRun& run = *runs[i];
      const VaryingWindowAxis& axis = window_[i];
      w = Gather(w, Reshape(Integers(w.emitter(), run.table), {run.phases, run.taps}), 3 + 2 * i);
      phase_axes.push_back(3 + 2 * i);
      tap_axes.push_back(4 + 2 * i);
      taps.push_back(run.taps);
      dilations.push_back(run.taps > 1 ? axis.dilation / std::gcd(axis.dilation, axis.stride) : 1);
      // Where a pad would be negative, there are positions to spare, which are cut off below.
      pads_begin.push_back(std::max<Extent>(run.farthest - first_[i], 0));
      pads_end.push_back(std::max<Extent>(end_[i] - run.nearest - axis.input, 0));
    }
    w = Transpose(w, Joined(Joined(Joined({0}, phase_axes), {2, 1}), tap_axes));
    w = Reshape(w, Joined({Product(channels), x_.dim(-1) / groups_}, taps));
    const Shape one_phase = Joined(Joined({groups_}, Shape(axes(), 1)), {width_});
    Tensor y =
        Op(QUERN_OP_CONV, {x_, w, bias_ ? Expand(Reshape(bias_, one_phase), channels) : bias_},
           {{"group", groups_}, {"dilations", dilations}, {"pads", Joined(pads_begin, pads_end)}});
    for (int i = 0; i < axes(); ++i) {
      y = Slice(y, 1 + i, first_[i] - runs[i]->farthest + pads_begin[i], end_[i] - first_[i]);
    }
    return y;
  }

  Tensor x_, bias_;
  Tensor w_;  // [group, input, output, tap...]
  WindowAxes window_;
  int64_t groups_, width_;

  // By axis: its runs, and the range of positions that is computed.
  std::vector<std::vector<PhaseRun>> runs_;
  Extents first_, end_;
};

constexpr Lowering kLowerings[] = {
    {"ConvTranspose", [](const Call& c) -> Results { return TransposedConvolution(c).Emit(); }},
};

}  // namespace

std::span<const Lowering> TransposedConvolutionLowerings() { return kLowerings; }

}  // namespace quern::ops
