// The composites with narrow weights, and the operators of files that become those.

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "quern/composites.h"
#include "testing/conformance/layers.h"
#include "testing/conformance/suite.h"

namespace quern::conformance {
namespace {

struct Kind {
  int32_t type;
  int bits;
};
constexpr Kind kKinds[] = {{QUERN_FLOAT16, 16}, {QUERN_BFLOAT16, 16}, {QUERN_INT8, 8},
                           {QUERN_UINT8, 8},    {QUERN_UINT8, 4},     {QUERN_UINT8, 2}};

int64_t DivideUp(int64_t n, int64_t unit) { return (n + unit - 1) / unit; }

struct Weights {
  std::vector<Value> With(const Value& x) const { return {x, levels, scales, zeros}; }

  Value levels, scales, zeros;
  std::string attributes;
};

// In that shape, for `rows` rows of `depth` numbers, whose sums are near 1.
Weights DrawWeights(Case& c, Kind kind, const Shape& shape, int64_t rows, int64_t depth,
                    int64_t block) {
  const Shape blocks = {rows, DivideUp(depth, block)};
  const std::string common = absl::StrCat(" bits=", kind.bits, " block_size=", block);
  if (kind.bits == 16) {
    const Value scales = c.OneIn(4) ? c.Constant(blocks) : Value();
    return {c.Constant(shape, WeightFill(depth), kind.type), scales, {}, common};
  }
  const bool is_signed = kind.type == QUERN_INT8;
  const Fill bytes = is_signed ? Fill{-128, 127} : Fill{0, 255};
  const double levels = std::exp2(kind.bits), scale = 2 * WeightFill(depth).high / levels;
  Weights w = {c.Constant(shape, bytes, kind.type), {}, {}, common};
  w.scales = c.Constant(blocks, {-scale, scale},
                        c.OneOf({QUERN_FLOAT32, QUERN_FLOAT32, QUERN_FLOAT16, QUERN_BFLOAT16}));
  const Fill zeros = is_signed ? bytes : Fill{0, levels - 1};
  const int64_t choice = c.Pick(0, 5);
  if (choice < 3) w.zeros = c.Constant(blocks, zeros, choice == 0 ? QUERN_FLOAT32 : kind.type);
  if (choice >= 2) absl::StrAppend(&w.attributes, " zero=", c.Pick(zeros.low, zeros.high));
  c.AddRoundings(4, 4);
  return w;
}

int64_t AnyBlock(Case& c, int64_t depth) {
  return c.OneOf<int64_t>({16, 32, 32, 48, 128, 256, depth});
}

Value NarrowMatMul(Case& c, Kind kind, const Value& a, int64_t columns, int64_t block,
                   bool may_quantize = false) {
  const int64_t depth = a.channels();
  const bool transposed = kind.bits >= 8 && !may_quantize && c.OneIn(2);
  int64_t length = DivideUp(depth * std::min(kind.bits, 8), 8);
  if (may_quantize || c.OneIn(3)) length = 4 * DivideUp(length, 4);
  const Shape shape = transposed ? Shape{depth, columns} : Shape{columns, length};
  const Weights w = DrawWeights(c, kind, shape, columns, depth, block);
  Shape result = a.shape;
  result.back() = columns;
  c.AddSum(depth);
  return c.Op(
      QUERN_OP_NARROW_MAT_MUL, w.With(a), result,
      absl::StrCat(w.attributes, " transposed=", transposed, " may_quantize=", may_quantize),
      QUERN_FLOAT32);
}

Kind EachKind(const Case& c) { return kKinds[c.index() % std::size(kKinds)]; }
Kind EachUnsigned(const Case& c) { return kKinds[3 + c.index() % 3]; }

QUERN_CASES(Narrow, FewRows, 36, 6) {
  const Value a = c.Input({c.Pick(1, 4), Extent(c, 300)});
  c.Output(Epilogue(c, NarrowMatMul(c, EachKind(c), a, Extent(c, 140), AnyBlock(c, a.channels()))));
}

QUERN_CASES(Narrow, ManyRows, 24, 6) {
  const Value a = c.Input({c.Pick(1, 2), c.Pick(3, 30), Extent(c, 600)});
  c.Output(Epilogue(c, NarrowMatMul(c, EachKind(c), a, Extent(c, 100), AnyBlock(c, a.channels()))));
}

QUERN_CASES(Narrow, VaryingRows, 6) {
  const int64_t rows = c.Free(2, 14);
  const Value a = c.Input({rows, Extent(c, 200)});
  c.Output(NarrowMatMul(c, EachKind(c), a, Extent(c, 80), AnyBlock(c, a.channels())));
}

// Equal terms, which a serial sum would round the same way each time.
QUERN_CASES(Narrow, LongSums, 4) {
  const int64_t depth = c.index() < 2 ? 30'000 : 70'000, rows = c.index() % 2 == 0 ? 1 : 9;
  c.AddSum(depth);
  c.RequireWithin(1e-5);
  const Value a = c.Input({rows, depth}, {0.1, 0.1});
  c.Output(c.Op(QUERN_OP_NARROW_MAT_MUL, {a, c.Constant({3, depth}, {0.7, 0.7}, QUERN_FLOAT16)},
                {rows, 3}, "", QUERN_FLOAT32));
}

// Each is multiplied by 1, alone.
QUERN_CASES(Narrow, EdgesOfHalves, 4, 4) {
  const Fill edges = {-1e-4, 1e-4, 0, {kInfinity, -kInfinity, kNan, 65504, -0x1p-14, 0x1p-24, 0}};
  const int64_t rows = c.index() < 2 ? 1 : 20;
  const Value w =
      c.Constant({70, 1}, edges, EachKind(c).bits == 16 ? EachKind(c).type : QUERN_FLOAT16);
  c.AddRoundings(0, 1);
  c.Output(c.Op(QUERN_OP_NARROW_MAT_MUL, {c.Input({rows, 1}, {1, 1}), w}, {rows, 70}, "",
                QUERN_FLOAT32));
}

// Any part of these rows is int8 times a scale, so quantising it changes nothing. In the first
// kind, one part in 65,536 would lack its 127.
QUERN_CASES(Narrow, MayQuantize, 48, 6) {
  const bool has_all_levels = c.OneIn(2);
  const double top = 127.0 / 128;
  const Fill fill = has_all_levels ? Fill{-top, top, 1.0 / 128, {-top, top}} : Fill{-0.5, 0.5, 0.5};
  const int64_t depth = has_all_levels ? 32 * c.Pick(1, 10) : Extent(c, 300);
  const int64_t block = has_all_levels ? c.OneOf({32, 64, 256}) : AnyBlock(c, depth);
  const Value a = c.Input({c.OneIn(2) ? 1 : c.Pick(2, 20), depth}, fill);
  c.Output(Epilogue(c, NarrowMatMul(c, EachUnsigned(c), a, Extent(c, 140), block, true)));
}

// Rounding moves an activation by 1/254 of its part's largest at most, and the errors add up as the
// terms do.
QUERN_CASES(Narrow, QuantizesToEightBits, 6) {
  const int64_t rows = c.Free(2, 14);
  c.RequireWithin(2.0 / 254);
  c.Output(NarrowMatMul(c, EachUnsigned(c), c.Input({rows, 200}), 70, 32, true));
}

// Sums of the largest products, which would saturate 16 bits.
QUERN_CASES(Narrow, LargestProducts, 6, 6) {
  const int64_t bits = EachUnsigned(c).bits, block = c.index() < 3 ? 32 : 128,
                sign = c.OneOf({-1, 1});
  const Value w = c.Constant({20, 32 * bits}, {255, 255}, QUERN_UINT8);
  c.AddSum(256);
  c.Output(c.Op(
      QUERN_OP_NARROW_MAT_MUL,
      {c.Input({2, 256}, {1.0 * sign, 1.0 * sign}), w, c.Constant({20, 256 / block}, {0, 1e-3})},
      {2, 20}, absl::StrCat("may_quantize=1 bits=", bits, " block_size=", block), QUERN_FLOAT32));
}

QUERN_CASES(Narrow, NanIsNotQuantizedAway, 2) {
  const Value a = c.Input({20, 2}, {0, 0, 0, {kNan}});
  c.Output(NarrowMatMul(c, EachUnsigned(c), a, 20, 32, true));
}

Value NarrowConv(Case& c, const Value& x, int64_t channels, const Window& window,
                 int64_t group = 1) {
  Shape shape = window.kernel;
  shape.insert(shape.begin(), {channels, x.channels() / group});
  const int64_t depth = Product(shape) / channels;
  const Weights w = DrawWeights(c, kKinds[c.index() % 4], shape, channels, depth, depth);
  AddConvRoundings(c, shape[1], window);
  return c.Op(QUERN_OP_NARROW_CONV, w.With(x), window.Result(x.shape, channels),
              absl::StrCat(window.Text(), " group=", group, w.attributes), QUERN_FLOAT32);
}

QUERN_CASES(Narrow, Convolution, 32, 4) {
  const int64_t group = c.OneIn(3) ? c.Pick(2, 3) : 1;
  const Value x = c.Input(ImageShape(c, group * Extent(c, c.OneIn(4) ? 150 : 24), c.OneOf({2, 8})));
  c.Output(Epilogue(c, NarrowConv(c, x, group * Extent(c, 70), Window::Any(c, x.shape), group)));
}

// A file's weights of 2 or 4 bits arrive in bytes. An engine may keep those as the file has them.
QUERN_CASES(Narrow, FewLevelsInBytes, 12, 3) {
  const int64_t group = c.Pick(1, 2), outputs = group * Extent(c, 40), depth = 4 + Extent(c, 30);
  const Value x = c.Input(ImageShape(c, group * depth, c.OneOf({2, 8})));
  const Window window = Window::Any(c, x.shape);
  const int32_t type = c.OneOf({QUERN_INT8, QUERN_UINT8});
  const double least = c.Pick(0, 230) - (type == QUERN_INT8 ? 128 : 0);
  const double span = std::array{15, 3, 16, 4}[c.index() % 4];
  Shape shape = window.kernel;
  shape.insert(shape.begin(), {outputs, depth});
  const double scale = WeightFill(Product(shape) / outputs).high / span;
  const std::vector inputs = {x, c.Constant(shape, {least, least + span}, type),
                              c.Constant({outputs, 1}, {-scale, scale})};
  AddConvRoundings(c, depth, window);
  c.Output(c.Op(QUERN_OP_NARROW_CONV, inputs, window.Result(x.shape, outputs),
                absl::StrCat(window.Text(), " group=", group, " zero=", least + 2), QUERN_FLOAT32));
}

QUERN_CASES(Narrow, InvertedResidual, 4) {
  const Value x = c.Input({1, 3, c.Pick(12, 20), Extent(c, 20)});
  const Value wide = Activation(c, NarrowConv(c, x, 1 + Extent(c, 70), Window::Same(1)));
  const Value y = NarrowConv(c, wide, wide.channels(), Window::Same(3), wide.channels());
  c.Output(NarrowConv(c, y, Extent(c, 20), Window::Same(1)));
}

QUERN_CASES(Narrow, Gather, 12, 6) {
  const Kind kind = EachKind(c);
  const int64_t rows = Extent(c, 20), length = Extent(c, 70),
                depth = length * std::max(8 / kind.bits, 1);
  const Weights w = DrawWeights(c, kind, {rows, length}, rows, depth, AnyBlock(c, depth));
  const Value indices =
      c.Input({2, c.Pick(1, 9)}, {-1.0 * rows, rows - 1.0}, c.OneOf({QUERN_INT32, QUERN_INT64}));
  c.AddRoundings(2, 2);
  c.Output(c.Op(QUERN_OP_NARROW_GATHER, w.With(indices), {2, indices.channels(), depth},
                w.attributes, QUERN_FLOAT32));
}

QUERN_CASES(Narrow, GatherOutOfRange, 2, 2) {
  const double index = c.index() == 0 ? 5 : -6;
  c.RequireError(QUERN_OUT_OF_RANGE);
  c.Output(c.Op(QUERN_OP_NARROW_GATHER,
                {c.Input({3}, {index, index}, QUERN_INT64), c.Constant({5, 8}, {}, QUERN_FLOAT16)},
                {3, 8}, "", QUERN_FLOAT32));
}

// As a file has it, with more weights than are widened at once.
QUERN_CASES(Narrow, DequantizeLinear, 8, 4) {
  const int64_t depth = c.Pick(70, 200), columns = c.Pick(60, 90), block = c.OneOf({16, 32, 64});
  const bool in_blocks = c.index() % 2 == 0;
  const Shape parameters = in_blocks ? Shape{DivideUp(depth, block), columns} : Shape{columns};
  const std::vector inputs = {c.Constant({depth, columns}, {-128, 127}, QUERN_INT8),
                              c.Constant(parameters, {0, WeightFill(depth).high / 128}),
                              c.Constant(parameters, {-128, 127}, QUERN_INT8)};
  const Value w =
      c.Op("DequantizeLinear", inputs, {depth, columns},
           in_blocks ? absl::StrCat("axis=0 block_size=", block) : "axis=1", QUERN_FLOAT32);
  c.Output(MatMul(c, c.Input({c.OneOf({1, 12}), depth}), w));
}

}  // namespace
}  // namespace quern::conformance
