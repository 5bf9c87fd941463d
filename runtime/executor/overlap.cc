// Two elements meet if the difference of their addresses can be 0. That is a bounded linear
// Diophantine equation in their indices, which is NP-complete, so it is solved by a depth-first
// search from the largest stride down. Real layouts leave next to nothing to search: a stride that
// exceeds the reach of all smaller ones has one candidate, and interleaved tensors differ modulo
// the greatest common divisor of their larger strides.

#include "runtime/executor/overlap.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <span>

namespace quern {
namespace {

// The most candidates that are tried, which take a fraction of a second.
constexpr int64_t kMostCandidates = int64_t{1} << 21;

// Stands for any of 0, stride, ..., most * stride.
struct Term {
  int64_t stride, most;
};

// A sum of terms.
class Sum {
 public:
  void Add(int64_t stride, int64_t most) {
    if (stride == 0 || most == 0) return;
    Term* const end = terms_.data() + size_;
    Term* const place =
        std::find_if(terms_.data(), end, [&](Term t) { return t.stride <= stride; });
    if (place != end && place->stride == stride) {
      place->most += most;
      return;
    }
    std::copy_backward(place, end, end + 1);
    *place = {stride, most};
    ++size_;
  }

  // Any byte of any element, counted from the lowest.
  void AddBytesOf(const TensorLayout& layout) {
    if (layout.strides.empty()) return Add(1, layout.type.bytes() - 1);
    const int64_t element = ElementSize(layout.type.element);
    Add(1, element - 1);
    for (size_t axis = 0; axis < layout.strides.size(); ++axis) {
      Add(std::abs(layout.strides[axis]) * element, layout.type.shape[axis] - 1);
    }
  }

  Overlap CanBe(int64_t target) { return Search({terms_.data(), size_}, target); }

 private:
  static int64_t Reach(std::span<const Term> terms) {
    int64_t reach = 0;
    for (const Term term : terms) reach += term.stride * term.most;
    return reach;
  }

  // The first few terms add a multiple of their divisor, so the others must reach the remainder.
  static bool IsRuledOut(std::span<const Term> terms, int64_t target) {
    int64_t rest = Reach(terms), divisor = 0;
    if (target < 0 || target > rest) return true;
    for (const Term term : terms) {
      divisor = std::gcd(divisor, term.stride);
      rest -= term.stride * term.most;
      if (target % divisor > rest) return true;
    }
    return false;
  }

  Overlap Search(std::span<const Term> terms, int64_t target) {
    if (IsRuledOut(terms, target)) return Overlap::kNo;
    if (terms.size() <= 1) return Overlap::kYes;
    const auto [stride, most] = terms.front();
    const std::span<const Term> rest = terms.subspan(1);
    const int64_t least = DivideUp(std::max<int64_t>(target - Reach(rest), 0), stride);
    for (int64_t count = std::min(most, target / stride); count >= least; --count) {
      if (++candidates_ > kMostCandidates) return Overlap::kUnknown;
      const Overlap found = Search(rest, target - count * stride);
      if (found != Overlap::kNo) return found;
    }
    return Overlap::kNo;
  }

  std::array<Term, 2 * QUERN_MAX_RANK + 1> terms_;  // Their strides descend.
  size_t size_ = 0;
  int64_t candidates_ = 0;
};

}  // namespace

// Two indices differ first on some axis, in the order of falling strides: there by 1 to n - 1, and
// on each later axis by -(n - 1) to n - 1. The terms are those differences, shifted to begin at 0.
Overlap FindSelfOverlap(const TensorLayout& layout) {
  const Shape &shape = layout.type.shape, &strides = layout.strides;
  for (size_t first = 0; first < strides.size(); ++first) {
    if (shape[first] == 1) continue;
    const int64_t step = std::abs(strides[first]);
    Sum sum;
    sum.Add(step, shape[first] - 2);
    int64_t target = -step;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      const int64_t stride = std::abs(strides[axis]);
      if (axis == first || stride > step) continue;
      sum.Add(stride, 2 * (shape[axis] - 1));
      target += stride * (shape[axis] - 1);
    }
    if (const Overlap found = sum.CanBe(target); found != Overlap::kNo) return found;
  }
  return Overlap::kNo;
}

// A layout is symmetric, so the bytes of `b` can be counted down from its highest.
Overlap FindOverlap(const TensorLayout& a, const TensorLayout& b, int64_t distance) {
  if (a.type.count() == 0 || b.type.count() == 0) return Overlap::kNo;
  Sum sum;
  sum.AddBytesOf(a);
  sum.AddBytesOf(b);
  return sum.CanBe(distance + static_cast<int64_t>(b.SpanBytes()) - 1);
}

}  // namespace quern
