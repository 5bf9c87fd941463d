// The elementwise functions, as vector code. The transcendental ones are within 4e-7 of the true
// value, relatively; the sigmoid is within 1e-6, but for one rounding of its argument; sine and
// cosine are within 1e-6 absolutely. Results below 1e-36 may be 0, unless denormals are asked for.
// rare_functions.h has the bounds of its own.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_IR_FUNCTIONS_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_IR_FUNCTIONS_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "plugins/common/expression.h"
#include "plugins/cpu_jit/jit/ir/block.h"

namespace quern::cpu_jit {

// With denormals, if the thread keeps them.
Vec ExpOfNonPositive(const Vec& x);

// Both keep NaN.
Vec Maximum(const Vec& a, const Vec& b);
Vec Minimum(const Vec& a, const Vec& b);

// Gives every lane the combination of all lanes.
Vec AcrossLanes(Vec x, Vec (*combine)(const Vec&, const Vec&));

// `denormals` costs Exp and Sigmoid a few more instructions, and doubles the error of Exp. Where
// the expression quantises, a product is not rounded before it is added.
Vec Evaluate(Block& block, const Expression& expression, const Vec& result,
             absl::FunctionRef<Vec(int operand)> load, bool denormals = false);

// The value of each of its terms. Those that nothing uses cost nothing.
std::vector<Vec> EvaluateTerms(Block& block, const Expression& expression, const Vec& result,
                               absl::FunctionRef<Vec(int operand)> load, bool denormals);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_IR_FUNCTIONS_H_
