// Powers, and the hyperbolic and inverse functions, as vector code.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_IR_RARE_FUNCTIONS_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_IR_RARE_FUNCTIONS_H_

#include "base/ir/function.h"
#include "plugins/cpu_jit/jit/ir/block.h"

namespace quern::cpu_jit {

// Within 4e-7 of the true value, relatively, and with the special cases of C's pow. A whole power
// of a whole number is exact where a float can hold it.
Vec Pow(const Vec& x, const Vec& y);

// Acos, Acosh, Asin, Asinh, Atan, Atanh, Cosh, Expm1, Log1p or Sinh, within 1e-6 relatively.
Vec RareFunction(Function function, const Vec& x);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_IR_RARE_FUNCTIONS_H_
