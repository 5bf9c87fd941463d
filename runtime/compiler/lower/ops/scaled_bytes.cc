#include "runtime/compiler/lower/ops/scaled_bytes.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

#include "base/ir/operator_table.h"
#include "quern/composites.h"
#include "runtime/compiler/lower/lazy_constant.h"
#include "runtime/compiler/lower/ops/formula.h"

namespace quern::ops {
namespace {

// Between a signed byte and the unsigned one that stands for it.
constexpr double kShift = 128;

// The floats of a QDQ file do not wrap around, so the sums that replace them must not either.
constexpr int64_t kMostTerms = std::numeric_limits<int32_t>::max() / (255 * 255);

// Scales are repeated up to so many. More would be as large as a float copy of their tensor.
constexpr int64_t kMostChannels = 1 << 16;

constexpr int kNoAxis = -1, kManyAxes = -2;

Tensor Floats(Tensor x) { return Cast(x, Type::kFloat32); }
Tensor Number(Emitter& emitter, double value) { return Scalar(emitter, Type::kFloat32, value); }

// The axis of `x` along which a scale or a zero point varies.
int AxisOf(Tensor parameter, Tensor x) {
  if (!parameter || parameter.rank() == 0) return kNoAxis;
  for (int axis = 0; parameter.rank() == x.rank() && axis < x.rank(); ++axis) {
    if (parameter.dim(axis) == parameter.count() && x.dim(axis) == parameter.count()) return axis;
  }
  return kManyAxes;
}

bool IsByChannel(const ScaledBytes& x) {
  return AxisOf(x.zero, x.bytes) != kManyAxes && AxisOf(x.scale, x.bytes) != kManyAxes;
}

bool IsByTensor(const ScaledBytes& x) {
  return AxisOf(x.zero, x.bytes) == kNoAxis && AxisOf(x.scale, x.bytes) == kNoAxis;
}

bool IsAtMostAlong(int axis, Tensor parameter, Tensor x) {
  return AxisOf(parameter, x) == kNoAxis || AxisOf(parameter, x) == axis;
}

Tensor Times(Tensor x, Tensor scale) { return scale ? x * scale : x; }

Tensor RealNumbers(const ScaledBytes& x) {
  Tensor reals = Times(Centered(x.bytes, x.zero), x.scale);
  if (!IsByChannel(x)) return reals;
  if (x.scale && IsLazy(reals)) {
    reals = WithRecipe(reals, kScaledBytesRecipe, {Floats(x.bytes), x.scale, x.zero, x.bytes});
  }
  reals.emitter().SetBytes(reals, x);
  return reals;
}

// Weights are dequantised in a graph's first stage. A later one, or a loop's body, has an emitter
// of its own, and knows their bytes only from their recipe.
ScaledBytes BytesOf(Tensor x) {
  Emitter& emitter = x.emitter();
  const Recipe* recipe = RecipeOf(emitter.graph().values[x.id()]);
  if (!emitter.BytesOf(x).bytes && recipe != nullptr && recipe->op == kScaledBytesRecipe) {
    const auto input = [&](int i) { return emitter.AddValue(recipe->inputs[i]); };
    const Tensor again = Reshape(RealNumbers({input(3), input(2), input(1)}), x.shape());
    emitter.SetBytes(x, emitter.BytesOf(again));
  }
  return emitter.BytesOf(x);
}

Tensor RoundToBytes(Tensor x, Tensor zero, Type type) {
  const int rank = std::max(x.rank(), zero.rank());
  return Op(QUERN_OP_QUANTIZE, {WithRank(x, rank), WithRank(zero, rank)},
            {{"to", static_cast<int64_t>(type)}});
}

// Of whole numbers that fit `type`.
ScaledBytes UnsignedBytesOf(Tensor floats, Type type) {
  const Tensor zero = Number(floats.emitter(), type == Type::kInt8 ? kShift : 0);
  return {RoundToBytes(floats, zero, Type::kUint8), zero, {}};
}

// A constant's bytes as a new value, which has no float copy.
Tensor Relabelled(Tensor constant, Type type) {
  Value value = constant.emitter().graph().values[constant.id()];
  value.type.element = type;
  return constant.emitter().AddValue(std::move(value));
}

// ---- Kernels on bytes. Each gets a kernel whose inputs and attributes have been checked.

struct Checked {
  std::string_view op;
  const Tensors& inputs;
  const Attributes& attributes;
  Tensor result;
};

// A parameter that varies along `axis` of x, for the result. No tensor if that axis is lost.
Tensor MovedParameter(const Checked& node, Tensor parameter, int axis) {
  const Tensor x = node.inputs[0], y = node.result;
  if (node.op == kExpandOp) return parameter;
  if (node.op == kTransposeOp) return Transpose(parameter, node.attributes.Ints("perm"));
  if (node.op == kSliceOp) {
    return Slice(parameter, axis, node.attributes.ExtentsOf("starts")[axis], y.dim(axis),
                 node.attributes.ExtentsOf("steps")[axis]);
  }
  if (node.op == QUERN_OP_GATHER) {
    const int64_t gathered = node.attributes.Int("axis");
    if (axis == gathered) return Gather(parameter, node.inputs[1], axis);
    return AlongAxis(parameter, axis < gathered ? axis : axis - x.rank(), y.rank());
  }
  // A reshape may have merged the axis with its neighbours.
  const auto [outer, extent, inner] = SplitAt(x.shape(), axis, axis + 1);
  for (int place = 0; place < y.rank(); ++place) {
    const ExtentSplit split = SplitAt(y.shape(), place, place + 1);
    if (split.extent.varies() || split.extent > std::max<int64_t>(extent, kMostChannels) ||
        !Divides(split.outer, outer) || !Divides(split.inner, inner)) {
      continue;
    }
    const Extents merged = {outer / split.outer, extent, inner / split.inner};
    return AlongAxis(Expand(AlongAxis(parameter, 1, 3), merged), place, y.rank());
  }
  return {};
}

Tensor Moved(const Checked& node, ScaledBytes x) {
  for (Tensor* parameter : {&x.zero, &x.scale}) {
    const int axis = AxisOf(*parameter, x.bytes);
    if (axis == kNoAxis) continue;
    *parameter = MovedParameter(node, *parameter, axis);
    if (!*parameter) return {};
  }
  Tensors inputs = node.inputs;
  inputs[0] = x.bytes;
  x.bytes = Primitive(node.op, inputs, node.attributes);
  return RealNumbers(x);
}

Tensor Concatenated(const Checked& node, ScaledBytes x) {
  const auto same = [](Tensor a, Tensor b) {
    return a.id() == b.id() || (a && b && KnownScalar(a) == KnownScalar(b));
  };
  Tensors parts;
  for (const Tensor input : node.inputs) {
    const ScaledBytes part = BytesOf(input);
    if (!part.bytes || part.bytes.element() != x.bytes.element() || !same(part.zero, x.zero) ||
        !same(part.scale, x.scale)) {
      return {};
    }
    parts.push_back(part.bytes);
  }
  x.bytes = Primitive(node.op, parts, node.attributes);
  return RealNumbers(x);
}

Tensor Padded(const Checked& node, ScaledBytes x) {
  const double value = KnownScalar(node.inputs[1]), level = value + KnownScalar(x.zero);
  const auto [least, greatest] = IntegerRange(x.bytes.element());
  if ((x.scale && value != 0) || level != std::round(level) || level < least || level > greatest) {
    return {};
  }
  const Tensor fill = Scalar(x.bytes.emitter(), x.bytes.element(), level);
  x.bytes = Primitive(node.op, {x.bytes, fill}, node.attributes);
  return RealNumbers(x);
}

// A window that holds nothing but padding has no byte for its maximum.
bool MayMissImage(const Attributes& window) {
  const Extents pads = window.ExtentsOf("pads");
  const Shape &kernel = window.Ints("kernel_shape"), &dilations = window.Ints("dilations");
  for (size_t i = 0; i < pads.size(); ++i) {
    const size_t axis = i % kernel.size();
    if (pads[i] >= (dilations[axis] == 1 ? kernel[axis] : 1)) return true;
  }
  return false;
}

Tensor Maxima(const Checked& node, ScaledBytes x) {
  if ((x.scale && !(KnownScalar(x.scale) > 0)) || MayMissImage(node.attributes)) return {};
  const Tensor maxima = Primitive(node.op, {Floats(x.bytes)}, node.attributes);
  x.bytes = RoundToBytes(maxima, Number(maxima.emitter(), 0), x.bytes.element());
  return RealNumbers(x);
}

Tensor Means(const Checked& node, const ScaledBytes& x) {
  // Padding that counts is a real 0, and not the byte 0.
  const Extents pads = node.attributes.ExtentsOf("pads");
  if (pads != Extents(pads.size(), 0) && KnownScalar(x.zero) != 0 &&
      (node.attributes.Int("count_include_pad") != 0 || MayMissImage(node.attributes))) {
    return {};
  }
  return Times(Centered(Primitive(node.op, {Floats(x.bytes)}, node.attributes), x.zero), x.scale);
}

Tensor Multiplied(const Checked& node, const ScaledBytes& x) {
  const bool convolves = node.op == QUERN_OP_CONV;
  Tensor weights = node.inputs[1];
  if (!BytesOf(weights).bytes || weights.constant() == nullptr) return {};
  if (!convolves) {
    const Extents matrix = weights.shape().Part(weights.rank() - 2);
    if (Product(matrix) != weights.count()) return {};
    weights = Reshape(weights, matrix);
  }
  const ScaledBytes w = BytesOf(weights);
  const int axis = convolves ? 0 : 1;
  if (!w.bytes || !IsAtMostAlong(axis, w.scale, w.bytes) ||
      weights.count() / weights.dim(axis) > kMostTerms) {
    return {};
  }
  const Tensors operands = IntegerOperands(x, w, axis);
  if (operands.empty()) return {};
  const Tensor sums =
      Op(convolves ? QUERN_OP_INTEGER_CONV : QUERN_OP_INTEGER_MAT_MUL, operands, node.attributes);
  return Times(sums, w.scale ? Times(Flat(w.scale), x.scale) : x.scale);
}

}  // namespace

bool IsLazy(Tensor x) { return x.constant() != nullptr && x.constant()->resident() == nullptr; }

Tensor WithRecipe(Tensor x, std::string_view op, const Tensors& inputs, Attributes attributes) {
  Recipe recipe = {std::string(op), {}, std::move(attributes), x.shape().hints()};
  for (const Tensor input : inputs) {
    recipe.inputs.push_back(input ? Value{"", input.type().hint(), input.constant()} : Value());
  }
  Value value = x.emitter().graph().values[x.id()];
  value.constant = WithRecipe(value, std::move(recipe));
  return x.emitter().AddValue(std::move(value));
}

Tensor Centered(Tensor integers, Tensor zero) {
  return zero && KnownScalar(zero) != 0 ? Floats(integers) - Floats(zero) : Floats(integers);
}

Tensor Dequantise(Tensor integers, Tensor zero, Tensor scale) {
  const ScaledBytes x = AsScaledBytes(integers, zero, scale);
  return x.bytes ? RealNumbers(x) : Times(Centered(integers, zero), scale);
}

Tensor Quantise(Tensor x, Tensor zero, Type type, int bits) {
  if (IsFloat(type) || ElementSize(type) == 0) {
    Unsupported("quantising to the type numbered ", static_cast<int>(type));
  }
  Emitter& emitter = x.emitter();
  if (!IsByte(type) || bits != 0 || x.constant() != nullptr || !emitter.MultipliesBytes()) {
    return SaturatingCast(zero ? Round(x) + Floats(zero) : Round(x), type, bits);
  }
  zero = zero ? Floats(zero) : Number(emitter, 0);
  if (type == Type::kUint8) return RoundToBytes(x, zero, type);
  const Tensor floats =
      RealNumbers({RoundToBytes(x, zero + kShift, Type::kUint8), Number(emitter, kShift), {}});
  return emitter.WithFloatCopy(RoundToBytes(floats, Number(emitter, 0), type), floats);
}

ScaledBytes AsScaledBytes(Tensor integers, Tensor zero, Tensor scale) {
  Emitter& emitter = integers.emitter();
  const Type type = integers.element();
  if (!IsByte(type) || (zero && zero.element() != type) || integers.count() == 0 ||
      !IsByChannel({integers, zero, scale}) || !emitter.MultipliesBytes()) {
    return {};
  }
  zero = zero ? Floats(zero) : Number(emitter, 0);
  if (integers.constant() != nullptr) return {Relabelled(integers, type), zero, scale};
  const Tensor floats = emitter.FloatCopyOf(integers);
  if (!floats) return {integers, zero, scale};
  const ScaledBytes source =
      BytesOf(floats).bytes ? BytesOf(floats) : UnsignedBytesOf(floats, type);
  return {source.bytes, KnownScalar(source.zero) == 0 ? zero : zero + source.zero, scale};
}

Tensors IntegerOperands(const ScaledBytes& x, const ScaledBytes& w, int axis) {
  if (!x.bytes || !w.bytes || x.bytes.constant() != nullptr || w.zero.constant() == nullptr ||
      !IsByTensor(x) || !IsAtMostAlong(axis, w.zero, w.bytes)) {
    return {};
  }
  // Adding 128 to a uint8 wraps around to the bits of the int8 that is 128 lower.
  const bool is_signed = w.bytes.element() == Type::kInt8;
  const Tensor weights = is_signed ? w.bytes : w.bytes + kShift;
  if (weights.constant() == nullptr) return {};
  Tensors operands = {x.bytes, Relabelled(weights, Type::kInt8), Flat(x.zero)};
  if (x.bytes.element() == Type::kInt8) {
    operands[0] = UnsignedBytesOf(Floats(x.bytes), Type::kInt8).bytes;
    operands[2] = operands[2] + kShift;
  }
  const Tensor w_zero = Flat(is_signed ? w.zero : w.zero - kShift);
  if (std::ranges::any_of(RealsOf(w_zero), [](double zero) { return zero != 0; })) {
    operands.push_back(Expand(Cast(w_zero, Type::kInt8), {weights.dim(axis)}));
  }
  return operands;
}

Tensor FromBytes(std::string_view op, const Tensors& inputs, const Attributes& attributes,
                 Tensor result) {
  const ScaledBytes x = BytesOf(inputs[0]);
  if (!x.bytes || result.count() == 0) return {};
  const Checked node = {op, inputs, attributes, result};
  if (op == QUERN_OP_RESHAPE || op == QUERN_OP_GATHER || op == kTransposeOp || op == kSliceOp ||
      op == kExpandOp) {
    return Moved(node, x);
  }
  if (!IsByTensor(x)) return {};
  if (op == QUERN_OP_CONV || op == QUERN_OP_MAT_MUL) return Multiplied(node, x);
  if (op == QUERN_OP_CONCAT) return Concatenated(node, x);
  if (op == QUERN_OP_PAD) return Padded(node, x);
  if (op == QUERN_OP_MAX_POOL) return Maxima(node, x);
  return op == QUERN_OP_AVERAGE_POOL || op == QUERN_OP_REDUCE_MEAN ? Means(node, x) : Tensor();
}

}  // namespace quern::ops
