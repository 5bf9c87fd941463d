// The words that lowerings are written in. Each emits nodes, and checks what it is given.

#ifndef QUERN_RUNTIME_COMPILER_LOWER_OPS_FORMULA_H_
#define QUERN_RUNTIME_COMPILER_LOWER_OPS_FORMULA_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "quern/ops.h"
#include "runtime/compiler/lower/call.h"

namespace quern::ops {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The first output of any operator, and of a kernel even if a lowering has its name.
Tensor Op(std::string_view op, const Tensors& inputs, const Attributes& attributes = {});
Tensor Primitive(std::string_view op, const Tensors& inputs, Attributes attributes = {});

// ---- Constants

Tensor Integers(Emitter& emitter, const Extents& values);  // A list of int64.
Tensor Reals(Emitter& emitter, Type type, std::span<const double> values);
Tensor Scalar(Emitter& emitter, Type type, double value, int rank = 0);
Tensor Filled(Emitter& emitter, const ValueType& type, double value);
Tensor Iota(Emitter& emitter, Extent count, Type type = Type::kInt64);

// The elements of a deciding input, which is a constant or a shape tensor.
Extents IntegersOf(Tensor known);
std::vector<double> RealsOf(Tensor known);
Extent IntegerOf(Tensor known);
double RealOf(Tensor known);

// The value of a small constant of one element, if `x` is one; else NaN.
double KnownScalar(Tensor x);

// ---- Shapes and axes

Shape Sequence(int64_t begin, int64_t end);
Extents Joined(Extents front, const Extents& back);

// Not negative, and each once.
Shape CheckedAxes(const Shape& axes, int rank);

// ---- Elementwise, with broadcasting

// A tensor, or a number that takes the type of the tensor beside it.
struct Term {
  Term(Tensor tensor) : tensor(tensor), is_number(false) {}
  Term(double number) : number(number) {}
  Term(Extent whole) : whole(whole) {}

  Tensor tensor;
  double number = 0;
  std::optional<Extent> whole;  // In its place.
  bool is_number = true;
};

Tensor Elementwise(std::string_view op, Tensors inputs, Attributes attributes = {});
Tensor Binary(std::string_view op, Term a, Term b);

inline Tensor operator+(Term a, Term b) { return Binary(QUERN_OP_ADD, a, b); }
inline Tensor operator-(Term a, Term b) { return Binary(QUERN_OP_SUB, a, b); }
inline Tensor operator*(Term a, Term b) { return Binary(QUERN_OP_MUL, a, b); }
inline Tensor operator/(Term a, Term b) { return Binary(QUERN_OP_DIV, a, b); }
inline Tensor operator<(Term a, Term b) { return Binary(QUERN_OP_LESS, a, b); }
inline Tensor operator>(Term a, Term b) { return b < a; }
inline Tensor operator<=(Term a, Term b) { return Binary(QUERN_OP_LESS_OR_EQUAL, a, b); }
inline Tensor operator>=(Term a, Term b) { return b <= a; }
inline Tensor operator&(Tensor a, Tensor b) { return Binary(QUERN_OP_AND, a, b); }
inline Tensor operator|(Tensor a, Tensor b) { return Binary(QUERN_OP_OR, a, b); }
inline Tensor Equal(Term a, Term b) { return Binary(QUERN_OP_EQUAL, a, b); }
inline Tensor Max(Term a, Term b) { return Binary(QUERN_OP_MAX, a, b); }
inline Tensor Min(Term a, Term b) { return Binary(QUERN_OP_MIN, a, b); }
inline Tensor Clamp(Tensor x, Term low, Term high) { return Min(Max(x, low), high); }

Tensor Unary(std::string_view op, Tensor x);

inline Tensor operator-(Tensor x) { return Unary(QUERN_OP_NEG, x); }
inline Tensor Not(Tensor x) { return Unary(QUERN_OP_NOT, x); }
inline Tensor Abs(Tensor x) { return Unary(QUERN_OP_ABS, x); }
inline Tensor Exp(Tensor x) { return Unary(QUERN_OP_EXP, x); }
inline Tensor Floor(Tensor x) { return Unary(QUERN_OP_FLOOR, x); }
inline Tensor Log(Tensor x) { return Unary(QUERN_OP_LOG, x); }
inline Tensor Relu(Tensor x) { return Unary(QUERN_OP_RELU, x); }
inline Tensor Round(Tensor x) { return Unary(QUERN_OP_ROUND, x); }
inline Tensor Sigmoid(Tensor x) { return Unary(QUERN_OP_SIGMOID, x); }
inline Tensor Sqrt(Tensor x) { return Unary(QUERN_OP_SQRT, x); }
inline Tensor Tanh(Tensor x) { return Unary(QUERN_OP_TANH, x); }

Tensor Power(Tensor x, double exponent);
Tensor Cast(Tensor x, Type type);

// Its lowest and highest values; with `bits`, those of an integer of its sign and so many bits.
std::pair<double, double> IntegerRange(Type integer, int bits = 0);

// Both take whole numbers, which become the result's float copy. The first takes only those that
// fit.
Tensor WholeCast(Tensor floats, Type type);
Tensor SaturatingCast(Tensor floats, Type integer, int bits = 0);

// At least one of `a` and `b` is a tensor.
Tensor Where(Tensor condition, Term a, Term b);

// x * scale and x + bias, where the second is there and changes something.
Tensor Scaled(Tensor x, double scale);
Tensor Biased(Tensor x, Tensor bias);

// ---- Movement. Axes may be negative.

Tensor Reshape(Tensor x, const Extents& shape);
Tensor Flat(Tensor x);
Tensor Unsqueeze(Tensor x, int64_t axis);
Tensor WithRank(Tensor x, int rank);                    // By leading axes of extent 1.
Tensor AlongAxis(Tensor list, int64_t axis, int rank);  // Extent 1 on all other axes.
Tensor Transpose(Tensor x, const Shape& perm);
Tensor MoveAxis(Tensor x, int64_t from, int64_t to);
Tensor Expand(Tensor x, const Extents& shape);
Tensor Slice(Tensor x, int64_t axis, Extent start, Extent count, int64_t step = 1);
Tensor At(Tensor x, int64_t axis, Extent index);  // Drops the axis.
Tensor Concat(const Tensors& parts, int64_t axis);
Tensor Gather(Tensor x, Tensor indices, int64_t axis);

// Negative pads crop. `pads` has all beginnings, then all ends.
Tensor Pad(Tensor x, const Extents& pads, Term value = 0.0);
Tensor PadAxis(Tensor x, int64_t axis, Extent before, Extent after, Term value = 0.0);

inline Tensor ChannelsLast(Tensor x) { return MoveAxis(x, 1, -1); }
inline Tensor ChannelsFirst(Tensor x) { return MoveAxis(x, -1, 1); }

// ---- Sums

// A kernel along any `axes`, which the output keeps.
Tensor Over(std::string_view op, Tensor x, Shape axes, Attributes attributes = {});

inline Tensor SumOver(Tensor x, const Shape& axes) { return Over(QUERN_OP_REDUCE_SUM, x, axes); }
inline Tensor MeanOver(Tensor x, const Shape& axes) { return Over(QUERN_OP_REDUCE_MEAN, x, axes); }
inline Tensor MaxOver(Tensor x, const Shape& axes) { return Over(QUERN_OP_REDUCE_MAX, x, axes); }

// As in NumPy.
Tensor MatMul(Tensor a, Tensor b);

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_COMPILER_LOWER_OPS_FORMULA_H_
