#include "plugins/cpu_jit/jit/ir/rare_functions.h"

#include <numbers>

#include "plugins/cpu_jit/jit/ir/arithmetic.h"
#include "plugins/cpu_jit/jit/ir/functions.h"

namespace quern::cpu_jit {
namespace {

using std::numbers::ln2;

Vec IsBelow(const Vec& x, float bound) { return Compare(x, kLess, x.block->Constant(bound)); }
Vec Equals(const Vec& x, float value) { return Compare(x, kEqual, x.block->Constant(value)); }
Vec Nearest(const Vec& x) { return x.block->Apply(Opcode::kRound, x, kToNearest); }
Vec Sqrt(const Vec& x) { return x.block->Apply(Opcode::kSqrt, x); }
Vec OneMinus(const Vec& x) { return x.block->Constant(1) - x; }
Vec Clamped(const Vec& x, float bound) { return AtLeast(-bound, AtMost(bound, x)); }
Vec TimesSignOf(const Vec& x, const Vec& y) { return y ^ (x & x.block->Bits(kSignBit)); }

// ---- Pow is 2^(y log2 x). An error in that product is a relative error in the result, and the
// product may be as large as 128, so both it and the logarithm are kept as sums of two floats. High
// parts are cut to 12 bits, which makes their products exact without a fused multiply-add.

struct TwoFloats {
  Vec high, low;
};

Vec Top12Bits(const Vec& x) { return x & x.block->Bits(0xFFFF'F000); }

// log2 m = 2 atanh(s) / ln 2, where s = (m - 1) / (m + 1). The series' first term is 99% of it.
TwoFloats Log2(const Vec& x) {
  const auto [m, e] = LogParts(x);
  const Vec above = m + -1.F, below = m + 1.F;
  const Vec inverse = x.block->Constant(1) / below;
  const Vec s_high = Top12Bits(above * inverse);
  const Vec below_high = Top12Bits(below);
  const Vec below_low = m - (below_high + -1.F);
  const Vec s_low = (above - s_high * below_high - s_high * below_low) * inverse;

  constexpr double kFactor = 2 / ln2;
  constexpr float kFactorHigh = 0x1.714p1F;
  const Vec s = s_high + s_low, square = s * s;
  const Vec series =
      Polynomial(square, {kFactor / 11, kFactor / 9, kFactor / 7, kFactor / 5, kFactor / 3});
  const Vec first = s_high * kFactorHigh;
  const Vec rest = Fma(square * s, series, Fma(s_high, kFactor - kFactorHigh, s_low * kFactor));
  const Vec high = Top12Bits(e + first + rest);
  return {high, e - high + first + rest};
}

// 2^n 2^f, with n whole. 2^f = 1 + f ln 2 + ..., of which the first sum's rounding error joins the
// small terms, so that in effect only the last sum rounds.
Vec Exp2(const TwoFloats& x) {
  const Vec high = Clamped(x.high, 200), low = Clamped(x.low, 1);  // Far past 0 and infinity.
  const Vec n = Nearest(high + low);
  const Vec f = high - n + low;
  const Vec f_high = Top12Bits(f), f_low = high - n - f_high + low;

  constexpr float kLn2High = 0x1.62ep-1F;
  const Vec r = f * ln2;
  const Vec series =
      Polynomial(r, {1. / 40320, 1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6, 0.5});
  const Vec first = f_high * kLn2High, sum = first + 1.F;
  const Vec small = Fma(f_high, ln2 - kLn2High, Fma(f_low, ln2, OneMinus(sum) + first));
  // f^2 is more exact than r^2.
  const Vec power = sum + Fma(f * f * (ln2 * ln2), series, small);

  // In two halves, as no one float spans both the denormals and infinity.
  const auto two_to_the = [](const Vec& whole) { return (whole + (kRoundingShifter + 127)) << 23; };
  const Vec half = Nearest(n * 0.5F);
  return power * two_to_the(half) * two_to_the(n - half);
}

// ---- Each of these avoids the cancellation that its usual formula has near 0.

Vec Expm1(const Vec& x) {
  const Vec series = Polynomial(x, {1. / 3628800, 1. / 362880, 1. / 40320, 1. / 5040, 1. / 720,
                                    1. / 120, 1. / 24, 1. / 6, 0.5, 1});
  return Select(IsBelow(Abs(x), 1), x * series, Exp(x) + -1.F);
}

// What 1 + x has rounded away is put back by the derivative. That is NaN at -1 and infinity.
Vec Log1p(const Vec& x) {
  const Vec sum = x + 1.F;
  const Vec correction = (x - (sum + -1.F)) / sum;
  return Log(sum) + (correction & Compare(correction, kEqual, correction));
}

// (e^|x| + sign * e^-|x|) / 2, which is finite a little further than e^|x| is.
Vec MeanOfExponentials(const Vec& x, float sign) {
  const Vec root = Exp(Abs(x) * 0.5F);
  const Vec half = root * 0.5F * root;
  return half + x.block->Constant(sign / 4) / half;
}

Vec Sinh(const Vec& x) {
  const Vec series = Polynomial(x * x, {1. / 362880, 1. / 5040, 1. / 120, 1. / 6, 1});
  return Select(IsBelow(Abs(x), 1), x * series, TimesSignOf(x, MeanOfExponentials(x, -1)));
}

// log(1 + excess), where that sum is x + sqrt(x^2 +- 1). Long before the square overflows, it is
// 2x.
Vec Area(const Vec& x, const Vec& excess) {
  const Vec is_huge = Compare(x.block->Constant(0x1p30F), kLess, x);
  return Log1p(Select(is_huge, x, excess)) + (is_huge & x.block->Constant(ln2));
}

Vec Asinh(const Vec& x) {
  const Vec a = Abs(x), square = a * a;
  return TimesSignOf(x, Area(a, a + square / (Sqrt(square + 1.F) + 1.F)));
}

Vec Acosh(const Vec& x) {
  const Vec above = x + -1.F;
  return Area(x, above + Sqrt(above * (x + 1.F))) | IsBelow(x, 1);  // All ones is a NaN.
}

Vec Atanh(const Vec& x) {
  const Vec a = Abs(x);
  return TimesSignOf(x, Log1p((a + a) / OneMinus(a)) * 0.5F) | IsBelow(OneMinus(a), 0);
}

// The angle of a point in the first quadrant. It is measured from the nearest multiple of 45
// degrees, where the tangent is at most 0.414 and its series is short.
Vec Angle(const Vec& y, const Vec& x) {
  Block& b = *x.block;
  constexpr float kQuarterPi = std::numbers::pi / 4;
  const Vec least = b.Apply(Opcode::kMin, x, y), most = b.Apply(Opcode::kMax, x, y);
  const Vec is_diagonal = Compare(most * (std::numbers::sqrt2 - 1), kLess, least);
  const Vec t = (least - (most & is_diagonal)) / (most + (least & is_diagonal));
  const Vec series = Polynomial(
      t * t, {1. / 17, -1. / 15, 1. / 13, -1. / 11, 1. / 9, -1. / 7, 1. / 5, -1. / 3, 1});
  const Vec angle = Fma(t, series, is_diagonal & b.Constant(kQuarterPi));
  return Select(Compare(x, kLess, y), b.Constant(2 * kQuarterPi) - angle, angle) |
         Compare(x, kUnordered, y);
}

}  // namespace

Vec Pow(const Vec& x, const Vec& y) {
  Block& b = *x.block;
  // From here on, infinity included, every exponent is even and gives 0, 1 or infinity.
  const Vec exponent = Clamped(y, 0x1p40F);
  const Vec base = Abs(x);
  const TwoFloats log = Log2(base);
  const Vec y_high = Top12Bits(exponent);
  Vec power = Exp2({y_high * log.high, Fma(exponent - y_high, log.high, exponent * log.low)});

  const Vec is_finite = IsBelow(base, kInfinity);
  const Vec is_ordinary = is_finite & Compare(base, kNotEqual, b.Constant(0));
  const Vec at_ends = Select(IsBelow(y, 0), b.Constant(1) / base, base);
  power = Select(is_ordinary, power, at_ends | Compare(y, kUnordered, y));

  const Vec half = exponent * 0.5F;
  const Vec is_odd = Equals(Abs(half - Nearest(half)), 0.5F);
  const Vec is_complex = IsBelow(x, 0) & is_finite & Compare(y, kNotEqual, Nearest(y));
  return Select(Equals(y, 0) | Equals(x, 1), b.Constant(1),
                TimesSignOf(x & is_odd, power) | is_complex);
}

Vec RareFunction(Function function, const Vec& x) {
  // clang-format off
  switch (function) {
    case Function::kAcos:  return Angle(Sqrt(OneMinus(x)), Sqrt(x + 1.F)) * 2.F;
    case Function::kAcosh: return Acosh(x);
    case Function::kAsin:  return TimesSignOf(x, Angle(Abs(x), Sqrt(OneMinus(x) * (x + 1.F))));
    case Function::kAsinh: return Asinh(x);
    case Function::kAtan:  return TimesSignOf(x, Angle(Abs(x), x.block->Constant(1)));
    case Function::kAtanh: return Atanh(x);
    case Function::kCosh:  return MeanOfExponentials(x, 1);
    case Function::kExpm1: return Expm1(x);
    case Function::kLog1p: return Log1p(x);
    default:               return Sinh(x);
  }
  // clang-format on
}

}  // namespace quern::cpu_jit
