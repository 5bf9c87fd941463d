// Graphs of random operators on tensors with free axes. One program runs each at several extents,
// among them 0 and 1, so a guard that is missing shows as a wrong result.
//
// All of a case's rounds must build the same graph. So no choice here depends on a free extent, but
// only on the range that it has in all rounds.

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "quern/ops.h"
#include "testing/conformance/layers.h"
#include "testing/conformance/suite.h"

namespace quern::conformance {
namespace {

// No layer enlarges a tensor that may have more elements.
constexpr int64_t kLarge = 6000;

struct Axis {
  bool operator==(const Axis&) const = default;
  bool is_free() const { return least < most; }

  int64_t least, most;
  int name = 0;  // Free axes of one name have one extent.
};
using Axes = std::vector<Axis>;

// Its elements are within about 2 of zero.
struct Term : Value {
  Axes axes;
};

class Grower {
 public:
  explicit Grower(Case& c) : c_(c) {}

  void Grow() {
    c_.AllowGuards();
    terms_.push_back(FirstInput());
    for (int64_t layers = c_.Pick(2, 12); layers > 0; --layers) {
      terms_.push_back(AnyLayer(Term(c_.OneIn(4) ? AnyTerm() : terms_.back())));
    }
    c_.Output(terms_.back());
    c_.Output(AnyTerm());
    c_.AddSum(1);
    c_.SetMagnitude(16);
  }

 private:
  static Axis Fixed(int64_t extent) { return {extent, extent}; }
  Axis Between(int64_t least, int64_t most) { return {least, most, least < most ? ++names_ : 0}; }
  const Term& AnyTerm() { return terms_[c_.Pick(0, std::ssize(terms_) - 1)]; }

  Term FirstInput() {
    const int64_t rank = c_.OneOf({2, 3, 3, 4, 4, 4}), free = c_.Pick(0, rank - 2);
    Shape shape;
    Axes axes;
    for (int64_t i = 0; i < rank; ++i) {
      const bool is_last = i == rank - 1;
      const int64_t most = is_last ? 20 : i == 0 && rank > 2 ? 3 : rank == 4 ? 10 : 40;
      if (i == free || c_.OneIn(is_last ? 5 : 2)) {
        axes.push_back(Between(c_.OneOf({0, 1, 1, 2, 2}), most));
        shape.push_back(c_.Free(axes.back().least, most));
      } else {
        axes.push_back(Fixed(shape.emplace_back(Extent(c_, most))));
      }
    }
    return {c_.Input(shape), axes};
  }

  Term AnyLayer(const Term& x) {
    const int axis = static_cast<int>(c_.Pick(0, x.rank() - 1));
    const int64_t kind = c_.Pick(0, 15);
    int64_t most = 1;
    for (const Axis& each : x.axes) most *= each.most;
    if (kind < 1) return {Map(c_, c_.OneOf({"Abs", "Relu", "Sin", "Tanh"}), {x}), x.axes};
    if (kind < 3) return Arithmetic(x);
    if (kind < 5) return Transposed(x);
    if (kind < 6) return Regrouped(x, axis);
    if (kind < 8) return Sliced(x, axis);
    if (kind < 10 || most > kLarge) return AlongAxis(x, axis);
    if (kind < 12) return Enlarged(x, axis);
    return kind < 14 ? Windowed(x) : Multiplied(x);
  }

  // An earlier value with x's axes, or a new input.
  Value Like(const Term& x) {
    const Term& other = AnyTerm();
    return other.axes == x.axes ? Value(other) : c_.Input(x.shape);
  }

  Value ExtentsOf(const Value& x, int begin, int end) {
    return c_.Op("Shape", {x}, {end - begin}, absl::StrCat("start=", begin, " end=", end),
                 QUERN_INT64);
  }

  Term Arithmetic(const Term& x) {
    Value other = Like(x);
    if (c_.OneIn(3)) {
      other = c_.Input(Thinned(c_, x.shape));
    } else if (c_.OneIn(3)) {
      // Positions along the last axis, as exporters make them.
      const Value end = c_.Op("Squeeze", {ExtentsOf(x, x.rank() - 1, x.rank())}, {});
      const Value places =
          c_.Op("Range",
                {c_.Constant({}, {0, 0}, QUERN_INT64), end, c_.Constant({}, {1, 1}, QUERN_INT64)},
                {x.channels()});
      other = Map(c_, "Less", {Cast(c_, places, QUERN_FLOAT32), c_.Scalar(2.5)});
      other = Cast(c_, other, QUERN_FLOAT32);
    }
    const Value y = Map(c_, c_.OneOf({"Add", "Max", "Mul", "Sub"}), {x, other});
    return {Map(c_, "Mul", {y, c_.Scalar(0.5)}), x.axes};
  }

  Term Transposed(const Term& x) {
    Shape order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    for (int i = 1; i < x.rank(); ++i) std::swap(order[i], order[c_.Pick(0, i)]);
    Axes axes;
    for (const int64_t axis : order) axes.push_back(x.axes[axis]);
    return {Transpose(c_, x, order), axes};
  }

  // Joins an axis to the next, by a shape that the graph computes; or else adds one.
  Term Regrouped(const Term& x, int axis) {
    Shape shape = x.shape;
    Axes axes = x.axes;
    if (axis == x.rank() - 1 || x.rank() == 2) {
      if (x.rank() > 4) return x;
      shape.insert(shape.begin() + axis, 1);
      axes.insert(axes.begin() + axis, Fixed(1));
      return {c_.Op("Unsqueeze", {x, c_.Ints({axis})}, shape, "", x.type), axes};
    }
    shape[axis] *= shape[axis + 1];
    shape.erase(shape.begin() + axis + 1);
    axes[axis] =
        Between(axes[axis].least * axes[axis + 1].least, axes[axis].most * axes[axis + 1].most);
    axes.erase(axes.begin() + axis + 1);
    const Value joined =
        Map(c_, "Mul", {ExtentsOf(x, axis, axis + 1), ExtentsOf(x, axis + 1, axis + 2)});
    const Value list =
        Concat(c_, {ExtentsOf(x, 0, axis), joined, ExtentsOf(x, axis + 2, x.rank())}, 0);
    return {c_.Op("Reshape", {x, list}, shape, "allowzero=1", x.type), axes};
  }

  // Without some elements at either end, in steps, and forwards or backwards.
  Term Sliced(const Term& x, int axis) {
    constexpr int64_t kFar = 1 << 30;
    const int64_t front = c_.Pick(0, 1), back = c_.Pick(0, 1), step = c_.OneOf({1, 1, 2, 3});
    const auto count = [&](int64_t extent) {
      return (std::max<int64_t>(extent - front - back, 0) + step - 1) / step;
    };
    if (count(x.axes[axis].most) == 0) return x;
    // Backwards, a start before the first element is clamped to it.
    const bool backwards = c_.OneIn(4) && front == 0 && x.axes[axis].least > back;
    Term y = x;
    y.shape[axis] = count(x.shape[axis]);
    y.axes[axis] = Between(count(x.axes[axis].least), count(x.axes[axis].most));
    const Value start = c_.Ints({backwards ? -1 - back : front});
    const Value end = c_.Ints({backwards ? -kFar : back > 0 ? -back : kFar});
    return {c_.Op("Slice", {x, start, end, c_.Ints({axis}), c_.Ints({backwards ? -step : step})},
                  y.shape, "", x.type),
            y.axes};
  }

  Term AlongAxis(const Term& x, int axis) {
    if (x.axes[axis].least == 0) return x;
    Term y = x;
    y.shape[axis] = 1;
    y.axes[axis] = Fixed(1);
    switch (c_.Pick(0, 4)) {
      case 0:
        return {Over(c_, c_.OneOf({QUERN_OP_REDUCE_MAX, QUERN_OP_REDUCE_MEAN}), x, axis, axis + 1),
                y.axes};
      case 1:
        return {c_.Op("Gather", {x, c_.Ints({-1})}, y.shape, absl::StrCat("axis=", axis), x.type),
                y.axes};
      case 2:
        return {Over(c_, QUERN_OP_NORMALIZE, x, axis, axis + 1, "epsilon=1 centered=1"), x.axes};
      default:
        return {Over(c_, QUERN_OP_SOFTMAX, x, axis, axis + 1), x.axes};
    }
  }

  Term Enlarged(const Term& x, int axis) {
    Axes axes = x.axes;
    const auto [least, most, name] = axes[axis];
    if (c_.OneIn(2)) {
      axes[axis] = Between(2 * least, 2 * most);
      return {Concat(c_, {x, Like(x)}, axis), axes};
    }
    Shape pads(2 * axes.size());
    const int64_t added = (pads[axis] = c_.Pick(0, 2)) + (pads[x.rank() + axis] = c_.Pick(1, 2));
    axes[axis] = Between(least + added, most + added);
    return {Pad(c_, x, pads, c_.OneOf({0.0, 0.5})), axes};
  }

  Term Windowed(const Term& x) {
    if (x.rank() != 4 || x.axes[3].is_free() || x.axes[1].least * x.axes[2].least == 0) {
      return Multiplied(x);
    }
    const int64_t stride = c_.OneOf({1, 1, 2});
    const Window window = Window::Same(c_.OneOf({1, 3, 3}), stride);
    const Value y = c_.OneIn(2)   ? Conv(c_, x, Extent(c_, 20), window)
                    : c_.OneIn(2) ? Depthwise(c_, x, window)
                    : c_.OneIn(2) ? MaxPool(c_, x, window)
                                  : AveragePool(c_, x, window, c_.OneIn(2));
    Axes axes = {x.axes[0], x.axes[1], x.axes[2], Fixed(y.channels())};
    for (int i = 1; i < 3 && stride > 1; ++i) {
      axes[i] = Between((axes[i].least + 1) / 2, (axes[i].most + 1) / 2);
    }
    return {Map(c_, "Tanh", {y}), axes};
  }

  Term Multiplied(const Term& x) {
    Axes axes = x.axes;
    const Axis rows = axes.end()[-2], terms = axes.back();
    if (!terms.is_free() && (rows.most > 40 || c_.OneIn(2))) {
      const Value y = Dense(c_, x, Extent(c_, 20));
      axes.back() = Fixed(y.channels());
      return {Map(c_, "Tanh", {y}), axes};
    }
    if (rows.most > 40 || rows.least == 0) return x;
    // Attention, as exporters spell it out.
    Shape order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order.end()[-1], order.end()[-2]);
    const Value products = MatMul(c_, x, Transpose(c_, Like(x), order));
    const Value scores = Map(c_, "Div", {products, c_.Scalar(static_cast<double>(terms.most))});
    const Value weights = Over(c_, QUERN_OP_SOFTMAX, scores, x.rank() - 1, x.rank());
    return {MatMul(c_, weights, Like(x)), axes};
  }

  Case& c_;
  std::vector<Term> terms_;
  int names_ = 0;
};

QUERN_CASES(Random, GraphsWithFreeAxes, 200) { Grower(c).Grow(); }

}  // namespace
}  // namespace quern::conformance
