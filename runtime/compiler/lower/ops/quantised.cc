// ONNX's quantised operators, and those of the QONNX family.

#include <algorithm>
#include <cmath>

#include "quern/composites.h"
#include "runtime/compiler/composites/integer_sums.h"
#include "runtime/compiler/composites/narrow.h"
#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"
#include "runtime/compiler/lower/ops/scaled_bytes.h"
#include "runtime/compiler/lower/ops/window.h"

namespace quern::ops {
namespace {

Tensor Floats(Tensor x) { return Cast(x, Type::kFloat32); }

// A scale or zero point, shaped to broadcast against x: one for all of it, one for each place
// on an axis, or one for each block of places.
Tensor Spread(Tensor parameter, Tensor x, int64_t axis, int64_t block = 0) {
  if (!parameter) return parameter;
  if (IsFloat(parameter.element())) parameter = Floats(parameter.emitter().Widen(parameter));
  if (parameter.count() == 1) return Reshape(parameter, {});
  if (block == 0 && parameter.rank() > 1) return parameter;
  Require(block > 0
              ? parameter.dim(axis) == DivideUp(x.dim(axis), CheckedCount("block_size", block))
              : parameter.count() == x.dim(axis),
          "a scale or zero point is ", parameter.type(), ", which does not fit axis ", axis, " of ",
          x.type());
  if (block <= 0) return AlongAxis(parameter, axis, x.rank());
  axis = CheckedAxis(axis, parameter.rank());
  Shape blocks = parameter.shape(), merged = blocks;
  blocks.insert(blocks.begin() + axis + 1, block);
  merged[axis] *= block;
  return Slice(Reshape(Expand(Unsqueeze(parameter, axis + 1), blocks), merged), axis, 0,
               x.dim(axis));
}

Type OutputType(const Call& c, Type otherwise) {
  const int64_t number = CheckedCount("output_dtype", c.Int("output_dtype"), 0);
  return number != 0 ? static_cast<Type>(number) : otherwise;
}

Tensor SpreadInput(const Call& c, size_t index) {
  return Spread(c[index], c[0], c.Int("axis", 1), c.Int("block_size"));
}

// With "quern.bits", it saturates to integers of so few bits, which are held in bytes.
Results QuantizeLinear(const Call& c) {
  const Type type = c[2] ? c[2].element() : OutputType(c, Type::kUint8);
  const auto bits = static_cast<int>(std::clamp<int64_t>(c.Int("quern.bits"), 0, 8));
  return Quantise(Floats(c[0]) / Floats(SpreadInput(c, 1)), SpreadInput(c, 2), type, bits);
}

Results DequantizeLinear(const Call& c) {
  const Tensor x = WithFewBits(c[0], c.Int("quern.bits"));
  const int64_t block = c.Int("block_size");
  const Tensor y = block > 0 && c[1].count() != 1
                       ? DequantiseBlocks(x, c[1], c[2], c.Axis(1), block)
                       : Dequantise(x, SpreadInput(c, 2), Floats(SpreadInput(c, 1)));
  return c.emitter.Narrow(y, OutputType(c, c[1].element()));
}

Results DynamicQuantizeLinear(const Call& c) {
  const Tensor x = Floats(c[0]);
  const Tensors chosen = Apply({c.emitter, QUERN_OP_QUANTIZATION_OF, {x}, {}});
  const Tensor scale = Reshape(chosen[0], {}), zero = Reshape(chosen[1], {});
  return {Quantise(x / scale, zero, Type::kUint8), scale, WholeCast(zero, Type::kUint8)};
}

// Input number `integers`, with the zero point that input number `zero` has along `axis`.
Bytes BytesAt(const Call& c, size_t integers, size_t zero, int64_t axis) {
  for (const Tensor input : {c[integers], c[zero] ? c[zero] : c[integers]}) {
    Require(IsByte(input.element()), "an input is ", input.type(), ", but must be int8 or uint8");
  }
  return {c[integers], Spread(c[zero], c[integers], axis)};
}

Tensors OperandsOf(const Bytes& x, const Bytes& w, int axis) {
  return IntegerOperands(AsScaledBytes(x.integers, x.zero), AsScaledBytes(w.integers, w.zero),
                         axis);
}

// Both give int32 sums.
Tensor IntegerMatMul(const Bytes& a, const Bytes& b) {
  const bool fits = a.integers.rank() > 1 && b.integers.rank() == 2;
  const Tensors operands = fits ? OperandsOf(a, b, 1) : Tensors();
  if (operands.empty()) return ExactMatMul(a, b);
  return Op(QUERN_OP_INTEGER_MAT_MUL, operands, {{"to", QUERN_INT32}});
}

Tensor IntegerConv(const Call& c, const Bytes& x, const Bytes& w) {
  Tensors operands = OperandsOf(x, w, 0);
  if (operands.empty()) return ExactConv("Conv", x, w, c.attributes);
  operands[0] = ChannelsLast(operands[0]);
  return ChannelsFirst(ConvolveIntegers(c, operands));
}

Results MatMulInteger(const Call& c) {
  return IntegerMatMul(BytesAt(c, 0, 2, -2), BytesAt(c, 1, 3, -1));
}

Results ConvInteger(const Call& c) {
  return IntegerConv(c, BytesAt(c, 0, 2, 1), BytesAt(c, 1, 3, 0));
}

Results QLinearMatMul(const Call& c) {
  const Tensor sums = Floats(IntegerMatMul(BytesAt(c, 0, 2, -2), BytesAt(c, 3, 5, -1)));
  const Tensor scale = Spread(c[1], c[0], -2) * Spread(c[4], c[3], -1) / Spread(c[6], sums, -2);
  return Quantise(sums * scale, Spread(c[7], sums, -2), c[7].element());
}

Results QLinearConv(const Call& c) {
  Tensor sums = IntegerConv(c, BytesAt(c, 0, 2, 1), BytesAt(c, 3, 5, 0));
  if (c[8]) sums = ExactAdd(sums, AlongAxis(Reshape(c[8], {sums.dim(1)}), 1, sums.rank()));
  const Tensor scale = Spread(c[1], c[0], 1) * Spread(c[4], sums, 1) / Spread(c[6], sums, 1);
  return Quantise(Floats(sums) * scale, Spread(c[7], sums, 1), c[7].element());
}

// `high` where x >= threshold, else `low`. One-bit layers are recognised in this form.
Tensor Threshold(Tensor x, Term threshold, double high, double low) {
  return Where(x >= threshold, Scalar(x.emitter(), x.element(), high, x.rank()), low);
}

Results MultiThreshold(const Call& c) {
  const Tensor x = c[0], thresholds = Cast(c[1], x.element());
  Require(thresholds.rank() == 2, "the thresholds are ", thresholds.type(), ", not a matrix");
  const std::string_view layout = c.attributes.Text("data_layout");
  const int64_t channel_axis = layout.empty() ? std::min(1, x.rank() - 1) : layout.find('C');
  const double scale = c.Float("out_scale", 1), bias = c.Float("out_bias");
  if (thresholds.dim(1) == 1) {
    return Threshold(x, AlongAxis(thresholds, channel_axis, x.rank()), bias + scale, bias);
  }
  Shape shape(x.rank(), 1);
  shape[CheckedAxis(channel_axis, x.rank())] = thresholds.dim(0);
  shape.push_back(thresholds.dim(1));
  const Tensor passed = Threshold(Unsqueeze(x, -1), Reshape(thresholds, shape), 1, 0);
  return Scaled(At(SumOver(passed, {-1}), -1, 0), scale) + bias;
}

Tensor RoundBy(std::string_view mode, Tensor x) {
  if (mode == "FLOOR") return Floor(x);
  return mode == "CEIL" ? Unary(QUERN_OP_CEIL, x) : Round(x);
}

// (x, scale, zero point, bit width)
Results Quant(const Call& c) {
  const Tensor zero = KnownScalar(c[2]) != 0 ? c[2] : Tensor();
  const bool is_signed = c.Flag("signed", true), narrow = c.Flag("narrow");
  const double levels = std::exp2(RealOf(c[3]));
  const double low = is_signed ? narrow - levels / 2 : 0;
  const double high = is_signed ? levels / 2 - 1 : levels - 1 - narrow;
  const std::string_view mode = c.Choice("rounding_mode", {"ROUND", "HALF_EVEN", "FLOOR", "CEIL"});
  const Tensor scaled = Biased(c[0] / c[1], zero);
  const Tensor level = is_signed && levels == 2 ? Threshold(scaled, 0, 1, -1)
                                                : RoundBy(mode, Clamp(scaled, low, high));
  return (zero ? level - zero : level) * c[1];
}

constexpr Lowering kLowerings[] = {
    {"QuantizeLinear", QuantizeLinear, 0, kDiscontinuous},
    {"DequantizeLinear", DequantizeLinear, 0, kTakesHalves},
    {"DynamicQuantizeLinear", DynamicQuantizeLinear, 0, kDiscontinuous},
    {"MatMulInteger", MatMulInteger},
    {"ConvInteger", ConvInteger},
    {"QLinearMatMul", QLinearMatMul},
    {"QLinearConv", QLinearConv},
    {"qonnx::BipolarQuant",
     [](const Call& c) -> Results { return Threshold(c[0], 0, 1, -1) * c[1]; }, 0, kDiscontinuous},
    {"qonnx::MultiThreshold", MultiThreshold, 0, kDiscontinuous},
    {"qonnx::Quant", Quant, Deciding(3), kDiscontinuous},
};

}  // namespace

std::span<const Lowering> QuantisedLowerings() { return kLowerings; }

}  // namespace quern::ops
