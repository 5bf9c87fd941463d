// Products, and the operators along axes.

#include <cmath>

#include "absl/strings/str_cat.h"
#include "quern/ops.h"
#include "testing/conformance/layers.h"
#include "testing/conformance/suite.h"

namespace quern::conformance {
namespace {

QUERN_CASES(MatMul, ConstantWeights, 40) {
  const Value x = c.Input({Extent(c, 70), Extent(c, 200)});
  const Value weights = c.Constant({x.channels(), Extent(c, 150)}, WeightFill(x.channels()));
  c.Output(Epilogue(c, MatMul(c, x, weights)));
}

QUERN_CASES(MatMul, OneRow, 10) {
  const Value x = c.Input({1, Extent(c, 1100)});
  c.Output(Activation(c, Dense(c, x, Extent(c, 1000))));
}

QUERN_CASES(MatMul, OneColumn, 6) {
  c.Output(Dense(c, c.Input({Extent(c, 99), Extent(c, 99)}), 1));
}

// Either side may be a constant, be transposed, or be broadcast along the leading axes.
QUERN_CASES(MatMul, Batched, 40, 3) {
  const Shape batch = {c.Pick(1, 3), c.Pick(1, 4)};
  const int64_t depth = Extent(c, 70);
  const auto operand = [&](int64_t rows, int64_t columns, bool constant, const Fill& fill) {
    Shape shape = c.OneIn(3) ? Thinned(c, batch) : batch;
    const bool transposed = c.OneIn(3);
    shape.insert(shape.end(), {transposed ? columns : rows, transposed ? rows : columns});
    const Value value = constant ? c.Constant(shape, fill) : c.Input(shape, fill);
    return transposed ? Transpose(c, value, {0, 1, 3, 2}) : value;
  };
  const Value a = operand(Extent(c, 40), depth, c.index() % 5 == 1, {});
  const Value b = operand(depth, Extent(c, 70), c.index() % 5 == 2, WeightFill(depth));
  c.Output(Epilogue(c, MatMul(c, a, b)));
}

QUERN_CASES(MatMul, KeepsNanToItsRow, 6) {
  const int64_t depth = Extent(c, 40);
  const Value clean = c.Input({c.Pick(1, 9), depth});
  const Value dirty = c.Input({1, depth}, {.specials = {kNan, kInfinity}});
  c.Output(Dense(c, Concat(c, {clean, dirty, clean}, 0), Extent(c, 40)));
}

QUERN_CASES(MatMul, Large, 8) {
  const Shape sizes[] = {{128, 384, 768}, {37, 3072, 200}, {1000, 64, 300}, {260, 520, 260}};
  Shape size = sizes[c.index() % 4];
  for (int64_t& extent : size) extent += c.OneIn(2) ? c.Pick(-5, 5) : 0;
  const Shape shape = {size[1], size[2]};
  const Fill fill = WeightFill(size[1]);
  const Value weights = c.OneIn(3) ? c.Input(shape, fill) : c.Constant(shape, fill);
  c.Output(Epilogue(c, MatMul(c, c.Input({size[0], size[1]}), weights)));
}

struct Axes {
  Shape shape;
  int begin;
  int end;

  int64_t length() const { return Product({shape.begin() + begin, shape.begin() + end}); }
};

// The last axis in even cases, and any adjacent ones in odd cases.
Axes AnyAxes(Case& c) {
  const Shape shape = AnyShape(c, 1 + c.index() % 2, 4);
  const int rank = static_cast<int>(shape.size());
  if (c.index() % 2 == 0) return {shape, rank - 1, rank};
  const int begin = c.Pick(0, rank - 2);
  return {shape, begin, static_cast<int>(c.Pick(begin + 1, rank))};
}

void Reduce(Case& c, const std::string& op, const Axes& axes) {
  const double root = std::sqrt(axes.length());
  c.SetMagnitude(op == QUERN_OP_REDUCE_MEAN ? 1 / root : root);
  // On one side of zero, so that a spare lane which counted would win.
  const Fill fill = op == QUERN_OP_REDUCE_MAX   ? Fill{-2, -1}
                    : op == QUERN_OP_REDUCE_MIN ? Fill{1, 2}
                                                : Fill{};
  c.Output(Over(c, op, c.Input(axes.shape, fill), axes.begin, axes.end));
}

QUERN_CASES(Reduce, Sum, 16, 2) { Reduce(c, QUERN_OP_REDUCE_SUM, AnyAxes(c)); }
QUERN_CASES(Reduce, Mean, 16, 2) { Reduce(c, QUERN_OP_REDUCE_MEAN, AnyAxes(c)); }
QUERN_CASES(Reduce, Max, 16, 2) { Reduce(c, QUERN_OP_REDUCE_MAX, AnyAxes(c)); }
QUERN_CASES(Reduce, Min, 16, 2) { Reduce(c, QUERN_OP_REDUCE_MIN, AnyAxes(c)); }

QUERN_CASES(Reduce, Infinities, 6) {
  const Value x = c.Input({40, c.Pick(1, 5)}, {.specials = {kInfinity, -kInfinity}});
  c.Output(
      Over(c, c.OneOf({QUERN_OP_REDUCE_MAX, QUERN_OP_REDUCE_MIN, QUERN_OP_REDUCE_SUM}), x, 1, 2));
}

QUERN_CASES(Reduce, ExtremesKeepNan, 4) {
  const Value x = c.Input({40, c.Pick(2, 5)}, {.specials = {kNan}});
  c.Output(Over(c, c.index() % 2 == 0 ? QUERN_OP_REDUCE_MAX : QUERN_OP_REDUCE_MIN, x, 1, 2));
}

QUERN_CASES(Reduce, Large, 6) {
  const Axes axes[] = {{{1, 56, 57, 40}, 1, 3}, {{3, 50'021}, 1, 2}, {{5000, 33}, 1, 2}};
  Reduce(c, c.OneOf({QUERN_OP_REDUCE_SUM, QUERN_OP_REDUCE_MEAN, QUERN_OP_REDUCE_MAX}),
         axes[c.index() % 3]);
}

void Softmax(Case& c, const Axes& axes, const Fill& fill) {
  c.SetMagnitude(0);
  c.Output(Over(c, QUERN_OP_SOFTMAX, c.Input(axes.shape, fill), axes.begin, axes.end));
}

QUERN_CASES(Softmax, AnyAxes, 24, 2) { Softmax(c, AnyAxes(c), {-5, 5}); }

QUERN_CASES(Softmax, FarFromZero, 8) {
  const double middle = c.OneOf({-1000, 1000});
  Softmax(c, AnyAxes(c), {middle - 60, middle + 60});
}

QUERN_CASES(Softmax, Masked, 6) {
  Softmax(c, {{7, 40 + Extent(c, 60)}, 1, 2}, {.specials = {-kInfinity, -1e4}});
}

QUERN_CASES(Softmax, Large, 2) {
  Softmax(c, {c.index() == 0 ? Shape{3, 30'011} : Shape{1500, 130}, 1, 2}, {-5, 5});
}

void Normalize(Case& c, const Axes& axes, const Fill& fill, bool centered) {
  // A short row may be nearly even, and would then magnify its rounding errors.
  const char* const epsilon = axes.length() < 16 ? "0.1" : "0.00001";
  c.Output(Epilogue(c, Over(c, QUERN_OP_NORMALIZE, c.Input(axes.shape, fill), axes.begin, axes.end,
                            absl::StrCat("epsilon=", epsilon, " centered=", centered ? 1 : 0))));
}

QUERN_CASES(Normalize, AnyAxes, 24, 2) { Normalize(c, AnyAxes(c), {-1, 2}, !c.OneIn(3)); }

// The mean of the squares less the square of the mean would be all noise here.
QUERN_CASES(Normalize, LargeMean, 6) {
  const double mean = c.arithmetic().half ? 16 : 1000;
  c.SetMagnitude(mean);
  const int64_t length = 32 + Extent(c, 100);
  Normalize(c, {c.OneIn(2) ? Shape{5, length} : Shape{2, length, 7}, 1, 2}, {mean - 2, mean + 2},
            true);
}

QUERN_CASES(Normalize, Large, 3) {
  const Axes axes[] = {{{197, 768}, 1, 2}, {{1, 64, 65, 24}, 1, 3}, {{2, 40'009}, 1, 2}};
  Normalize(c, axes[c.index() % 3], {-1, 2}, true);
}

// The runtime drops an attribute that means nothing, or else the plugin would decline the node.
QUERN_CASES(Reduce, StrayAttribute, 1) {
  c.Output(Over(c, QUERN_OP_REDUCE_SUM, c.Input({3, 5}), 1, 2, "keepdims=1"));
}

}  // namespace
}  // namespace quern::conformance
