// Tells people which axes of a routine's inputs one stage can serve many extents of.

#ifndef QUERN_RUNTIME_COMPILER_FREE_AXES_H_
#define QUERN_RUNTIME_COMPILER_FREE_AXES_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/compiler/compiler.h"

namespace quern {

struct AxisReport {
  size_t input;
  int axis;
  std::string_view name;  // Axes that share one are taken to be equal. It may be empty.
  std::optional<std::string> fixed_by = {};  // As in quern_axis.
};

// Compiles a stage, which it then drops, in which each of these axes begins as a variable.
Status ExplainAxes(const Compiler& compiler, const std::shared_ptr<const Device>& device,
                   const Routine& routine, std::span<const Argument> inputs,
                   std::span<AxisReport> axes);

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_FREE_AXES_H_
