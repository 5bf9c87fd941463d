// The blocks of sequence models that ONNX has operators for.

#include <algorithm>
#include <cmath>

#include "runtime/compiler/lower/ops/formula.h"

namespace quern::ops {
namespace {

// [batch, time, heads * size] -> [batch, heads, time, size], unless it has those axes already.
Tensor SplitHeads(Tensor x, int64_t heads) {
  if (x.rank() == 4) return x;
  CheckedCount("the number of heads", heads);
  return Transpose(Reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), {0, 2, 1, 3});
}

Tensor MergeHeads(Tensor x) {
  return Reshape(Transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

// Per head, where several of a's heads may share one of b's.
Tensor GroupedMatMul(Tensor a, Tensor b) {
  const int64_t groups = CheckedCount("the number of heads", b.dim(1));
  Require(a.dim(1) % groups == 0, a.dim(1), " heads do not make ", groups, " groups");
  const Tensor stacked = Reshape(a, {a.dim(0), groups, a.dim(1) / groups * a.dim(2), a.dim(3)});
  return Reshape(MatMul(stacked, b), {a.dim(0), a.dim(1), a.dim(2), b.dim(3)});
}

double QueryScale(const Call& c, Tensor q) {
  return c.Float("scale") != 0 ? c.Float("scale") : 1 / std::sqrt(static_cast<double>(q.dim(3)));
}

// Where each query stands among the keys: after the past ones, or at the end of those that are no
// padding.
Tensor QueryPositions(const Call& c, int64_t queries) {
  const Tensor index = Unsqueeze(Iota(c.emitter, queries), 1);
  if (c[4]) return index + c[4].dim(2);
  return c[6] ? index + (AlongAxis(c[6], 0, 4) - queries) : index;
}

// What is added to the scores; no tensor if nothing is.
Tensor AttentionBias(const Call& c, int64_t queries, int64_t keys) {
  const auto unless = [&](Tensor allowed) {
    return Where(allowed, Scalar(c.emitter, c[0].element(), 0), -kInfinity);
  };
  Tensor bias;
  if (c[3]) {
    bias = c[3].element() == Type::kBool ? unless(c[3]) : Cast(c[3], c[0].element());
    bias = PadAxis(bias, -1, 0, std::max<int64_t>(keys - bias.dim(-1), 0), -kInfinity);
  }
  // How far a query sees in each direction; negative where there is no bound.
  const int64_t back = std::min(c.Int("left_window_size", -1), kMaxElements);
  const int64_t ahead =
      c.Flag("is_causal") ? 0 : std::min(c.Int("right_window_size", -1), kMaxElements);
  if (back >= 0 || ahead >= 0) {
    const Tensor key = Iota(c.emitter, keys), query = QueryPositions(c, queries);
    if (back >= 0) bias = Biased(unless(key >= query - back), bias);
    if (ahead >= 0) bias = Biased(unless(key <= query + ahead), bias);
  }
  if (c[6]) bias = Biased(unless(Iota(c.emitter, keys) < AlongAxis(c[6], 0, 4)), bias);
  return bias;
}

Results Attention(const Call& c) {
  const Tensor q = SplitHeads(c[0], c.Int("q_num_heads"));
  Tensor k = SplitHeads(c[1], c.Int("kv_num_heads")), v = SplitHeads(c[2], c.Int("kv_num_heads"));
  if (c[4]) k = Concat({c[4], k}, 2);
  if (c[5]) v = Concat({c[5], v}, 2);

  const Tensor scores = GroupedMatMul(q * QueryScale(c, q), Transpose(k, {0, 1, 3, 2}));
  const double cap = c.Float("softcap");
  const Tensor capped = cap > 0 ? Tanh(scores / cap) * cap : scores;
  const Tensor bias = AttentionBias(c, q.dim(2), k.dim(2));
  const Tensor masked = Biased(capped, bias);
  Tensor weights = Over(QUERN_OP_SOFTMAX, masked, {3});
  Tensor y = GroupedMatMul(Cast(weights, v.element()), v);

  // A query that sees no key gives zeros, where softmax gives NaN. They are put in afterwards, so
  // that nothing comes between the two products but the softmax.
  const bool may_mask_all = c[3] || c[6] || c.Int("left_window_size", -1) >= 0;
  if (may_mask_all && !c.Flag("quern.finite_mask")) {
    const Tensor sees_nothing = Equal(MaxOver(bias, {-1}), -kInfinity);
    weights = Where(sees_nothing, 0, weights);
    y = Where(sees_nothing, 0, y);
  }

  const Tensor stages[] = {scores, capped, masked, weights};
  return {c[0].rank() == 3 ? MergeHeads(y) : y, k, v,
          stages[CheckedIndex(c.Int("qk_matmul_output_mode"), 4)]};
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
      c.Int("rotary_embedding_dim") > 0 ? c.Int("rotary_embedding_dim") : x.dim(3);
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
  const Tensor y = Concat({Reshape(pairs, Joined(Part(x.shape(), 0, 3), {rotated})),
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
