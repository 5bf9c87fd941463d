// Graphs of random operators and shapes, whose values are read several times and leave as outputs
// at any point. They catch fusions that lose a value, and memory that is reused too soon.
//
// It takes the conformance suite's flags, such as --seed=2 --scale=10.

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "quern/ops.h"
#include "testing/conformance/layers.h"
#include "testing/conformance/suite.h"

namespace quern::conformance {
namespace {

// Values are clipped before they pass this, so that no layer magnifies errors by much more.
constexpr double kLargest = 4;
// No layer enlarges a tensor that has more elements.
constexpr int64_t kLarge = 2500;

struct Term : Value {
  double size = 1;     // About its largest magnitude.
  bool exact = false;  // Every plugin has the same bits, so it may be compared and rounded.
  bool read = false;
};

class Grower {
 public:
  explicit Grower(Case& c) : c_(c) {}

  void Grow() {
    const bool image = !c_.OneIn(3);
    terms_.push_back(NewInput(image ? ImageShape(c_, Extent(c_, 40), 9) : AnyShape(c_, 1, 5)));
    for (int64_t layers = c_.Pick(2, 16); layers > 0; --layers) {
      const size_t index = c_.OneIn(3) ? c_.Pick(0, std::ssize(terms_) - 1) : terms_.size() - 1;
      terms_[index].read = true;
      Term y = AnyLayer(Term(terms_[index]));
      if (y.size > kLargest) y = {Map(c_, "Clip", {y, c_.Scalar(-1), c_.Scalar(1)}), 1, y.exact};
      terms_.push_back(y);
    }
    for (const Term& term : terms_) {
      if (!term.read || c_.OneIn(8)) c_.Output(term);
    }
    c_.AddSum(1);
    c_.SetMagnitude(kLargest * kLargest);
  }

 private:
  Term AnyLayer(const Term& x) {
    const int64_t kind = c_.Pick(0, 19);
    if (kind < 3) return Function(x);
    if (kind < 7) return Arithmetic(x);
    if (kind < 11 || Product(x.shape) > kLarge) return Rearranged(x);
    if (kind < 13) return Enlarged(x);
    if (kind < 15) return AlongAxes(x);
    if (x.rank() != 4 || kind == 15) return Multiplied(x);
    if (!c_.OneIn(4)) return Windowed(x);
    // As an ONNX file has it.
    const Term y = Windowed(Moved(x, Transpose(c_, x, {0, 2, 3, 1})));
    return Moved(y, Transpose(c_, y, {0, 3, 1, 2}));
  }

  Term NewInput(const Shape& shape) { return {c_.Input(shape), 1, true}; }
  static Term Moved(const Term& x, const Value& y) { return {y, x.size, x.exact}; }
  int AnyAxis(const Term& x) { return static_cast<int>(c_.Pick(0, x.rank() - 1)); }

  // An earlier value with x's extents, but for any on `free_axis`; or a new input or constant.
  Term Partner(const Term& x, int free_axis = -1) {
    const auto fits = [&](const Term& other) {
      if (other.rank() != x.rank()) return false;
      for (int axis = 0; axis < x.rank(); ++axis) {
        const bool is_free = free_axis < 0 ? other.shape[axis] == 1 : axis == free_axis;
        if (other.shape[axis] != x.shape[axis] && !is_free) return false;
      }
      return true;
    };
    for (int tries = 0; tries < 3; ++tries) {
      Term& other = terms_[c_.Pick(0, std::ssize(terms_) - 1)];
      if (!fits(other)) continue;
      other.read = true;
      return other;
    }
    Shape shape = x.shape;
    if (free_axis >= 0) shape[free_axis] = c_.Pick(1, 8);
    if (free_axis < 0 && !c_.OneIn(3))
      shape = c_.OneIn(2) ? Shape{x.channels()} : Thinned(c_, shape);
    return c_.OneIn(2) ? NewInput(shape) : Term{c_.Constant(shape), 1, true};
  }

  Value AtLeastOne(const Value& x) { return Map(c_, "Add", {Map(c_, "Abs", {x}), c_.Scalar(1)}); }

  Term Function(const Term& x) {
    switch (c_.Pick(0, 7)) {
      case 0:
        return Moved(x, Map(c_, c_.OneOf({"Abs", "Neg", "Relu"}), {x}));
      case 1:
        return {Map(c_, c_.OneOf({"Cos", "Elu", "Erf", "Sin", "Softplus"}), {x}), x.size + 1};
      case 2:
        return {Map(c_, c_.OneOf({"Log", "Reciprocal", "Sqrt"}), {AtLeastOne(x)}), 2};
      case 3:
        if (!x.exact) break;
        return {Map(c_, c_.OneOf({"Ceil", "Floor", "Round", "Sign"}), {x}), x.size + 1, true};
      case 4:
        if (!x.exact) break;
        return {Requantised(x), x.size + 1, true};
      default:
        break;
    }
    return {Activation(c_, x), std::max(x.size, 1.0)};
  }

  Term Arithmetic(const Term& x) {
    Term a = x, b = Partner(x);
    if (c_.OneIn(3)) std::swap(a, b);
    switch (c_.Pick(0, 7)) {
      case 0:
      case 1:
        return {Map(c_, "Mul", {a, b}), a.size * b.size};
      case 2:
        return {Map(c_, "Div", {a, AtLeastOne(b)}), a.size};
      case 3:
        return {Map(c_, c_.OneOf({"Max", "Min"}), {a, b}), std::max(a.size, b.size),
                a.exact && b.exact};
      case 4: {
        const Value left = a.exact ? a : NewInput(a.shape);
        const Value holds = Map(c_, "Less", {left, b.exact ? Value(b) : c_.Scalar(0.25)});
        return {Map(c_, "Where", {holds, a, b}), std::max(a.size, b.size), a.exact && b.exact};
      }
      default:
        return {Map(c_, c_.OneOf({"Add", "Add", "Sub"}), {a, b}), a.size + b.size / 2};
    }
  }

  Term Rearranged(const Term& x) {
    const int axis = AnyAxis(x);
    const int64_t extent = x.shape[axis];
    Shape shape = x.shape;
    switch (c_.Pick(0, 3)) {
      case 0:
        std::iota(shape.begin(), shape.end(), 0);
        for (int i = 1; i < x.rank(); ++i) std::swap(shape[i], shape[c_.Pick(0, i)]);
        return Moved(x, Transpose(c_, x, shape));
      case 1:
        if (axis > 0 && (x.rank() > 4 || c_.OneIn(2))) {
          shape[axis - 1] *= extent;
          shape.erase(shape.begin() + axis);
        } else if (x.rank() < 6) {
          const int64_t factor = std::gcd(extent, c_.OneOf<int64_t>({2, 3, 4, 8}));
          shape[axis] /= factor;
          shape.insert(shape.begin() + axis + c_.Pick(0, 1), factor);
        }
        return Moved(x, Reshape(c_, x, shape));
      default: {
        const int64_t stride = c_.OneOf({1, 1, 1, 2});
        const int64_t count = c_.Pick(1, (extent - 1) / stride + 1), reach = (count - 1) * stride;
        const int64_t first = c_.Pick(0, extent - 1 - reach);
        return Moved(x, c_.OneIn(6) ? Slice(c_, x, axis, first + reach, count, -stride)
                                    : Slice(c_, x, axis, first, count, stride));
      }
    }
  }

  Term Enlarged(const Term& x) {
    const int axis = c_.OneIn(2) ? x.rank() - 1 : AnyAxis(x);
    Shape shape = x.shape;
    switch (c_.Pick(0, 5)) {
      case 0: {
        Shape pads(2 * shape.size());
        for (int64_t& pad : pads) pad = c_.OneIn(3) ? c_.Pick(1, 2) : 0;
        return {Pad(c_, x, pads, c_.OneOf({0.0, 0.0, 0.5})), std::max(x.size, 0.5), x.exact};
      }
      case 1: {
        const auto extent = static_cast<double>(std::exchange(shape[axis], c_.Pick(1, 6)));
        const Fill range = {-extent, extent - 1};
        const Value indices = c_.OneIn(2) ? c_.Input({shape[axis]}, range, QUERN_INT32)
                                          : c_.Constant({shape[axis]}, range, QUERN_INT64);
        return Moved(x, c_.Op("Gather", {x, indices}, shape, absl::StrCat("axis=", axis), x.type));
      }
      case 2: {
        if (x.rank() == 4 && c_.OneIn(2)) return Moved(x, Upsample(c_, x, 2));
        shape[axis] = c_.Pick(1, 2 * shape[axis]);
        c_.AddSum(2);
        return {c_.Op("Resize", {x, {}, {}, c_.Ints(shape)}, shape, "mode=linear", x.type), x.size};
      }
      default: {
        std::vector<Value> parts = {x};
        Term y = x;
        for (int64_t more = c_.Pick(1, 2); more > 0; --more) {
          const Term part = Partner(x, axis);
          parts.insert(c_.OneIn(2) ? parts.begin() : parts.end(), part);
          y = {{}, std::max(y.size, part.size), y.exact && part.exact};
        }
        return Moved(y, Concat(c_, parts, axis));
      }
    }
  }

  Term AlongAxes(const Term& x) {
    const int begin = c_.OneIn(2) ? x.rank() - 1 : AnyAxis(x);
    const int end = static_cast<int>(c_.Pick(begin + 1, std::min(begin + 2, x.rank())));
    switch (c_.Pick(0, 4)) {
      case 0:
        return Moved(x,
                     Over(c_, c_.OneOf({QUERN_OP_REDUCE_MAX, QUERN_OP_REDUCE_MIN}), x, begin, end));
      case 1:
        return {Over(c_, QUERN_OP_REDUCE_MEAN, x, begin, end), x.size};
      case 2:
        return {Over(c_, QUERN_OP_SOFTMAX, x, begin, end)};
      case 3:
        return {Over(c_, QUERN_OP_NORMALIZE, x, begin, end, "epsilon=0.5 centered=1"), 2};
      default:
        return {LayerNorm(c_, x), 3};
    }
  }

  Term Multiplied(const Term& x) {
    if (x.rank() == 1) return Moved(x, Reshape(c_, x, {1, x.channels()}));
    if (x.shape.end()[-2] > 64 || !c_.OneIn(3)) {
      const int64_t width = Extent(c_, x.channels() < 4 ? 8 : 40);
      const Value weights = c_.Constant({x.channels(), width}, WeightFill(x.channels()));
      return {MatMul(c_, x, weights), x.size * 1.5};
    }
    // As attention's scores are.
    const Term other = Partner(x, x.rank() - 2);
    Shape order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order.end()[-1], order.end()[-2]);
    const Value scores = MatMul(c_, x, Transpose(c_, other, order));
    return {Map(c_, "Div", {scores, c_.Scalar(static_cast<double>(x.channels()))}),
            x.size * other.size};
  }

  Term Windowed(const Term& x) {
    const Window window = c_.OneIn(2) ? Window::Any(c_, x.shape) : Window::Same(3);
    const int64_t channels =
        c_.OneIn(3) ? std::min<int64_t>(x.channels(), 48) : Extent(c_, x.channels() < 4 ? 9 : 40);
    switch (c_.Pick(0, 8)) {
      case 0:
        return Moved(x, MaxPool(c_, x, window));
      case 1:
        return {AveragePool(c_, x, window, c_.OneIn(2)), x.size};
      case 2:
      case 3:
        return {Depthwise(c_, x, window), x.size * 1.5};
      case 4:
      case 5:
        return {Pointwise(c_, x, channels), x.size * 1.5};
      case 6:
        if (x.exact) return c_.OneIn(2) ? OneBitLayers(x, channels) : EightBitLayer(x, channels);
        [[fallthrough]];
      default:
        return {Conv(c_, x, channels, window), x.size * 1.5};
    }
  }

  // A scale that is a power of two rounds nothing. What reads the result may work on its bytes.
  Value Requantised(const Value& x) {
    const int32_t type = c_.OneOf({QUERN_UINT8, QUERN_INT8});
    const double middle = type == QUERN_UINT8 ? 128 : 0;
    const Value scale = c_.Scalar(c_.OneOf({0x1p-3, 0x1p-4}));
    const Value zero = c_.Constant({}, {middle - 9, middle + 9}, type);
    const Value bytes = c_.Op("QuantizeLinear", {x, scale, zero}, x.shape);
    return c_.Op("DequantizeLinear", {bytes, scale, zero}, x.shape, "", QUERN_FLOAT32);
  }

  // Its sums are exact only where they are an integer product's, so nothing rounds them again.
  Term EightBitLayer(const Term& x, int64_t channels) {
    const Window window = Window::Any(c_, x.shape);
    const bool depthwise = c_.OneIn(3);
    const Shape shape = {depthwise ? x.channels() : channels, depthwise ? 1 : x.channels(),
                         window.kernel[0], window.kernel[1]};
    const double step = WeightFill(Product(shape) / shape[0]).high / 127;
    const Value weights = c_.Op(
        "DequantizeLinear",
        {c_.Constant(shape, {-127, 127}, QUERN_INT8), c_.Constant({shape[0]}, {step / 2, step})},
        shape, "axis=0");
    return {Conv(c_, Requantised(x), weights, window), x.size * 1.5};
  }

  // Sums are whole numbers, so adding a half keeps them clear of Sign's step.
  Term OneBitLayers(Value x, int64_t channels) {
    int64_t terms = 0;
    do {
      if (terms > 0) x = Map(c_, "Add", {x, c_.Constant({channels}, {-2.5, 2.5, 1})});
      terms = 9 * x.channels();
      const Value weights = c_.Constant({channels, x.channels(), 3, 3}, {-1, 1, 2});
      x = Conv(c_, Map(c_, "Sign", {x}), weights, Window::Same(3));
    } while (c_.OneIn(2));
    return {Map(c_, "Div", {x, c_.Scalar(static_cast<double>(terms))})};
  }

  Case& c_;
  std::vector<Term> terms_;
};

QUERN_CASES(Random, Graphs, 1000) { Grower(c).Grow(); }

}  // namespace
}  // namespace quern::conformance
