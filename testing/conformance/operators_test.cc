// The operators around a network: those that index, sort, scan, sample, or compute on integers.
// Every other case has free extents. A scale of 0 leaves all but the first test out.

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "quern/ops.h"
#include "testing/conformance/layers.h"
#include "testing/conformance/suite.h"

namespace quern::conformance {
namespace {

// An extent of at least `least`, which is free in odd cases.
int64_t Side(Case& c, int64_t most, int64_t least = 1) {
  if (c.index() % 2 == 0 || most <= least + 1) return std::max(least, Extent(c, most));
  return c.Free(std::max<int64_t>(least, 2), most);
}

// [outer, line, inner]: lines that are short or long, in rows or side by side, and enough of them
// for several threads.
Shape LineShape(Case& c, int64_t least = 1) {
  const auto most = c.OneOf<Shape>(
      {{3, 70, 1}, {900, 40, 1}, {4, 5000, 1}, {3, 30, 9}, {2, 20, 2500}, {2, 600, 70}});
  return {Side(c, most[0]), Side(c, most[1], least), Side(c, most[2])};
}

int32_t NumberType(Case& c) {
  return c.OneOf({QUERN_FLOAT32, QUERN_FLOAT32, QUERN_INT32, QUERN_INT64});
}

// With many ties or few, and at times with each type's oddities.
Fill RankedFill(Case& c, int32_t type) {
  Fill fill = c.OneOf<Fill>({{-3, 3, 1}, {-1e6, 1e6}, {-1e6, 1e6}, {5, 5}});
  if (!c.OneIn(3)) return fill;
  if (type == QUERN_FLOAT32) fill.specials = {0, -0.0, 1e-40, kInfinity, -kInfinity, kNan, -kNan};
  if (type == QUERN_INT32) fill.specials = {-0x1p31, 0x1p31 - 1};
  if (type == QUERN_INT64) fill.specials = {-0x1p63, 0x1p40, 0x1p40 + 1};
  return fill;
}

// Negative ones too.
Fill IndicesBelow(int64_t extent) { return {-1.0 * extent, extent - 1.0}; }

void OutputAll(Case& c, const std::vector<Value>& values) {
  for (const Value& value : values) c.Output(value);
}

// Small enough for a simulator. Its numbers are multiples of 1/8, so that nothing is rounded.
QUERN_CASES(Operators, OneOfEach, 1) {
  c.RequireExact();
  const Fill eighths = {-1.25, 1.25, 0.125};
  const Value x = c.Input({3, 150}, eighths), image = c.Input({1, 4, 5, 6}, eighths);
  const Value indices = c.Input({3, 70}, IndicesBelow(150), QUERN_INT64);
  c.Output(c.Op("ArgMin", {x}, {}, "axis=1", QUERN_INT64));
  c.Output(c.Op("CumSum", {x, c.Ints({1})}, x.shape, "reverse=1", QUERN_FLOAT32));
  OutputAll(c, c.Node("TopK", {x, c.Ints({40})}, {{}, {}}, {}));
  OutputAll(c, c.Node(QUERN_OP_DISTINCT_ROWS, {c.Input({90, 2}, {0, 5, 1})}, {{}, {}, {}, {}},
                      {{"sorted", int64_t{0}}}));
  OutputAll(c, c.Node(QUERN_OP_NON_ZERO, {c.Input({5, 900}, {}, QUERN_BOOL)}, {{}, {}}, {}));
  const Value picked = c.Op("GatherElements", {x, indices}, indices.shape, "axis=1", QUERN_FLOAT32);
  c.Output(c.Op("ScatterElements", {x, indices, picked}, x.shape, "axis=1 reduction=add"));
  c.Output(c.Op(QUERN_OP_MODULO, {indices, c.Input({3, 1}, {2, 9}, QUERN_INT64)}, indices.shape));
  OutputAll(c, c.Node(QUERN_OP_SELECT_BOXES,
                      {c.Input({1, 100, 4}, {0, 9, 1}), c.Input({1, 2, 100}, eighths),
                       c.Scalar(0.5), c.Scalar(-1)},
                      {{}, {}}, {{"limit", int64_t{50}}}));
  c.Output(c.Op("GridSample", {image, c.Input({1, 3, 7, 2}, eighths)}, {1, 4, 3, 7}));
  const std::vector regions = {image, c.Input({3, 2}, eighths), c.Input({3, 2}, {1, 5, 1}),
                               c.Input({3}, {0, 0}, QUERN_INT64)};
  c.Output(c.Op(QUERN_OP_POOL_REGIONS, regions, {}, "pooled_shape=[2,2] samples=2 max=0"));
}

QUERN_CASES(Operators, ArgExtremes, 48, 0) {
  const int32_t type = NumberType(c);
  const Fill fill = RankedFill(c, type);
  const std::string how = absl::StrCat(" keepdims=0 select_last_index=", c.Pick(0, 1));
  Value x = c.Input(LineShape(c), fill, type);
  const bool is_moved = c.OneIn(4);
  if (is_moved) x = Transpose(c, x, {0, 2, 1});
  c.Output(c.Op(c.OneOf({"ArgMax", "ArgMin"}), {x}, {}, (is_moved ? "axis=2" : "axis=1") + how,
                QUERN_INT64));
}

QUERN_CASES(Operators, TopK, 48, 0) {
  c.RequireExact();
  const int32_t type = NumberType(c);
  const Fill fill = RankedFill(c, type);
  const int64_t k = c.OneOf({1, 2, 5, 18});
  const Shape shape = c.OneIn(4) ? Shape{2, Side(c, 6000, 20 * k), 1} : LineShape(c, k);
  const int64_t many = c.varies() ? k : c.OneOf({k, shape[1], std::max(k, shape[1] / 6)});
  OutputAll(c, c.Node("TopK", {c.Input(shape, fill, type), c.Ints({many})}, {{}, {}},
                      {{"axis", int64_t{1}}, {"largest", c.Pick(0, 1)}}));
}

QUERN_CASES(Operators, Unique, 16, 0) {
  const int32_t type = NumberType(c);
  const Fill fill = RankedFill(c, type);
  const Shape shape = {Side(c, c.OneOf({30, 700})), c.OneOf({1, 1, 3})};
  OutputAll(c, c.Node(QUERN_OP_DISTINCT_ROWS, {c.Input(shape, fill, type)}, {{}, {}, {}, {}},
                      {{"sorted", c.Pick(0, 1)}}));
}

QUERN_CASES(Operators, Scans, 32, 0) {
  const int32_t type = NumberType(c);
  const bool multiplies = c.OneIn(3);
  const Fill fill = type != QUERN_FLOAT32 ? Fill{-1e9, 1e9}
                    : multiplies          ? Fill{0.9, 1.1}
                                          : Fill{0, 1};
  const Value x = c.Input(LineShape(c), fill, type);
  multiplies ? c.AddRoundings(1, 1) : c.AddSum(32);  // Longer sums go in parts of that length.
  c.Output(c.Op(multiplies ? "CumProd" : "CumSum", {x, c.Ints({1})}, x.shape,
                absl::StrCat("exclusive=", c.Pick(0, 1), " reverse=", c.Pick(0, 1)), type));
}

QUERN_CASES(Operators, ProductsAndIntegerReductions, 32, 0) {
  const int32_t type = c.OneOf({QUERN_FLOAT32, QUERN_INT32, QUERN_INT32, QUERN_INT64, QUERN_INT64});
  const Fill fill = type == QUERN_FLOAT32 ? Fill{0.9, 1.1} : Fill{-2e9, 2e9};
  const Value x = c.Input(c.index() % 16 == 0 ? Shape{3, 0, 5} : LineShape(c), fill, type);
  const char* op = c.OneOf({QUERN_OP_REDUCE_SUM, QUERN_OP_REDUCE_MEAN, QUERN_OP_REDUCE_MAX,
                            QUERN_OP_REDUCE_MIN, QUERN_OP_REDUCE_PRODUCT});
  c.AddRoundings(1, 1);
  c.Output(c.Op(type == QUERN_FLOAT32 ? QUERN_OP_REDUCE_PRODUCT : op, {x}, {}, "axes=[1]"));
}

// Too few and too long for one work-group each.
QUERN_CASES(Operators, LongLines, 8, 0) {
  c.RequireExact();
  const int32_t type = NumberType(c);
  const Shape shape = {c.Pick(1, 2), Side(c, 6000, 4100), c.index() % 4 < 2 ? 1 : 3};
  const Value x = c.Input(shape, {-900, 900, 1}, type);
  c.Output(c.Op("ArgMax", {x}, {}, absl::StrCat("axis=1 select_last_index=", c.Pick(0, 1)),
                QUERN_INT64));
  c.Output(c.Op("CumSum", {x, c.Ints({1})}, shape,
                absl::StrCat("exclusive=", c.Pick(0, 1), " reverse=", c.Pick(0, 1)), type));
  OutputAll(c, c.Node("TopK", {x, c.Ints({300})}, {{}, {}}, {{"axis", int64_t{1}}}));
}

// Some products leave a float's range on their way, and come back.
QUERN_CASES(Operators, ProductsAtEdges, 4, 0) {
  Fill fill = {-2, 2, 0, {1e30, 1e-30, -1e30, -1e-30}};
  if (c.index() % 2 == 1) fill.specials.insert(fill.specials.end(), {0, kInfinity, kNan});
  c.AddRoundings(1, 1);
  c.Output(c.Op(QUERN_OP_REDUCE_PRODUCT, {c.Input({300, 8}, fill)}, {}, "axes=[1]"));
}

QUERN_CASES(Operators, AnyAndAll, 4, 0) {
  const Value x = c.Input({Side(c, 40), 3}, {}, QUERN_BOOL);
  for (const char* op : {"ReduceMax", "ReduceMin"})
    c.Output(c.Op(op, {x, c.Ints({1})}, {}, "", QUERN_BOOL));
}

int32_t MovedType(Case& c) {
  return c.OneOf({QUERN_FLOAT32, QUERN_FLOAT32, QUERN_INT64, QUERN_UINT8, QUERN_INT16});
}

// For an axis that is free, the indices stay within its least extent.
QUERN_CASES(Operators, GatherElements, 24, 0) {
  c.RequireExact();
  const int32_t type = MovedType(c), index_type = c.OneOf({QUERN_INT32, QUERN_INT64});
  const Shape shape = LineShape(c, 9);
  const bool is_partial = c.OneIn(6) && !c.varies();
  const Shape picked = {is_partial ? 1 : shape[0], Side(c, 40), shape[2]};
  const Value x = c.Input(shape, {0, 255}, type);
  const Value indices = c.Input(picked, IndicesBelow(c.varies() ? 9 : shape[1]), index_type);
  c.Output(c.Op("GatherElements", {x, indices}, picked, "axis=1", type));
}

QUERN_CASES(Operators, GatherNd, 12, 0) {
  c.RequireExact();
  const int32_t type = MovedType(c), index_type = c.OneOf({QUERN_INT32, QUERN_INT64});
  const Shape shape = {Side(c, 9, 5), Side(c, 20, 5), Side(c, 9, 5), c.OneOf({1, 2, 19})};
  const Shape tuples = {shape[0], Side(c, 900), c.Pick(1, 2)};
  const Value x = c.Input(shape, {0, 255}, type);
  c.Output(c.Op("GatherND", {x, c.Input(tuples, IndicesBelow(5), index_type)}, {},
                absl::StrCat("batch_dims=", c.Pick(0, 1)), type));
}

// Many updates meet, so their order counts, and some sums are long.
QUERN_CASES(Operators, Scatters, 48, 0) {
  const std::string reduction = c.OneOf({"none", "none", "add", "add", "mul", "max", "min"});
  const int32_t type = reduction == "none" ? MovedType(c) : NumberType(c);
  const Fill fill = type != QUERN_FLOAT32                      ? Fill{0, 255}
                    : reduction == "add" || reduction == "mul" ? Fill{0.99, 1.01}
                                                               : Fill{-9, 9, 0, {kNan, 1, 2, 3, 4}};
  const bool by_rows = c.OneIn(2);
  const Shape shape = {by_rows ? 1 : Side(c, 3), Side(c, 50, 7), Side(c, c.OneOf({1, 9, 150}))};
  const int64_t count = Side(c, c.OneOf({30, 900}));
  const auto input = [&](int64_t extent) {
    return c.Input(by_rows ? Shape{extent, shape[2]} : Shape{shape[0], extent, shape[2]}, fill,
                   type);
  };
  const Value x = input(shape[1]), updates = input(count);
  const Value indices =
      c.Input(by_rows ? Shape{count, 1} : updates.shape, IndicesBelow(7), QUERN_INT64);
  c.AddRoundings(16, 16);
  c.Output(c.Op(by_rows ? "ScatterND" : "ScatterElements", {x, indices, updates}, x.shape,
                (by_rows ? "reduction=" : "axis=1 reduction=") + reduction));
}

QUERN_CASES(Operators, IndexOutOfRange, 12, 0) {
  const double index = c.OneOf({10.0, -11.0, 0x1p32, -0x1p63});
  const Value x = c.Input({10, 1}), indices = c.Input({3, 1}, {index, index}, QUERN_INT64);
  const char* const ops[] = {"GatherElements", "GatherND", "ScatterElements", "ScatterND"};
  const int kind = c.index() % 4;
  c.RequireError(QUERN_OUT_OF_RANGE);
  c.Output(c.Op(ops[kind],
                kind < 2 ? std::vector{x, indices} : std::vector{x, indices, c.Input({3, 1})}, {}));
}

QUERN_CASES(Operators, NonZero, 20, 0) {
  const auto most = c.OneOf<Shape>({{90}, {3, 4, 50}, {300, 2}, {9, 7000}, {50'000}});
  Shape shape;
  for (const int64_t extent : most) shape.push_back(c.index() == 0 ? 0 : Side(c, extent));
  const Value few = Map(c, "Less", {c.Input(shape, {0, 1}), c.Scalar(c.OneOf({0.01, 0.5, 2.0}))});
  OutputAll(c, c.Node(QUERN_OP_NON_ZERO, {few}, {{}, {}}, {}));
}

// Corners are whole numbers in either order, so that overlaps meet the threshold exactly.
QUERN_CASES(Operators, NonMaxSuppression, 24, 0) {
  const int64_t images = c.Pick(1, 2), classes = c.Pick(1, 5), boxes = Side(c, 900, 100);
  const double side = c.OneOf({6, 40});
  const Fill scores = c.OneOf<Fill>({{0, 1}, {0, 1, 0.125}, {-1, 1, 0, {kNan, -kInfinity, 0.5}}});
  std::vector inputs = {c.Input({images, boxes, 4}, {0, side, 1}),
                        c.Input({images, classes, boxes}, scores),
                        c.Scalar(c.OneOf({0.0, 0.25, 0.5, 0.5, 0.9}))};
  if (c.OneIn(2)) inputs.push_back(c.Scalar(c.OneOf({0.5, 0.9, -kInfinity, kNan})));
  OutputAll(c, c.Node(QUERN_OP_SELECT_BOXES, inputs, {{}, {}},
                      {{"limit", c.OneOf<int64_t>({0, 7, 100, 100})}}));
}

QUERN_CASES(Operators, MaxPoolIndices, 8, 0) {
  const Shape image = c.OneIn(4) ? Shape{2, 4, 5, 6, Extent(c, 20)} : ImageShape(c, Extent(c, 70));
  const Window window = Window::Any(c, image);
  const Value x = c.Input(
      image, {-3, 3, 1, c.OneIn(3) ? std::vector{kNan, -kInfinity} : std::vector<double>()});
  c.Output(c.Op(QUERN_OP_MAX_POOL_INDICES, {x}, {},
                "kernel_shape=" + ListText(window.kernel) + " " + window.Text(), QUERN_INT64));
}

int64_t SampledChannels(Case& c) { return c.OneOf<int64_t>({1, 3, 3, 8, Extent(c, 70), 260}); }

QUERN_CASES(Operators, GridSample, 48, 0) {
  const std::string how = absl::StrCat("mode=", c.OneOf({"linear", "linear", "nearest", "cubic"}),
                                       " padding_mode=", c.OneOf({"zeros", "border", "reflection"}),
                                       " align_corners=", c.Pick(0, 1));
  const int64_t images = Side(c, 2), channels = SampledChannels(c);
  const Shape image = {images, channels, Side(c, 9), Side(c, 20)};
  const Shape points = {images, Side(c, 12), Side(c, channels > 70 ? 5 : 50), 2};
  // Some points lie on pixels, and some are nowhere.
  const Fill grid =
      c.OneOf<Fill>({{-1.5, 1.5}, {-4, 4, 0.125}, {-1, 1, 0, {kNan, kInfinity, -1, 1}}});
  const Fill pixels = c.OneIn(4) ? Fill{-1, 1, 0, {kNan, 0, 0, 0, 0, 0, 0, 1}} : Fill{};
  const bool is_planar = c.OneIn(2);
  const Value x = is_planar ? c.Input(image, pixels)
                            : Transpose(c, c.Input({images, image[2], image[3], channels}, pixels),
                                        {0, 3, 1, 2});
  const Value y =
      c.Op("GridSample", {x, c.Input(points, grid)}, {images, channels, points[1], points[2]}, how);
  c.AddSum(16);
  c.Output(c.OneIn(2) ? y : Transpose(c, y, c.OneOf<Shape>({{0, 2, 3, 1}, {0, 1, 3, 2}})));
}

// Some regions reach out of the image, and some have hundreds of samples to a bin.
QUERN_CASES(Operators, RoiAlign, 24, 0) {
  const int64_t regions = Side(c, 9);
  const Shape image = {2, Side(c, 30), Side(c, 30), SampledChannels(c)};
  const bool is_fine = image[3] < 9 && c.OneIn(3);
  const Fill pixels = c.OneIn(4) ? Fill{-1, 1, 0, {kNan, 0, 0, 0, 0, 0, 0, 1}} : Fill{};
  const std::vector inputs = {c.Input(image, pixels), c.Input({regions, 2}, {-3, 20, 0.25}),
                              c.Input({regions, 2}, {-1, 12, 0.5}),
                              c.Input({regions}, {0, 1}, QUERN_INT64)};
  c.RequireWithin(1e-5);
  c.Output(c.Op(QUERN_OP_POOL_REGIONS, inputs, {},
                absl::StrCat("pooled_shape=", ListText({c.Pick(1, 4), c.Pick(1, 4)}),
                             " samples=", is_fine ? 25 : c.Pick(0, 2), " max=", c.OneIn(3)),
                QUERN_FLOAT32));
}

// Its image does not exist, or its bins would need too many samples.
QUERN_CASES(Operators, BadRegions, 4, 0) {
  const bool is_too_fine = c.index() % 2 == 1;
  const double image = is_too_fine ? 0 : c.OneOf({2.0, -3.0, 0x1p32});
  const double size = is_too_fine ? c.OneOf({4097.0, kInfinity}) : 3;
  const std::vector inputs = {c.Input({2, 5, 5, 4}), c.Input({3, 2}), c.Input({3, 2}, {size, size}),
                              c.Input({3}, {image, image}, QUERN_INT64)};
  c.RequireError(is_too_fine ? QUERN_INVALID_ARGUMENT : QUERN_OUT_OF_RANGE);
  c.Output(c.Op(QUERN_OP_POOL_REGIONS, inputs, {}, "pooled_shape=[1,1] samples=0 max=0"));
}

constexpr const char* kOfTwoIntegers[] = {
    QUERN_OP_ADD,           QUERN_OP_SUB,         QUERN_OP_MUL,        QUERN_OP_DIV,
    QUERN_OP_MAX,           QUERN_OP_MIN,         QUERN_OP_EQUAL,      QUERN_OP_LESS,
    QUERN_OP_LESS_OR_EQUAL, QUERN_OP_POW,         QUERN_OP_PRELU,      QUERN_OP_MODULO,
    QUERN_OP_REMAINDER,     QUERN_OP_BITWISE_AND, QUERN_OP_BITWISE_OR, QUERN_OP_BITWISE_XOR,
    QUERN_OP_SHIFT_LEFT,    QUERN_OP_SHIFT_RIGHT};

QUERN_CASES(Operators, Integers, 32, 0) {
  const int32_t type = c.OneOf({QUERN_INT64, QUERN_INT64, QUERN_INT32, QUERN_INT32, QUERN_UINT8,
                                QUERN_INT8, QUERN_UINT16, QUERN_INT16, QUERN_UINT32});
  const bool is_signed = type != QUERN_UINT8 && type != QUERN_UINT16 && type != QUERN_UINT32;
  const int bits = 8 * static_cast<int>(Array(type, {1}).bytes().size());
  const double least = is_signed ? -std::exp2(bits - 1) : 0, most = std::exp2(bits - 1) * 0.99;
  const auto sides = c.OneOf<Shape>({{3, 5, 9}, {2, 300, 4}, {1, 9, 1300}});
  const Shape shape = {Side(c, sides[0]), Side(c, sides[1]), Side(c, sides[2])};
  const Fill wide = c.OneIn(3) ? Fill{std::max(least, -0x1p23), std::min(most, 0x1p23 - 1)}
                               : Fill{least, most, 0, {least, 0, 1, 2, 7}};
  const Value a = c.OneIn(4)
                      ? Transpose(c, c.Input({shape[0], shape[2], shape[1]}, wide, type), {0, 2, 1})
                      : c.Input(shape, wide, type);
  const Value b =
      c.Input(Thinned(c, shape), {1, 70, 0, {is_signed ? -1.0 : 1, is_signed ? -7.0 : 7, 2}}, type);
  for (const char* op : kOfTwoIntegers) c.Output(c.Op(op, {a, b}, shape));
  for (const char* op :
       {QUERN_OP_ABS, QUERN_OP_NEG, QUERN_OP_SIGN, QUERN_OP_RELU, QUERN_OP_BITWISE_NOT}) {
    c.Output(c.Op(op, {a}, shape));
  }
  c.Output(c.Op(QUERN_OP_WHERE, {c.Input(Thinned(c, shape), {}, QUERN_BOOL), b, a}, shape));
  for (const int32_t to : {QUERN_INT64, QUERN_INT32, QUERN_UINT8, QUERN_BOOL}) {
    c.Output(Cast(c, a, to));
  }
}

// Each result is used once, so a plugin may fuse them. It must still wrap at each type.
QUERN_CASES(Operators, ChainsOfIntegers, 12, 0) {
  const auto sides = c.OneOf<Shape>({{3, 5, 9}, {2, 300, 4}, {1, 9, 1300}});
  const Shape shape = {Side(c, sides[0]), Side(c, sides[1]), Side(c, sides[2])};
  int32_t type = QUERN_INT64;
  Value x = c.Input(shape, {-1e6, 1e6}, type);
  for (int64_t left = c.Pick(2, 9); left > 0; --left) {
    if (c.OneIn(4)) x = Cast(c, x, type = c.OneOf({QUERN_INT64, QUERN_INT32, QUERN_UINT8}));
    const Value other = c.Input(Thinned(c, shape), {1, 70}, type);
    x = c.OneIn(3) ? c.Op(QUERN_OP_SUB, {other, x}, shape)
                   : c.Op(c.OneOf({QUERN_OP_ADD, QUERN_OP_MUL, QUERN_OP_DIV, QUERN_OP_BITWISE_XOR}),
                          {x, other}, shape);
  }
  c.Output(x);
}

QUERN_CASES(Operators, IntegersToFloat64, 8, 0) {
  const int32_t type = c.OneOf({QUERN_INT64, QUERN_INT32, QUERN_UINT32, QUERN_INT16, QUERN_UINT8});
  const double most = type == QUERN_INT64 ? 0x1p62 : type == QUERN_UINT32 ? 4e9 : 255;
  const double least = type == QUERN_UINT32 || type == QUERN_UINT8 ? 0 : -most;
  c.Output(Cast(c, c.Input({Side(c, 9), Side(c, 1300)}, {least, most}, type), QUERN_FLOAT64));
}

QUERN_CASES(Operators, LongPoolsOfALine, 4, 0) {
  const int64_t taps = c.Pick(257, 900), stride = c.Pick(100, 900), channels = c.Pick(1, 20);
  const int64_t length = taps + c.Pick(0, 2000);
  c.AddSum(taps);
  c.Output(c.Op(c.index() % 2 == 0 ? "AveragePool" : "MaxPool", {c.Input({2, channels, length})},
                {2, channels, (length + 10 - taps) / stride + 1},
                absl::StrCat("kernel_shape=[", taps, "] strides=[", stride, "] pads=[3,7]")));
}

// As a float16 model does with its attention mask.
QUERN_CASES(Operators, IntegersToFloat16, 3, 0) {
  const int32_t type = std::array{QUERN_INT64, QUERN_INT32, QUERN_BOOL}[c.index() % 3];
  const Fill fill = type == QUERN_BOOL ? Fill{} : Fill{-7e4, 7e4, 0, {0, 1, 2049, 65519, 65520}};
  const Value x = c.Input({Side(c, 9), Side(c, 300)}, fill, type);
  c.RequireExact();
  c.Output(Cast(c, Cast(c, x, QUERN_FLOAT16), QUERN_FLOAT32));
}

QUERN_CASES(Operators, DivisionByZero, 3, 0) {
  const Value x = c.Input({5, 300}, {0, 9}, QUERN_INT32);
  const char* const ops[] = {QUERN_OP_DIV, QUERN_OP_MODULO, QUERN_OP_REMAINDER};
  c.RequireError(QUERN_INVALID_ARGUMENT);
  c.Output(c.Op(ops[c.index() % 3], {x, x}, x.shape));
}

QUERN_CASES(Operators, FloatsThatNoExpressionHolds, 4, 0) {
  const Shape shape = {Side(c, 9), Side(c, 700)};
  const Fill fill = {-50, 50, 0, {0, 2, -2, 1e30, kInfinity, kNan}};
  const Value a = c.Input(shape, fill), b = c.Input(Thinned(c, shape), fill);
  c.RequireExact();
  for (const char* op : {QUERN_OP_MODULO, QUERN_OP_REMAINDER}) c.Output(c.Op(op, {a, b}, shape));
  c.Output(c.Op(QUERN_OP_BIT_CAST, {a}, shape, absl::StrCat("to=", QUERN_INT32), QUERN_INT32));
  for (const int32_t to : {QUERN_INT64, QUERN_INT32, QUERN_INT8, QUERN_UINT16})
    c.Output(Cast(c, a, to));
}

QUERN_CASES(Operators, Tan, 4, 0) {
  const Fill fill = {-50, 50, 0, {0, 2, -2, 1e30, kInfinity, kNan}};
  c.Output(Map(c, QUERN_OP_TAN, {c.Input({Side(c, 9), Side(c, 700)}, fill)}));
}

}  // namespace
}  // namespace quern::conformance
