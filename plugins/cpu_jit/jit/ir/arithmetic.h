// The small pieces that the elementwise functions are made of.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_IR_ARITHMETIC_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_IR_ARITHMETIC_H_

#include <cstdint>
#include <initializer_list>
#include <limits>

#include "plugins/cpu_jit/jit/ir/block.h"

namespace quern::cpu_jit {

inline constexpr uint32_t kSignBit = 0x8000'0000;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Adding this rounds a float to a whole number, which it leaves in the lowest bits.
inline constexpr float kRoundingShifter = 0x1.8p23F;

inline Vec Compare(const Vec& a, Predicate predicate, const Vec& b) {
  return a.block->Apply(Opcode::kCompare, a, b, predicate);
}

// The data goes second, so that its NaN is kept.
inline Vec AtLeast(float bound, const Vec& x) {
  return x.block->Apply(Opcode::kMax, x.block->Constant(bound), x);
}
inline Vec AtMost(float bound, const Vec& x) {
  return x.block->Apply(Opcode::kMin, x.block->Constant(bound), x);
}

// The highest power's coefficient comes first.
inline Vec Polynomial(const Vec& x, std::initializer_list<float> coefficients) {
  Vec sum;
  for (const float coefficient : coefficients) {
    const Vec term = x.block->Constant(coefficient);
    sum = sum.size == 0 ? term : Fma(sum, x, term);
  }
  return sum;
}

inline Vec Abs(const Vec& x) { return x & x.block->Bits(~kSignBit); }

// x = mantissa * 2^exponent, with the mantissa within a factor of sqrt(2) from 1.
struct LogParts {
  explicit LogParts(const Vec& positive);

  Vec mantissa, exponent;
};

Vec Exp(const Vec& x);
Vec Log(const Vec& x);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_IR_ARITHMETIC_H_
