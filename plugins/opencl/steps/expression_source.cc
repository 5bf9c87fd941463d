#include "plugins/opencl/steps/expression_source.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

namespace quern::opencl {
namespace {

// A float literal with exactly this value, in any locale.
std::string FloatSource(float value) {
  return absl::StrCat("as_float(0x", absl::Hex(std::bit_cast<uint32_t>(value)), "u)");
}

// Whether its result never jumps, nor becomes NaN, for the last bit of an argument.
bool IsSmooth(const Term& term) {
  using enum Function;
  constexpr Function kSmooth[] = {kAbs, kAdd, kDiv,   kErf,  kExp,     kMax, kMin,
                                  kMul, kNeg, kPRelu, kRelu, kSigmoid, kSub, kTanh};
  return Arity(term.function) == 0 || std::ranges::count(kSmooth, term.function) > 0;
}

// In terms of the arguments $0, $1 and $2.
const char* Formula(Function function, const Capabilities& device, bool approximate) {
  // clang-format off
  switch (function) {
    case Function::kAbs:         return "fabs($0)";
    case Function::kAcos:        return "acos($0)";
    case Function::kAcosh:       return "acosh($0)";
    case Function::kAsin:        return "asin($0)";
    case Function::kAsinh:       return "asinh($0)";
    case Function::kAtan:        return "atan($0)";
    case Function::kAtanh:       return "atanh($0)";
    case Function::kCeil:        return "ceil($0)";
    case Function::kCos:         return "cos($0)";
    case Function::kCosh:        return "cosh($0)";
    case Function::kErf:         return approximate ? "approximate_erf($0)" : "erf($0)";
    case Function::kExp:         return "exp($0)";
    case Function::kExpm1:       return "expm1($0)";
    case Function::kFloor:       return "floor($0)";
    case Function::kIsNan:       return "TRUTH(isnan($0))";
    case Function::kLog:         return "log($0)";
    case Function::kLog1p:       return "log1p($0)";
    case Function::kNeg:         return "-$0";
    case Function::kNonZero:     return "TRUTH($0 != 0.0f)";
    case Function::kNot:         return "TRUTH($0 == 0.0f)";
    case Function::kReciprocal:  return "1.0f / $0";
    case Function::kRelu:        return "maximum($0, (Vector)(0.0f))";
    case Function::kRound:       return "rint($0)";
    case Function::kSigmoid:     return "sigmoid($0)";
    case Function::kSign:        return "isnan($0) ? $0 : sign($0)";
    case Function::kSin:         return "sin($0)";
    case Function::kSinh:        return "sinh($0)";
    case Function::kSqrt:        return "rounded_sqrt($0)";
    case Function::kTanh:        return device.exact_math ? "tanh($0)" : "guarded_tanh($0)";
    case Function::kAdd:         return "$0 + $1";
    case Function::kAnd:         return "TRUTH(($0 != 0.0f) & ($1 != 0.0f))";
    case Function::kDiv:         return approximate ? "$0 / $1" : "rounded_quotient($0, $1)";
    case Function::kEqual:       return "TRUTH($0 == $1)";
    case Function::kLess:        return "TRUTH($0 < $1)";
    case Function::kLessOrEqual: return "TRUTH($0 <= $1)";
    case Function::kMax:         return "maximum($0, $1)";
    case Function::kMin:         return "minimum($0, $1)";
    case Function::kMul:         return "$0 * $1";
    case Function::kOr:          return "TRUTH(($0 != 0.0f) | ($1 != 0.0f))";
    case Function::kPow:         return device.exact_math ? "pow($0, $1)" : "guarded_pow($0, $1)";
    case Function::kPRelu:       return "$0 < 0.0f ? $0 * $1 : $0";
    case Function::kQuantizeInt8:  return "saturate_to_byte(round_small($0) + $1, -128)";
    case Function::kQuantizeUint8: return "saturate_to_byte(round_small($0) + $1, 0)";
    case Function::kSub:         return "$0 - $1";
    // clspv turns ?: between two loads into a load from either buffer, and crashes on that.
    // Oclgrind gets the mask wrong if != makes it of a broadcast scalar.
    case Function::kWhere:       return device.exact_math ? "select($2, $1, isnotequal($0, (Vector)(0.0f)))"
                                                          : "guarded_where($0, $1, $2)";
    case Function::kResult:
    case Function::kOperand:
    case Function::kLiteral:     break;
  }
  // clang-format on
  return "result";
}

}  // namespace

std::string ExpressionSource(std::span<const Term> terms, std::span<const std::string> leaves,
                             const Capabilities& device, Storing storing) {
  const bool approximate = storing == Storing::kNarrows && std::ranges::all_of(terms, IsSmooth);
  std::string source;
  for (size_t i = 0; i < terms.size(); ++i) {
    const Term& term = terms[i];
    const auto argument = [&](int place) { return absl::StrCat("t", term.arguments[place]); };
    const char* formula = Formula(term.function, device, approximate);
    if (storing == Storing::kQuantizes && i + 1 == terms.size()) {
      const Term& zero = terms[term.arguments[1]];
      const bool adds = zero.function != Function::kLiteral || zero.literal != 0;
      formula = adds ? "round_small($0) + $1" : "$0";
    }
    std::string value = leaves[i];
    if (value.empty()) {
      value = term.function == Function::kLiteral
                  ? FloatSource(term.literal)
                  : absl::Substitute(formula, argument(0), argument(1), argument(2));
    }
    absl::StrAppend(&source, "  const Vector t", i, " = ", value, ";\n");
  }
  return absl::StrCat(source, "  return t", terms.size() - 1, ";\n");
}

}  // namespace quern::opencl
