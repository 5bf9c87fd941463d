// What ONNX Runtime's exporters of language models write: GroupQueryAttention and RotaryEmbedding.
//
// GroupQueryAttention learns the lengths of its sequences from data, and they change at each token.
// So they stay data here: they shift the attention's band, and choose the rows of the cache. Only
// one thing about them is needed to compile, as it decides the shape of the new cache, and that is
// its CacheUse. A node of its own computes this, which is the same for a whole sentence.
//
// Lengths are counted in float32, in which every plugin computes.

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>
#include <vector>

#include "quern/composites.h"
#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/heads.h"
#include "runtime/compiler/lower/ops/lowering.h"

namespace quern::ops {
namespace {

constexpr int64_t kMostPositions = int64_t{1} << 24;  // Up to here float32 has every integer.

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,  // seqlens_k
  kLongest,        // total_sequence_length
  kCacheUse,       // Not in the file; see SeparateCacheUse.
  kCosines,
  kSines,
  kPositionIds,
  kScoreBias,
  kFirstRefused
};

enum CacheUse : uint8_t {
  kFills,           // The cache has room for the new tokens, and keeps its size.
  kGrowsWithSlack,  // It grows by their number, but some sequences end before it does.
  kAppends,         // It grows, and they go at its end.
};

Tensor Counts(Tensor integers) { return Cast(Flat(integers), Type::kFloat32); }
Tensor Places(Emitter& emitter, Extent count) { return Iota(emitter, count, Type::kFloat32); }

// (past keys, last positions, the longest length) -> a CacheUse
Results FindCacheUse(const Call& c) {
  const Tensor longest = Reshape(Counts(c[2]), {1});
  const Tensor slack = MaxOver(Abs(longest - 1 - Counts(c[1])), {0});
  const Tensor growing =
      Where(slack > 0, Scalar(c.emitter, Type::kFloat32, kGrowsWithSlack), kAppends);
  return Cast(Where(longest > (c[0] ? c[0].dim(2) : Extent(0)), growing, kFills), Type::kInt32);
}

// Where one call's tokens stand in the cache.
struct Placement {
  CacheUse use;
  Extent tokens;
  Extent past, capacity;  // The extents of the old and the new cache.
  Tensor longest;         // [1]
  Tensor ends, starts;    // [batch]. A prompt that is padded ends before its tokens do.
};

// Fails the run unless all of `holds` is true, by an index out of range. Otherwise gives zeros.
Tensor ZerosIf(Tensor holds) {
  const Tensor zero = Scalar(holds.emitter(), Type::kFloat32, 0, 1);
  return Gather(zero, Cast(Where(holds, zero, 1), Type::kInt32), 0);
}

Placement Place(const Call& c, Extent batch, Extent tokens) {
  const auto use = static_cast<CacheUse>(int64_t{IntegerOf(c[kCacheUse])});
  const Extent past = c[kPastKey] ? c[kPastKey].dim(2) : Extent(0);
  const Extent capacity = use == kFills ? past : past + tokens;
  Require(tokens <= capacity, "a cache of ", capacity, " cannot hold ", tokens, " tokens");
  if (capacity > kMostPositions) Unsupported("a cache of more than ", kMostPositions, " tokens");

  const Tensor longest = Reshape(Counts(c[kLongest]), {1});
  const Tensor ends = Reshape(Counts(c[kLastPositions]), {batch}) + 1;
  const Tensor starts = Relu(ends - tokens);
  Tensor is_valid = (ends > 0) & (ends <= longest);
  if (use != kFills) is_valid = is_valid & Equal(longest, capacity);
  // As in ONNX Runtime, sequences that take several tokens at once must take them at one place.
  if (tokens > 1 && batch > 1) is_valid = is_valid & Equal(starts, Slice(starts, 0, 0, 1));
  if (c[kScoreBias]) is_valid = is_valid & (longest <= c[kScoreBias].dim(-1));
  const Tensor zeros = ZerosIf(is_valid);
  return {use, tokens, past, capacity, longest, ends + zeros, starts + zeros};
}

// The past up to each sequence's start, then its new rows, then zeros.
Tensor UpdatedCache(Tensor past, Tensor rows, const Placement& at) {
  if (!past) return rows;
  Require(Unify(past.shape(), {rows.dim(0), rows.dim(1), at.past, rows.dim(3)}), "the cache ",
          past.type(), " does not fit ", rows.type());
  if (at.use == kAppends || at.past == 0) return Concat({past, rows}, 2);

  const Tensor places = Places(past.emitter(), at.capacity);
  const Tensor offsets = AlongAxis(places, 2, 4) - AlongAxis(at.starts, 0, 4);
  if (at.tokens > 1 && rows.dim(0) > 0) {
    const Tensor sources = Clamp(places - Slice(at.starts, 0, 0, 1), 0, at.tokens - 1);
    rows = Gather(rows, Cast(sources, Type::kInt32), 2);
  }
  return Where(offsets < 0, PadAxis(past, 2, 0, at.capacity - at.past),
               Where(offsets < at.tokens, rows, 0));
}

// [batch, tokens]. A first prompt counts on from the very first of the given positions.
Tensor RotaryPositions(const Call& c, const Placement& at) {
  const Tensor steps = Places(c.emitter, at.tokens);
  if (!c[kPositionIds]) return Cast(Unsqueeze(at.starts, 1) + steps, Type::kInt32);
  const Tensor given = Cast(c[kPositionIds], Type::kFloat32);
  const Tensor counted = Slice(Flat(given), 0, 0, 1) + steps;
  return Cast(Where(Equal(at.longest, at.tokens), counted, given), Type::kInt32);
}

void RefuseRareForms(const Call& c) {
  constexpr const char* kInputs[] = {"head_sink",     "k_scale",       "v_scale",
                                     "q_norm_weight", "k_norm_weight", "query_seqlens"};
  for (size_t index = kFirstRefused; const char* name : kInputs) {
    if (c[index++]) Unsupported("the input ", name);
  }
  if (c.inputs.size() > kFirstRefused + std::size(kInputs)) Unsupported("a further input");
  for (const char* name : {"sliding_window_cache", "smooth_softmax"}) {
    if (c.Int(name) > 0) Unsupported(name);
  }
  if (c.output_count > 3) Unsupported("the output output_qk");
  if (c[kPastKey] && !IsFloat(c[kPastKey].element())) Unsupported("a quantised cache");
  if (c.Int("local_window_size", -1) == 0) Unsupported("a local_window_size of 0");
}

Results GroupQueryAttention(const Call& c) {
  RefuseRareForms(c);
  const int64_t heads = CheckedCount("num_heads", c.Int("num_heads"));
  const int64_t groups = CheckedCount("kv_num_heads", c.Int("kv_num_heads"));
  Require(c[kQuery].rank() == 3, "the query is ", c[kQuery].type(), ", but must have 3 axes");
  Require(!c[kKey] == !c[kValue] && !c[kPastKey] == !c[kPastValue], "keys come with their values");

  // Without keys and values, the query has their heads after its own.
  const Tensor packed = c[kKey] ? Tensor() : SplitHeads(c[kQuery], heads + 2 * groups);
  const auto input = [&](Input index, int64_t first, int64_t count) {
    return packed ? Slice(packed, 1, first, count) : SplitHeads(c[index], count);
  };
  Tensor q = input(kQuery, 0, heads), k = input(kKey, heads, groups);
  Tensor v = input(kValue, heads + groups, groups);
  if (!Unify(k.dim(2), q.dim(2)) || !Unify(v.dim(2), q.dim(2))) {
    Unsupported("a number of new keys or values other than that of the queries");
  }
  const Placement at = Place(c, q.dim(0), q.dim(2));

  if (c.Flag("do_rotary")) {
    const Tensor positions = RotaryPositions(c, at);
    const Attributes rotation = {{"interleaved", c.Int("rotary_interleaved")},
                                 {"rotary_embedding_dim", 2 * c[kCosines].dim(1)}};
    q = Op("RotaryEmbedding", {q, c[kCosines], c[kSines], positions}, rotation);
    k = Op("RotaryEmbedding", {k, c[kCosines], c[kSines], positions}, rotation);
  }
  k = UpdatedCache(c[kPastKey], k, at);
  v = UpdatedCache(c[kPastValue], v, at);

  const bool is_causal = c.Flag("causal", true);
  const int64_t window = std::min(c.Int("local_window_size", -1), kMostPositions);
  Require(is_causal || window < 0, "a local window needs causal attention");
  const float scale = c.Float("scale");
  Attributes attributes = {
      {"scale", scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(q.dim(3)))},
      {"softcap", std::max(c.Float("softcap"), 0.0F)},
      {"zero_empty_rows", 1}};  // A window may lie wholly in a prompt's padding.
  if (is_causal) attributes.Set("upper", 0);
  if (window > 0) attributes.Set("lower", 1 - window);

  // The band hides what lies past a sequence's end, except from a prompt's padding.
  Tensor mask, bias = c[kScoreBias];
  if (!is_causal || (at.tokens > 1 && at.use != kAppends)) {
    mask = Places(c.emitter, at.capacity) < AlongAxis(at.ends, 0, 4);
  }
  if (bias) bias = PadAxis(bias, -1, 0, at.capacity - bias.dim(-1));
  const Tensor shift = Cast(at.starts, Type::kInt32);
  return {MergeHeads(Op(QUERN_OP_ATTENTION, {q, k, v, bias, mask, shift}, attributes)), k, v};
}

// (x, each token's position or else the first token's, cosines, sines)
Results RotaryEmbedding(const Call& c) {
  if (c.Flag("is_packed_batching")) Unsupported("is_packed_batching");
  const Tensor x = c[0];
  const int64_t tabled = CheckedCount("the width of cos_cache", 2 * c[2].dim(1));
  const int64_t rotated = c.Int("rotary_embedding_dim");
  if (rotated != 0 && rotated != tabled) {
    Unsupported("a rotary_embedding_dim other than twice the width of cos_cache");
  }
  // Unless a part is named, whole heads are rotated, and so the tables tell their size.
  const Extent heads = x.rank() == 4                            ? x.dim(1)
                       : rotated != 0 || c.Int("num_heads") > 0 ? Extent(c.Int("num_heads"))
                                                                : x.dim(2) / tabled;
  Tensor positions = c[1];
  if (positions.rank() < 2) {
    const Tensor first = Reshape(Counts(positions), {1, 1});
    positions = Cast(first + Places(c.emitter, x.dim(-2)), Type::kInt32);
  }
  return Op("RotaryEmbedding", {x, c[2], c[3], positions},
            {{"interleaved", c.Int("interleaved")},
             {"num_heads", heads},
             {"rotary_embedding_dim", tabled}});
}

constexpr std::string_view kGroupQueryAttention = "com.microsoft::GroupQueryAttention";

constexpr Lowering kLowerings[] = {
    {"CacheUse", FindCacheUse, 0, kTakesHalves},
    {kGroupQueryAttention, GroupQueryAttention, Deciding(kCacheUse)},
    {"com.microsoft::RotaryEmbedding", RotaryEmbedding},
};

}  // namespace

void SeparateCacheUse(Graph& graph) {
  std::vector<Node> nodes;
  for (Node& node : graph.nodes) {
    if (node.op == kGroupQueryAttention && node.inputs.size() >= kCacheUse) {
      const ValueId use = graph.AddValue({node.name, {}, nullptr});
      const std::vector lengths = {node.inputs[kPastKey], node.inputs[kLastPositions],
                                   node.inputs[kLongest]};
      nodes.push_back({"CacheUse", node.name, lengths, {use}, {}});
      node.inputs.insert(node.inputs.begin() + kCacheUse, use);
    }
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
}

std::span<const Lowering> OrtDecoderLowerings() { return kLowerings; }

}  // namespace quern::ops
