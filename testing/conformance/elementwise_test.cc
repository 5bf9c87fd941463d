// Elementwise operators, alone and in chains.

#include <iterator>
#include <string_view>

#include "quern/ops.h"
#include "testing/conformance/layers.h"
#include "testing/conformance/suite.h"

namespace quern::conformance {
namespace {

constexpr const char* kUnary[] = {
    QUERN_OP_ABS,   QUERN_OP_CEIL,   QUERN_OP_COS,     QUERN_OP_ERF,  QUERN_OP_EXP,
    QUERN_OP_FLOOR, QUERN_OP_IS_NAN, QUERN_OP_LOG,     QUERN_OP_NEG,  QUERN_OP_RECIPROCAL,
    QUERN_OP_RELU,  QUERN_OP_ROUND,  QUERN_OP_SIGMOID, QUERN_OP_SIGN, QUERN_OP_SIN,
    QUERN_OP_SQRT,  QUERN_OP_TANH};
constexpr const char* kBinary[] = {
    QUERN_OP_ADD, QUERN_OP_DIV, QUERN_OP_EQUAL, QUERN_OP_LESS,  QUERN_OP_LESS_OR_EQUAL,
    QUERN_OP_MAX, QUERN_OP_MIN, QUERN_OP_MUL,   QUERN_OP_PRELU, QUERN_OP_SUB};

// Half of the elements are ordinary, and half are where functions have their edges.
Fill WithEdges(const Case& c, bool huge = true) {
  Fill fill = {-8, 8, 0, {kNan, kInfinity, -kInfinity, 0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5}};
  fill.specials.insert(fill.specials.end(), {0.125, -0.125, 20, -20, 100, -100});
  if (huge && !c.arithmetic().half) {
    fill.specials.insert(fill.specials.end(), {1e-3, -1e-12, 1e4, -1e4, 3e9, -3e9, 1e30, -1e30});
  }
  return fill;
}

QUERN_CASES(Elementwise, Unary, 3 * std::size(kUnary), std::size(kUnary)) {
  const std::string_view op = kUnary[c.index() % std::size(kUnary)];
  const bool periodic = op == QUERN_OP_SIN || op == QUERN_OP_COS;
  const bool first_round = c.index() < std::ssize(kUnary);
  const Value x = c.Input(first_round ? Shape{3, 333} : AnyShape(c, 0, 4), WithEdges(c, !periodic));
  if (periodic) c.SetMagnitude(4);  // Reducing an angle of 100 loses that much more.
  c.Output(Map(c, std::string(op), {x}));
}

constexpr const char* kRare[] = {QUERN_OP_ACOS,  QUERN_OP_ACOSH, QUERN_OP_ASIN, QUERN_OP_ASINH,
                                 QUERN_OP_ATAN,  QUERN_OP_ATANH, QUERN_OP_COSH, QUERN_OP_EXPM1,
                                 QUERN_OP_LOG1P, QUERN_OP_SINH};

QUERN_CASES(Elementwise, RareFunctions, 2 * std::size(kRare)) {
  const bool first_round = c.index() < std::ssize(kRare);
  const Value x = c.Input({3, 333}, first_round ? WithEdges(c) : Fill{});
  c.Output(Map(c, kRare[c.index() % std::size(kRare)], {x}));
}

QUERN_CASES(Elementwise, Binary, 5 * std::size(kBinary), std::size(kBinary)) {
  const std::string op = kBinary[c.index() % std::size(kBinary)];
  const bool first_round = c.index() < std::ssize(kBinary);
  const Shape shape = first_round ? Shape{31, 129} : AnyShape(c, 0, 5);
  const bool thins_first = op != QUERN_OP_PRELU && !first_round && c.OneIn(3);
  const Value a = c.Input(thins_first ? Thinned(c, shape) : shape, WithEdges(c));
  const Shape other = first_round || c.OneIn(3) ? shape : Thinned(c, shape);
  const Value b = c.OneIn(3) ? c.Constant(other, WithEdges(c)) : c.Input(other, WithEdges(c));
  c.Output(Map(c, op, {a, b}));
}

// Rounding may follow, and would magnify an error in the last bit.
QUERN_CASES(Elementwise, WholeQuotientsAndRootsAreExact, 4, 2) {
  const Value x = c.Input({7, c.Pick(100, 108)}, {1, 4000, 1});
  const bool root = c.index() % 2 == 0;
  const Value y = root ? x : c.Input(x.shape, {1, 4000, 1});
  // Adding zeros that it cannot foresee keeps a compiler from cancelling the factors.
  const Value product = Map(c, QUERN_OP_ADD, {Map(c, QUERN_OP_MUL, {x, y}), c.Input({1}, {0, 0})});
  c.RequireExact();
  c.Output(root ? Map(c, QUERN_OP_SQRT, {product}) : Map(c, QUERN_OP_DIV, {product, y}));
}

QUERN_CASES(Elementwise, Pow, 8, 2) {
  const Shape shape = AnyShape(c, 1, 3);
  const bool whole = c.index() % 2 == 0;
  const Value base = c.Input(shape, whole ? Fill{-3, 3, 0.25} : Fill{0.1, 4});
  const Value exponent = c.Input(Thinned(c, shape), {-3, 3, whole ? 1.0 : 0.0});
  c.Output(Map(c, QUERN_OP_POW, {base, exponent}));
}

// Given as a constant, a few quarters become roots and products.
QUERN_CASES(Elementwise, PowAtEdges, 33, 3) {
  const Value base = c.Input({3, 111}, WithEdges(c, false));
  const Value exponent = c.index() % 3 == 0
                             ? c.Input(base.shape, {-4, 4, 0.25, {kNan, kInfinity, -kInfinity, -1}})
                             : c.Scalar(c.index() == 1 ? -0.5 : (c.index() - 16) / 4.0);
  c.Output(Map(c, QUERN_OP_POW, {base, exponent}));
}

// The probabilities are far below the smallest float.
QUERN_CASES(Elementwise, LogOfTinyProbabilities, 12, 3) {
  const Value x = c.Input({c.Pick(2, 9), Extent(c, 70) + 1}, {-300, 20, 0, {-88, -90, -100, 0}});
  const int axis = c.Pick(0, 1);
  Value p = c.index() % 3 == 0   ? Over(c, QUERN_OP_SOFTMAX, x, axis, axis + 1)
            : c.index() % 3 == 1 ? Map(c, QUERN_OP_SIGMOID, {x})
                                 : Map(c, QUERN_OP_EXP, {x});
  if (c.OneIn(2)) p = Transpose(c, Slice(c, p, 0, 1, p.shape[0] - 1), {1, 0});
  c.Output(Map(c, QUERN_OP_LOG, {p}));
}

QUERN_CASES(Elementwise, Logic, 8) {
  const Shape shape = AnyShape(c, 1, 4);
  const auto flags = [&](const Shape& extents) { return c.Input(extents, {}, QUERN_BOOL); };
  const Value both = Map(c, QUERN_OP_AND, {flags(shape), flags(Thinned(c, shape))});
  c.Output(Map(c, QUERN_OP_OR, {both, Map(c, QUERN_OP_NOT, {flags(shape)})}));
}

QUERN_CASES(Elementwise, Where, 12, 2) {
  const Shape shape = AnyShape(c, 1, 4);
  const Value x = c.Input(shape, WithEdges(c));
  const Value y = c.Input(Thinned(c, shape), WithEdges(c));
  const Value condition = c.index() % 2 == 0 ? c.Input(Thinned(c, shape), {}, QUERN_BOOL)
                                             : Map(c, QUERN_OP_LESS, {x, y});
  c.Output(Map(c, QUERN_OP_WHERE, {condition, x, y}));
}

// A compiler may take these for a minimum or a maximum, which treats NaN otherwise.
QUERN_CASES(Elementwise, WhereBetweenWhatItCompares, 16, 4) {
  const auto has = [&](int bit) { return (c.index() >> bit & 1) != 0; };
  const Value x = c.Input({5, c.Pick(100, 108)}, WithEdges(c));
  const Value y = has(0) ? c.Scalar(0) : c.Input(x.shape, WithEdges(c));
  const Value condition = Map(c, has(2) ? QUERN_OP_LESS_OR_EQUAL : QUERN_OP_LESS,
                              has(3) ? std::vector{y, x} : std::vector{x, y});
  c.Output(Map(c, QUERN_OP_WHERE, {condition, has(1) ? y : x, has(1) ? x : y}));
}

QUERN_CASES(Elementwise, Casts, 24, 4) {
  const int32_t types[] = {QUERN_UINT8, QUERN_INT64, QUERN_BOOL,   QUERN_FLOAT16,
                           QUERN_INT32, QUERN_INT8,  QUERN_UINT16, QUERN_FLOAT64};
  const int32_t type = types[c.index() % std::size(types)];
  const bool is_signed = type != QUERN_UINT8 && type != QUERN_UINT16 && type != QUERN_BOOL;
  const double high = type == QUERN_BOOL ? 1 : is_signed ? 127 : 255;
  const Fill fill = {is_signed ? -128.0 : 0.0, high, 0, {0}};
  const Shape shape = AnyShape(c, 1, 3);
  c.Output(Cast(c, c.Input(shape, fill), type));
  c.AddRoundings(0, 1);
  c.Output(Cast(c, c.Input(shape, fill, type), QUERN_FLOAT32));
}

// They saturate at 64 bits and then wrap, and NaN gives 0.
QUERN_CASES(Elementwise, CastsOutOfRange, 16, 8) {
  const int32_t types[] = {QUERN_UINT8,  QUERN_INT32, QUERN_INT64,  QUERN_UINT64,
                           QUERN_UINT32, QUERN_INT8,  QUERN_UINT16, QUERN_INT16};
  Fill fill = {-70000, 70000, 0, {kNan}};
  for (const double edge :
       {0.5, 256.0, 0x1p31, 3e9, 0x1p32, 1e12, 0x1p63, 1e19, 0x1p64, kInfinity}) {
    fill.specials.insert(fill.specials.end(), {edge, -edge});
  }
  c.Output(Cast(c, c.Input({40, c.Pick(3, 8)}, fill), types[c.index() % std::size(types)]));
}

// Wide integers are past what a float holds.
QUERN_CASES(Elementwise, Integers, 16, 2) {
  const int32_t type = c.index() % 2 == 0 ? QUERN_INT64 : QUERN_INT32;
  const double most = type == QUERN_INT64 ? 0x1p52 : 0x1p26;
  const Shape shape = AnyShape(c, 1, 3);
  const Value a = c.Input(shape, {-most, most, 0, {-9, 0, 7}}, type);
  const Value b = c.Input(Thinned(c, shape), {1, 9, 0, {-9, -2}}, type);
  const Value product = Map(c, QUERN_OP_MUL, {a, b});
  c.Output(Map(c,
               c.OneOf({QUERN_OP_ADD, QUERN_OP_SUB, QUERN_OP_DIV, QUERN_OP_MAX, QUERN_OP_MIN,
                        QUERN_OP_EQUAL, QUERN_OP_LESS}),
               {c.OneIn(2) ? product : a, b}));
}

QUERN_CASES(Elementwise, ActivationsLevelOff, 16) {
  c.Output(Activation(c, c.Input({5, Extent(c, 70)}, {-12, 12, 0, {-1e4, -100, 100, 1e4, kNan}})));
}

// Longer than one kernel's registers and operands reach, with values used twice and kept.
QUERN_CASES(Elementwise, Chains, 24) {
  const Shape shape = AnyShape(c, 1, 4);
  std::vector<Value> values = {c.Input(shape)};
  for (int64_t left = c.Pick(2, 20); left > 0; --left) {
    const Value x = values.back();
    const Value other = c.OneIn(2)   ? values[c.Pick(0, std::ssize(values) - 1)]
                        : c.OneIn(2) ? c.Input(Thinned(c, shape))
                                     : c.Constant(Thinned(c, shape));
    if (c.OneIn(3)) {
      values.push_back(Activation(c, x));
    } else {  // Halving keeps the errors from doubling with each sum.
      const Value joined = Map(c, c.OneOf({"Add", "Sub", "Max", "Min"}), {x, other});
      values.push_back(Map(c, "Mul", {joined, c.Scalar(c.OneOf({0.5, -0.5}))}));
    }
    if (left == 1 || c.OneIn(8)) c.Output(values.back());
  }
}

QUERN_CASES(Elementwise, Noise, 8, 2) {
  const Value counter = c.Input({}, {-0x1p62, 0x1p62, 0, {-3, 0x1p32 - 3}}, QUERN_INT64);
  const Shape shape = AnyShape(c, 1, 3);
  const Value noise =
      c.Op(QUERN_OP_NOISE, {counter}, shape, "shape=" + ListText(shape), QUERN_FLOAT32);
  c.RequireExact();
  c.Output(c.index() % 2 == 0 ? noise : Concat(c, {c.Input(shape), noise}, noise.rank() - 1));
}

QUERN_CASES(Elementwise, Large, 3) {
  c.Output(Activation(c, Epilogue(c, c.Input({2, c.Pick(50, 60), c.Pick(50, 60), Extent(c, 70)}))));
}

}  // namespace
}  // namespace quern::conformance
