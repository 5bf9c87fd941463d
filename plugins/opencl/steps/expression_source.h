#ifndef QUERN_PLUGINS_OPENCL_STEPS_EXPRESSION_SOURCE_H_
#define QUERN_PLUGINS_OPENCL_STEPS_EXPRESSION_SOURCE_H_

#include <span>
#include <string>
#include <string_view>

#include "plugins/common/expression.h"
#include "plugins/opencl/driver/capabilities.h"

namespace quern::opencl {

// The body of an OpenCL C function of `result`, `row` and `column` that returns the last term as a
// Vector. It reads operand 2 by calling `operand_prefix`2(row, column). If the value is to be
// `rounded` to 16 bits, cheaper formulas may put it off by 1e-6.
std::string ExpressionSource(std::span<const Term> terms, std::string_view operand_prefix,
                             const Capabilities& device, bool rounded);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_EXPRESSION_SOURCE_H_
