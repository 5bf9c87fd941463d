// Operators that move elements, and tensors that have none.

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "quern/ops.h"
#include "testing/conformance/layers.h"
#include "testing/conformance/suite.h"

namespace quern::conformance {
namespace {

// Float32 first, then each other size of element.
int32_t AnyType(const Case& c) {
  const int32_t types[] = {QUERN_FLOAT32, QUERN_UINT8,   QUERN_FLOAT32, QUERN_INT64,
                           QUERN_FLOAT32, QUERN_FLOAT16, QUERN_FLOAT32, QUERN_INT32};
  return types[c.index() % std::size(types)];
}

Value Elements(Case& c, const Shape& shape) { return c.Input(shape, {0, 255}, AnyType(c)); }

Value Shuffled(Case& c, const Value& x) {
  Shape order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  for (int axis = 1; axis < x.rank(); ++axis) std::swap(order[axis], order[c.Pick(0, axis)]);
  return Transpose(c, x, order);
}

Value Sliced(Case& c, const Value& x) {
  const int axis = c.Pick(0, x.rank() - 1);
  const int64_t step = c.OneOf({1, 1, 1, 2, 3, -1, -2});
  const int64_t start = c.Pick(0, x.shape[axis] - 1);
  const int64_t room = step > 0 ? x.shape[axis] - 1 - start : start;
  return Slice(c, x, axis, start, c.Pick(1, room / std::abs(step) + 1), step);
}

QUERN_CASES(View, Transpose, 24, 2) { c.Output(Shuffled(c, Elements(c, AnyShape(c, 2, 6)))); }

QUERN_CASES(View, Reorder, 16, 2) {
  const Value x = c.Input({c.Pick(1, 2), Extent(c, 40), Extent(c, 20), Extent(c, 40)});
  c.Output(Transpose(c, x, c.index() % 2 == 0 ? Shape{0, 2, 3, 1} : Shape{0, 3, 1, 2}));
}

QUERN_CASES(View, Slice, 24) { c.Output(Sliced(c, Sliced(c, Elements(c, AnyShape(c, 1, 4))))); }

QUERN_CASES(View, Expand, 12) {
  const Shape shape = AnyShape(c, 1, 5);
  c.Output(c.Op("Expand", {Elements(c, Thinned(c, shape)), c.Ints(shape)}, shape, "", AnyType(c)));
}

QUERN_CASES(View, IntoElementwise, 16) {
  const Value x = Sliced(c, Shuffled(c, c.Input(AnyShape(c, 2, 4))));
  c.Output(Shuffled(c, Activation(c, Bias(c, x))));
}

QUERN_CASES(View, Large, 2) {
  const Value x = c.Input({1, c.Pick(60, 70), c.Pick(60, 70), 60 + Extent(c, 40)});
  c.Output(Transpose(c, x, c.index() % 2 == 0 ? Shape{0, 3, 1, 2} : Shape{0, 2, 1, 3}));
}

QUERN_CASES(Reshape, IntoAndOutOfTheGraph, 8) {
  const Value x = c.Input(AnyShape(c, 2, 4));
  const Value flat = Reshape(c, x, {Product(x.shape)});
  const Value y = Map(c, "Neg", {flat});
  c.Output(Reshape(c, y, x.shape));
  if (c.OneIn(2)) c.Output(flat);
  if (c.OneIn(2)) c.Output(y);
}

QUERN_CASES(Concat, AnyAxis, 24, 2) {
  Shape shape = AnyShape(c, 1, 4);
  const int axis = c.Pick(0, std::ssize(shape) - 1);
  std::vector<Value> parts = {Elements(c, shape)};
  for (int64_t left = c.OneOf({1, 1, 2, 3, 20}); left > 0; --left) {
    shape[axis] = c.OneIn(8) ? 0 : Extent(c, 20);
    parts.push_back(c.OneIn(5)   ? parts.front()
                    : c.OneIn(5) ? c.Constant(shape, {0, 255}, AnyType(c))
                                 : Elements(c, shape));
  }
  c.Output(Concat(c, parts, axis));
}

QUERN_CASES(Pad, Constant, 20, 2) {
  const Value x = Elements(c, AnyShape(c, 1, 4));
  Shape pads(2 * x.shape.size());
  for (int64_t& pad : pads) pad = c.OneOf({0, 0, 1, 3});
  c.Output(Pad(c, x, pads, c.OneOf({0, 7})));
}

Value Gather(Case& c, const Value& x, int axis, const Value& indices) {
  Shape shape = x.shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin(), indices.shape.end());
  return c.Op(QUERN_OP_GATHER, {x, indices}, shape, absl::StrCat("axis=", axis), x.type);
}

QUERN_CASES(Gather, AnyAxis, 24, 2) {
  const Value x = Elements(c, AnyShape(c, 1, 4));
  const int axis = c.Pick(0, x.rank() - 1);
  const Fill range = {-1.0 * x.shape[axis], x.shape[axis] - 1.0};
  const Shape shape = c.OneOf<Shape>({{}, {Extent(c, 20)}, {2, 3}});
  const int32_t type = c.OneOf({QUERN_INT32, QUERN_INT64});
  c.Output(Gather(c, x, axis,
                  c.OneIn(2) ? c.Input(shape, range, type) : c.Constant(shape, range, type)));
}

QUERN_CASES(Gather, Embedding, 4) {
  const Value table = c.Constant({300, Extent(c, 200)});
  c.Output(Bias(c, Gather(c, table, 0, c.Input({2, Extent(c, 40)}, {0, 299}, QUERN_INT64))));
}

QUERN_CASES(Gather, IndexOutOfRange, 4) {
  const double indices[] = {0x1p32, 10, -11, -0x1p62};
  const double index = indices[c.index() % std::size(indices)];
  c.RequireError(QUERN_OUT_OF_RANGE);
  c.Output(Gather(c, c.Input({10, 16}), 0, c.Input({3}, {index, index}, QUERN_INT64)));
}

QUERN_CASES(Resample, AnyAxis, 16, 2) {
  const Value x = c.Input(AnyShape(c, 2, 4));
  const int axis = c.index() % 2 == 0 ? c.Pick(0, x.rank() - 2) : x.rank() - 1;
  const Shape taps = {Extent(c, 40), c.OneOf({1, 2, 2, 4, 5})};
  Shape shape = x.shape;
  shape[axis] = taps[0];
  c.AddSum(taps[1]);
  const Value indices = c.Constant(taps, {0, x.shape[axis] - 1.0}, QUERN_INT32);
  c.Output(Epilogue(c, c.Op(QUERN_OP_RESAMPLE, {x, indices, c.Constant(taps)}, shape,
                            absl::StrCat("axis=", axis))));
}

QUERN_CASES(Empty, Batch, 2) {
  const Value x = Conv(c, c.Input({0, 5, 5, Extent(c, 9)}), 8, Window::Same(3));
  c.Output(MaxPool(c, Activation(c, x), Window::Same(3, 2)));
  c.Output(Activation(c, c.Input({3, 5})));
}

QUERN_CASES(Empty, SumsAreZero, 6, 3) {
  const int64_t n = Extent(c, 20);
  const int kind = c.index() % 3;
  if (kind == 0) c.Output(Bias(c, MatMul(c, c.Input({3, 0}), c.Input({0, n}))));
  if (kind == 1) c.Output(Over(c, QUERN_OP_REDUCE_SUM, c.Input({2, 0, n}), 1, 2));
  if (kind == 2) c.Output(Bias(c, Pointwise(c, c.Input({1, 3, 3, 0}), n)));
}

QUERN_CASES(Empty, Padded, 2) { c.Output(Pad(c, c.Input({0, Extent(c, 20)}), {1, 0, 2, 1}, 7)); }

}  // namespace
}  // namespace quern::conformance
