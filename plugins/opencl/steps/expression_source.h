#ifndef QUERN_PLUGINS_OPENCL_STEPS_EXPRESSION_SOURCE_H_
#define QUERN_PLUGINS_OPENCL_STEPS_EXPRESSION_SOURCE_H_

#include <span>
#include <string>

#include "plugins/common/expression.h"
#include "plugins/opencl/driver/capabilities.h"

namespace quern::opencl {

// What the store does to an expression's value.
enum class Storing {
  kKeeps,
  kNarrows,    // Rounds it to 16 bits, so cheaper formulas may put it off by 1e-6.
  kQuantizes,  // Rounds and saturates it, which the last term, a quantisation, can leave out.
};

// The body of an OpenCL C function of `result` that returns the last term as a Vector. `leaves` has
// the source of each term that is an operand or an argument, and is empty for the others.
std::string ExpressionSource(std::span<const Term> terms, std::span<const std::string> leaves,
                             const Capabilities& device, Storing storing);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_EXPRESSION_SOURCE_H_
