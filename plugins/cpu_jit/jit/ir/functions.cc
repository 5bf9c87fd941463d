#include "plugins/cpu_jit/jit/ir/functions.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <numbers>
#include <utility>
#include <vector>

#include "plugins/cpu_jit/jit/ir/arithmetic.h"
#include "plugins/cpu_jit/jit/ir/bytes.h"
#include "plugins/cpu_jit/jit/ir/rare_functions.h"

namespace quern::cpu_jit {
namespace {

// x P(x^2) / Q(x^2), for an odd function that levels off at 1. The minimax fit has passed 1 by
// `limit`, so the ends are exact.
Vec OddRational(const Vec& x, float limit, std::initializer_list<float> p,
                std::initializer_list<float> q) {
  const Vec bounded = AtLeast(-limit, AtMost(limit, x));
  const Vec square = bounded * bounded;
  const Vec numerator = bounded * Polynomial(square, p);
  return AtLeast(-1, AtMost(1, numerator / Polynomial(square, q)));
}

Vec Tanh(const Vec& x) {
  return OddRational(x, 11, {1.33546785e-8F, 2.06090959e-5F, 3.49558901e-3F, 0.133810264F, 1},
                     {7.77656567e-7F, 3.28563622e-4F, 0.0258769856F, 0.46714342F, 1});
}

Vec Erf(const Vec& x) {
  return OddRational(
      x, 4.5F,
      {1.98678208e-6F, 2.8456683e-4F, 3.88337029e-3F, 0.0531018257F, 0.19354563F, 1.12837914F},
      {3.74202214e-5F, 1.1855782e-3F, 0.0152073026F, 0.115350239F, 0.504857904F, 1});
}

// 2^n e^r, with n whole and |r| at most ln(2) / 2. The power of two is made as 2^(n + bias), whose
// exponent must lie from -127, which gives 0, to 127; the polynomial is e^r / 2^bias.
Vec BoundedExp(const Vec& x, int bias) {
  Block& b = *x.block;
  const Vec shifter = b.Constant(kRoundingShifter + static_cast<float>(127 + bias));
  const Vec shifted = Fma(x, std::numbers::log2e_v<float>, shifter);
  const Vec n = shifted - shifter;
  constexpr float kLn2High = 0x1.63p-1F;  // Short, so that its product with n is exact.
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  const Vec r = Fma(n, -kLn2Low, Fma(n, -kLn2High, x));
  const float s = std::ldexp(0.5F, -bias);
  const Vec p = Polynomial(r, {0.0165806295F * s, 0.0837958622F * s, 0.333352724F * s,
                               0.99998299F * s, 1.99999941F * s, 2 * s});
  return p * (shifted << 23);
}

// No one bias reaches the denormals too. Halving the argument is exact.
Vec ExpWithDenormals(const Vec& x) {
  const Vec root = Exp(x * 0.5F);
  return root * root;
}

Vec SigmoidWithDenormals(const Vec& x) {
  Block& b = *x.block;
  const Vec power = ExpOfNonPositive(x | b.Bits(kSignBit));
  return Select(Compare(x, kLess, b.Constant(0)), power, b.Constant(1)) / (power + 1.F);
}

// 1 / (1 + 2^n 2^f), with n whole and |f| at most 1/2. A ratio of two quadratics stands for 2^f,
// and shares the one division. At the ends, 2^n is exactly 0 or infinite.
Vec Sigmoid(const Vec& x) {
  Block& b = *x.block;
  const Vec bounded = AtLeast(-88.7F, AtMost(88, x));
  const Vec shifter = b.Constant(kRoundingShifter + 127);
  const Vec shifted = Fma(bounded, -std::numbers::log2e_v<float>, shifter);
  const Vec f = Fma(bounded, -std::numbers::log2e_v<float>, shifter - shifted);
  constexpr float kOdd = 8.67783969F;
  const Vec even = Fma(f, f, b.Constant(25.0391091F));
  const Vec denominator = Fma(f, -kOdd, even);
  return denominator / Fma(shifted << 23, Fma(f, kOdd, even), denominator);
}

Vec Fraction(const Vec& x) { return x - x.block->Apply(Opcode::kRound, x, kToNearest); }

// x / 2 pi, less the nearest whole number, for x of any size. Both factors are cut into pieces of
// 12 bits, so that each product is exact and can lose its whole part before it is added.
Vec Turns(const Vec& x) {
  constexpr int kDigits[] = {0xA2F, 0x983, 0x6E4, 0xE44, 0x152, 0x9FC, 0x275,
                             0x7D1, 0xF53, 0x4DD, 0xC0D, 0xB62, 0x959};
  constexpr float kScale = 0x1p40F;  // Keeps the last digits' units among the normal numbers.
  Vec high = x & x.block->Bits(0xFFFF'F000);
  Vec low = x - high;
  Vec sum = x.block->Constant(0);
  float unit = 0x1p-14F;
  for (const int digit : kDigits) {
    const float piece = static_cast<float>(digit) * unit;
    sum = Fraction(Fraction(sum + Fraction(high * piece)) + Fraction(low * piece));
    if (unit < 0x1p-100F) {
      unit *= kScale;
      high = high * (1 / kScale);
      low = low * (1 / kScale);
    }
    unit *= 0x1p-12F;
  }
  return sum;
}

// For up to half a turn either way.
Vec SineOfTurns(const Vec& turns) {
  Block& b = *turns.block;
  const Vec mirrored = b.Apply(Opcode::kMin, b.Constant(0.5F) - turns, turns);
  const Vec x =
      b.Apply(Opcode::kMax, b.Constant(-0.5F) - turns, mirrored) * (2 * std::numbers::pi_v<float>);
  const Vec y =
      x * Polynomial(x * x, {-1.F / 39916800, 1.F / 362880, -1.F / 5040, 1.F / 120, -1.F / 6, 1});
  return AtLeast(-1, AtMost(1, y));
}

Vec Extreme(Opcode opcode, const Vec& a, const Vec& b) {
  if (a.block->features().extremes_keep_nan) return a.block->Apply(opcode, b, a);
  return a.block->Apply(opcode, b, a) | Compare(b, kUnordered, b);
}

Vec Sign(const Vec& x) {
  const Vec zero = x.block->Constant(0), one = x.block->Constant(1);
  const Vec sign = (Compare(zero, kLess, x) & one) - (Compare(x, kLess, zero) & one);
  return sign | Compare(x, kUnordered, x);
}

Vec Unary(Function function, const Vec& x, bool denormals) {
  Block& b = *x.block;
  const Vec zero = b.Constant(0);
  const Vec one = b.Constant(1);
  // clang-format off
  switch (function) {
    case Function::kAbs:        return Abs(x);
    case Function::kCeil:       return b.Apply(Opcode::kRound, x, kUp);
    case Function::kCos:        return SineOfTurns(b.Constant(0.25F) - Abs(Turns(x)));
    case Function::kErf:        return Erf(x);
    case Function::kExp:        return denormals ? ExpWithDenormals(x) : Exp(x);
    case Function::kFloor:      return b.Apply(Opcode::kRound, x, kDown);
    case Function::kIsNan:      return Compare(x, kUnordered, x) & one;
    case Function::kLog:        return Log(x);
    case Function::kNeg:        return x ^ b.Bits(kSignBit);
    case Function::kNonZero:    return Compare(x, kNotEqual, zero) & one;
    case Function::kNot:        return Compare(x, kEqual, zero) & one;
    case Function::kReciprocal: return one / x;
    case Function::kRelu:       return AtLeast(0, x);
    case Function::kRound:      return b.Apply(Opcode::kRound, x, kToNearest);
    case Function::kSigmoid:    return denormals ? SigmoidWithDenormals(x) : Sigmoid(x);
    case Function::kSign:       return Sign(x);
    case Function::kSin:        return SineOfTurns(Turns(x));
    case Function::kSqrt:       return b.Apply(Opcode::kSqrt, x);
    case Function::kTanh:       return Tanh(x);
    default:                    return RareFunction(function, x);
  }
  // clang-format on
}

Vec Binary(Function function, const Vec& x, const Vec& y) {
  const Vec one = x.block->Constant(1);
  // clang-format off
  switch (function) {
    case Function::kAdd:         return x + y;
    case Function::kAnd:         return x & y;
    case Function::kDiv:         return x / y;
    case Function::kEqual:       return Compare(x, kEqual, y) & one;
    case Function::kLess:        return Compare(x, kLess, y) & one;
    case Function::kLessOrEqual: return Compare(x, kLessOrEqual, y) & one;
    case Function::kMax:         return Maximum(x, y);
    case Function::kMin:         return Minimum(x, y);
    case Function::kMul:         return x * y;
    case Function::kOr:          return x | y;
    case Function::kPow:         return Pow(x, y);
    case Function::kSub:         return x - y;
    // clang-format on
    default:
      return x * Select(Compare(x, kLess, x.block->Constant(0)), y, one);
  }
}

// Shorter forms of the activations' usual terms, where one argument is a finite literal.
Vec WithLiteral(Function function, const Vec& x, float literal) {
  if (function == Function::kMax) return AtLeast(literal, x);
  if (function == Function::kMin) return AtMost(literal, x);
  if (function == Function::kPRelu && literal > 0 && literal <= 1) {
    return x.block->Apply(Opcode::kMax, x * literal, x);
  }
  return Binary(function, x, x.block->Constant(literal));
}

}  // namespace

LogParts::LogParts(const Vec& positive) {
  Block& b = *positive.block;
  constexpr uint32_t kOne = 0x3F80'0000;
  constexpr uint32_t kHalfRootTwo = 0x3F35'04F3;
  const Vec tiny = Compare(positive, kLess, b.Constant(std::numeric_limits<float>::min()));
  const Vec normal = Select(tiny, positive * 0x1p23F, positive);
  const Vec bits = b.Apply(Opcode::kAddInt, normal, b.Bits(kOne - kHalfRootTwo));
  exponent = b.Apply(Opcode::kToFloat, bits >> 23) + -127.F - (tiny & b.Constant(23));
  mantissa = b.Apply(Opcode::kAddInt, bits & b.Bits(0x7F'FFFF), b.Bits(kHalfRootTwo));
}

// log m = 2 atanh((m - 1) / (m + 1)).
Vec Log(const Vec& x) {
  Block& b = *x.block;
  const auto [m, e] = LogParts(x);
  const Vec s = (m + -1.F) / (m + 1.F);
  const Vec series = s * Polynomial(s * s, {2.F / 9, 2.F / 7, 2.F / 5, 2.F / 3, 2});
  Vec y = Fma(e, std::numbers::ln2_v<float>, series);
  y = Select(Compare(x, kLess, b.Constant(kInfinity)), y, x);
  y = Select(Compare(x, kEqual, b.Constant(0)), b.Constant(-kInfinity), y);
  return y | Compare(x, kLess, b.Constant(0));  // All ones is a NaN.
}

// A bias of -1 reaches both 0 and the largest floats.
Vec Exp(const Vec& x) { return BoundedExp(AtLeast(-87.5F, AtMost(89, x)), -1); }

Vec ExpOfNonPositive(const Vec& x) {
  // At the bound n is -152, and the power of two is exactly 0. e^x has rounded to 0 by then.
  return BoundedExp(AtLeast(-105.3F, x), 25);
}

Vec Maximum(const Vec& a, const Vec& b) { return Extreme(Opcode::kMax, a, b); }

Vec Minimum(const Vec& a, const Vec& b) { return Extreme(Opcode::kMin, a, b); }

Vec AcrossLanes(Vec x, Vec (*combine)(const Vec&, const Vec&)) {
  for (int distance = x.block->lanes() / 2; distance > 0; distance /= 2) {
    x = combine(x, x.block->Apply(Opcode::kSwap, x, distance));
  }
  return x;
}

Vec Evaluate(Block& block, const Expression& expression, const Vec& result,
             absl::FunctionRef<Vec(int operand)> load, bool denormals) {
  return EvaluateTerms(block, expression, result, load, denormals).back();
}

std::vector<Vec> EvaluateTerms(Block& block, const Expression& expression, const Vec& result,
                               absl::FunctionRef<Vec(int operand)> load, bool denormals) {
  const bool contracts = std::ranges::any_of(expression.terms, IsQuantization, &Term::function);
  std::vector<Vec> values;
  const auto evaluate = [&](const Term& term) {
    const auto [x, y, z] = term.arguments;
    if (term.function == Function::kResult) return result;
    if (term.function == Function::kOperand) return load(term.operand);
    if (term.function == Function::kLiteral) return block.Constant(term.literal);
    if (term.function == Function::kWhere) {
      return Select(Compare(values[x], kEqual, block.Constant(0)), values[z], values[y]);
    }
    if (Arity(term.function) == 1) return Unary(term.function, values[x], denormals);
    const Term& second = expression.terms[y];
    if (IsQuantization(term.function)) {
      const bool has_zero = second.function != Function::kLiteral || second.literal != 0;
      return Quantize(values[x], has_zero ? values[y] : Vec(),
                      term.function == Function::kQuantizeInt8 ? Type::kInt8 : Type::kUint8);
    }
    if (term.function == Function::kAdd && contracts) {
      for (const auto& [product, addend] : {std::pair(x, y), std::pair(y, x)}) {
        if (expression.terms[product].function != Function::kMul) continue;
        const std::array<int, 3>& factors = expression.terms[product].arguments;
        return Fma(values[factors[0]], values[factors[1]], values[addend]);
      }
    }
    return second.function == Function::kLiteral && std::isfinite(second.literal)
               ? WithLiteral(term.function, values[x], second.literal)
               : Binary(term.function, values[x], values[y]);
  };
  for (const Term& term : expression.terms) values.push_back(evaluate(term));
  return values;
}

}  // namespace quern::cpu_jit
