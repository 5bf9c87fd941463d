// float32 holds every whole number up to 2^24, so a sum of whole products is exact, in any order,
// while the sum of their magnitudes stays within that. The operands' types and zero points bound
// each product, and a deeper sum is cut into partial sums that obey the bound: about 500 products
// each. No weight is read for this.
//
// The total may need more than 24 bits. It is kept as two floats that add up to it exactly, so that
// adding them is the only rounding. More addends than two, such as three partial sums or two and a
// bias, are each split into a multiple of 4,096 and a remainder, and those are added up apart.

#include "runtime/compiler/composites/integer_sums.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/scaled_bytes.h"

namespace quern::ops {
namespace {

constexpr double kMostExact = 0x1p24;
constexpr double kInt32Range = 0x1p32;

// Half of float32's bits, so that thousands of quotients, and of remainders, add up exactly.
constexpr double kRadix = 4096;

// Weights are split into two digits of this base where one channel's taps are too many.
constexpr double kDigitBase = 16;

// Bounds come from constants of up to this many elements. Larger ones are not worth reading.
constexpr int64_t kMostElementsRead = 1 << 16;

Tensor Floats(Tensor x) { return Cast(x, Type::kFloat32); }

// The least and the greatest of whole numbers. If they are floats, they fit `integer`.
std::pair<double, double> RangeOf(Tensor x, Type integer) {
  if (x.constant() != nullptr && x.count() > 0 && x.count() <= kMostElementsRead) {
    const auto [least, greatest] = std::ranges::minmax(RealsOf(x));
    return {least, greatest};
  }
  return IntegerRange(IsFloat(x.element()) ? integer : x.element());
}

// Of the distances from the zero point.
double BoundOf(const Bytes& x) {
  const auto [least, greatest] = IntegerRange(x.integers.element());
  const auto [least_zero, greatest_zero] =
      x.zero ? RangeOf(x.zero, x.integers.element()) : std::pair(0.0, 0.0);
  return std::max(greatest - least_zero, greatest_zero - least);
}

// At most two addends with the same total, which wraps around as an int32 does.
Addends Compress(Addends addends) {
  std::ranges::stable_sort(addends, std::greater(), &Addend::bound);
  while (addends.size() > 1 && addends.back().bound + addends.end()[-2].bound <= kMostExact) {
    const Addend last = addends.back();
    addends.pop_back();
    addends.back() = {addends.back().floats + last.floats, addends.back().bound + last.bound};
  }
  double bound = 0;
  for (const Addend& addend : addends) bound += addend.bound;
  const bool may_wrap = bound > kInt32Range / 2 - kMostExact;  // With room for the remainders.
  if (addends.size() <= 2 && !may_wrap) return addends;

  Tensor quotients, remainders;
  for (const Addend& addend : addends) {
    const Tensor quotient = Floor(addend.floats * (1 / kRadix));
    quotients = Biased(quotient, quotients);
    remainders = Biased(addend.floats - quotient * kRadix, remainders);
  }
  const double remainder_bound = kRadix * std::ssize(addends);
  if (!may_wrap) {
    return {{quotients * kRadix, bound + remainder_bound}, {remainders, remainder_bound}};
  }
  constexpr double kPeriod = kInt32Range / kRadix;
  const Tensor carry = Floor(remainders * (1 / kRadix));
  quotients = quotients + carry;
  quotients = quotients - Floor((quotients + kPeriod / 2) * (1 / kPeriod)) * kPeriod;
  return {{quotients * kRadix, kInt32Range / 2}, {remainders - carry * kRadix, kRadix}};
}

// Records that the int32 tensor `total` is the sum of at most two addends.
Tensor WithAddends(Tensor total, Addends addends) {
  Tensor rounded;
  for (const Addend& addend : addends) rounded = Biased(addend.floats, rounded);
  total.emitter().SetAddends(total, std::move(addends));
  return total.emitter().WithFloatCopy(total, rounded);
}

// Of any int32 tensor.
Addends AddendsOf(Tensor x) {
  if (!x.emitter().AddendsOf(x).empty()) return x.emitter().AddendsOf(x);
  const auto [least, greatest] = RangeOf(x, Type::kInt32);
  const double bound = std::max(-least, greatest);
  if (bound <= kMostExact) return {{Floats(x), bound}};
  const Tensor remainder = Binary("BitwiseAnd", x, kRadix - 1);
  return {{Floats(x - remainder), bound + kRadix}, {Floats(remainder), kRadix}};
}

Tensor AddOrSub(std::string_view op, Tensor a, Tensor b) {
  const Tensor result = Binary(op, a, b);
  if (a.emitter().AddendsOf(a).empty() && a.emitter().AddendsOf(b).empty()) return result;
  Addends addends = AddendsOf(a);
  for (const auto& [floats, bound] : AddendsOf(b)) {
    addends.push_back({op == QUERN_OP_SUB ? -floats : floats, bound});
  }
  return WithAddends(result, Compress(std::move(addends)));
}

// MatMul or Conv. Each result sums `taps` products for each channel of one group.
struct Contraction {
  std::string_view op;
  Attributes attributes;
  int64_t x_axis, w_axis;  // Of the channels.
  int64_t groups = 1, taps = 1;
};

// The same channels of each group.
Tensor SliceGroups(Tensor x, const Contraction& how, int64_t first, int64_t count) {
  if (how.groups == 1) return Slice(x, how.x_axis, first, count);
  const Shape before = x.shape().Part(0, how.x_axis), after = x.shape().Part(how.x_axis + 1);
  const Shape grouped = Joined(Joined(before, {how.groups, x.dim(how.x_axis) / how.groups}), after);
  return Reshape(Slice(Reshape(x, grouped), how.x_axis + 1, first, count),
                 Joined(Joined(before, {how.groups * count}), after));
}

Tensor Contract(const Bytes& x, const Bytes& w, const Contraction& how) {
  // Round changes no whole number. It keeps passes from folding a scale or a bias into the weights,
  // and plugins from storing the sums in fewer bits.
  const auto sum = [&](Tensor a, Tensor b) { return Round(Op(how.op, {a, b}, how.attributes)); };
  const double per_weight = BoundOf(x) * how.taps, w_bound = BoundOf(w);
  const bool in_digits = per_weight * w_bound > kMostExact;
  const double per_channel = per_weight * (in_digits ? kDigitBase : w_bound);
  const int64_t channels = w.integers.dim(how.w_axis);
  const Tensor centered = Centered(x.integers, x.zero);
  Require(centered.dim(how.x_axis) == Product({{channels, how.groups}}), x.integers.type(), " and ",
          w.integers.type(), " cannot be multiplied");
  if (per_channel > kMostExact || per_weight * w_bound * channels > kInt32Range) {
    return Cast(
        sum(Cast(centered, Type::kFloat64), Cast(Centered(w.integers, w.zero), Type::kFloat64)),
        Type::kInt32);
  }

  const auto most_channels = static_cast<int64_t>(kMostExact / std::max(per_channel, 1.0));
  const int64_t parts = std::max<int64_t>(DivideUp(channels, most_channels), 1);
  Addends addends;
  for (int64_t part = 0; part < parts; ++part) {
    const int64_t first = channels * part / parts, count = channels * (part + 1) / parts - first;
    const Tensor a = parts > 1 ? SliceGroups(centered, how, first, count) : centered;
    Tensor b = Centered(Slice(w.integers, how.w_axis, first, count), w.zero);
    if (in_digits) {
      const Tensor high = Floor(b * (1 / kDigitBase));
      addends.push_back({sum(a, high) * kDigitBase, per_channel * count * kDigitBase});
      b = b - high * kDigitBase;
    }
    addends.push_back({sum(a, b), per_channel * count});
  }
  addends = Compress(std::move(addends));
  Tensor total;
  for (const Addend& addend : addends) total = Biased(Cast(addend.floats, Type::kInt32), total);
  return WithAddends(total, std::move(addends));
}

}  // namespace

Tensor ExactMatMul(const Bytes& a, const Bytes& b) {
  return Contract(a, b, {"MatMul", {}, -1, b.integers.rank() > 1 ? -2 : 0});
}

Tensor ExactConv(std::string_view op, const Bytes& x, const Bytes& w,
                 const Attributes& attributes) {
  // "exact" keeps plugins from algorithms such as Winograd's, whose sums are not whole.
  return Contract(
      x, w,
      {op, Attributes(attributes).Set("exact", 1), op == QUERN_OP_CONV ? x.integers.rank() - 1 : 1,
       1, CheckedCount("group", attributes.Int("group", 1)), Product(w.integers.shape().Part(2))});
}

Tensor ExactAdd(Tensor a, Tensor b) { return AddOrSub(QUERN_OP_ADD, a, b); }
Tensor ExactSub(Tensor a, Tensor b) { return AddOrSub(QUERN_OP_SUB, a, b); }

}  // namespace quern::ops
