// Random networks as quantisers write them: channels first, with each operator between a
// DequantizeLinear and a QuantizeLinear, or in its QLinear form.
//
// Every activation's scale is an odd number of one unit, and every layer's multiplier is 1 over an
// odd number. So whatever is rounded is a fraction with an odd denominator, which is far from a
// tie, and the bytes must be the reference's however the arithmetic is arranged.

#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "testing/conformance/layers.h"
#include "testing/conformance/suite.h"

namespace quern::conformance {
namespace {

constexpr double kUnit = 0.003;

// Small, so that denominators are too, and Winograd's errors stay far below a level's part.
constexpr double kLargestWeight = 7;

struct Grid {
  double scale, zero;
  int32_t type;
};

struct Activation {
  Value bytes;
  Grid grid;
};

class Network {
 public:
  explicit Network(Case& c) : c_(c), type_(c.OneOf({QUERN_UINT8, QUERN_INT8})) {
    c.RequireExact();
    c.AllowGuards();
  }

  Activation Input(const Shape& shape) {
    return {c_.Input(shape, {Least(type_), Least(type_) + 255}, type_), AnyGrid()};
  }

  Activation Convolved(const Activation& x, int64_t channels, const Window& window, int64_t group);
  Activation Enlarged(const Activation& x, int64_t channels);
  Activation Dense(const Activation& x, int64_t channels);
  Activation AnyLayer(const Activation& x);
  Activation GlobalMean(const Activation& x);

 private:
  // Weights with a scale and a zero point for all channels, or for each along `axis`.
  struct Weights {
    Value bytes, scale, zero, bias;
  };

  static double Least(int32_t type) { return type == QUERN_INT8 ? -128 : 0; }

  Grid AnyGrid() {
    const double level = c_.OneOf({0.0, 128.0, static_cast<double>(c_.Pick(60, 200))});
    return {kUnit * c_.OneOf({5, 7, 7, 9}), Least(type_) + level, type_};
  }
  Value ZeroOf(const Grid& grid) { return c_.Constant({}, {grid.zero, grid.zero}, grid.type); }

  Value Real(const Activation& x) {
    return c_.Op("DequantizeLinear", {x.bytes, c_.Scalar(x.grid.scale), ZeroOf(x.grid)},
                 x.bytes.shape, "", QUERN_FLOAT32);
  }
  Activation Quantised(const Value& x, const Grid& grid) {
    return {c_.Op("QuantizeLinear", {x, c_.Scalar(grid.scale), ZeroOf(grid)}, x.shape), grid};
  }
  Value Bounded(const Value& x) {
    if (c_.OneIn(2)) return x;
    return c_.OneIn(2) ? Map(c_, "Relu", {x})
                       : Map(c_, "Clip", {x, c_.Scalar(-40 * kUnit), c_.Scalar(600 * kUnit)});
  }

  Weights WeightsFor(const Shape& shape, int axis, const Grid& from, const Grid& to);
  Value Real(const Weights& w, int axis) {
    return c_.Op("DequantizeLinear", {w.bytes, w.scale, w.zero}, w.bytes.shape,
                 absl::StrCat("axis=", axis), QUERN_FLOAT32);
  }
  Value RealBias(const Weights& w, const Grid& from) {
    const Value scale = Map(c_, "Mul", {w.scale, c_.Scalar(from.scale)});
    return c_.Op("DequantizeLinear", {w.bias, scale}, w.bias.shape, "axis=0");
  }
  Value Moved(const Value& x, bool is_real);

  Case& c_;
  int32_t type_;
};

Network::Weights Network::WeightsFor(const Shape& shape, int axis, const Grid& from,
                                     const Grid& to) {
  const int32_t type = c_.OneOf({QUERN_INT8, QUERN_INT8, QUERN_UINT8});
  const double middle = Least(type) + 128, spread = c_.OneIn(3) ? 2 : 0;
  const Shape each = c_.OneIn(3) ? Shape() : Shape{shape[axis]};
  const double odd = 2 * std::round(3 * std::sqrt(Product(shape) / shape[axis])) + 1;
  const Value divisors = c_.Constant(each, {odd, odd + 6, 2});
  return {c_.Constant(shape, {middle - kLargestWeight, middle + kLargestWeight}, type),
          Map(c_, "Div", {c_.Scalar(to.scale / from.scale), divisors}),
          c_.Constant(each, {middle - spread, middle + spread}, type),
          c_.Constant({shape[axis]}, {-20 * odd, 20 * odd}, QUERN_INT32)};
}

// ONNX's layout for the result of a window, which works on channels-last shapes.
Shape ResultOf(const Window& window, const Shape& x, int64_t channels) {
  const Shape last = window.Result({x[0], x[2], x[3], x[1]}, channels);
  return {last[0], last[3], last[1], last[2]};
}

Activation Network::Convolved(const Activation& x, int64_t channels, const Window& window,
                              int64_t group) {
  const Grid grid = AnyGrid();
  const Shape shape = {channels, x.bytes.shape[1] / group, window.kernel[0], window.kernel[1]};
  const Weights w = WeightsFor(shape, 0, x.grid, grid);
  const std::string attributes = absl::StrCat(window.Text(), " group=", group);
  if (c_.OneIn(4)) {
    return {c_.Op("QLinearConv",
                  {x.bytes, c_.Scalar(x.grid.scale), ZeroOf(x.grid), w.bytes, w.scale, w.zero,
                   c_.Scalar(grid.scale), ZeroOf(grid), w.bias},
                  ResultOf(window, x.bytes.shape, channels), attributes, type_),
            grid};
  }
  const Value image = c_.OneIn(3) ? Moved(Real(x), true) : Real(x);
  const Value y = c_.Op("Conv", {image, Real(w, 0), RealBias(w, x.grid)},
                        ResultOf(window, image.shape, channels), attributes);
  return Quantised(Bounded(y), grid);
}

Activation Network::Enlarged(const Activation& x, int64_t channels) {
  const Grid grid = AnyGrid();
  const Shape& s = x.bytes.shape;
  const int64_t side = c_.Pick(2, 4);
  const Weights w = WeightsFor({s[1], channels, side, side}, 1, x.grid, grid);
  const Shape result = {s[0], channels, 2 * s[2] + side - 2, 2 * s[3] + side - 2};
  return Quantised(
      c_.Op("ConvTranspose", {Real(x), Real(w, 1), RealBias(w, x.grid)}, result, "strides=[2,2]"),
      grid);
}

Activation Network::Dense(const Activation& x, int64_t channels) {
  const Grid grid = AnyGrid();
  const Shape& s = x.bytes.shape;
  const int64_t depth = s[1];
  const Value rows = c_.Op("Flatten", {Transpose(c_, Real(x), {0, 2, 3, 1})},
                           {s[0] * s[2] * s[3], depth}, "axis=3");
  const Shape result = {rows.shape[0], channels};
  if (c_.OneIn(2)) {
    const Weights w = WeightsFor({channels, depth}, 0, x.grid, grid);
    return Quantised(c_.Op("Gemm", {rows, Real(w, 0), RealBias(w, x.grid)}, result, "transB=1"),
                     grid);
  }
  const Weights w = WeightsFor({depth, channels}, 1, x.grid, grid);
  return Quantised(Bounded(c_.Op("MatMul", {rows, Real(w, 1)}, result)), grid);
}

// Keeps the number of channels, and the grid.
Value Network::Moved(const Value& x, bool is_real) {
  switch (c_.Pick(0, 4)) {
    case 0:
      return Transpose(c_, x, {0, 1, 3, 2});
    case 1: {
      const Value fill = is_real ? Value() : c_.Constant({}, {3, 3}, x.type);
      return c_.Op("Pad", {x, c_.Ints({0, 0, 1, 0, 0, 0, 2, 1}), fill},
                   {x.shape[0], x.shape[1], x.shape[2] + 3, x.shape[3] + 1}, "", x.type);
    }
    case 2: {
      const Value scales = Cast(c_, c_.Ints({1, 1, 1, 2}), QUERN_FLOAT32);
      return c_.Op("Resize", {x, Value(), scales},
                   {x.shape[0], x.shape[1], x.shape[2], 2 * x.shape[3]}, "", x.type);
    }
    case 3:
      return Slice(c_, Concat(c_, {x, x}, 1), 1, c_.Pick(0, x.shape[1]), x.shape[1]);
    default: {
      const Window window = Window::Same(3, c_.Pick(1, 2));
      return c_.Op("MaxPool", {x}, ResultOf(window, x.shape, x.shape[1]),
                   "kernel_shape=[3,3] " + window.Text());
    }
  }
}

Activation Network::AnyLayer(const Activation& x) {
  const int64_t channels = x.bytes.shape[1];
  const auto sibling = [&] {
    const Grid grid = AnyGrid();
    const Weights w = WeightsFor({channels, channels, 1, 1}, 0, x.grid, grid);
    return Quantised(c_.Op("Conv", {Real(x), Real(w, 0)}, x.bytes.shape), grid);
  };
  switch (c_.Pick(0, 8)) {
    case 0:
      return Quantised(Moved(Real(x), true), c_.OneIn(2) ? x.grid : AnyGrid());
    case 1:
      return {Moved(x.bytes, false), x.grid};
    case 2: {
      const Value sum = Map(c_, c_.OneOf({"Add", "Add", "Sub"}), {Real(sibling()), Real(x)});
      return Quantised(Bounded(sum), AnyGrid());
    }
    case 3:
      return Quantised(Bounded(Concat(c_, {Real(x), Real(sibling())}, 1)), AnyGrid());
    case 4: {
      const Window window = Window::Same(3);
      const Value y = c_.Op("AveragePool", {Real(x)}, x.bytes.shape,
                            "kernel_shape=[3,3] count_include_pad=1 " + window.Text());
      return Quantised(y, AnyGrid());
    }
    case 5:
      return Convolved(x, channels, Window::Same(c_.OneOf({3, 5}), c_.Pick(1, 2)), channels);
    case 6:
      return Enlarged(x, Extent(c_, 20));
    default:
      return Convolved(x, Extent(c_, 40), Window::Same(c_.OneOf({1, 3}), c_.OneOf({1, 1, 2})), 1);
  }
}

// Of an odd number of pixels.
Activation Network::GlobalMean(const Activation& x) {
  const Shape& s = x.bytes.shape;
  return Quantised(c_.Op("GlobalAveragePool", {Real(x)}, {s[0], s[1], 1, 1}), AnyGrid());
}

// In fewer bits than float32's, the scales are other numbers and the floats between are rounded.
// Only the bytes' way in and out is left to test then.
int64_t LayerCount(Case& c, int64_t most) { return c.arithmetic().half ? 0 : c.Pick(1, most); }

QUERN_CASES(Qdq, Networks, 60, 2) {
  Network network(c);
  Activation x = network.Input({c.Pick(1, 2), Extent(c, 24), c.Pick(1, 8), c.Pick(1, 8)});
  for (int64_t left = LayerCount(c, 4); left > 0; --left) {
    x = network.AnyLayer(x);
    if (c.OneIn(6)) c.Output(x.bytes);
  }
  c.Output(x.bytes);
}

QUERN_CASES(Qdq, Classifiers, 12) {
  Network network(c);
  Activation x = network.Input({c.Pick(1, 3), Extent(c, 40), c.OneOf({1, 3, 7}), c.OneOf({1, 5})});
  if (LayerCount(c, 1) > 0) {
    x = network.Convolved(x, Extent(c, 70), Window::Same(1), 1);
    x = network.Dense(c.OneIn(3) ? x : network.GlobalMean(x), Extent(c, 100));
  }
  c.Output(x.bytes);
}

QUERN_CASES(Qdq, Varying, 8) {
  const int64_t height = c.Free(5, 12), width = c.Free(5, 12);
  Network network(c);
  Activation x = network.Input({1, Extent(c, 24), height, width});
  for (int64_t left = LayerCount(c, 3); left > 0; --left) x = network.AnyLayer(x);
  c.Output(x.bytes);
}

}  // namespace
}  // namespace quern::conformance
