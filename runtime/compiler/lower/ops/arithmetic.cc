// Elementwise operators. Plugins fuse any graph of the canonical ones, so spelling an activation
// out costs nothing.

#include <cmath>
#include <numbers>

#include "runtime/compiler/composites/integer_sums.h"
#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"

namespace quern::ops {
namespace {

// Its argument is never large, so this cannot overflow.
Tensor ExpOfNegativePart(Tensor x) { return Exp(Min(x, 0)); }

// log(1 + y) loses a small y altogether, so there the series takes over.
Tensor Softplus(Tensor x) {
  const Tensor y = Exp(-Abs(x));
  const double small = x.element() == Type::kFloat64 ? 1e-5 : 1e-2;
  return Relu(x) + Where(y < small, y * (1 - y * (0.5 - y * (1.0 / 3))), Log(1 + y));
}

Results Gelu(const Call& c) {
  const Tensor x = c[0];
  if (c.Choice("approximate", {"none", "tanh"}) == "none") {
    return x * 0.5 * (1 + Unary(QUERN_OP_ERF, x * std::sqrt(0.5)));
  }
  // 0.5 * (1 + tanh(u)) is sigmoid(2 * u), which does not cancel for negative x.
  const double scale = 2 * std::sqrt(2 / std::numbers::pi);
  return x * Sigmoid(x * (scale + x * x * (scale * 0.044715)));
}

Tensor Elu(Tensor x, double alpha) { return Relu(x) + Scaled(ExpOfNegativePart(x) - 1, alpha); }

Results Celu(const Call& c) {
  const double alpha = c.Float("alpha", 1);
  return Relu(c[0]) + Min((Exp(c[0] / alpha) - 1) * alpha, 0);
}

Results Shrink(const Call& c) {
  const Tensor x = IsFloat(c[0].element()) ? c[0] : Cast(c[0], Type::kFloat64);
  const double lambda = c.Float("lambd", 0.5), bias = c.Float("bias");
  return Cast(Where(x < -lambda, x + bias, Where(x > lambda, x - bias, 0)), c[0].element());
}

Results Clip(const Call& c) {
  Tensor x = c[0];
  if (c[1]) x = KnownScalar(c[1]) == 0 ? Relu(x) : Max(x, Reshape(c[1], {}));
  return c[2] ? Min(x, Reshape(c[2], {})) : x;
}

Results Pow(const Call& c) {
  const Type type = c[0].element();
  const double exponent = KnownScalar(c[1]);
  if (IsFloat(type) && !std::isnan(exponent) && c[1].rank() <= c[0].rank()) {
    // A fractional power of -0 or -infinity is that of its magnitude, which a root's is not. Only
    // zeros and infinities equal their doubles.
    const Tensor x = c[0];
    const bool by_roots = std::fmod(exponent, 1) != 0 && std::fmod(exponent, 0.25) == 0;
    return Power(by_roots ? Where(Equal(x, x + x), Abs(x), x) : x, exponent);
  }
  const Type common = IsFloat(type)             ? type
                      : IsFloat(c[1].element()) ? Type::kFloat64
                      : type == c[1].element()  ? type
                                                : Type::kInt64;
  return Cast(Binary(QUERN_OP_POW, Cast(c[0], common), Cast(c[1], common)), type);
}

Tensor Chain(std::string_view op, const Call& c) {
  Tensor result = c[0];
  for (size_t i = 1; i < c.inputs.size(); ++i) result = Binary(op, result, c[i]);
  return result;
}

Results AddOrSub(const Call& c) {
  Require(c.inputs.size() == 2, "it has ", c.inputs.size(), " inputs, but takes 2");
  return (c.op == QUERN_OP_ADD ? ExactAdd : ExactSub)(c[0], c[1]);
}

Results IsInf(const Call& c) {
  const double never = std::nan("");
  return Equal(c[0], c.Flag("detect_positive", true) ? kInfinity : never) |
         Equal(c[0], c.Flag("detect_negative", true) ? -kInfinity : never);
}

// A cast to or from a 16-bit float really rounds, unlike the casts around an operator.
Tensor CastTo(Tensor x, Type type) {
  // Plugins make float16 only from float32, which holds every integer in its range exactly.
  if (type == Type::kFloat16 && !IsFloat(x.element())) x = Cast(x, Type::kFloat32);
  return x.element() == type ? x : Cast(x.emitter().WidenRounded(x), type);
}

Results Dropout(const Call& c) {
  if (c[2] && IntegerOf(c[2]) != 0 && KnownScalar(c[1] ? c[1] : c[2]) != 0) {
    Unsupported("training mode");
  }
  if (c.output_count == 1) return c[0];
  return {c[0], Filled(c.emitter, {Type::kBool, c[0].shape()}, 1)};
}

Type TypeNumbered(int64_t number) { return static_cast<Type>(CheckedCount("to", number, 0)); }

using C = const Call&;

constexpr Lowering kLowerings[] = {
    {"Cast", [](C c) -> Results { return CastTo(c[0], TypeNumbered(c.Int("to"))); }, 0,
     kTakesHalves},
    {"CastLike", [](C c) -> Results { return CastTo(c[0], c[1].element()); }, 0, kTakesHalves},
    {"BitCast", [](C c) -> Results { return Primitive(c.op, c.inputs, c.attributes); }, 0,
     kTakesHalves},
    {"Dropout", Dropout, Deciding(2)},

    {QUERN_OP_ADD, AddOrSub},
    {QUERN_OP_SUB, AddOrSub},
    {"Greater", [](C c) -> Results { return c[0] > c[1]; }, 0, kDiscontinuous},
    {"GreaterOrEqual", [](C c) -> Results { return c[0] >= c[1]; }, 0, kDiscontinuous},
    {"Xor", [](C c) -> Results { return Not(Equal(c[0], c[1])); }},
    {"IsInf", IsInf, 0, kDiscontinuous},
    {"Max", [](C c) -> Results { return Chain(QUERN_OP_MAX, c); }},
    {"Min", [](C c) -> Results { return Chain(QUERN_OP_MIN, c); }},
    {"Sum", [](C c) -> Results { return Chain(QUERN_OP_ADD, c); }},
    {"Mean", [](C c) -> Results { return Chain(QUERN_OP_ADD, c) / c.inputs.size(); }},
    {"Mod", [](C c) -> Results { return Chain(c.Flag("fmod") ? "Remainder" : "Modulo", c); }, 0,
     kDiscontinuous},
    {"Pow", Pow},
    {"BitShift",
     [](C c) -> Results {
       const bool left = c.Choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
       return Chain(left ? "ShiftLeft" : "ShiftRight", c);
     }},

    {"Celu", Celu},
    {"Clip", Clip},
    {"Elu", [](C c) -> Results { return Elu(c[0], c.Float("alpha", 1)); }},
    {"Gelu", Gelu},
    {"GeGLU", [](C c) -> Results { return Gelu(c)[0] * c[1]; }},
    {"SwiGLU", [](C c) -> Results { return Op("Swish", {c[0]}, c.attributes) * c[1]; }},
    {"HardSigmoid",
     [](C c) -> Results {
       return Min(Relu(c[0] * c.Float("alpha", 0.2F) + c.Float("beta", 0.5F)), 1);
     }},
    {"HardSwish", [](C c) -> Results { return c[0] * Min(Relu(c[0] * (1.0 / 6) + 0.5), 1); }},
    {"LeakyRelu",
     [](C c) -> Results { return Binary(QUERN_OP_PRELU, c[0], c.Float("alpha", 0.01F)); }},
    {"Mish", [](C c) -> Results { return c[0] * Tanh(Softplus(c[0])); }},
    {"Selu",
     [](C c) -> Results {
       return Elu(c[0], c.Float("alpha", 1.67326319F)) * c.Float("gamma", 1.05070102F);
     }},
    {"Shrink", Shrink, 0, kDiscontinuous},
    {"Softplus", [](C c) -> Results { return Softplus(c[0]); }},
    {"Softsign", [](C c) -> Results { return c[0] / (1 + Abs(c[0])); }},
    {"Swish", [](C c) -> Results { return c[0] * Sigmoid(Scaled(c[0], c.Float("alpha", 1))); }},
    {"ThresholdedRelu", [](C c) -> Results { return Where(c[0] > c.Float("alpha", 1), c[0], 0); },
     0, kDiscontinuous},
};

}  // namespace

std::span<const Lowering> ArithmeticLowerings() { return kLowerings; }

}  // namespace quern::ops
