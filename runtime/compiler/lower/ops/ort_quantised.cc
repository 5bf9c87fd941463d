// What ONNX Runtime's quantiser writes where ONNX has no operator. Products have exact sums, and
// each of the others is a float operator between dequantising and quantising. An integer input is
// followed by its scale and its zero point.

#include <string>

#include "runtime/compiler/composites/integer_sums.h"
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
  attributes.Set("quern.count_overhang", 1);                  // And only AveragePool this.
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
  const auto operand = [&](size_t index, const char* transposes) {
    Require(c[index].rank() == 2, "an input is ", c[index].type(), ", but must be a matrix");
    return c.Flag(transposes) ? Transpose(c[index], {1, 0}) : c[index];
  };
  Tensor sums = Op("MatMulInteger", {operand(0, "transA"), operand(3, "transB"), c[2], c[5]});
  if (c[6]) sums = Reshape(ExactAdd(sums, c[6]), sums.shape());
  const Tensor scale = Scaled(Reshape(c[1], {}) * Flat(c[4]), c.Float("alpha", 1));
  const Tensor y = Cast(sums, Type::kFloat32) * scale;
  return c[7] ? Quantised(c, y, 7, c[0]) : y;
}

// (a, b, their scales, their zero points, bias). Both scales broadcast against the product, so a
// list has a number for each column, whichever scale it is.
Results MatMulIntegerToFloat(const Call& c) {
  const auto by_column = [](Tensor scale) { return scale.rank() < 2 || scale.dim(-2) == 1; };
  if (c[6] && !(c[2].count() == 1 && by_column(c[3])) && !(c[3].count() == 1 && by_column(c[2]))) {
    // ONNX Runtime would scale the bias too, unlike the nodes that it makes this one of.
    Unsupported("a bias with the scales ", c[2].type(), " and ", c[3].type());
  }
  const auto scale = [](Tensor x) { return x.count() == 1 ? Reshape(x, {}) : x; };
  const Tensor sums = Op("MatMulInteger", {c[0], c[1], c[4], c[5]});
  return Biased(Cast(sums, Type::kFloat32) * (scale(c[2]) * scale(c[3])), c[6]);
}

// (a, b, b's scale and zero point, bias)
Results DynamicQuantizeMatMul(const Call& c) {
  const Tensors a = Apply({c.emitter, "DynamicQuantizeLinear", {c[0]}, {}});
  return Op("com.microsoft::MatMulIntegerToFloat", {a[0], c[1], a[1], c[2], a[2], c[3], c[4]});
}

// (x, weights, bias, their two scales, mask, their two zero points, past)
Results QAttention(const Call& c) {
  const Tensor projections =
      Op("com.microsoft::MatMulIntegerToFloat", {c[0], c[1], c[3], c[4], c[6], c[7], c[2]});
  const Tensors inputs = {projections, {}, {}, c[5], c[8]};
  return Apply({c.emitter, "com.microsoft::Attention", inputs, c.attributes, c.output_count});
}

// EmbedLayerNormalization's inputs up to the mask, of which five are bytes. Then their scales, and
// then their zero points.
Results QEmbedLayerNormalization(const Call& c) {
  Tensors inputs = c.inputs;
  inputs.resize(8);
  for (size_t i = 2; i < 7; ++i) {
    if (c[i]) inputs[i] = Real(c[i], c[i + 6], c[i + 11]);
  }
  return Apply({c.emitter, "com.microsoft::EmbedLayerNormalization", inputs, c.attributes});
}

// An LSTM's inputs, then the scale and zero point of each of its transposed weights. Its input is
// quantised, but its state stays in floats.
Results DynamicQuantizeLstm(const Call& c) {
  Require(c[1].rank() == 3 && c[2].rank() == 3, "its weights must have 3 axes");
  const int64_t directions = c[1].dim(0), rows = c[1].dim(2);
  // With the rows of all directions in one matrix.
  const auto weights = [&](size_t index) {
    const auto by_row = [&](Tensor p) {
      return Flat(Expand(p.rank() == 1 ? Unsqueeze(p, 1) : p, {directions, rows}));
    };
    return Real(Reshape(MoveAxis(c[index], 1, 2), {directions * rows, c[index].dim(1)}),
                by_row(c[6 + 2 * index]), by_row(c[7 + 2 * index]), 0);
  };
  const auto by_direction = [&](Tensor w) { return Reshape(w, {directions, rows, w.dim(1)}); };
  const Tensors x = Apply({c.emitter, "DynamicQuantizeLinear", {c[0]}, {}});
  Tensors inputs = c.inputs;
  inputs.resize(8);
  inputs[0] = Real(x[0], x[1], x[2]);
  inputs[2] = by_direction(weights(2));
  Attributes attributes = c.attributes;
  if (c.emitter.MultipliesBytes()) {
    inputs[0] = MatMul(inputs[0], Transpose(weights(1), {1, 0}));
    inputs[1] = {};
    attributes.Set("quern.projected", 1);
  } else {
    inputs[1] = by_direction(weights(1));
  }
  return Apply({c.emitter, "LSTM", inputs, attributes});
}

Results AsInOnnx(const Call& c) {
  return Op(c.op.substr(c.op.rfind(':') + 1), c.inputs, c.attributes);
}

constexpr Lowering kLowerings[] = {
    {"com.microsoft::QuantizeLinear", AsInOnnx, 0, kDiscontinuous},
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
    {"com.microsoft::QEmbedLayerNormalization", QEmbedLayerNormalization},
    {"com.microsoft::MatMulIntegerToFloat", MatMulIntegerToFloat},
    {"com.microsoft::DynamicQuantizeMatMul", DynamicQuantizeMatMul, 0, kDiscontinuous},
    {"com.microsoft::DynamicQuantizeLSTM", DynamicQuantizeLstm, 0, kDiscontinuous},
};

}  // namespace

std::span<const Lowering> OrtQuantisedLowerings() { return kLowerings; }

}  // namespace quern::ops
