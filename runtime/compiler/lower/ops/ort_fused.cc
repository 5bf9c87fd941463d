// What ONNX Runtime's optimiser makes of a float model. Many published files have been through it.

#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"

namespace quern::ops {
namespace {

std::string_view ActivationOf(const Call& c) {
  return c.Choice("activation",
                  {"Identity", "Clip", "Elu", "Erf", "FastGelu", "Gelu", "HardSigmoid", "HardSwish",
                   "LeakyRelu", "ParametricSoftplus", "QuickGelu", "Relu", "ScaledTanh", "Selu",
                   "Sigmoid", "Softplus", "Softsign", "Tanh", "ThresholdedRelu"});
}

Tensor Activated(std::string_view op, Tensor x, const Attributes& attributes) {
  const bool is_onnx = op != "FastGelu" && op != "QuickGelu";
  return Op(absl::StrCat(is_onnx ? "" : "com.microsoft::", op), {x}, attributes);
}

// `activation_params` are the activation's numbers, in the order in which ONNX lists them.
Results FusedConv(const Call& c) {
  const Tensor sum = Biased(Op("Conv", {c[0], c[1], c[2]}, c.attributes), c[3]);
  const std::string_view op = ActivationOf(c);
  const std::vector<float>& numbers = c.attributes.Floats("activation_params");
  if (op == "Clip") {
    Require(numbers.size() == 2, "the activation Clip needs two parameters");
    return Clamp(sum, numbers[0], numbers[1]);
  }
  Attributes attributes;
  if (!numbers.empty()) attributes.Set("alpha", numbers[0]);
  if (numbers.size() > 1) attributes.Set(op == "Selu" ? "gamma" : "beta", numbers[1]);
  if (op == "Gelu" && attributes.Float("alpha") != 0) attributes.Set("approximate", "tanh");
  return Activated(op, sum, attributes);
}

// The activation's attributes have "activation_" before their names.
Results FusedGemm(const Call& c) {
  if (ActivationOf(c) == "Clip") Unsupported("the activation Clip");
  Attributes attributes;
  for (const auto& [name, value, varying] : c.attributes) {
    std::string_view rest = name;
    if (absl::ConsumePrefix(&rest, "activation_")) attributes.Set(rest, value);
  }
  return Activated(ActivationOf(c), Op("Gemm", c.inputs, c.attributes), attributes);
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

// (x, scale) -> the result, and the reciprocal of the root mean square, in float32.
Results SimplifiedLayerNormalization(const Call& c) {
  const Tensor y = Op("RMSNormalization", c.inputs, c.attributes);
  if (c.output_count == 1) return y;
  const Tensor x = c.emitter.Widen(c[0]);
  const Tensor square = MeanOver(x * x, Sequence(c.Axis(-1), x.rank()));
  return {y, Cast(1 / Sqrt(square + c.Float("epsilon", 1e-5F)), Type::kFloat32)};
}

// x + bias + skip, in x's type.
Tensor SkipSum(const Call& c, Tensor bias) {
  Emitter& emitter = c.emitter;
  const Tensor sum = Biased(emitter.Widen(c[0]), emitter.Widen(bias)) + emitter.Widen(c[1]);
  return emitter.Narrow(sum, c[0].element());
}

// (x, skip, scale, shift, bias) -> the result, its two float32 statistics, and what was normalised.
Results SkipLayerNormalization(const Call& c) {
  const Tensor sum = SkipSum(c, c[4]);
  Results results = Apply({c.emitter, "LayerNormalization", {sum, c[2], c[3]}, LastAxisNorm(c), 3});
  results.push_back(sum);
  return results;
}

// The same without a shift, and about a mean of 0.
Results SkipRmsNormalization(const Call& c) {
  const Tensor sum = SkipSum(c, c[3]);
  const Tensors results =
      Apply({c.emitter, "SimplifiedLayerNormalization", {sum, c[2]}, LastAxisNorm(c), 2});
  return {results[0], Filled(c.emitter, results[1].type(), 0), results[1], sum};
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

// Which keys each query may see, for scores of [batch, heads, queries, keys].
Tensor AllowedKeys(Tensor mask, Extent batch, Extent queries, Extent keys) {
  mask = Cast(mask, Type::kFloat32);
  const Extents& shape = mask.shape();
  const auto is_before = [&](int64_t list) {
    return Iota(mask.emitter(), keys, Type::kFloat32) <
           AlongAxis(Slice(mask, 0, list * batch, batch), 0, 4);
  };
  // Each sequence's length, perhaps with offsets that only kernels for packed sequences read.
  if (Unify(shape, {batch}) || Unify(shape, {3 * batch + 2})) return is_before(0);
  // Each sequence's end, and then each one's start.
  if (Unify(shape, {2 * batch})) return is_before(0) & Not(is_before(1));
  // The others have a flag for each key, or for each query and key.
  if (Unify(shape, {batch, keys})) return Reshape(mask, {batch, 1, 1, keys}) > 0;
  if (Unify(shape, {batch, queries, keys})) return Unsqueeze(mask, 1) > 0;
  // Megatron's is made for the longest sequence.
  Require(mask.rank() == 4 && Unify(shape, {batch, 1, shape[2], shape[2]}) && shape[2] >= keys &&
              keys >= queries,
          "the mask's shape ", shape, " does not fit ", batch, " sequences of ", queries,
          " queries and ", keys, " keys");
  return Slice(Slice(mask, 2, keys - queries, queries), 3, 0, keys) > 0;
}

// `inputs` are those of ONNX's own Attention.
Tensors Attend(const Call& c, Tensors inputs, Tensor mask) {
  inputs.resize(6);
  const Extent batch = inputs[0].dim(0), queries = inputs[0].dim(1), new_keys = inputs[1].dim(-2);
  // One flag for all of a sequence's keys adds the same to each score, which changes nothing.
  if (mask && !Unify(mask.shape(), {batch, 1}) && mask.shape() != Extents{1, 1}) {
    const Extent keys = new_keys + (inputs[4] ? inputs[4].dim(-2) : Extent(0));
    const Tensor bias =
        Where(AllowedKeys(mask, batch, queries, keys), Scalar(c.emitter, Type::kFloat32, 0),
              c.Float("mask_filter_value", -1e4F));
    inputs[3] = Biased(bias, inputs[3]);
  }
  // A lone query sees all keys. Where several stand among more new keys, ONNX Runtime's providers
  // disagree.
  const bool is_causal = c.Flag("unidirectional") && queries > 1;
  if (is_causal && new_keys > queries) {
    Unsupported("unidirectional with ", queries, " queries and ", new_keys, " new keys");
  }
  const Attributes attributes = {{"q_num_heads", c.Int("num_heads")},
                                 {"kv_num_heads", c.Int("num_heads")},
                                 {"is_causal", is_causal},
                                 {"scale", c.Float("scale")},
                                 {"quern.finite_mask", 1}};
  return Apply({c.emitter, "Attention", inputs, attributes});
}

// (x, the weights and bias of all three projections, mask, past, a bias of the scores). Without
// weights, x is the projections. The past and the present have the keys and then the values.
Results SelfAttention(const Call& c) {
  if (c.Flag("past_present_share_buffer")) Unsupported("past_present_share_buffer");
  if (c.Flag("do_rotary")) Unsupported("do_rotary");
  const Shape& sizes = c.Ints("qkv_hidden_sizes");
  Tensors parts =
      Apply({c.emitter,
             "Split",
             {Biased(c[1] ? MatMul(c[0], c[1]) : c[0], c[2]), Integers(c.emitter, sizes)},
             {{"axis", -1}},
             3});
  Require(parts.size() == 3, "qkv_hidden_sizes is ", sizes, ", but must have 3 numbers");
  parts.push_back(c[5]);
  if (c[4]) {
    Require(c[4].rank() == 5 && c[4].dim(0) == 2, "the cache ", c[4].type(), " has no two halves");
    parts.insert(parts.end(), {At(c[4], 0, 0), At(c[4], 0, 1)});
  }
  const Tensors results = Attend(c, parts, c[3]);
  if (c.output_count == 1) return results[0];
  return {results[0], Concat({Unsqueeze(results[1], 0), Unsqueeze(results[2], 0)}, 0)};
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
    {"SimplifiedLayerNormalization", SimplifiedLayerNormalization, 0, kTakesHalves},
    {"com.microsoft::SkipLayerNormalization", SkipLayerNormalization, 0, kTakesHalves},
    {"com.microsoft::SkipSimplifiedLayerNormalization", SkipRmsNormalization, 0, kTakesHalves},
    {"com.microsoft::EmbedLayerNormalization", EmbedLayerNormalization},
    {"com.microsoft::Attention", SelfAttention},
    {"com.microsoft::MultiHeadAttention", MultiHeadAttention},
};

}  // namespace

std::span<const Lowering> OrtFusedLowerings() { return kLowerings; }

}  // namespace quern::ops
