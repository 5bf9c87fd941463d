// The blocks of sequence models that ONNX has operators for.

#include "runtime/compiler/composites/attention.h"

#include <algorithm>
#include <cmath>

#include "quern/composites.h"
#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/heads.h"
#include "runtime/compiler/lower/ops/lowering.h"

namespace quern::ops {
namespace {

double QueryScale(const Call& c, Tensor q) {
  return c.Float("scale") != 0 ? c.Float("scale") : 1 / std::sqrt(static_cast<double>(q.dim(3)));
}

// What is added to the scores for the mask and for keys that are padding; no tensor if nothing is.
Tensor AttentionBias(const Call& c, Extent keys) {
  const auto unless = [&](Tensor allowed) {
    return Where(allowed, Scalar(c.emitter, c[0].element(), 0), -kInfinity);
  };
  Tensor bias;
  if (c[3]) {
    bias = c[3].element() == Type::kBool ? unless(c[3]) : Cast(c[3], c[0].element());
    // A short mask hides the keys that it does not reach; in opset 23, an extent of 1 broadcasts.
    if (bias.rank() > 0 && !(bias.dim(-1) == 1 && c.Flag("quern.mask_broadcasts"))) {
      bias = PadAxis(bias, -1, 0, std::max<Extent>(keys - bias.dim(-1), 0), -kInfinity);
    }
  }
  if (c[6]) bias = Biased(unless(Iota(c.emitter, keys) < AlongAxis(c[6], 0, 4)), bias);
  return bias ? WithRank(bias, 4) : bias;
}

// The band of keys that a query sees, about the place where it stands among them.
Attributes AttentionBand(const Call& c, Extent first_query) {
  const int64_t back = std::min(c.Int("left_window_size", -1), kMaxElements);
  const int64_t ahead =
      c.Flag("is_causal") ? 0 : std::min(c.Int("right_window_size", -1), kMaxElements);
  Attributes band;
  if (back >= 0) band.Set("lower", first_query - back);
  if (ahead >= 0) band.Set("upper", first_query + ahead);
  return band;
}

// (query, key, value, mask, past key, past value, each item's count of keys that are no padding)
Results Attention(const Call& c) {
  const Tensor q = SplitHeads(c[0], c.Int("q_num_heads"));
  Tensor k = SplitHeads(c[1], c.Int("kv_num_heads")), v = SplitHeads(c[2], c.Int("kv_num_heads"));
  if (c[4]) k = Concat({c[4], k}, 2);
  if (c[5]) v = Concat({c[5], v}, 2);

  // The queries stand after the past keys, or else at the end of those that are no padding.
  const bool ends_at_count = c[6] && !c[4];
  const Extent first_query = c[4] ? c[4].dim(2) : ends_at_count ? -q.dim(2) : Extent(0);
  Attributes attributes =
      AttentionBand(c, CheckedExtent("an offset", first_query, -kFarthestDiagonal));
  const bool has_band = attributes.begin() != attributes.end();
  const Tensor shift = ends_at_count && has_band ? Cast(Flat(c[6]), Type::kInt32) : Tensor();

  attributes.Set("scale", static_cast<float>(QueryScale(c, q)))
      .Set("softcap", std::max(c.Float("softcap"), 0.0F))
      .Set("zero_empty_rows", int64_t{!c.Flag("quern.finite_mask")});
  const Tensors inputs = {q, k, Cast(v, q.element()), AttentionBias(c, k.dim(2)), {}, shift};
  const Call attention = {c.emitter, QUERN_OP_ATTENTION, inputs, attributes};
  const auto as_given = [&](Tensor y) { return c[0].rank() == 3 ? MergeHeads(y) : y; };
  if (c.output_count < 4) return {as_given(Apply(attention)[0]), k, v};

  const auto [scaled, capped, masked, weights, y] = DecomposeAttention(attention);
  const Tensor stages[] = {scaled, capped, masked, weights};
  return {as_given(y), k, v, stages[CheckedIndex(c.Int("qk_matmul_output_mode"), 4)]};
}

// Its state may be wider than its other inputs.
Results LinearAttention(const Call& c) {
  const std::string_view rule =
      c.Choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const int64_t heads = c.Int("kv_num_heads");
  if (c.Int("v_num_heads") != 0 && c.Int("v_num_heads") != heads) Unsupported("v_num_heads");
  const auto input = [&](size_t index, int64_t count) {
    return SplitHeads(c.emitter.Widen(c[index]), count);
  };
  const Tensor q = input(0, c.Int("q_num_heads")), k = input(1, heads), v = input(2, heads);
  const Tensor decay = rule.starts_with("gated") ? Exp(input(4, heads)) : Tensor();
  const Tensor rate = rule.ends_with("delta") ? input(5, c[5].dim(-1)) : Tensor();

  Tensor state = c[3] ? c.emitter.Widen(c[3])
                      : Filled(c.emitter, {q.element(), {q.dim(0), heads, k.dim(3), v.dim(3)}}, 0);
  Tensors outputs = {Filled(c.emitter, {q.element(), {q.dim(0), q.dim(1), 0, v.dim(3)}}, 0)};
  for (int64_t t = 0; t < q.dim(2); ++t) {
    const auto row = [&](Tensor x) { return Slice(x, 2, t, 1); };
    const auto column = [&](Tensor x) { return Unsqueeze(At(x, 2, t), -1); };
    if (decay) state = state * column(decay);
    state = state + column(k) * (rate ? row(rate) * (row(v) - MatMul(row(k), state)) : row(v));
    outputs.push_back(GroupedMatMul(row(q), state));
  }
  const Tensor y = MergeHeads(Concat(outputs, 2) * QueryScale(c, q));
  return {c.emitter.Narrow(y, c[0].element()), c.emitter.Narrow(state, c[c[3] ? 3 : 0].element())};
}

Results RotaryEmbedding(const Call& c) {
  const Tensor x = SplitHeads(c[0], c.Int("num_heads"));
  const int64_t rotated =
      c.Int("rotary_embedding_dim") > 0 ? Extent(c.Int("rotary_embedding_dim")) : x.dim(3);
  const auto table = [&](Tensor cache) {
    return Unsqueeze(c[3] ? Gather(cache, c[3], 0) : cache, 1);
  };
  const Tensor cos = table(c[1]), sin = table(c[2]);

  const int64_t half = rotated / 2, step = c.Flag("interleaved") ? 2 : 1;
  const Tensor a = Slice(x, 3, 0, half, step), b = Slice(x, 3, step == 2 ? 1 : half, half, step);
  const int64_t pair_axis = step == 2 ? 4 : 3;
  const Tensor pairs =
      Concat({Unsqueeze(cos * a - sin * b, pair_axis), Unsqueeze(sin * a + cos * b, pair_axis)},
             pair_axis);
  const Tensor y = Concat({Reshape(pairs, Joined(x.shape().Part(0, 3), {rotated})),
                           Slice(x, 3, rotated, x.dim(3) - rotated)},
                          3);
  return c[0].rank() == 3 ? MergeHeads(y) : y;
}

Results CausalConvWithState(const Call& c) {
  const int64_t dilation = CheckedCount("dilation", c.Int("dilation", 1));
  const int64_t kept = (CheckedCount("the kernel's extent", c[1].dim(2)) - 1) * dilation;
  const Tensor x = c[3] ? Concat({c[3], c[0]}, 2) : PadAxis(c[0], 2, kept, 0);
  if (c[0].dim(2) == 0) return {c[0], x};
  const Tensor y =
      Op("Conv", {x, c[1], c[2]}, {{"group", x.dim(1)}, {"dilations", Shape{dilation}}});
  const bool is_linear = c.Choice("activation", {"none", "silu", "swish"}) == "none";
  return {is_linear ? y : y * Sigmoid(y), Slice(x, 2, x.dim(2) - kept, kept)};
}

constexpr Lowering kLowerings[] = {
    {"Attention", Attention},
    {"LinearAttention", LinearAttention, 0, kTakesHalves},
    {"RotaryEmbedding", RotaryEmbedding},
    {"CausalConvWithState", CausalConvWithState},
};

}  // namespace

std::span<const Lowering> AttentionLowerings() { return kLowerings; }

}  // namespace quern::ops
