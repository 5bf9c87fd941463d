// The composites on 8-bit integers, whose results are exact. Scales are powers of two here, so that
// no product is rounded and ties are common.

#include <bit>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "quern/composites.h"
#include "quern/ops.h"
#include "testing/conformance/layers.h"
#include "testing/conformance/suite.h"

namespace quern::conformance {
namespace {

const Fill kUnsigned = {0, 255}, kSigned = {-128, 127};

// What an integer product has besides its operands.
struct Options {
  Fill weights = kSigned;
  Fill bias = {-20'000, 20'000};
  int32_t type = QUERN_FLOAT32;
};

Value Bytes(Case& c, const Shape& shape, const Fill& fill = kUnsigned) {
  c.RequireExact();
  return c.Input(shape, fill, QUERN_UINT8);
}

// A constant, or known only to the run.
Value Zero(Case& c, const Shape& shape, Fill fill = kUnsigned) {
  fill.step = 1;
  fill.specials = {fill.low, fill.high, 0};
  return c.OneIn(3) && !c.varies() ? c.Input(shape, fill) : c.Constant(shape, fill);
}

Value Quantize(Case& c, const Value& x, int32_t type = QUERN_UINT8) {
  c.RequireExact();
  const Value zero = Zero(c, Shape(x.rank(), 1), type == QUERN_INT8 ? kSigned : kUnsigned);
  return c.Op(QUERN_OP_QUANTIZE, {x, zero}, x.shape, absl::StrCat("to=", type), type);
}

Value Dequantize(Case& c, const Value& bytes, double scale) {
  const Value centered = Map(c, "Sub", {Cast(c, bytes, QUERN_FLOAT32), c.Scalar(c.Pick(0, 255))});
  return Map(c, "Mul", {centered, c.Scalar(scale)});
}

Value IntegerProduct(Case& c, const char* op, const Value& x, const Shape& weights,
                     const Shape& result, const std::string& attributes, const Options& options) {
  const Shape channels = {result.back()};
  const Value w = c.Constant(weights, options.weights, QUERN_INT8), zero = Zero(c, {1});
  const Value w_zero = c.OneIn(3) ? c.Constant(channels, kSigned, QUERN_INT8) : Value();
  const Value bias = c.OneIn(3) ? Value() : c.Constant(channels, options.bias, QUERN_INT32);
  return c.Op(op, {x, w, zero, w_zero, bias}, result,
              absl::StrCat(attributes, " to=", options.type), options.type);
}

Value IntegerConv(Case& c, const Value& x, int64_t channels, const Window& window,
                  int64_t group = 1, const Options& options = {}) {
  Shape weights = window.kernel;
  weights.insert(weights.begin(), {channels, x.channels() / group});
  return IntegerProduct(c, QUERN_OP_INTEGER_CONV, x, weights, window.Result(x.shape, channels),
                        absl::StrCat(window.Text(), " group=", group), options);
}

Value IntegerMatMul(Case& c, const Value& a, int64_t columns, const Options& options = {}) {
  Shape result = a.shape;
  result.back() = columns;
  return IntegerProduct(c, QUERN_OP_INTEGER_MAT_MUL, a, {a.channels(), columns}, result, "",
                        options);
}

// Brings sums of so many terms to about the range of a byte.
Value Rescale(Case& c, const Value& sums, int64_t terms) {
  const double scale = 1.0 / std::bit_ceil(static_cast<uint64_t>(128 * std::sqrt(terms)));
  if (c.OneIn(4)) return Map(c, "Mul", {sums, c.Scalar(scale)});
  return Map(c, "Mul", {sums, c.Constant({sums.channels()}, {scale, 2 * scale, scale})});
}

// As a QDQ file has it. At these scales, no sigmoid is within 0.003 levels of a tie.
Value Silu(Case& c, const Value& bytes) {
  const Value x = Dequantize(c, bytes, 1.0 / 16);
  const Value gate = c.Op(QUERN_OP_QUANTIZE,
                          {Map(c, "Mul", {Map(c, "Sigmoid", {x}), c.Scalar(256)}),
                           c.Constant(Shape(x.rank(), 1), {0, 0})},
                          x.shape, "", QUERN_UINT8);
  const Value product = Map(c, "Mul", {x, Cast(c, gate, QUERN_FLOAT32)});
  return Quantize(c, Map(c, "Mul", {product, c.Scalar(1.0 / 16)}));
}

Value Requantize(Case& c, const Value& sums, int64_t terms) {
  Value y = Rescale(c, sums, terms);
  if (c.OneIn(5)) y = Map(c, "Relu", {y});
  if (c.OneIn(6)) return Quantize(c, y, QUERN_INT8);
  y = Quantize(c, y);
  if (c.OneIn(3)) y = Silu(c, y);
  if (!c.OneIn(3)) return y;
  const Value residual = Dequantize(c, Bytes(c, y.shape), 0.25);
  return Quantize(c, Map(c, "Add", {Dequantize(c, y, 0.5), residual}));
}

void Finish(Case& c, const Value& sums, int64_t terms) {
  c.Output(c.index() % 2 == 0 ? sums : Requantize(c, sums, terms));
}

QUERN_CASES(Quantised, Quantize, 16, 2) {
  const Fill edges = {-300, 300, 0.5, {kNan, kInfinity, -kInfinity, -0.0, 0.5, -1.5, 2.5, 6e4}};
  const Value x = c.Input(AnyShape(c, 1, 4), edges);
  c.Output(Quantize(c, x, c.index() % 2 == 0 ? QUERN_UINT8 : QUERN_INT8));
}

QUERN_CASES(Quantised, QuantizeByChannel, 4) {
  c.RequireExact();
  const Value x = c.Input(AnyShape(c, 2, 4), {-300, 300, 0.5});
  const Value zero = c.Constant(Thinned(c, x.shape), {0, 255, 1});
  c.Output(c.Op(QUERN_OP_QUANTIZE, {x, zero}, x.shape, "", QUERN_UINT8));
}

// Of numbers on both sides of 0, on either, and of zeros.
QUERN_CASES(Quantised, QuantizationOf, 16) {
  const Fill ranges[] = {{-50, 205, 1}, {1, 255, 1}, {-255, -3, 1}, {0, 0}};
  const Fill& fill = ranges[c.index() % 4];
  Shape shape = c.OneIn(3) ? Shape{c.Free(2, 40), Extent(c, 2000)} : AnyShape(c, 1, 3);
  Value x = c.Input(shape, fill);
  if (c.OneIn(3)) x = Map(c, "Neg", {x});
  c.AddRoundings(4, 2);  // Of the division.
  c.SetMagnitude(0);
  for (const Value& y : c.Node(QUERN_OP_QUANTIZATION_OF, {x}, {{1}, {1}}, {})) c.Output(y);
}

// The results are at most 1,000 less something, where lanes past the last column would have 1,000.
QUERN_CASES(Quantised, QuantizationOfALayer, 18) {
  const int64_t rows = c.OneIn(2) ? c.Free(2, 70) : c.OneOf({1, 5, 400});
  const int64_t columns = c.index() % 3 != 0 && c.OneIn(2) ? c.Free(2, 90) : Extent(c, 150);
  Value y;
  if (c.index() % 3 == 0) {
    const Value a = c.Input({rows, Extent(c, 90)}, kUnsigned, QUERN_UINT8);
    y = Map(c, "Mul", {IntegerMatMul(c, a, columns), c.Scalar(1.0 / 1024)});
  } else {
    y = c.Input({rows, columns}, {1, 90, 1});
    if (c.index() % 3 == 2) y = Over(c, QUERN_OP_NORMALIZE, y, 1, 2, "epsilon=0.1 centered=0");
  }
  y = Map(c, "Sub", {c.Scalar(1000), Map(c, "Abs", {y})});
  if (c.OneIn(2)) y = Map(c, "Neg", {y});
  c.AddRoundings(4, 2);
  c.SetMagnitude(0);
  c.AllowGuards();
  c.Output(c.Node(QUERN_OP_QUANTIZATION_OF, {y}, {{1}, {1}}, {})[0]);
}

QUERN_CASES(Quantised, Conv, 40, 2) {
  const Value x = Bytes(c, ImageShape(c, Extent(c, 70), 12));
  const Window window = c.OneIn(2) ? Window::Any(c, x.shape) : Window::Same(c.OneOf({1, 3}));
  Finish(c, IntegerConv(c, x, Extent(c, 100), window), x.channels() * Product(window.kernel));
}

QUERN_CASES(Quantised, FirstLayer, 8) {
  const Value x = Bytes(c, ImageShape(c, c.OneOf({1, 3, 3, 4}), 40));
  const Window window = Window::Same(c.OneOf({3, 5, 7}), c.OneOf({1, 2, 2}));
  Finish(c, IntegerConv(c, x, Extent(c, 70), window), x.channels() * Product(window.kernel));
}

QUERN_CASES(Quantised, GroupedConv, 12) {
  const int64_t group = c.Pick(2, 5), depth = Extent(c, 20);
  const Value x = Bytes(c, ImageShape(c, group * depth, 9));
  const Window window = Window::Any(c, x.shape);
  Finish(c, IntegerConv(c, x, group * Extent(c, 20), window, group),
         depth * Product(window.kernel));
}

QUERN_CASES(Quantised, Depthwise, 24) {
  const Value x = Bytes(c, ImageShape(c, Extent(c, 140), 16));
  const Window window = c.OneIn(2) ? Window::Any(c, x.shape) : Window::Same(3, c.Pick(1, 2));
  const int64_t channels = x.channels() * c.OneOf({1, 1, 1, 1, 2});
  Finish(c, IntegerConv(c, x, channels, window, x.channels()), Product(window.kernel));
}

QUERN_CASES(Quantised, ConvInThreeDimensions, 4) {
  const Value x = Bytes(c, {1, c.Pick(1, 5), c.Pick(1, 5), c.Pick(1, 6), Extent(c, 20)});
  const Window window = Window::Any(c, x.shape);
  Finish(c, IntegerConv(c, x, Extent(c, 20), window), x.channels() * Product(window.kernel));
}

QUERN_CASES(Quantised, MatMul, 30) {
  Shape shape = c.OneIn(3) ? Shape{c.Pick(1, 3)} : Shape();
  shape.insert(shape.end(), {c.OneIn(4) ? 1 : Extent(c, 70), Extent(c, 400)});
  Finish(c, IntegerMatMul(c, Bytes(c, shape), Extent(c, 200)), shape.back());
}

// A pair of such products is beyond the 16 bits of vpmaddubsw, and their sum beyond float32's 24.
QUERN_CASES(Quantised, Extremes, 12) {
  const double weight = c.index() % 2 == 0 ? -128 : 127;
  const Options options = {.weights = {weight, weight, 0, {weight, weight, -1 - weight}}};
  const Fill high = {255, 255, 0, {255, 254, 0}};
  if (c.index() / 2 % 2 == 0) {
    const Value a = Bytes(c, {Extent(c, 9), c.OneOf({2, 600, 4100})}, high);
    return c.Output(IntegerMatMul(c, a, Extent(c, 40), options));
  }
  const Value x = Bytes(c, ImageShape(c, Extent(c, 200), 5), high);
  c.Output(
      IntegerConv(c, x, x.channels(), Window::Same(3), c.OneIn(2) ? 1 : x.channels(), options));
}

// Seven-bit weights, as ONNX Runtime's reduce_range writes them, are just within those 16 bits.
QUERN_CASES(Quantised, SevenBitWeights, 6) {
  const Options options = {.weights = {-64, 64, 0, {-64, 64, -64, 64}}};
  const Value a = Bytes(c, {Extent(c, 20), Extent(c, 300)}, {0, 255, 0, {255, 255}});
  Finish(c, IntegerMatMul(c, a, Extent(c, 70), options), a.channels());
}

// With a bias that may wrap the sums around.
QUERN_CASES(Quantised, Int32Results, 12) {
  const Options options = {.bias = {-9, 9, 0, {-0x1p31, 0x1p31 - 1, 123'456'789}},
                           .type = QUERN_INT32};
  if (c.index() % 3 == 0) {
    return c.Output(IntegerMatMul(c, Bytes(c, {Extent(c, 20), Extent(c, 1500)}), 35, options));
  }
  const Value x = Bytes(c, ImageShape(c, Extent(c, 70), 8));
  const int64_t group = c.index() % 3 == 1 ? 1 : x.channels();
  c.Output(IntegerConv(c, x, x.channels(), Window::Any(c, x.shape), group, options));
}

// Sums in floats could not start from these: the odd ones would be rounded twice.
QUERN_CASES(Quantised, DepthwiseWithALargeBias, 4) {
  const Options options = {.bias = {-9, 9, 0, {0x1p24 + 1, -0x1p24 - 3, 123'456'789}}};
  const Value x = Bytes(c, ImageShape(c, Extent(c, 70), 8));
  c.Output(IntegerConv(c, x, x.channels(), Window::Any(c, x.shape), x.channels(), options));
}

QUERN_CASES(Quantised, Varying, 12) {
  c.AllowGuards();
  if (c.index() % 3 == 0) {
    const int64_t batch = c.Free(2, 4), rows = c.Free(2, 70);
    const Value a = Bytes(c, {batch, rows, Extent(c, 200)});
    return Finish(c, IntegerMatMul(c, a, Extent(c, 100)), a.channels());
  }
  const int64_t batch = c.OneIn(2) ? 1 : c.Free(2, 3), height = c.Free(4, 12),
                width = c.Free(4, 20);
  const Value x = Bytes(c, {batch, height, width, Extent(c, 40)});
  const Window window = Window::Same(c.OneOf({1, 3, 3}), c.Pick(1, 2));
  const int64_t group = c.index() % 3 == 1 ? 1 : x.channels();
  Finish(c, IntegerConv(c, x, group > 1 ? group : Extent(c, 70), window, group),
         x.channels() / group * Product(window.kernel));
}

// MobileNet's block, whose three layers may run as one.
QUERN_CASES(Quantised, InvertedResidual, 12) {
  c.AllowGuards();
  const int64_t width = c.OneIn(3) ? c.Free(12, 30) : c.Pick(12, 30);
  const Value x = Bytes(c, {c.Pick(1, 2), c.Pick(1, 9), width, 4 * c.Pick(1, 6)});
  const int64_t wide = c.OneIn(4) ? Extent(c, 70) : 4 * c.Pick(1, 20);
  Value y = Quantize(c, Rescale(c, IntegerConv(c, x, wide, Window::Same(1)), x.channels()));
  if (c.OneIn(2)) y = Silu(c, y);
  y = IntegerConv(c, y, wide, Window::Same(c.OneOf({3, 5}), c.Pick(1, 2)), wide);
  y = Quantize(c, Rescale(c, y, 9));
  Finish(c, IntegerConv(c, y, Extent(c, 40), Window::Same(1)), wide);
}

// Layers that write into a concatenation, and read parts of one.
QUERN_CASES(Quantised, SplitAndJoined, 8) {
  const int64_t half = Extent(c, 40);
  const Value x = Bytes(c, ImageShape(c, Extent(c, 40), 9));
  const auto layer = [&](const Value& input, int64_t channels, int64_t side) {
    const Value sums = IntegerConv(c, input, channels, Window::Same(side));
    return Quantize(c, Rescale(c, sums, input.channels() * side * side));
  };
  const Value both = layer(x, 2 * half, 1), second = Slice(c, both, 3, half, half);
  const Value joined = Concat(c, {Slice(c, both, 3, 0, half), second, layer(second, half, 3)}, 3);
  c.Output(layer(joined, Extent(c, 40), 1));
}

// Enough for several threads, and for blocks of the cache.
QUERN_CASES(Quantised, Large, 4) {
  if (c.index() % 4 == 3) return Finish(c, IntegerMatMul(c, Bytes(c, {130, 1100}), 390), 1100);
  const Shape shapes[] = {{1, 14, 14, 256}, {1, 40, 41, 48}, {1, 7, 7, 500}};
  const Value x = Bytes(c, shapes[c.index() % 4]);
  Finish(c, IntegerConv(c, x, 130, Window::Same(3)), 9 * x.channels());
}

}  // namespace
}  // namespace quern::conformance
