// Reductions, softmax, normalisations and ranking.

#include <algorithm>

#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"

namespace quern::ops {
namespace {

Tensor KeepingDims(const Call& c, Tensor reduced, const Shape& axes) {
  if (c.Flag("keepdims", true)) return reduced;
  Extents shape = reduced.shape();
  for (const int64_t axis : axes) shape[axis] = -1;
  std::erase(shape, -1);
  return Reshape(reduced, shape);
}

// An infinite shift would turn the result into NaN.
Tensor LogSumExp(Tensor x, const Shape& axes) {
  const Tensor largest = MaxOver(x, axes);
  const Tensor shift = Where(Abs(largest) < kInfinity, largest, 0);
  return Log(SumOver(Exp(x - shift), axes)) + shift;
}

using Reduction = Tensor (*)(Tensor x, const Shape& axes);

Results Reduce(const Call& c, Reduction reduce, bool needs_floats = false) {
  Shape axes = CheckedAxes(c[1] ? Shape(IntegersOf(c[1])) : c.Ints("axes"), c[0].rank());
  if (axes.empty() && !c.Flag("noop_with_empty_axes")) axes = Sequence(0, c[0].rank());
  const Type type = c[0].element();
  Tensor x = needs_floats && !IsFloat(type) ? Cast(c[0], Type::kFloat64) : c[0];
  // As numbers, "any" and "all" need no kernels of their own. Over nothing, they are not extremes.
  if (type == Type::kBool && x.count() != 0) x = Cast(x, Type::kFloat32);
  return KeepingDims(c, Cast(reduce(x, axes), type), axes);
}

Tensor MinOver(Tensor x, const Shape& axes) { return Over(QUERN_OP_REDUCE_MIN, x, axes); }
Tensor ProductOver(Tensor x, const Shape& axes) { return Over("ProductOver", x, axes); }
Tensor SumOfSquares(Tensor x, const Shape& axes) { return SumOver(x * x, axes); }
Tensor Norm1(Tensor x, const Shape& axes) { return SumOver(Abs(x), axes); }
Tensor Norm2(Tensor x, const Shape& axes) { return Sqrt(SumOfSquares(x, axes)); }
Tensor LogSum(Tensor x, const Shape& axes) { return Log(SumOver(x, axes)); }

Results ArgExtreme(const Call& c) {
  const Shape axes = {c.Axis(0)};
  const Attributes how = {{"largest", c.op == "ArgMax"}, {"last", c.Int("select_last_index")}};
  return KeepingDims(c, Over("ArgExtremeOver", c[0], axes, how), axes);
}

Results TopK(const Call& c) {
  return c.emitter.AddKernel(
      "TopKOver", {c[0]},
      {{"axes", Shape{c.Axis(-1)}}, {"k", IntegerOf(c[1])}, {"largest", c.Int("largest", 1)}});
}

Results Cumulative(const Call& c) {
  return Over("AccumulateOver", c[0], {IntegerOf(c[1])},
              {{"product", c.op == "CumProd"},
               {"exclusive", c.Int("exclusive")},
               {"reverse", c.Int("reverse")}});
}

// Before opset 13 they spanned all axes from `axis` on, which the importer marks with `flatten`.
Shape SoftmaxAxes(const Call& c) {
  return Sequence(c.Axis(-1), c.Flag("flatten") ? c[0].rank() : c.Axis(-1) + 1);
}

Results LogSoftmax(const Call& c) {
  const Tensor shifted = c[0] - MaxOver(c[0], SoftmaxAxes(c));
  return shifted - LogSum(Exp(shifted), SoftmaxAxes(c));
}

Results Hardmax(const Call& c) {
  if (c[0].count() == 0) return c[0];
  const Shape axes = SoftmaxAxes(c);
  const auto [outer, extent, inner] = SplitAt(c[0].shape(), axes.front(), axes.back() + 1);
  const Tensor best = Op("ArgMax", {Reshape(c[0], {outer, extent, inner})}, {{"axis", 1}});
  const Tensor is_best = Equal(best, AlongAxis(Iota(c.emitter, extent), 1, 3));
  return Reshape(Cast(is_best, c[0].element()), c[0].shape());
}

Tensor Normalize(Tensor x, const Shape& axes, float epsilon, bool centered = true) {
  return Over(QUERN_OP_NORMALIZE, x, axes, {{"epsilon", epsilon}, {"centered", centered}});
}

float Epsilon(const Call& c) { return c.Float("epsilon", 1e-5F); }

// A parameter with an element for each channel of x or, in old files, for each of an image's.
Tensor PerChannel(Tensor parameter, Tensor x) {
  parameter = Cast(parameter, x.element());
  if (x.rank() == 1) return Reshape(parameter, {1});
  if (Unify(parameter.count(), x.dim(1))) return AlongAxis(parameter, 1, x.rank());
  Require(Unify(parameter.count(), Product(x.shape().Part(1))), "a parameter is ", parameter.type(),
          ", but there are ", x.dim(1), " channels");
  return Reshape(parameter, Joined({1}, x.shape().Part(1)));
}

Results BatchNormalization(const Call& c) {
  const Tensor x = c[0];
  const Tensor scale = PerChannel(c[1], x), bias = PerChannel(c[2], x);
  const Tensor mean = PerChannel(c[3], x), variance = PerChannel(c[4], x);
  if (!c.Flag("training_mode")) {
    if (c.output_count > 1) Unsupported("more than one output without training_mode");
    const Tensor factor = scale / Sqrt(variance + Epsilon(c));
    return x * factor + (bias - mean * factor);
  }
  const Shape axes = Joined({0}, Sequence(2, x.rank()));
  const double momentum = c.Float("momentum", 0.9F);
  const Tensor batch_mean = MeanOver(x, axes);
  const Tensor batch_variance = MeanOver(Power(x - batch_mean, 2), axes);
  return {Normalize(x, axes, Epsilon(c)) * scale + bias,
          Flat(mean * momentum + batch_mean * (1 - momentum)),
          Flat(variance * momentum + batch_variance * (1 - momentum))};
}

Results InstanceNormalization(const Call& c) {
  const Tensor x = c[0];
  return Normalize(x, Sequence(2, x.rank()), Epsilon(c)) * PerChannel(c[1], x) +
         PerChannel(c[2], x);
}

Results GroupNormalization(const Call& c) {
  const Tensor x = c[0];
  const int64_t groups = CheckedCount("num_groups", c.Int("num_groups"));
  const int64_t size = x.dim(1) / groups;
  Require(Unify(size * groups, x.dim(1)), x.dim(1), " channels do not make ", groups, " groups");
  // Before opset 21 there is one for each group.
  const auto parameter = [&](Tensor p) {
    if (p.count() == groups) p = Expand(Reshape(p, {groups, 1}), {groups, size});
    return PerChannel(p, x);
  };
  const Tensor grouped = Reshape(x, {x.dim(0), groups, size * Product(x.shape().Part(2))});
  return Reshape(Normalize(grouped, {2}, Epsilon(c)), x.shape()) * parameter(c[1]) +
         parameter(c[2]);
}

// Its statistics stay float32 when its input is narrower.
Results LayerNormalization(const Call& c) {
  Emitter& emitter = c.emitter;
  const Tensor x = emitter.Widen(c[0]);
  const Shape axes = Sequence(c.Axis(-1), x.rank());
  const Tensor y =
      Biased(Normalize(x, axes, Epsilon(c)) * emitter.Widen(c[1]), emitter.Widen(c[2]));
  Results results = emitter.Narrow(y, c[0].element());
  if (c.output_count == 1) return results;
  const Tensor mean = MeanOver(x, axes);
  const Tensor deviation = Sqrt(MeanOver(Power(x - mean, 2), axes) + Epsilon(c));
  results.push_back(Cast(mean, Type::kFloat32));
  results.push_back(Cast(1 / deviation, Type::kFloat32));
  return results;
}

// Its output has the type of its scale.
Results RmsNormalization(const Call& c) {
  const Tensor x = c.emitter.Widen(c[0]), scale = c.emitter.Widen(c[1]);
  const Tensor y = Normalize(x, Sequence(c.Axis(-1), x.rank()), Epsilon(c), false);
  return c.emitter.Narrow(Cast(y, scale.element()) * scale, c[1].element());
}

// `across_channels` and `normalize_variance` are from before opset 9.
Results MeanVarianceNormalization(const Call& c) {
  Shape axes = c.attributes.Has("axes") ? c.Ints("axes") : Shape{0, 2, 3};
  if (axes.empty() || c.Flag("across_channels")) axes = Sequence(0, c[0].rank());
  const Tensor centered = c[0] - MeanOver(c[0], axes);
  if (!c.Flag("normalize_variance", true)) return centered;
  return centered / (Sqrt(MeanOver(centered * centered, axes)) + c.Float("epsilon", 1e-9F));
}

Results LpNormalization(const Call& c) {
  const int64_t p = c.Int("p", 2);
  Require(p == 1 || p == 2, "p is ", p, ", but must be 1 or 2");
  const Tensor norm = (p == 1 ? Norm1 : Norm2)(c[0], {c.Axis(-1)});
  return c[0] / Where(Equal(norm, 0), 1, norm);
}

// The sum of `count` slices of `channels` channels, each starting one further on. Adding by halves
// keeps a wide window from drifting.
Tensor SumOfSlices(Tensor x, int64_t first, int64_t count, int64_t channels) {
  if (count == 1) return Slice(x, 1, first, channels);
  const Tensor front = SumOfSlices(x, first, count - count / 2, channels);
  return front + SumOfSlices(x, first + count - count / 2, count / 2, channels);
}

Results Lrn(const Call& c) {
  const Tensor x = c[0];
  const int64_t size = CheckedCount("size", c.Int("size")), channels = x.dim(1);
  const int64_t before = std::min((size - 1) / 2, channels), after = std::min(size / 2, channels);
  const Tensor squares = PadAxis(x * x, 1, before, after);
  const Tensor sum = SumOfSlices(squares, 0, before + 1 + after, channels);
  const Tensor base =
      c.Float("bias", 1) + sum * (c.Float("alpha", 1e-4F) / static_cast<double>(size));
  return x / Power(base, c.Float("beta", 0.75F));
}

Shape SpatialAxes(Tensor x) { return Sequence(2, x.rank()); }

Results GlobalLpPool(const Call& c) {
  const double p = CheckedCount("p", c.Int("p", 2));
  return Power(SumOver(Power(Abs(c[0]), p), SpatialAxes(c[0])), 1 / p);
}

using C = const Call&;

constexpr Lowering kLowerings[] = {
    {"ReduceSum", [](C c) { return Reduce(c, SumOver); }, Deciding(1)},
    {"ReduceMean", [](C c) { return Reduce(c, MeanOver); }, Deciding(1)},
    {"ReduceMax", [](C c) { return Reduce(c, MaxOver); }, Deciding(1)},
    {"ReduceMin", [](C c) { return Reduce(c, MinOver); }, Deciding(1)},
    {"ReduceProd", [](C c) { return Reduce(c, ProductOver); }, Deciding(1)},
    {"ReduceSumSquare", [](C c) { return Reduce(c, SumOfSquares); }, Deciding(1)},
    {"ReduceL1", [](C c) { return Reduce(c, Norm1); }, Deciding(1)},
    {"ReduceL2", [](C c) { return Reduce(c, Norm2, true); }, Deciding(1)},
    {"ReduceLogSum", [](C c) { return Reduce(c, LogSum, true); }, Deciding(1)},
    {"ReduceLogSumExp", [](C c) { return Reduce(c, LogSumExp, true); }, Deciding(1)},
    {"GlobalAveragePool", [](C c) -> Results { return MeanOver(c[0], SpatialAxes(c[0])); }},
    {"GlobalMaxPool", [](C c) -> Results { return MaxOver(c[0], SpatialAxes(c[0])); }},
    {"GlobalLpPool", GlobalLpPool},
    {"ArgMax", ArgExtreme, 0, kDiscontinuous},
    {"ArgMin", ArgExtreme, 0, kDiscontinuous},
    {"TopK", TopK, Deciding(1), kDiscontinuous},
    {"CumSum", Cumulative, Deciding(1)},
    {"CumProd", Cumulative, Deciding(1)},
    {"Softmax", [](C c) -> Results { return Over(QUERN_OP_SOFTMAX, c[0], SoftmaxAxes(c)); }},
    {"LogSoftmax", LogSoftmax},
    {"Hardmax", Hardmax, 0, kDiscontinuous},
    {"BatchNormalization", BatchNormalization},
    {"InstanceNormalization", InstanceNormalization},
    {"GroupNormalization", GroupNormalization},
    {"LayerNormalization", LayerNormalization, 0, kTakesHalves},
    {"RMSNormalization", RmsNormalization, 0, kTakesHalves},
    {"MeanVarianceNormalization", MeanVarianceNormalization},
    {"LpNormalization", LpNormalization},
    {"LRN", Lrn},
    // It is here for its defaults.
    {QUERN_OP_NORMALIZE,
     [](C c) -> Results {
       return Normalize(c[0], c.Ints("axes"), Epsilon(c), c.Flag("centered", true));
     }},
};

}  // namespace

std::span<const Lowering> ReductionLowerings() { return kLowerings; }

}  // namespace quern::ops
