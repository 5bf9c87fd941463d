// What ONNX Runtime's optimiser makes of a float model. Many published files have been through it.

#include <string>

#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"

namespace quern::ops {
namespace {

// `parameters` are the activation's numbers, in the order in which ONNX lists them.
Tensor Activated(const Call& c, Tensor x, const std::vector<float>& parameters) {
  const std::string_view op =
      c.Choice("activation", {"Identity", "Relu", "LeakyRelu", "Clip", "Sigmoid", "HardSigmoid",
                              "Tanh", "Elu", "Softplus", "Softsign", "ThresholdedRelu"});
  if (op == "Clip") {
    Require(parameters.size() == 2, "the activation Clip needs two parameters");
    return Clamp(x, parameters[0], parameters[1]);
  }
  Attributes attributes;
  if (!parameters.empty()) attributes.Set("alpha", parameters[0]);
  if (parameters.size() > 1) attributes.Set("beta", parameters[1]);
  return Op(op, {x}, attributes);
}

Results FusedConv(const Call& c) {
  const Tensor sum = Biased(Op("Conv", {c[0], c[1], c[2]}, c.attributes), c[3]);
  return Activated(c, sum, c.attributes.Floats("activation_params"));
}

Results FusedGemm(const Call& c) {
  return Activated(c, Op("Gemm", c.inputs, c.attributes),
                   {c.Float("activation_alpha"), c.Float("activation_beta")});
}

Results FusedMatMul(const Call& c) {
  const auto operand = [&](Tensor x, const char* moves_batch, const char* transposes) {
    if (c.Flag(moves_batch)) x = MoveAxis(x, 0, -2);
    return c.Flag(transposes) && x.rank() > 1 ? MoveAxis(x, -1, -2) : x;
  };
  return Scaled(
      MatMul(operand(c[0], "transBatchA", "transA"), operand(c[1], "transBatchB", "transB")),
      c.Float("alpha", 1));
}

Attributes LastAxisNorm(const Call& c) { return {{"epsilon", c.Float("epsilon", 1e-12F)}}; }

// (x, skip, scale, shift, bias) -> the result, its two statistics, and what was normalised.
Results SkipLayerNormalization(const Call& c) {
  const Tensor sum = Biased(c[0], c[4]) + c[1];
  Results results = Apply({c.emitter, "LayerNormalization", {sum, c[2], c[3]}, LastAxisNorm(c), 3});
  results.push_back(sum);
  return results;
}

// The same without a shift, and about a mean of 0.
Results SkipRmsNormalization(const Call& c) {
  const Tensor sum = Biased(c[0], c[3]) + c[1];
  const Tensor deviation = Sqrt(MeanOver(sum * sum, {-1}) + LastAxisNorm(c).Float("epsilon"));
  return {Op("RMSNormalization", {sum, c[2]}, LastAxisNorm(c)),
          Filled(c.emitter, deviation.type(), 0), 1 / deviation, sum};
}

// (words, segments, the tables of words, positions and segments, scale, shift, mask, positions)
Results EmbedLayerNormalization(const Call& c) {
  Tensor sum = Gather(c[2], c[0], 0) + Gather(c[3], c[8] ? c[8] : Iota(c.emitter, c[0].dim(1)), 0);
  if (c[1]) sum = sum + Gather(c[4], c[1], 0);
  const Tensor lengths =
      c[7] ? WholeCast(Flat(SumOver(Cast(c[7], Type::kFloat32), {1})), Type::kInt32)
           : Filled(c.emitter, {Type::kInt32, {c[0].dim(0)}}, 0);
  return {Op("LayerNormalization", {sum, c[5], c[6]}, LastAxisNorm(c)), lengths, sum};
}

// What a mask adds to the scores. It holds each sequence's length, or else a flag for each key.
Tensor MaskBias(const Call& c, Tensor mask, int64_t keys) {
  mask = Cast(mask, Type::kFloat32);
  const int64_t batch = c[0].dim(0);
  if (mask.rank() > 3 || mask.dim(0) != batch) Unsupported("a mask of ", mask.type());
  const Tensor allowed =
      mask.rank() == 1 ? Iota(c.emitter, keys, Type::kFloat32) < AlongAxis(mask, 0, 4)
                       : Reshape(mask, {batch, 1, mask.rank() == 3 ? mask.dim(1) : 1, keys}) > 0;
  return Where(allowed, Scalar(c.emitter, Type::kFloat32, 0), c.Float("mask_filter_value", -1e4F));
}

// `inputs` are those of ONNX's own Attention.
Tensors Attend(const Call& c, Tensors inputs, Tensor mask) {
  inputs.resize(6);
  const int64_t keys = inputs[1].dim(-2) + (inputs[4] ? inputs[4].dim(-2) : 0);
  if (mask) inputs[3] = Biased(MaskBias(c, mask, keys), inputs[3]);
  const Attributes attributes = {{"q_num_heads", c.Int("num_heads")},
                                 {"kv_num_heads", c.Int("num_heads")},
                                 {"is_causal", c.Int("unidirectional")},
                                 {"scale", c.Float("scale")},
                                 {"quern.finite_mask", 1}};
  return Apply({c.emitter, "Attention", inputs, attributes});
}

// (x, the weights and bias of all three projections, mask, past, a bias of the scores)
Results SelfAttention(const Call& c) {
  if (c[4] || c.output_count > 1) Unsupported("a cache of keys and values");
  if (c.Flag("do_rotary")) Unsupported("do_rotary");
  const Shape& sizes = c.Ints("qkv_hidden_sizes");
  Tensors parts = Apply({c.emitter,
                         "Split",
                         {Biased(MatMul(c[0], c[1]), c[2]), Integers(c.emitter, sizes)},
                         {{"axis", -1}},
                         3});
  Require(parts.size() == 3, "qkv_hidden_sizes is ", sizes, ", but must have 3 numbers");
  parts.push_back(c[5]);
  return Attend(c, parts, c[3])[0];
}

// (query, key, value, their biases in a row, mask, a bias of the scores, past key, past value)
Results MultiHeadAttention(const Call& c) {
  if (!c[2] || c[0].rank() != 3) Unsupported("a packed query, key or value");
  if (c.inputs.size() > 8 || c.output_count > 3) Unsupported("a cache that is updated in place");
  Tensors inputs = {c[0], c[1], c[2], c[5], c[6], c[7]};
  for (int64_t i = 0, start = 0; c[3] && i < 3 && c[i].rank() == 3; start += c[i++].dim(2)) {
    inputs[i] = c[i] + Slice(c[3], 0, start, c[i].dim(2));
  }
  return Attend(c, inputs, c[4]);
}

using C = const Call&;

constexpr Lowering kLowerings[] = {
    {"com.microsoft::FusedConv", FusedConv},
    {"com.microsoft::FusedGemm", FusedGemm},
    {"com.microsoft::FusedMatMul", FusedMatMul},
    {"com.microsoft::Gelu", [](C c) -> Results { return Op("Gelu", {c[0]}); }},
    {"com.microsoft::BiasGelu", [](C c) -> Results { return Op("Gelu", {c[0] + c[1]}); }},
    {"com.microsoft::FastGelu",
     [](C c) -> Results { return Op("Gelu", {Biased(c[0], c[1])}, {{"approximate", "tanh"}}); }},
    {"com.microsoft::QuickGelu",
     [](C c) -> Results { return Op("Swish", {c[0]}, {{"alpha", c.Float("alpha", 1.702F)}}); }},
    {"SimplifiedLayerNormalization",
     [](C c) -> Results { return Op("RMSNormalization", c.inputs, c.attributes); }},
    {"com.microsoft::SkipLayerNormalization", SkipLayerNormalization},
    {"com.microsoft::SkipSimplifiedLayerNormalization", SkipRmsNormalization},
    {"com.microsoft::EmbedLayerNormalization", EmbedLayerNormalization},
    {"com.microsoft::Attention", SelfAttention},
    {"com.microsoft::MultiHeadAttention", MultiHeadAttention},
};

}  // namespace

std::span<const Lowering> OrtFusedLowerings() { return kLowerings; }

}  // namespace quern::ops
