// One-bit layers, whose results are exact.

#include "absl/strings/str_cat.h"
#include "quern/ops.h"
#include "testing/conformance/layers.h"
#include "testing/conformance/suite.h"

namespace quern::conformance {
namespace {

// Small whole numbers, so that elements often equal their thresholds.
Fill Whole(double most) { return {-most, most, 1}; }

Value Bits(Case& c, const Shape& shape) {
  c.RequireExact();
  return c.Input(shape, {}, QUERN_BITS);
}

Value Binarize(Case& c, const Value& x, const Fill& thresholds = Whole(4)) {
  c.RequireExact();
  return c.Op(
      QUERN_OP_BINARIZE,
      {x, c.Constant({x.channels()}, thresholds), c.Constant({x.channels()}, {}, QUERN_BOOL)},
      x.shape, absl::StrCat("inclusive=", c.Pick(0, 1)), QUERN_BITS);
}

// `planes` is x, or x and x2.
Value BinaryConv(Case& c, std::vector<Value> planes, int64_t channels, const Window& window,
                 const Fill& weights = {}) {
  const Shape image = planes.front().shape;
  const Shape shape = {channels, window.kernel[0], window.kernel[1], image.back()};
  planes.insert(planes.begin() + 1, c.Constant(shape, weights, QUERN_BITS));
  return c.Op(QUERN_OP_BINARY_CONV, planes, window.Result(image, channels),
              absl::StrCat(window.Text(), " pad_value=", c.OneOf({0, 0, 1, -1})), QUERN_FLOAT32);
}

// A batch norm whose arithmetic is exact; some scales are negative or zero.
Value ScaleAndShift(Case& c, const Value& x, const Shape& shape) {
  const Value scaled = Map(c, "Mul", {x, c.Constant(shape, {-1, 1, 0.5, {-1, 1}})});
  return Map(c, "Add", {scaled, c.Constant(shape, {-4, 4, 0.5})});
}

QUERN_CASES(OneBit, Binarize, 30, 2) {
  Shape shape = AnyShape(c, 1, 3);
  shape.back() = Extent(c, 300);
  const Fill edges = {-3, 3, 1, {kNan, kInfinity, -kInfinity, -0.0, 0, 1}};
  const Fill thresholds = {-2, 2, 1, {kInfinity, -kInfinity, 0, 0, 0.5}};
  c.Output(Binarize(c, c.Input(shape, edges), thresholds));
}

QUERN_CASES(OneBit, Unpack, 8) {
  c.Output(Cast(c, Bits(c, {c.Pick(1, 9), Extent(c, 100)}), QUERN_FLOAT32));
}

QUERN_CASES(OneBit, MaxPool, 12) {
  const Value x = c.Input(ImageShape(c, Extent(c, 200)), Whole(4));
  const Value bits = Binarize(c, x, {2, 4, 1});
  c.Output(MaxPool(c, bits, Window::Any(c, x.shape)));
}

QUERN_CASES(OneBit, ConvToFloats, 40, 2) {
  const Value x = Bits(c, ImageShape(c, Extent(c, 140), 10));
  const Window window = c.index() % 2 == 0 ? Window::Any(c, x.shape) : Window::Same(3);
  Value y = BinaryConv(c, {x}, Extent(c, 140), window);
  if (c.OneIn(2)) y = ScaleAndShift(c, y, {y.channels()});
  if (c.OneIn(3)) y = Map(c, "Relu", {Map(c, "Add", {y, c.Input(y.shape, Whole(9))})});
  c.Output(y);
}

QUERN_CASES(OneBit, ConvToBits, 30, 2) {
  const Value x = Bits(c, ImageShape(c, Extent(c, 140), 10));
  const Window window = c.index() % 2 == 0 ? Window::Any(c, x.shape) : Window::Same(3);
  c.Output(Binarize(c, BinaryConv(c, {x}, Extent(c, 140), window)));
}

QUERN_CASES(OneBit, ThreeValues, 16) {
  const Shape shape = ImageShape(c, Extent(c, 140), 9);
  const Window window = Window::Any(c, shape);
  const Value y = BinaryConv(c, {Bits(c, shape), Bits(c, shape)}, Extent(c, 70), window);
  c.Output(c.OneIn(2) ? y : Binarize(c, y));
}

QUERN_CASES(OneBit, Varying, 8) {
  const int64_t batch = c.OneIn(2) ? 1 : c.Free(2, 4), height = c.Free(4, 12),
                width = c.Free(4, 20);
  const Value x = Binarize(c, c.Input({batch, height, width, Extent(c, 70)}, Whole(4)));
  const Value y = BinaryConv(c, {x}, Extent(c, 70), Window::Same(3));
  c.Output(c.OneIn(2) ? y : Cast(c, MaxPool(c, Binarize(c, y), Window::Same(3, 2)), QUERN_FLOAT32));
}

// Every product agrees, or none does: the worst case for narrow counters.
void SumEqualProducts(Case& c, int64_t channels) {
  c.RequireExact();
  const Value x = c.Input({1, 3, 3, c.arithmetic().half ? 200 : channels}, {1, 1}, QUERN_BITS);
  const double weight = c.index() % 2 == 0 ? 1 : -1;
  c.Output(BinaryConv(c, {x}, Extent(c, 20), Window::Same(3), {weight, weight}));
}

// The last has 32,760 terms.
QUERN_CASES(OneBit, SumsAtTheirLimits, 6) {
  const int64_t channels[] = {300, 1000, 3640};
  SumEqualProducts(c, channels[c.index() / 2 % 3]);
}

// A plugin that counts in 16 bits must decline these.
QUERN_CASES(OneBit, SumsPastSixteenBits, 2) { SumEqualProducts(c, 8200); }

QUERN_CASES(OneBit, Dense, 10) {
  const Value x = Bits(c, {Extent(c, 40), 1, 1, Extent(c, 2100)});
  const Value hidden = Binarize(c, BinaryConv(c, {x}, Extent(c, 300), Window::Same(1)));
  c.Output(BinaryConv(c, {hidden}, Extent(c, 20), Window::Same(1)));
}

QUERN_CASES(OneBit, Chain, 12) {
  Value x = Binarize(c, c.Input(ImageShape(c, Extent(c, 70), 12), Whole(4)));
  for (int64_t left = c.Pick(2, 3); left > 0; --left) {
    const Window window = Window::Same(c.OneOf({1, 3, 3}));
    x = Binarize(c, BinaryConv(c, {x}, Extent(c, 100), window));
    if (c.OneIn(3)) x = MaxPool(c, x, Window::Same(3, 2));
  }
  c.Output(Reshape(c, x, {Product(x.shape) / x.channels(), x.channels()}));
}

// As exporters write it: channels first, in floats, with a Sign that gives 0 at 0.
QUERN_CASES(OneBit, FromSigns, 12) {
  c.RequireExact();
  Value x = c.Input({c.Pick(1, 2), Extent(c, 70), c.Pick(3, 9), c.Pick(3, 9)}, Whole(3));
  const bool two_values = c.OneIn(2);
  for (int64_t left = c.Pick(1, 3); left > 0; --left) {
    x = Map(c, "Sign", {x});
    if (two_values) x = Map(c, "Sign", {Map(c, "Add", {x, c.Scalar(0.1)})});
    const Value weights = c.Constant({Extent(c, 70), x.shape[1], 3, 3}, {-1, 1, 2});
    Shape shape = x.shape;
    shape[1] = weights.shape[0];
    x = ScaleAndShift(c, c.Op("Conv", {x, weights}, shape, "pads=[1,1,1,1]"), {shape[1], 1, 1});
  }
  c.Output(x);
}

QUERN_CASES(OneBit, Large, 3) {
  const Shape shapes[] = {{1, 14, 14, 256}, {1, 40, 41, 64}, {1, 7, 7, 500}};
  const Value x = Binarize(c, c.Input(shapes[c.index() % 3], Whole(4)));
  const Value y = BinaryConv(c, {x}, x.channels(), Window::Same(3));
  c.Output(c.OneIn(2) ? y : Binarize(c, y));
}

}  // namespace
}  // namespace quern::conformance
