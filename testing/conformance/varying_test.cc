// Layers whose extents change from run to run. Attention, recurrent and one-bit layers have such
// cases beside their others.

#include <string>

#include "absl/strings/str_cat.h"
#include "quern/ops.h"
#include "testing/conformance/layers.h"
#include "testing/conformance/suite.h"

namespace quern::conformance {
namespace {

// Each axis is free, or often not; but one of them is.
Shape FreeShape(Case& c, const Shape& most) {
  const int64_t free = c.Pick(0, std::ssize(most) - 1);
  Shape shape;
  for (const int64_t extent : most) {
    shape.push_back(std::ssize(shape) == free || c.OneIn(2) ? c.Free(2, extent)
                                                            : Extent(c, extent));
  }
  return shape;
}

// For results whose last axis may be free, and so can have no constant along it.
Value InputEpilogue(Case& c, Value x) {
  if (c.OneIn(2)) x = Map(c, "Mul", {x, c.Input(Thinned(c, x.shape))});
  if (c.OneIn(2)) x = Map(c, "Add", {x, c.Input(x.shape)});
  return c.OneIn(2) ? x : Map(c, c.OneOf({"Relu", "Tanh"}), {x});
}

QUERN_CASES(Varying, ConstantWeights, 16) {
  Shape shape = FreeShape(c, {5, c.OneOf({30, 130})});
  shape.push_back(Extent(c, c.OneOf({40, 300})));
  const Value x = c.Input(shape);
  const Value weights = c.Constant({x.channels(), Extent(c, 100)}, WeightFill(x.channels()));
  c.Output(Epilogue(c, MatMul(c, x, weights)));
}

QUERN_CASES(Varying, BatchedProduct, 24) {
  const Shape s = FreeShape(c, {5, c.OneOf({20, 110}), c.OneOf({20, 20, 900}), 70});
  const auto operand = [&](int64_t rows, int64_t columns, const Fill& fill) {
    if (c.OneIn(2)) return c.Input({s[0], rows, columns}, fill);
    return Transpose(c, c.Input({s[0], columns, rows}, fill), {0, 2, 1});
  };
  const Value a = operand(s[1], s[2], {});
  const Value y = InputEpilogue(c, MatMul(c, a, operand(s[2], s[3], WeightFill(s[2]))));
  c.Output(c.OneIn(3) ? Transpose(c, y, {1, 0, 2}) : y);
}

QUERN_CASES(Varying, LargeProduct, 1) {
  const int64_t rows = c.Free(2, 12), depth = c.Free(19'000, 40'000), columns = c.Free(2, 40);
  const Value a = c.Input({rows, depth});
  c.Output(MatMul(c, a, c.Input({depth, columns}, WeightFill(depth))));
}

QUERN_CASES(Varying, AlongAnAxis, 36, 6) {
  constexpr const char* kOps[] = {QUERN_OP_REDUCE_SUM, QUERN_OP_REDUCE_MEAN, QUERN_OP_REDUCE_MAX,
                                  QUERN_OP_REDUCE_MIN, QUERN_OP_SOFTMAX,     QUERN_OP_NORMALIZE};
  const std::string op = kOps[c.index() % 6];
  const Shape most[] = {{9, 150}, {4, 9000}, {4, 150, 100}};
  const Shape shape = FreeShape(c, most[c.index() / 6 % 3]);
  // On one side of zero, so that a spare lane which counted would win.
  const Value x = c.Input(shape, op == QUERN_OP_REDUCE_MAX ? Fill{-2, -1} : Fill{0.5, 2});
  const std::string attributes =
      op == QUERN_OP_NORMALIZE ? absl::StrCat("epsilon=0.1 centered=", c.Pick(0, 1)) : "";
  const Value y = Over(c, op, x, 1, 2, attributes);
  c.Output(op == QUERN_OP_REDUCE_SUM ? y : InputEpilogue(c, y));
}

// So few lines that threads have to divide each.
QUERN_CASES(Varying, FewLongLines, 12, 0) {
  const char* op = c.OneOf(
      {QUERN_OP_REDUCE_SUM, QUERN_OP_REDUCE_MEAN, QUERN_OP_REDUCE_MAX, QUERN_OP_REDUCE_MIN});
  const int64_t inner = c.OneOf<int64_t>({1, 1, 3, Extent(c, 150)});
  const int64_t most = 120'000 / inner, outer = c.Pick(1, 2);
  const Shape shape = {outer, c.OneIn(2) ? c.Free(2, most) : c.Pick(most / 2, most), inner};
  const Value y = Over(c, op, c.Input(shape, {0.5, 2}), 1, 2);
  c.Output(c.OneIn(2) ? y : Map(c, "Mul", {y, c.Input(y.shape)}));
}

QUERN_CASES(Varying, Elementwise, 16) {
  const Shape shape = FreeShape(c, c.OneIn(4) ? Shape{4, 9000} : Shape{5, 9, 70});
  const Value x = InputEpilogue(c, c.Input(shape));
  const int32_t type = c.OneOf({QUERN_FLOAT32, QUERN_INT64, QUERN_BOOL});
  const Value other = Cast(c, c.Input(Thinned(c, shape), {0, 1, 1}, type), QUERN_FLOAT32);
  c.Output(Map(c, "Sub", {x, other}));
  c.Output(Map(c, "Less", {c.Input(shape, {0, 1, 1}), other}));
}

QUERN_CASES(Varying, Movement, 20) {
  c.RequireExact();
  const Shape shape = FreeShape(c, {6, 20, 40});
  Value x = c.Input(shape, {-9, 9, 1}, c.OneOf({QUERN_FLOAT32, QUERN_FLOAT32, QUERN_INT64}));
  if (c.OneIn(2)) x = Transpose(c, x, c.OneOf<Shape>({{0, 2, 1}, {1, 0, 2}, {2, 0, 1}}));
  const int axis = c.Pick(0, 2);
  const auto changed = [&](const char* op) { return x.type == QUERN_INT64 ? x : Map(c, op, {x}); };
  if (c.OneIn(2)) x = Concat(c, {changed("Neg"), x, changed("Abs")}, axis);
  if (c.OneIn(2)) x = Pad(c, x, {0, 1, 2, 1, 0, 3}, 7);
  c.Output(x);
  Shape picked = x.shape;
  picked[axis] = shape[1];
  c.Output(c.Op(QUERN_OP_GATHER, {x, c.Input({shape[1]}, {-1, 0}, QUERN_INT64)}, picked,
                absl::StrCat("axis=", axis), x.type));
}

QUERN_CASES(Varying, UpdateSlice, 4) {
  c.RequireExact();
  const Shape shape = {c.Free(2, 6), c.Free(6, 40), Extent(c, 20)};
  const Value whole = c.Input(shape), update = c.Input({shape[0], c.Pick(1, 3), shape[2]});
  c.Output(c.Op(QUERN_OP_UPDATE_SLICE, {whole, update}, shape,
                absl::StrCat("axis=1 start=", c.Pick(0, 3))));
}

// As a decoder's key is rotated on its way into the cache.
QUERN_CASES(Varying, UpdateSliceOfAMap, 2) {
  c.RequireExact();
  const Shape shape = {c.Free(2, 6), c.Free(6, 40), Extent(c, 20)};
  const Value update = Map(c, "Neg", {c.Input({shape[0], c.Pick(1, 3), shape[2]})});
  c.Output(c.Op(QUERN_OP_UPDATE_SLICE, {c.Input(shape), update}, shape,
                absl::StrCat("axis=1 start=", c.Pick(0, 3))));
}

// As exporters compute positions, a causal mask and a mean.
QUERN_CASES(Varying, NumbersFromShapes, 4) {
  c.RequireExact();
  const int64_t length = c.Free(2, 300);
  const int32_t type = c.OneOf({QUERN_INT64, QUERN_INT32});
  const auto number = [&](double value) { return c.Constant({}, {value, value}, QUERN_INT64); };
  const Value x = c.Input({length}, {-9, 9}, type);
  const Value count = c.Op("Size", {x}, {}, "", QUERN_INT64);
  const Value positions = Cast(c, c.Op("Range", {number(0), count, number(1)}, {length}), type);
  const Value column = c.Op("Unsqueeze", {positions, c.Ints({1})}, {length, 1}, "", type);
  const Value shown = Map(c, "LessOrEqual", {positions, column});
  c.Output(Map(c, "Where", {shown, x, Map(c, "Sub", {column, Cast(c, count, type)})}));
  c.Output(Map(c, "Mul", {Cast(c, x, QUERN_FLOAT32), Cast(c, count, QUERN_FLOAT32)}));
}

// Its sides leave every window at least two positions.
Value FreeImage(Case& c, int64_t channels, int64_t least, int64_t most) {
  const int64_t batch = c.OneIn(3) ? c.Free(2, 4) : 1;
  const int64_t height = c.OneIn(4) ? least + c.Pick(0, 4) : c.Free(least, least + 8);
  const Shape shape = {batch, height, c.Free(least, most), channels};
  if (!c.OneIn(4)) return c.Input(shape);
  return Transpose(c, c.Input({batch, channels, height, shape[2]}), {0, 2, 3, 1});
}

// One that fits such an image of 10 pixels a side twice.
Window SmallWindow(Case& c) {
  Window window = Window::Any(c, {1, 3, 3, 1});
  for (const int axis : {0, 1}) {
    if (window.dilations[axis] * (window.kernel[axis] - 1) > 6) window.dilations[axis] = 1;
  }
  return window;
}

QUERN_CASES(Varying, Convolution, 24) {
  const int64_t groups = c.OneOf({1, 1, 1, 2});
  const Value x = FreeImage(c, groups * Extent(c, 20), 10, 40);
  const Window window = c.OneIn(4) ? Window::Same(1) : SmallWindow(c);
  if (window.kernel == Shape{3, 3}) c.AllowGuards();
  c.Output(Epilogue(c, Conv(c, x, groups * Extent(c, 40), window, groups)));
}

QUERN_CASES(Varying, ThreeByThree, 16) {
  const bool is_tiny = c.index() % 2 == 0;
  const Value x = FreeImage(c, 16 + Extent(c, 20), is_tiny ? 4 : 12, is_tiny ? 12 : 30);
  Window window = Window::Same(3);
  for (int64_t& pad : window.pads) pad = c.OneOf({1, 1, 0, 2});
  c.AllowGuards();
  c.Output(Epilogue(c, Conv(c, x, 16 + Extent(c, 60), window)));
}

QUERN_CASES(Varying, DepthwiseAndPools, 30, 3) {
  const Value x = FreeImage(c, 1 + Extent(c, 36), 10, 50);
  const Window window = c.OneIn(3) ? Window::Same(3, c.Pick(1, 2)) : SmallWindow(c);
  c.Output(Epilogue(c, c.index() % 3 == 0   ? Depthwise(c, x, window)
                       : c.index() % 3 == 1 ? MaxPool(c, x, window)
                                            : AveragePool(c, x, window, c.OneIn(2))));
}

// The tables of a resampling then follow from the extents.
QUERN_CASES(Varying, Resize, 6) {
  const Value x = FreeImage(c, Extent(c, 20), 2, 20);
  const Shape& s = x.shape;
  const Value planes = Transpose(c, x, {0, 3, 1, 2});
  const Value scales = Concat(c, {c.Constant({2}, {1, 1}), c.Constant({2}, {2, 2})}, 0);
  c.AddSum(4);
  c.Output(c.Op("Resize", {planes, {}, scales}, {s[0], s[3], 2 * s[1], 2 * s[2]},
                c.OneOf({"mode=linear", "mode=nearest"})));
}

// The pads then follow from the extents.
QUERN_CASES(Varying, SamePadding, 9, 3) {
  const int64_t height = c.Free(4, 12), width = c.Free(4, 40), channels = 1 + Extent(c, 20);
  const int64_t side = c.Pick(2, 4), stride = c.Pick(2, 3);
  const Value x = c.Input({1, channels, height, width});
  const Shape result = {1, channels, (height - 1) / stride + 1, (width - 1) / stride + 1};
  const std::string window =
      absl::StrCat("kernel_shape=", ListText({side, side}), " strides=", ListText({stride, stride}),
                   " auto_pad=", c.OneOf({"SAME_UPPER", "SAME_LOWER"}));
  if (side < stride) c.AllowGuards();  // The pads stop at 0.
  c.AddSum(channels * side * side);
  if (c.index() % 3 == 0) return c.Output(c.Op("AveragePool", {x}, result, window));
  const int64_t depth = c.index() % 3 == 1 ? 1 : channels;
  const Value weights = c.Constant({channels, depth, side, side}, WeightFill(depth * side * side));
  c.Output(c.Op("Conv", {x, weights}, result, absl::StrCat(window, " group=", channels / depth)));
}

QUERN_CASES(Varying, InvertedResidual, 8) {
  const Value x = FreeImage(c, Extent(c, 12), 4, c.OneOf({40, 40, 230}));
  const Value wide = Activation(c, Pointwise(c, x, 1 + Extent(c, 30)));
  const Value y = Depthwise(c, wide, Window::Same(c.OneOf({3, 5}), c.Pick(1, 2)));
  c.Output(Epilogue(c, Pointwise(c, Activation(c, y), Extent(c, 20))));
}

}  // namespace
}  // namespace quern::conformance
