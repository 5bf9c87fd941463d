// The composites on 8-bit integers, spelled in float32.

#include <algorithm>
#include <initializer_list>

#include "quern/composites.h"
#include "runtime/compiler/composites/composite.h"
#include "runtime/compiler/composites/integer_sums.h"
#include "runtime/compiler/lower/ops/formula.h"

namespace quern::ops {
namespace {

enum ProductInput { kActivations, kWeights, kZero, kWeightsZero, kSumsBias, kProductInputCount };

// The attribute "to", which is the first of the two by default.
Type OutputType(const Call& c, Type usual, Type other) {
  const int64_t to = c.Int("to", static_cast<int64_t>(usual));
  Require(to == static_cast<int64_t>(usual) || to == static_cast<int64_t>(other),
          "its result must be ", usual, " or ", other);
  return static_cast<Type>(to);
}

Composite::Checked CheckQuantize(const Call& c) {
  Require(c.inputs.size() == 2 && c[0].rank() == c[1].rank(), "it takes 2 inputs of one rank");
  for (const Tensor input : c.inputs) RequireType(input.type(), Type::kFloat32);
  return {
      {},
      {{OutputType(c, Type::kUint8, Type::kInt8), BroadcastShapes(c[0].shape(), c[1].shape())}}};
}

Results Quantize(const Call& c) {
  const auto type = static_cast<Type>(c.Int("to"));
  const auto [least, greatest] = IntegerRange(type);
  const Tensor level = Round(c[0]) + c[1];
  return WholeCast(Where(level > least, Min(level, greatest), least), type);
}

Composite::Checked CheckQuantizationOf(const Call& c) {
  Require(c.inputs.size() == 1, "it takes 1 input");
  RequireType(c[0].type(), Type::kFloat32);
  return {{}, {{Type::kFloat32, {1}}, {Type::kFloat32, {1}}}};
}

Results QuantizationOf(const Call& c) {
  const Tensor all = Flat(c[0]);
  const Tensor low = Min(Over(QUERN_OP_REDUCE_MIN, all, {0}), 0);
  const Tensor range = Relu(MaxOver(all, {0})) - low;
  const Tensor scale = Where(Equal(range, 0), 1, range / 255);
  return {scale, Round(Clamp(-low / scale, 0, 255))};
}

ValueType CheckProduct(const Call& c, const Extents& shape) {
  Require(c.inputs.size() <= kProductInputCount, "it has too many inputs");
  RequireType(c[kActivations].type(), Type::kUint8);
  RequireType(c[kWeights].type(), Type::kInt8);
  Require(c[kZero].element() == Type::kFloat32 && c[kZero].count() == 1, "the zero point is ",
          c[kZero].type(), ", but must be one float32");
  for (const ProductInput index : {kWeightsZero, kSumsBias}) {
    const ValueType list = {index == kSumsBias ? Type::kInt32 : Type::kInt8, {shape.back()}};
    Require(!c[index] || c[index].type() == list, "input ", int{index}, " must be ", list);
  }
  for (const ProductInput index : {kWeights, kWeightsZero, kSumsBias}) {
    Require(!c[index] || c[index].constant() != nullptr, "input ", int{index}, " is no constant");
  }
  return {OutputType(c, Type::kFloat32, Type::kInt32), shape};
}

Composite::Checked CheckConv(const Call& c) {
  const Attributes window = {{"strides", c.Ints("strides")},
                             {"dilations", c.Ints("dilations")},
                             {"pads", c.attributes.ExtentsOf("pads")},
                             {"group", c.Int("group", 1)}};
  const ValueType x = {Type::kFloat32, c[kActivations].shape()};
  const ValueType w = {Type::kFloat32, c[kWeights].shape()};
  const Extents shape = AsShapeOfValue(c.attributes.ExtentsOf("shape"));
  const Signature in_floats = {QUERN_OP_CONV, {&x, &w}, window, shape.empty() ? nullptr : &shape};
  return {window,
          {CheckProduct(c, FindKernel(QUERN_OP_CONV)->prepare(in_floats).outputs[0].shape)}};
}

Composite::Checked CheckMatMul(const Call& c) {
  const Tensor a = c[kActivations], b = c[kWeights];
  Require(a.rank() > 0 && b.rank() == 2 && Unify(a.dim(-1), b.dim(0)), a.type(), " and ", b.type(),
          " cannot be multiplied");
  return {{}, {CheckProduct(c, Joined(a.shape().Part(0, a.rank() - 1), {b.dim(1)}))}};
}

Results IntegerProduct(const Call& c) {
  const bool convolves = c.op == QUERN_OP_INTEGER_CONV;
  const Bytes x = {c[kActivations], Reshape(c[kZero], {})};
  Bytes w = {c[kWeights], c[kWeightsZero]};
  if (w.zero && convolves) w.zero = AlongAxis(w.zero, 0, w.integers.rank());
  Tensor sums = convolves ? ExactConv(QUERN_OP_CONV, x, w, c.attributes) : ExactMatMul(x, w);
  if (c[kSumsBias]) sums = ExactAdd(sums, c[kSumsBias]);
  return Cast(sums, static_cast<Type>(c.Int("to")));
}

constexpr Composite kComposites[] = {
    {QUERN_OP_QUANTIZE, CheckQuantize, Quantize},
    {QUERN_OP_QUANTIZATION_OF, CheckQuantizationOf, QuantizationOf},
    {QUERN_OP_INTEGER_CONV, CheckConv, IntegerProduct},
    {QUERN_OP_INTEGER_MAT_MUL, CheckMatMul, IntegerProduct},
};

}  // namespace

std::span<const Composite> QuantisedComposites() { return kComposites; }

bool MultipliesBytes(const TakesComposite& takes) {
  constexpr int64_t kSide = 16;  // Any that no plugin would think unusual.
  const Value a = {"", {Type::kUint8, {kSide, kSide}}, nullptr};
  const Value b = {
      "", {Type::kInt8, {kSide, kSide}}, MakeConstant(std::vector<std::byte>(kSide * kSide))};
  const Value zero = {"", {Type::kFloat32, {1}}, nullptr};
  const StatusOr<bool> taken = Ask(takes, {QUERN_OP_INTEGER_MAT_MUL, "", {}, {}, {}},
                                   {&a, &b, &zero}, {{Type::kFloat32, {kSide, kSide}}});
  RequireOk(taken.status());
  return *taken;
}

}  // namespace quern::ops
