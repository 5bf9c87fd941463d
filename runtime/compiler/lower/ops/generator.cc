// Operators that make a tensor out of a few numbers.

#include <bit>
#include <cmath>
#include <numbers>

#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"
#include "runtime/compiler/lower/shape_tensors.h"

namespace quern::ops {
namespace {

Type TypeOf(const Call& c, Type otherwise) {
  return static_cast<Type>(CheckedCount("dtype", c.Int("dtype", static_cast<int>(otherwise))));
}

Results ConstantOfShape(const Call& c) {
  const Value* value = c.attributes.Get<Value>("value");
  if (value == nullptr) return Filled(c.emitter, {Type::kFloat32, IntegersOf(c[0])}, 0);
  Require(value->constant != nullptr, "the attribute \"value\" has no data");
  const Tensor element = Reshape(c.emitter.AddValue(*value), {});
  return c.emitter.Narrow(Expand(c.emitter.Widen(element), IntegersOf(c[0])), element.element());
}

// How many numbers a Range has.
Extent RangeLength(const Call& c) {
  Require(RealOf(c[2]) != 0, "delta is 0");
  const auto first = WholeElementsOf(c[0]), limit = WholeElementsOf(c[1]);
  const auto delta = WholeElementsOf(c[2]);
  const auto is_small = [](const std::optional<Extents>& x) {
    return x && x->size() == 1 && x->front() < kMaxElements && x->front() > -kMaxElements;
  };
  if (is_small(first) && is_small(limit) && is_small(delta)) {
    const int64_t step = delta->front();
    const Extent distance = (limit->front() - first->front()) * (step > 0 ? 1 : -1);
    return DivideUp(std::max<Extent>(distance, 0), std::abs(step));
  }

  double count = std::ceil((RealOf(c[1]) - RealOf(c[0])) / RealOf(c[2]));
  if (!IsFloat(c[0].element())) {
    const __int128_t distance = __int128_t{int64_t{IntegerOf(c[1])}} - int64_t{IntegerOf(c[0])};
    const int64_t step = IntegerOf(c[2]);
    const __int128_t steps = (distance + step - (step > 0 ? 1 : -1)) / step;
    count = static_cast<double>(steps);
  }
  return static_cast<int64_t>(count > 0 ? std::fmin(count, 2.0 * kMaxElements) : 0);
}

Results Range(const Call& c) {
  Tensor y = Iota(c.emitter, RangeLength(c), c[0].element());
  if (KnownScalar(c[2]) != 1) y = y * Reshape(c[2], {});
  return KnownScalar(c[0]) == 0 && y.constant() == nullptr ? y : Reshape(c[0], {}) + y;
}

Results EyeLike(const Call& c) {
  Require(c[0].rank() == 2, "the input is ", c[0].type(), ", but must be a matrix");
  const Tensor diagonal = Iota(c.emitter, c[0].dim(1)) - Unsqueeze(Iota(c.emitter, c[0].dim(0)), 1);
  return Cast(Equal(diagonal, c.Int("k")), TypeOf(c, c[0].element()));
}

// A list of float32 in (0, 1).
Tensor UniformNoise(const Call& c, Extent count) {
  std::optional<uint64_t> start;
  if (c.attributes.Has("seed")) {
    const float seed = c.Float("seed", static_cast<float>(c.Int("seed")));
    start = HashedConstantId(std::bit_cast<std::array<std::byte, 4>>(seed));
  }
  return Primitive(QUERN_OP_NOISE, {c.emitter.AddCounter(start, count)},
                   {{"shape", Extents{count}}});
}

// By the Box-Muller transform. A relaxed logarithm may be positive just below 1, hence the Abs.
Tensor NormalNoise(const Call& c, Extent count) {
  const Tensor uniform = UniformNoise(c, 2 * count);
  const Tensor radius = Sqrt(Abs(Log(Slice(uniform, 0, 0, count))) * 2.0);
  const Tensor angle = (Slice(uniform, 0, count, count) - 0.5) * (2 * std::numbers::pi);
  return radius * Unary(QUERN_OP_COS, angle);
}

// In float32, unless `type` is float64.
Tensor Noise(const Call& c, Type type, const Extents& shape, bool normal) {
  c.emitter.Check({Type::kFloat32, shape});
  const Tensor noise = Reshape((normal ? NormalNoise : UniformNoise)(c, Product(shape)), shape);
  return type == Type::kFloat64 ? Cast(noise, type) : noise;
}

Results Random(const Call& c) {
  const bool like = c.op.ends_with("Like"), normal = c.op.starts_with("RandomNormal");
  const Type type = TypeOf(c, like ? c[0].element() : Type::kFloat32);
  const Tensor noise = Noise(c, type, like ? c[0].shape() : Extents(c.Ints("shape")), normal);
  const double offset = c.Float(normal ? "mean" : "low");
  const double scale = normal ? c.Float("scale", 1) : c.Float("high", 1) - offset;
  return Cast(offset == 0 ? Scaled(noise, scale) : noise * scale + offset, type);
}

Results Bernoulli(const Call& c) {
  const Tensor p = c.emitter.Widen(c[0]);
  return Cast(Noise(c, p.element(), p.shape(), false) < p, TypeOf(c, c[0].element()));
}

constexpr Lowering kLowerings[] = {
    {"ConstantOfShape", ConstantOfShape, Deciding(0)},
    {"Range", Range, Deciding(0, 1, 2), kDiscontinuous},
    {"EyeLike", EyeLike, 0, kTakesHalves},
    {"RandomNormal", Random},
    {"RandomUniform", Random},
    {"RandomNormalLike", Random, 0, kTakesHalves},
    {"RandomUniformLike", Random, 0, kTakesHalves},
    {"Bernoulli", Bernoulli, 0, kTakesHalves},
};

}  // namespace

std::span<const Lowering> GeneratorLowerings() { return kLowerings; }

}  // namespace quern::ops
