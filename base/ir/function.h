// What a term of a fused expression computes. Every term is a float32, booleans being 0 and 1.

#ifndef QUERN_BASE_IR_FUNCTION_H_
#define QUERN_BASE_IR_FUNCTION_H_

#include <cstdint>

namespace quern {

enum class Function : uint8_t {
  // Of no term.
  kResult,   // What the group's anchor computed.
  kOperand,  // Converted from its type.
  kLiteral,
  // Of one.
  kAbs,
  kAcos,
  kAcosh,
  kAsin,
  kAsinh,
  kAtan,
  kAtanh,
  kCeil,
  kCos,
  kCosh,
  kErf,
  kExp,
  kExpm1,
  kFloor,
  kIsNan,
  kLog,
  kLog1p,
  kNeg,
  kNonZero,
  kNot,
  kReciprocal,
  kRelu,
  kRound,
  kSigmoid,
  kSign,
  kSin,
  kSinh,
  kSqrt,
  kTanh,
  // Of two.
  kAdd,
  kAnd,
  kDiv,
  kEqual,
  kLess,
  kLessOrEqual,
  kMax,
  kMin,
  kMul,
  kOr,
  kPow,
  kPRelu,
  kQuantizeInt8,  // QUERN_OP_QUANTIZE, to each type.
  kQuantizeUint8,
  kSub,
  // Of three.
  kWhere,
};

}  // namespace quern

#endif  // QUERN_BASE_IR_FUNCTION_H_
