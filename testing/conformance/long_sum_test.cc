// Sums of any length stay within 1e-5 of float64, relative to the largest result. The data is flat
// or has two tones: the rounding errors of equal terms add up, where those of random terms cancel.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "quern/composites.h"
#include "quern/ops.h"
#include "testing/conformance/layers.h"
#include "testing/conformance/suite.h"

namespace quern::conformance {
namespace {

constexpr double kBound = 1e-5;

Fill Flat(Case& c, double scale = 1) {
  const double tone = scale * (c.OneIn(3) ? 0.95 : static_cast<double>(c.Pick(100, 999)) / 1000);
  return {tone, tone};
}

Fill TwoTones(Case& c) {
  Fill fill = Flat(c);
  fill.specials = {fill.low / 3};
  return fill;
}

Fill FlatOrTwoTones(Case& c) { return c.OneIn(3) ? TwoTones(c) : Flat(c); }

// Half to all of `most`, or fewer where a longer sum would overflow a half.
int64_t Length(Case& c, int64_t most) {
  if (c.arithmetic().half) most = std::min<int64_t>(most, 30'000);
  return c.Pick(most / 2, most);
}

// The long axis is the second. It is the innermost in every other case.
Value Lines(Case& c, const Fill& fill) {
  const int64_t inner = c.index() % 2 == 0 ? 1 : c.OneOf({2, 3, 8, 37});
  return c.Input({c.Pick(1, 2), Length(c, 1'000'000 / inner), inner}, fill);
}

QUERN_CASES(LargeSum, Reductions, 4, 4) {
  c.RequireWithin(kBound);
  const char* op = c.index() / 2 % 2 == 0 ? QUERN_OP_REDUCE_MEAN : QUERN_OP_REDUCE_SUM;
  c.Output(Over(c, op, Lines(c, FlatOrTwoTones(c)), 1, 2));
}

QUERN_CASES(LargeSum, Softmax, 2, 2) {
  c.RequireWithin(kBound);
  c.Output(Over(c, QUERN_OP_SOFTMAX, Lines(c, TwoTones(c)), 1, 2));
}

QUERN_CASES(LargeSum, Normalisations, 4, 4) {
  c.RequireWithin(kBound);
  c.Output(Over(c, QUERN_OP_NORMALIZE, Lines(c, TwoTones(c)), 1, 2,
                absl::StrCat("epsilon=1e-5 centered=", c.index() / 2 % 2)));
}

// Rounding such a mean to float32 is already too large an error.
QUERN_CASES(LargeSum, NormalisationFarFromZero, 6, 2) {
  c.RequireWithin(kBound);
  const double mean = c.arithmetic().half ? 2 : c.OneOf({1e3, 1e4, 1e5});
  const Shape shape = {3, Length(c, c.OneOf({40, 800, 20'000})), c.index() % 2 == 0 ? 1 : 11};
  c.Output(Over(c, QUERN_OP_NORMALIZE, c.Input(shape, {mean - 1, mean + 1}), 1, 2,
                "epsilon=1e-5 centered=1"));
}

// Compensating a sum takes differences of its totals, which must not turn infinity into NaN.
QUERN_CASES(LargeSum, KeepsInfinity, 8, 4) {
  c.RequireWithin(kBound);
  const int64_t inner = c.index() % 2 == 0 ? 1 : Extent(c, 20);
  const auto run = [&] { return c.Input({1, Length(c, 20'000), inner}, Flat(c)); };
  const Fill infinite = {.specials = {c.OneOf({kInfinity, -kInfinity})}};
  const Value x = Concat(c, {run(), c.Input({1, 4, inner}, infinite), run()}, 1);
  const int64_t length = x.shape[1];
  if (c.index() % 4 == 2) {
    c.Output(MatMul(c, Reshape(c, x, {1, length}), c.Constant({length, 3}, Flat(c))));
  } else if (c.index() % 4 == 3) {
    const Window window = {{length, 1}, {1, 1}, {1, 1}, {0, 0, 0, 0}};
    c.Output(AveragePool(c, Reshape(c, x, {1, length, 1, inner}), window, false));
  } else {
    c.Output(Over(c, QUERN_OP_REDUCE_SUM, x, 1, 2));
  }
}

// Square or tall, with a few places in an image that is hardly larger.
QUERN_CASES(LargeSum, Windows, 8, 4) {
  c.RequireWithin(kBound);
  const Shape kernel = c.index() / 2 % 2 == 0 ? Shape{c.Pick(60, 120), c.Pick(60, 200)}
                                              : Shape{c.Pick(3000, 6000), c.Pick(1, 3)};
  const Window window = {kernel, {1, c.Pick(1, 2)}, {1, 1}, {c.Pick(0, 1), c.Pick(0, 1), 0, 1}};
  const int64_t channels = c.Pick(2, 9);
  const Value x =
      c.Input({1, kernel[0] + c.Pick(0, 2), kernel[1] + c.Pick(0, 12), channels}, Flat(c));
  c.Output(c.index() % 2 == 0
               ? AveragePool(c, x, window, c.OneIn(2))
               : Conv(c, x, c.Constant({channels, 1, kernel[0], kernel[1]}, Flat(c)), window));
}

// From few results of the deepest sums to more rows than a kernel takes at a time.
QUERN_CASES(LargeSum, MatMul, 6, 6) {
  c.RequireWithin(kBound);
  const int kind = c.index() / 2 % 3;
  const int64_t depth = Length(c, kind == 0 ? 500'000 : kind == 1 ? 6000 : 40'000);
  const int64_t rows = kind == 2 ? c.Pick(50, 70) : c.Pick(1, 3);
  const Shape shape = {depth, kind == 0 ? c.Pick(1, 3) : Extent(c, 40)};
  const Value a = c.Input({rows, depth}, FlatOrTwoTones(c));
  const Value b = c.index() % 2 == 0 ? c.Constant(shape, Flat(c)) : c.Input(shape, Flat(c));
  const Value product = MatMul(c, a, b);
  c.Output(c.OneIn(2) ? product : Map(c, "Mul", {product, c.Input(product.shape, {0.5, 1})}));
}

// Deep by its taps, or by its channels.
QUERN_CASES(LargeSum, Conv, 4, 3) {
  c.RequireWithin(kBound);
  const int kind = c.index() % 3;
  const Window window = kind == 0 ? Window{{1, Length(c, 30'000)}, {1, 1}, {1, 1}, {0, 0, 0, 0}}
                                  : Window::Same(kind == 1 ? 1 : 3);
  const int64_t channels = kind == 0 ? c.Pick(1, 2) : Length(c, kind == 1 ? 30'000 : 3000);
  const Shape image = kind == 0 ? Shape{1, 1, window.kernel[1] + c.Pick(600, 700), channels}
                                : Shape{1, c.Pick(4, 9), c.Pick(4, 9), channels};
  const Value weights =
      c.Constant({c.Pick(7, 12), channels, window.kernel[0], window.kernel[1]}, Flat(c, 0.5));
  const Value y = Conv(c, c.Input(image, kind == 0 ? TwoTones(c) : Flat(c)), weights, window);
  c.Output(Map(c, "Mul", {y, c.Input(y.shape, {0.5, 1})}));
}

// The keys have two parts, each with a score and a value of its own. The later score is the larger
// in the first case, so that what has been summed must be scaled down.
QUERN_CASES(LargeSum, Attention, 2, 2) {
  c.RequireWithin(kBound);
  const int64_t half = Length(c, 500'000), depth = 3;
  const auto part = [&](double tone) { return c.Input({1, 1, half, depth}, {tone, tone}); };
  const Value q = c.Input({1, 1, 2, depth}, {0.5, 1});
  const Value k = Concat(c, {part(0), part(c.index() % 2 == 0 ? 0.5 : -0.5)}, 2);
  const Value v = Concat(c, {part(0.95), part(0.3)}, 2);
  c.AddSum(2 * half);
  c.Output(c.Op(QUERN_OP_ATTENTION, {q, k, v}, q.shape, absl::StrCat("upper=", 2 * half - 2)));
}

// As when an image is shrunk to a few pixels, with antialiasing.
QUERN_CASES(LargeSum, Resample, 2) {
  c.RequireWithin(kBound);
  const Value x = c.Input({50, Extent(c, 9)}, Flat(c));
  const Shape taps = {2, Length(c, 20'000)};
  c.AddSum(taps[1]);
  c.Output(c.Op(QUERN_OP_RESAMPLE,
                {x, c.Constant(taps, {0, 49}, QUERN_INT32), c.Constant(taps, Flat(c))},
                {2, x.channels()}, "axis=0"));
}

}  // namespace
}  // namespace quern::conformance
