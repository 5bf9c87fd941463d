#include "runtime/compiler/composites/attention.h"

#include <algorithm>

#include "quern/composites.h"
#include "runtime/compiler/composites/composite.h"
#include "runtime/compiler/lower/ops/formula.h"

namespace quern::ops {
namespace {

void RequireBroadcasts(Tensor x, Type element, const Extents& scores) {
  const auto fits = [](Extent own, Extent extent) { return own == 1 || Unify(own, extent); };
  Require(x.element() == element && std::ranges::equal(x.shape(), scores, fits), x.type(),
          " does not fit scores of ", scores);
}

Composite::Checked Check(const Call& c) {
  const Tensor q = c[kQueries], k = c[kKeys], v = c[kValues];
  Require(c.inputs.size() <= kAttentionInputCount, "it has too many inputs");
  Require(q.rank() == 4 && k.rank() == 4 && v.rank() == 4 && IsFloat(q.element()) &&
              k.element() == q.element() && v.element() == q.element() &&
              Unify(k.dim(0), q.dim(0)) && Unify(k.dim(3), q.dim(3)) &&
              Unify(k.shape().Part(0, 3), v.shape().Part(0, 3)) &&
              int64_t{q.dim(1)} % CheckedCount("the number of heads", k.dim(1)) == 0,
          "the queries ", q.type(), ", keys ", k.type(), " and values ", v.type(), " do not fit");
  const Extents rows = q.shape().Part(0, 3);
  if (c[kBias]) RequireBroadcasts(c[kBias], q.element(), Joined(rows, {k.dim(2)}));
  if (c[kMask]) RequireBroadcasts(c[kMask], Type::kBool, Joined(rows, {k.dim(2)}));
  if (c[kShift]) {
    const ValueType each_item = {Type::kInt32, {q.dim(0)}};
    Require(c[kShift].type() == each_item, "the shift must be ", each_item);
  }
  const auto diagonal = [&](const char* name, int64_t otherwise) {
    return std::clamp<Extent>(c.attributes.ExtentOf(name, otherwise), -kFarthestDiagonal,
                              kFarthestDiagonal);
  };
  return {{{"scale", c.Float("scale", 1)},
           {"softcap", c.Float("softcap")},
           {"fill", c.Float("fill", static_cast<float>(-kInfinity))},
           {"lower", diagonal("lower", -kFarthestDiagonal)},
           {"upper", diagonal("upper", kFarthestDiagonal)},
           {"zero_empty_rows", int64_t{c.Flag("zero_empty_rows")}}},
          {{q.element(), Joined(rows, {v.dim(3)})}}};
}

// What hides the keys outside of the band when it is added to the scores; no tensor if none are.
Tensor BandBias(const Call& c) {
  const Extent queries = c[kQueries].dim(2), keys = c[kKeys].dim(2);
  const Extent lower = c.attributes.ExtentOf("lower"), upper = c.attributes.ExtentOf("upper");
  const bool has_lower = lower > (c[kShift] ? Extent(-kFarthestDiagonal) : 1 - queries);
  const bool has_upper = upper < (c[kShift] ? Extent(kFarthestDiagonal) : keys - 1);
  if (!has_lower && !has_upper) return {};

  const Tensor key = Iota(c.emitter, keys);
  Tensor query = Unsqueeze(Iota(c.emitter, queries), 1);
  if (c[kShift]) query = query + AlongAxis(Cast(c[kShift], Type::kInt64), 0, 4);
  const auto unless = [&](Tensor visible) {
    return Where(visible, Scalar(c.emitter, c[kQueries].element(), 0), -kInfinity);
  };
  const Tensor bias = has_lower ? unless(key >= query + lower) : Tensor();
  return has_upper ? Biased(unless(key <= query + upper), bias) : bias;
}

AttentionStages Decompose(const Call& c) {
  AttentionStages stages;
  stages.scaled =
      GroupedMatMul(Scaled(c[kQueries], c.Float("scale")), Transpose(c[kKeys], {0, 1, 3, 2}));
  const double cap = c.Float("softcap");
  stages.capped = cap != 0 ? Tanh(stages.scaled / cap) * cap : stages.scaled;

  // The bias and the band are joined first where they can be, as they are smaller than the scores.
  const Tensor band = BandBias(c);
  const auto hide = [&](Tensor scores) {
    if (!c[kMask]) return Biased(scores, band ? Biased(band, c[kBias]) : c[kBias]);
    return Biased(Where(c[kMask], Biased(scores, c[kBias]), c.Float("fill")), band);
  };
  stages.masked = hide(stages.capped);
  stages.weights = Over(QUERN_OP_SOFTMAX, stages.masked, {3});
  stages.result = GroupedMatMul(stages.weights, c[kValues]);
  if (!c.Flag("zero_empty_rows") || (!band && !c[kBias] && !c[kMask])) return stages;

  // The zeros are put in last, so that nothing comes between the two products but the softmax.
  const Tensor zero = Scalar(c.emitter, c[kQueries].element(), 0, 4);
  const Tensor is_empty = Equal(MaxOver(hide(zero), {3}), -kInfinity);
  stages.weights = Where(is_empty, 0, stages.weights);
  stages.result = Where(is_empty, 0, stages.result);
  return stages;
}

constexpr Composite kComposites[] = {
    {QUERN_OP_ATTENTION, Check, [](const Call& c) -> Results { return Decompose(c).result; }},
};

}  // namespace

AttentionStages DecomposeAttention(const Call& call) {
  return Decompose({call.emitter, call.op, call.inputs, Check(call).attributes});
}

Tensor GroupedMatMul(Tensor a, Tensor b) {
  const int64_t groups = CheckedCount("the number of heads", b.dim(1));
  Require(a.dim(1) % groups == 0, a.dim(1), " heads do not make ", groups, " groups");
  const Tensor stacked = Reshape(a, {a.dim(0), groups, a.dim(1) / groups * a.dim(2), a.dim(3)});
  return Reshape(MatMul(stacked, b), {a.dim(0), a.dim(1), a.dim(2), b.dim(3)});
}

std::span<const Composite> AttentionComposites() { return kComposites; }

}  // namespace quern::ops
