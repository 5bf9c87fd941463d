// What ONNX Runtime's quantiser writes where ONNX has no operator. Each is a float operator between
// dequantising and quantising. An integer input is followed by its scale and its zero point.

#include <string>

#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"

namespace quern::ops {
namespace {

Tensor Real(Tensor integers, Tensor scale, Tensor zero, int64_t axis = -1) {
  return Op("DequantizeLinear", {integers, scale, zero}, {{"axis", axis}});
}

Tensor RealAt(const Call& c, size_t index, int64_t axis = -1) {
  return Real(c[index], c[index + 1], c[index + 2], axis);
}

// By the scale at `index`, and the zero point after it. Without one, to the type of `like`.
Tensor Quantised(const Call& c, Tensor x, size_t index, Tensor like) {
  return Op("QuantizeLinear", {x, c[index], c[index + 1]},
            {{"output_dtype", static_cast<int64_t>(like.element())}});
}

std::string_view FloatOperator(const Call& c) {
  return c.op.substr(std::string_view("com.microsoft::QLinear").size());
}

Results OfOne(const Call& c) {
  const bool last = c.Flag("channels_last");
  Attributes attributes = c.attributes;
  if (c.Int("opset", 13) < 13) attributes.Set("flatten", 1);  // Only Softmax has it.
  const Tensor x = RealAt(c, 0);
  const Tensor y = Op(FloatOperator(c), {last ? ChannelsFirst(x) : x}, attributes);
  return Quantised(c, last ? ChannelsLast(y) : y, 3, c[0]);
}

Results OfTwo(const Call& c) {
  return Quantised(c, Op(FloatOperator(c), {RealAt(c, 0), RealAt(c, 3)}), 6, c[0]);
}

Results QLinearWhere(const Call& c) {
  return Quantised(c, Where(c[0], RealAt(c, 1), RealAt(c, 4)), 7, c[1]);
}

Results QLinearConcat(const Call& c) {
  Tensors parts;
  for (size_t index = 2; index < c.inputs.size(); index += 3) parts.push_back(RealAt(c, index));
  return Quantised(c, Concat(parts, c.Int("axis")), 0, c[2]);
}

// Its int32 bias has the scale of the product. Without an output scale, it gives floats.
Results QGemm(const Call& c) {
  const Tensor b = RealAt(c, 3, c.Flag("transB") ? 0 : 1);
  const Tensor bias = c[6] ? Cast(c[6], Type::kFloat32) * c[1] * c[4] : Tensor();
  Attributes attributes = c.attributes;
  const Tensor y = Op("Gemm", {RealAt(c, 0), b, bias}, attributes.Set("beta", c.Float("alpha", 1)));
  return c[7] ? Quantised(c, y, 7, c[0]) : y;
}

// (a, b, their scales, their zero points, bias)
Results MatMulIntegerToFloat(const Call& c) {
  return Biased(MatMul(Real(c[0], c[2], c[4]), Real(c[1], c[3], c[5])), c[6]);
}

Results DynamicQuantizeMatMul(const Call& c) {
  const Tensors a = Apply({c.emitter, "DynamicQuantizeLinear", {c[0]}, {}});
  return Biased(MatMul(Real(a[0], a[1], a[2]), RealAt(c, 1)), c[4]);
}

// (x, weights, bias, their two scales, mask, their two zero points, past)
Results QAttention(const Call& c) {
  const Tensors inputs = {Real(c[0], c[3], c[6]), Real(c[1], c[4], c[7]), c[2], c[5], c[8]};
  return Apply({c.emitter, "com.microsoft::Attention", inputs, c.attributes, c.output_count});
}

// An LSTM's inputs, then the scale and zero point of each of its transposed weights. Activations
// stay floats.
Results DynamicQuantizeLstm(const Call& c) {
  Tensors inputs = c.inputs;
  inputs.resize(8);
  for (const size_t index : {1, 2}) {
    const auto spread = [&](Tensor p) {
      return Reshape(p, {p.dim(0), 1, p.rank() > 1 ? p.dim(1) : 1});
    };
    inputs[index] =
        MoveAxis(Real(c[index], spread(c[6 + 2 * index]), spread(c[7 + 2 * index])), 1, 2);
  }
  return Apply({c.emitter, "LSTM", inputs, c.attributes});
}

// The first `count` numbers of each of `rows` rows of bytes, lowest bits first.
Tensor Unpacked(Tensor bytes, int64_t bits, int64_t rows, int64_t count) {
  Require(bytes.element() == Type::kUint8, "the packed numbers are ", bytes.type(), ", not bytes");
  const Tensor shifts = Iota(bytes.emitter(), 8 / bits, Type::kUint8) * bits;
  const Tensor fields = Binary(
      "BitwiseAnd", Binary("ShiftRight", Unsqueeze(Flat(bytes), 1), shifts), (1 << bits) - 1);
  return Slice(Reshape(fields, {rows, fields.count() / rows}), 1, 0, count);
}

// (a, packed b [N, blocks, bytes], a scale and a zero point for each block, groups, bias)
Results MatMulNBits(const Call& c) {
  const int64_t bits = c.Int("bits", 4), block = CheckedCount("block_size", c.Int("block_size"));
  if (bits != 2 && bits != 4 && bits != 8) Unsupported("a width of ", bits, " bits");
  if (c[4]) Unsupported("the input g_idx");
  if (c.Flag("weight_prepacked")) Unsupported("weight_prepacked");
  const int64_t width = CheckedCount("N", c.Int("N")), depth = CheckedCount("K", c.Int("K"));
  const int64_t blocks = DivideUp(depth, block);
  const auto by_block = [&](Tensor x) {
    return Reshape(Cast(x, Type::kFloat32), {width, blocks, 1});
  };

  Term zero = 1 << (bits - 1);
  if (c[3]) zero = by_block(IsFloat(c[3].element()) ? c[3] : Unpacked(c[3], bits, width, blocks));
  const Tensor levels =
      Reshape(Unpacked(c[1], bits, width, blocks * block), {width, blocks, block});
  const Tensor b =
      Reshape((Cast(levels, Type::kFloat32) - zero) * by_block(c[2]), {width, blocks * block});
  return Biased(MatMul(c[0], Transpose(Slice(b, 1, 0, depth), {1, 0})), c[5]);
}

Results AsInOnnx(const Call& c) {
  return Op(c.op.substr(c.op.rfind(':') + 1), c.inputs, c.attributes);
}

constexpr Lowering kLowerings[] = {
    {"com.microsoft::QuantizeLinear", AsInOnnx},
    {"com.microsoft::DequantizeLinear", AsInOnnx, 0, kTakesHalves},
    {"com.microsoft::QLinearAdd", OfTwo},
    {"com.microsoft::QLinearMul", OfTwo},
    {"com.microsoft::QLinearAveragePool", OfOne},
    {"com.microsoft::QLinearGlobalAveragePool", OfOne},
    {"com.microsoft::QLinearLeakyRelu", OfOne},
    {"com.microsoft::QLinearSigmoid", OfOne},
    {"com.microsoft::QLinearSoftmax", OfOne},
    {"com.microsoft::QLinearWhere", QLinearWhere},
    {"com.microsoft::QLinearConcat", QLinearConcat},
    {"com.microsoft::QGemm", QGemm},
    {"com.microsoft::QAttention", QAttention},
    {"com.microsoft::MatMulIntegerToFloat", MatMulIntegerToFloat},
    {"com.microsoft::DynamicQuantizeMatMul", DynamicQuantizeMatMul},
    {"com.microsoft::DynamicQuantizeLSTM", DynamicQuantizeLstm},
    {"com.microsoft::MatMulNBits", MatMulNBits},
};

}  // namespace

std::span<const Lowering> OrtQuantisedLowerings() { return kLowerings; }

}  // namespace quern::ops
