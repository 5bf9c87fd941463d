#include "runtime/compiler/lower/ops/formula.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/ir/operator_table.h"
#include "runtime/compiler/lower/ops/scaled_bytes.h"
#include "runtime/reference/kernels/elements.h"

namespace quern::ops {
namespace {

Emitter& EmitterOf(const Tensors& inputs) {
  return (inputs.empty() ? Tensor() : inputs[0]).emitter();
}

template <typename T>
std::vector<T> ElementsOf(Tensor x) {
  const ConstantPtr constant = x.constant();
  Require(constant != nullptr, "an input that decides a shape is not known");
  x.emitter().Check({Type::kInt64, x.shape()});
  const StatusOr<std::vector<std::byte>> bytes = constant->ReadAs<std::byte>();
  RequireOk(bytes.status());
  std::vector<T> elements(x.count());
  Load<T>(x.element(), bytes->data(), {}, elements);
  return elements;
}

template <typename T>
Tensor ConstantOf(Emitter& emitter, const TensorType& type, std::span<const T> values) {
  emitter.Check(type);
  std::vector<std::byte> bytes(type.bytes());
  Store(values, type.element, bytes.data());
  return emitter.AddValue({"", type, MakeConstant(std::move(bytes))});
}

Tensor Beside(Term term, Tensor other) {
  if (!term.is_number) return term.tensor;
  if (term.whole) {
    const ValueType scalar = {Type::kInt64, Extents(other.rank(), 1)};
    return Cast(other.emitter().AddShapeTensor(scalar, {*term.whole}), other.element());
  }
  return Scalar(other.emitter(), other.element(), term.number, other.rank());
}

// How many of a kernel's first inputs may be replaced with floats to give its result's float copy:
// those that it only moves.
size_t MovedInputs(Emitter& emitter, std::string_view op, const Tensors& inputs) {
  if (!emitter.FloatCopyOf(inputs[0])) return 0;
  if (op == QUERN_OP_CONCAT || op == QUERN_OP_PAD) return inputs.size();
  return op == QUERN_OP_RESHAPE || op == QUERN_OP_GATHER || op == kTransposeOp || op == kSliceOp ||
         op == kExpandOp;
}

// No tensor unless the first part has room for the others.
Tensor AppendInPlace(const Tensors& parts, int axis) {
  Emitter& emitter = parts[0].emitter();
  if (const Tensor halves = emitter.HalvesWithRoomOf(parts[0])) {
    Tensors narrowed;
    for (const Tensor part : parts) narrowed.push_back(emitter.Narrow(part, halves.element()));
    return emitter.Widen(AppendInPlace(narrowed, axis));
  }
  const Emitter::Room room = emitter.RoomOf(parts[0]);
  if (room.whole == kNoValue || room.grown != kNoValue || room.axis != axis) return {};
  emitter.RoomOf(parts[0]) = {};

  const Tensor whole(&emitter, room.whole), added = Concat({parts.begin() + 1, parts.end()}, axis);
  if (added.rank() != whole.rank()) return {};
  const Extent start = parts[0].dim(axis), length = start + added.dim(axis);
  if (length > whole.dim(axis)) return {};
  const Tensor grown =
      Primitive(QUERN_OP_UPDATE_SLICE, {whole, added}, {{"axis", axis}, {"start", start}});
  const Tensor result = Slice(grown, axis, 0, length);
  emitter.RoomOf(result) = {room.whole, axis, grown.id()};
  return result;
}

}  // namespace

Tensor Op(std::string_view op, const Tensors& inputs, const Attributes& attributes) {
  return Apply({EmitterOf(inputs), op, inputs, attributes})[0];
}

Tensor Primitive(std::string_view op, const Tensors& inputs, Attributes attributes) {
  Emitter& emitter = EmitterOf(inputs);
  const Tensor result = emitter.AddKernel(op, inputs, attributes)[0];
  if (const Tensor same = FromBytes(op, inputs, attributes, result)) return same;
  const size_t moved = MovedInputs(emitter, op, inputs);
  if (moved == 0) return result;
  Tensors floats = inputs;
  for (Tensor& x : std::span(floats).first(moved)) x = Cast(x, Type::kFloat32);
  return emitter.WithFloatCopy(result, Primitive(op, floats, std::move(attributes)));
}

Tensor Integers(Emitter& emitter, const Extents& values) {
  return emitter.AddShapeTensor({Type::kInt64, {std::ssize(values)}}, values);
}

Tensor Reals(Emitter& emitter, Type type, std::span<const double> values) {
  return ConstantOf(emitter, {type, {std::ssize(values)}}, values);
}

Tensor Scalar(Emitter& emitter, Type type, double value, int rank) {
  return ConstantOf<double>(emitter, {type, Shape(rank, 1)}, {&value, 1});
}

Tensor Filled(Emitter& emitter, const ValueType& type, double value) {
  return Expand(Scalar(emitter, type.element, value), type.shape);
}

Tensor Iota(Emitter& emitter, Extent count, Type type) {
  emitter.Check({Type::kInt64, {count}});
  if (!count.varies()) return ConstantOf<int64_t>(emitter, {type, {count}}, Sequence(0, count));
  return emitter.AddKernel(QUERN_OP_IOTA, {},
                           {{"shape", Extents{count}}, {"to", static_cast<int64_t>(type)}})[0];
}

Extents IntegersOf(Tensor known) {
  const Extents* elements = known.emitter().ShapeTensorElements(known);
  return elements != nullptr ? *elements : Extents(ElementsOf<int64_t>(known));
}

std::vector<double> RealsOf(Tensor known) {
  const Extents* elements = known.emitter().ShapeTensorElements(known);
  return elements != nullptr ? std::vector<double>(elements->begin(), elements->end())
                             : ElementsOf<double>(known);
}

Extent IntegerOf(Tensor known) { return IntegersOf(Reshape(known, {}))[0]; }
double RealOf(Tensor known) { return RealsOf(Reshape(known, {}))[0]; }

double KnownScalar(Tensor x) {
  return x.count() == 1 && x.constant() != nullptr ? RealsOf(x)[0] : std::nan("");
}

Shape Sequence(int64_t begin, int64_t end) {
  Shape numbers(std::max<int64_t>(end - begin, 0));
  std::iota(numbers.begin(), numbers.end(), begin);
  return numbers;
}

Extents Joined(Extents front, const Extents& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Shape CheckedAxes(const Shape& axes, int rank) {
  Shape checked;
  for (const int64_t given : axes) {
    const int axis = CheckedAxis(given, rank);
    Require(std::ranges::count(checked, axis) == 0, "the axes ", axes, " name one twice");
    checked.push_back(axis);
  }
  return checked;
}

Tensor Elementwise(std::string_view op, Tensors inputs, Attributes attributes) {
  int rank = 0;
  for (const Tensor input : inputs) rank = std::max(rank, input.rank());
  for (Tensor& input : inputs) input = WithRank(input, rank);
  return Primitive(op, inputs, std::move(attributes));
}

Tensor Binary(std::string_view op, Term a, Term b) {
  return Elementwise(op, {Beside(a, b.tensor), Beside(b, a.tensor)});
}

Tensor Unary(std::string_view op, Tensor x) { return Primitive(op, {x}); }

// The usual exponents are a few quarters. Products and roots are fast, and every plugin has them.
Tensor Power(Tensor x, double exponent) {
  if (exponent == 0 || std::abs(exponent) > 4 || std::fmod(exponent, 0.25) != 0) {
    return Binary(QUERN_OP_POW, x, exponent);
  }
  if (exponent < 0) return 1 / Power(x, -exponent);
  if (exponent < 1) return Power(Sqrt(x), 2 * exponent);
  return exponent == 1 ? x : Power(x, exponent - 1) * x;
}

Tensor Cast(Tensor x, Type type) {
  if (x.element() == type) return x;
  if (type == Type::kFloat32 && x.emitter().FloatCopyOf(x)) return x.emitter().FloatCopyOf(x);
  return Primitive(QUERN_OP_CAST, {x}, {{"to", static_cast<int64_t>(type)}});
}

Tensor WholeCast(Tensor floats, Type type) {
  return floats.element() == type ? floats
                                  : floats.emitter().WithFloatCopy(Cast(floats, type), floats);
}

std::pair<double, double> IntegerRange(Type integer, int bits) {
  const double values = std::exp2(bits > 0 ? bits : 8.0 * ElementSize(integer));
  const double lowest = IsSignedInteger(integer) ? -values / 2 : 0;
  return {lowest, lowest + values - 1};
}

Tensor SaturatingCast(Tensor floats, Type integer, int bits) {
  const auto [lowest, highest] = IntegerRange(integer, bits);
  // float32 would round the highest 32-bit integers up, and out of range.
  if (ElementSize(integer) >= 4) floats = Cast(floats, Type::kFloat64);
  return WholeCast(Clamp(floats, lowest, highest), integer);
}

Tensor Where(Tensor condition, Term a, Term b) {
  return Elementwise(QUERN_OP_WHERE, {condition, Beside(a, b.tensor), Beside(b, a.tensor)});
}

Tensor Scaled(Tensor x, double scale) { return scale == 1 ? x : x * scale; }
Tensor Biased(Tensor x, Tensor bias) { return bias ? x + bias : x; }

Tensor Reshape(Tensor x, const Extents& shape) {
  return x.shape() == shape ? x : Primitive(QUERN_OP_RESHAPE, {x}, {{"shape", shape}});
}

Tensor Flat(Tensor x) { return Reshape(x, {x.count()}); }

Tensor Unsqueeze(Tensor x, int64_t axis) {
  Extents shape = x.shape();
  shape.insert(shape.begin() + CheckedAxis(axis, x.rank() + 1), 1);
  return Reshape(x, shape);
}

Tensor WithRank(Tensor x, int rank) {
  Require(x.rank() <= rank, "an input is ", x.type(), ", but may have at most ", rank, " axes");
  return x.rank() == rank ? x : Reshape(x, Joined(Shape(rank - x.rank(), 1), x.shape()));
}

Tensor AlongAxis(Tensor list, int64_t axis, int rank) {
  Extents shape(rank, 1);
  shape[CheckedAxis(axis, rank)] = list.count();
  return Reshape(list, shape);
}

Tensor Transpose(Tensor x, const Shape& perm) {
  return perm == Sequence(0, x.rank()) ? x : Primitive(kTransposeOp, {x}, {{"perm", perm}});
}

Tensor MoveAxis(Tensor x, int64_t from, int64_t to) {
  from = CheckedAxis(from, x.rank());
  to = CheckedAxis(to, x.rank());
  Shape perm = Sequence(0, x.rank());
  perm.erase(perm.begin() + from);
  perm.insert(perm.begin() + to, from);
  return Transpose(x, perm);
}

Tensor Expand(Tensor x, const Extents& shape) {
  x.emitter().Check({x.element(), shape});
  x = WithRank(x, static_cast<int>(shape.size()));
  return x.shape() == shape ? x : Primitive(kExpandOp, {x}, {{"shape", shape}});
}

Tensor Slice(Tensor x, int64_t axis, Extent start, Extent count, int64_t step) {
  axis = CheckedAxis(axis, x.rank());
  if (start == 0 && count == x.dim(axis) && step == 1) return x;
  Extents shape = x.shape(), starts(x.rank(), 0), steps(x.rank(), 1);
  shape[axis] = count;
  starts[axis] = start;
  steps[axis] = step;
  return Primitive(kSliceOp, {x}, {{"starts", starts}, {"steps", steps}, {"shape", shape}});
}

Tensor At(Tensor x, int64_t axis, Extent index) {
  axis = CheckedAxis(axis, x.rank());
  return Reshape(Slice(x, axis, CheckedIndex(index, x.dim(axis)), 1),
                 Joined(x.shape().Part(0, axis), x.shape().Part(axis + 1)));
}

Tensor Concat(const Tensors& parts, int64_t axis) {
  Require(!parts.empty(), "an input is missing");
  // Exporters join an empty list onto tensors of any shape.
  Tensors kept;
  for (const Tensor part : parts) {
    if (part.shape() != Extents{0} && part.dim(axis) != 0) kept.push_back(part);
  }
  if (kept.size() <= 1) return kept.empty() ? parts[0] : kept[0];
  if (const Tensor grown = AppendInPlace(kept, CheckedAxis(axis, kept[0].rank()))) return grown;
  return Primitive(QUERN_OP_CONCAT, kept, {{"axis", CheckedAxis(axis, kept[0].rank())}});
}

Tensor Gather(Tensor x, Tensor indices, int64_t axis) {
  return Primitive(QUERN_OP_GATHER, {x, indices}, {{"axis", CheckedAxis(axis, x.rank())}});
}

Tensor Pad(Tensor x, const Extents& pads, Term value) {
  const int rank = x.rank();
  Require(std::ssize(pads) == 2 * rank, "the pads ", pads, " do not fit ", x.type());
  Extents growth = pads;
  for (Extent& pad : growth) pad = std::max<Extent>(CheckedExtent("a pad", pad, -kMaxElements), 0);
  if (growth != Extents(pads.size(), 0)) {
    const Tensor fill = Reshape(Beside(value, x), {});
    x = Primitive(QUERN_OP_PAD, {x, fill}, {{"pads", growth}});
  }
  for (int axis = 0; axis < rank; ++axis) {
    const Extent front = growth[axis] - pads[axis];
    const Extent count = x.dim(axis) - front - (growth[rank + axis] - pads[rank + axis]);
    Require(count >= 0, "the pads ", pads, " crop more than there is");
    x = Slice(x, axis, front, count);
  }
  return x;
}

Tensor PadAxis(Tensor x, int64_t axis, Extent before, Extent after, Term value) {
  axis = CheckedAxis(axis, x.rank());
  Extents pads(2 * x.shape().size(), 0);
  pads[axis] = before;
  pads[x.rank() + axis] = after;
  return Pad(x, pads, value);
}

Tensor Over(std::string_view op, Tensor x, Shape axes, Attributes attributes) {
  axes = CheckedAxes(axes, x.rank());
  if (axes.empty()) return Reshape(Over(op, Unsqueeze(x, 0), {0}, attributes), x.shape());
  std::ranges::sort(axes);
  Shape others;
  bool adjacent = true;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::binary_search(axes, axis)) continue;
    others.push_back(axis);
    if (axis > axes.front() && axis < axes.back() && x.dim(axis) != 1) adjacent = false;
  }
  if (adjacent) return Primitive(op, {x}, std::move(attributes.Set("axes", axes)));

  const Shape perm = Joined(others, axes);
  Shape inverse(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) inverse[perm[axis]] = axis;
  const Shape last = Sequence(std::ssize(others), x.rank());
  return Transpose(Over(op, Transpose(x, perm), last, std::move(attributes)), inverse);
}

Tensor MatMul(Tensor a, Tensor b) {
  Require(a.rank() > 0 && b.rank() > 0, a.type(), " and ", b.type(), " cannot be multiplied");
  if (b.rank() == 1) return At(MatMul(a, Unsqueeze(b, 1)), -1, 0);
  if (a.rank() == 1) return At(MatMul(Unsqueeze(a, 0), b), -2, 0);
  const Type type = a.element();
  if (!IsFloat(type) && type != Type::kInt64) {
    return Cast(MatMul(Cast(a, Type::kInt64), Cast(b, Type::kInt64)), type);
  }
  const int rank = std::max(a.rank(), b.rank());
  return Primitive(QUERN_OP_MAT_MUL, {WithRank(a, rank), WithRank(b, rank)});
}

}  // namespace quern::ops
