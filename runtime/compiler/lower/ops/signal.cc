// Fourier transforms, and the constants that go with them. A complex number is a last axis of
// extent 2.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "quern/composites.h"
#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"

namespace quern::ops {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// [signals, n, 1 or 2] -> the first `bins` of each spectrum, [signals, bins, 2].
Tensor Fourier(Tensor x, int64_t bins, bool inverse) {
  return Op(QUERN_OP_FOURIER, {x}, {{"bins", bins}, {"inverse", int64_t{inverse}}});
}

Tensor Resized(Tensor signals, int64_t n) { return PadAxis(signals, 1, 0, n - signals.dim(1)); }

// Each bin but the first and the middle one also stands for its mirror image.
Tensor RealFromHalfSpectrum(Tensor x, int64_t n) {
  const Tensor bin = Unsqueeze(Iota(x.emitter(), n / 2 + 1), 1);
  const Tensor weight = 1 + Cast((bin > 0) & (2 * bin < n), x.element());
  return Slice(Fourier(Resized(Resized(x, n / 2 + 1) * weight, n), n, true), 2, 0, 1);
}

Results Dft(const Call& c) {
  const int axis = CheckedAxis(c[2] ? IntegerOf(c[2]) : Extent(-2), c[0].rank());
  Require(axis + 1 < c[0].rank(), "the last axis holds complex numbers, and is no signal");
  const Tensor moved = MoveAxis(c[0], axis, -2);
  const Extents leading = moved.shape().Part(0, moved.rank() - 2);
  const Tensor x = Reshape(moved, {Product(leading), moved.dim(-2), moved.dim(-1)});
  const bool inverse = c.Flag("inverse"), onesided = c.Flag("onesided");
  const Extent natural = inverse && onesided ? 2 * (x.dim(1) - 1) : x.dim(1);
  const int64_t n = CheckedCount("dft_length", c[1] ? IntegerOf(c[1]) : natural);

  Tensor y = inverse && onesided ? RealFromHalfSpectrum(x, n)
                                 : Fourier(Resized(x, n), onesided ? n / 2 + 1 : n, inverse);
  if (inverse) y = y / n;
  return MoveAxis(Reshape(y, Joined(leading, y.shape().Part(1))), -2, axis);
}

Results Stft(const Call& c) {
  const Tensor x = c[0].rank() == 2 ? Unsqueeze(c[0], 2) : c[0];
  const Extent batch = x.dim(0), length = x.dim(1), parts = x.dim(2);
  const int64_t step = CheckedCount("frame_step", IntegerOf(c[1]));
  const int64_t n = CheckedCount("frame_length", c[3]   ? IntegerOf(c[3])
                                                 : c[2] ? c[2].count()
                                                        : length);
  Require(x.rank() == 3 && n <= length, "frames of ", n, " do not fit into ", c[0].type());
  const Extent count = (length - n) / step + 1;
  const int64_t bins = c.Flag("onesided", true) ? n / 2 + 1 : n;
  Tensor frames = Primitive(
      QUERN_OP_VIEW, {x},
      {{"shape", Extents{batch, count, n, parts}},
       {"strides", Extents{length * parts, std::min<Extent>(step, length) * parts, parts, 1}},
       {"offset", 0}});
  if (c[2]) frames = frames * Reshape(c[2], {n, 1});
  const Tensor spectra = Fourier(Reshape(frames, {batch * count, n, parts}), bins, false);
  return Reshape(spectra, {batch, count, bins, 2});
}

Type OutputType(const Call& c) {
  return static_cast<Type>(
      CheckedCount("output_datatype", c.Int("output_datatype", QUERN_FLOAT32)));
}

Results CosineWindow(const Call& c, double a0, double a1, double a2) {
  const int64_t size = IntegerOf(c[0]);
  const Tensor index = Iota(c.emitter, size, Type::kFloat64);
  const Tensor angle = index * (kTurn / std::max<int64_t>(size - !c.Flag("periodic", true), 1));
  return Cast(a0 - a1 * Unary(QUERN_OP_COS, angle) + a2 * Unary(QUERN_OP_COS, 2 * angle),
              OutputType(c));
}

// Triangles between edges that are evenly spaced in mels, and rounded down to bins.
Results MelWeightMatrix(const Call& c) {
  const int64_t bands = CheckedCount("num_mel_bins", IntegerOf(c[0]));
  const int64_t n = CheckedCount("dft_length", IntegerOf(c[1]));
  const double low = std::log1p(RealOf(c[3]) / 700), high = std::log1p(RealOf(c[4]) / 700);
  const Tensor mels =
      low + Iota(c.emitter, bands + 2, Type::kFloat64) * ((high - low) / (bands + 2));
  const Tensor edges = Floor(700 * (Exp(mels) - 1) * (n + 1) / RealOf(c[2]));
  const Tensor left = Slice(edges, 0, 0, bands), peak = Slice(edges, 0, 1, bands);
  const Tensor right = Slice(edges, 0, 2, bands);
  const Tensor bin = Unsqueeze(Iota(c.emitter, n / 2 + 1, Type::kFloat64), 1);
  const Tensor fall =
      Where(bin < peak, (peak - bin) / Max(peak - left, 1), (bin - peak) / Max(right - peak, 1));
  return Cast(Relu(1 - fall), OutputType(c));
}

using C = const Call&;

constexpr Lowering kLowerings[] = {
    {"DFT", Dft, Deciding(1, 2)},
    {"STFT", Stft, Deciding(1, 3)},
    {"HannWindow", [](C c) { return CosineWindow(c, 0.5, 0.5, 0); }, Deciding(0)},
    {"HammingWindow",
     [](C c) { return CosineWindow(c, c.Float("alpha", 0.54F), c.Float("beta", 0.46F), 0); },
     Deciding(0)},
    {"BlackmanWindow", [](C c) { return CosineWindow(c, 0.42, 0.5, 0.08); }, Deciding(0)},
    {"MelWeightMatrix", MelWeightMatrix, Deciding(0, 1, 2, 3, 4), kTakesHalves},
};

}  // namespace

std::span<const Lowering> SignalLowerings() { return kLowerings; }

}  // namespace quern::ops
