// The reference evaluator takes no composite, so these compare a plugin's attention with its
// decomposition, and with what exporters spell out.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "quern/composites.h"
#include "quern/ops.h"
#include "testing/conformance/layers.h"
#include "testing/conformance/suite.h"

namespace quern::conformance {
namespace {

constexpr double kLowest = std::numeric_limits<float>::lowest();
constexpr Value kAbsent = {};

struct Sizes {
  int64_t batch, groups, heads, queries, keys, depth, width;

  Shape scores() const { return {batch, heads, queries, keys}; }
  Shape result() const { return {batch, heads, queries, width}; }
  double scale() const { return 1 / std::sqrt(static_cast<double>(depth)); }
};

Sizes AnySizes(Case& c, int64_t most_queries, int64_t most_keys) {
  const int64_t groups = c.Pick(1, 2), depth = c.OneOf({5, 8, 24, 32, 64});
  return {c.Pick(1, 2),
          groups,
          groups * c.OneOf({1, 1, 3}),
          Extent(c, most_queries),
          Extent(c, most_keys),
          depth,
          c.OneIn(4) ? c.OneOf({3, 16, 40}) : depth};
}

// Often with the heads inside the tokens, as projections leave them.
Value Heads(Case& c, int64_t batch, int64_t heads, int64_t tokens, int64_t width) {
  if (c.OneIn(2)) return c.Input({batch, heads, tokens, width});
  return Transpose(c, c.Input({batch, tokens, heads, width}), {0, 2, 1, 3});
}

void OutputHeads(Case& c, const Value& y) {
  c.Output(c.OneIn(2) ? y : Transpose(c, y, {0, 2, 1, 3}));
}

// `rest` are the inputs after the values.
void OutputComposite(Case& c, const Sizes& s, const std::vector<Value>& rest,
                     const std::string& attributes) {
  std::vector<Value> inputs = {Heads(c, s.batch, s.heads, s.queries, s.depth),
                               Heads(c, s.batch, s.groups, s.keys, s.depth),
                               Heads(c, s.batch, s.groups, s.keys, s.width)};
  inputs.insert(inputs.end(), rest.begin(), rest.end());
  c.AddSum(s.depth);
  c.AddRoundings(40, 2);  // The softmax's.
  c.AddSum(s.keys);
  OutputHeads(c, c.Op(QUERN_OP_ATTENTION, inputs, s.result(),
                      absl::StrCat("scale=", s.scale(), " ", attributes), QUERN_FLOAT32));
}

std::string AnyBand(Case& c, const Sizes& s) {
  const int64_t upper = c.OneOf<int64_t>({0, s.keys - s.queries, c.Pick(-s.queries, s.keys)});
  const std::string causal = absl::StrCat("upper=", upper);
  return c.OneIn(2) ? causal : absl::StrCat(causal, " lower=", upper - c.Pick(0, s.keys));
}

QUERN_CASES(Attention, Plain, 16) { OutputComposite(c, AnySizes(c, 60, 90), {}, ""); }

// Some queries see no key.
QUERN_CASES(Attention, Band, 24) {
  const Sizes s = AnySizes(c, 110, 300);
  const Value shift = c.OneIn(3) ? c.Input({s.batch}, {-20, 20}, QUERN_INT32) : kAbsent;
  OutputComposite(c, s, {kAbsent, kAbsent, shift},
                  absl::StrCat(AnyBand(c, s), " zero_empty_rows=", c.Pick(0, 1)));
}

QUERN_CASES(Attention, BiasMaskAndCap, 32) {
  const Sizes s = AnySizes(c, 50, 150);
  const Fill hiding = {.specials = {c.OneOf({-kInfinity, kLowest})}};
  const Value bias = c.OneIn(3) ? kAbsent : c.Input(Thinned(c, s.scores()), hiding);
  const Value mask = c.OneIn(2) ? kAbsent : c.Input(Thinned(c, s.scores()), {0, 1}, QUERN_BOOL);
  OutputComposite(
      c, s, {bias, mask},
      absl::StrCat(c.OneOf({"", "fill=-1e4 ", "fill=0.5 "}), c.OneIn(3) ? "softcap=1.5 " : "",
                   c.OneIn(3) ? AnyBand(c, s) : "", " zero_empty_rows=", c.Pick(0, 1)));
}

// The bias makes the largest score rise and fall from one block of keys to the next.
QUERN_CASES(Attention, LargeKeyCounts, 6) {
  Sizes s = AnySizes(c, 50, 1);
  s.keys = c.Pick(500, 2100);
  if (c.index() % 3 == 0) s.queries = 1;
  OutputComposite(c, s, {c.Input({1, 1, 1, s.keys}, {-30, 30, 0.25})},
                  c.OneIn(2) ? absl::StrCat("upper=", s.keys - s.queries) : "");
  c.SetMagnitude(30);  // A score's rounding becomes its weight's relative error.
}

// Either count may be the one that stays. A decoder has one query, or a few.
QUERN_CASES(Attention, Varying, 18, 3) {
  Sizes s = AnySizes(c, 3, 200);
  if (c.OneIn(3)) s.batch = c.Free(2, 4);
  if (c.index() % 3 != 0) s.queries = c.Free(2, 70);
  if (c.index() % 6 != 1) s.keys = c.Free(2, c.OneOf({40, 150, 600}));
  const Value bias = c.OneIn(3) ? kAbsent : c.Input(Thinned(c, s.scores()));
  const Value mask = c.OneIn(3) ? c.Input(Thinned(c, s.scores()), {0, 1}, QUERN_BOOL) : kAbsent;
  OutputComposite(
      c, s, {bias, mask},
      c.OneOf({"", "", "upper=0 ", "upper=9 lower=-30 "}) + std::string("zero_empty_rows=1"));
}

Value Repeated(Case& c, const Value& x, int64_t times) {
  if (times == 1) return x;
  const Shape& s = x.shape;
  const Shape wide = {s[0], s[1], times, s[2], s[3]};
  const Value split = Reshape(c, x, {s[0], s[1], 1, s[2], s[3]});
  return Reshape(c, c.Op("Expand", {split, c.Ints(wide)}, wide, "", QUERN_FLOAT32),
                 {s[0], s[1] * times, s[2], s[3]});
}

// A triangle, perhaps with padding; either may leave a query no key.
Value AnyMask(Case& c, const Sizes& s) {
  const Shape matrix = {s.queries, s.keys};
  const Value diagonal = c.Ints({c.OneOf<int64_t>({0, 0, -1, s.keys - s.queries})});
  Value shown = Cast(c,
                     c.Op("Trilu", {c.Constant(matrix, {1, 1}), diagonal}, matrix,
                          c.OneIn(4) ? "upper=1" : "upper=0", QUERN_FLOAT32),
                     QUERN_BOOL);
  if (c.OneIn(2)) return shown;
  return Map(c, "And", {shown, c.Input({s.batch, 1, 1, s.keys}, {0, 1}, QUERN_BOOL)});
}

Value Adjusted(Case& c, const Sizes& s, const Value& scores) {
  const auto hidden = [&] { return c.Scalar(c.OneOf({-kInfinity, kLowest})); };
  switch (c.Pick(0, 5)) {
    case 0:
      return Map(c, "Add", {c.Input(Thinned(c, s.scores())), scores});
    case 1:
      return Map(c, "Mul", {Map(c, "Tanh", {scores}), c.Scalar(2)});
    case 2:
      return Map(c, "Where", {AnyMask(c, s), scores, hidden()});
    case 3:
      return Map(c, "Where", {Map(c, "Not", {AnyMask(c, s)}), c.Scalar(-3), scores});
    default:
      return Map(c, "Add", {scores, Map(c, "Where", {AnyMask(c, s), c.Scalar(0), hidden()})});
  }
}

QUERN_CASES(Attention, SpelledOut, 48) {
  const Sizes s = AnySizes(c, 20, 40);
  const bool heads_in_batch = c.OneIn(3);
  const auto for_product = [&](const Value& x) {
    return heads_in_batch ? Reshape(c, x, {s.batch * s.heads, x.shape[2], x.shape[3]}) : x;
  };
  const auto shared = [&](int64_t width) {
    const int64_t batch = !heads_in_batch && c.OneIn(6) ? 1 : s.batch;
    return Repeated(c, Heads(c, batch, s.groups, s.keys, width), s.heads / s.groups);
  };
  const Value root = c.Scalar(std::sqrt(s.scale()));
  const Value q = Map(c, "Mul", {Heads(c, s.batch, s.heads, s.queries, s.depth), root});
  const Value k = Map(c, "Mul", {Transpose(c, shared(s.depth), {0, 1, 3, 2}), root});
  Value scores = Reshape(c, MatMul(c, for_product(q), for_product(k)), s.scores());
  for (int64_t i = c.Pick(0, 2); i > 0; --i) scores = Adjusted(c, s, scores);

  scores = for_product(scores);
  Value weights = Over(c, QUERN_OP_SOFTMAX, scores, scores.rank() - 1, scores.rank());
  if (c.OneIn(3)) weights = Map(c, "Where", {Map(c, "IsNaN", {weights}), c.Scalar(0), weights});
  OutputHeads(c, Reshape(c, MatMul(c, weights, for_product(shared(s.width))), s.result()));
}

}  // namespace
}  // namespace quern::conformance
