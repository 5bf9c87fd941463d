// Finds the part of an expression that is a function of one byte, and computes its table.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_BYTE_TABLE_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_BYTE_TABLE_H_

#include <optional>

#include "plugins/cpu_jit/microkernels/microkernels.h"
#include "plugins/cpu_jit/steps/planner.h"

namespace quern::cpu_jit {

// Nothing if there is no such part, or if it takes less time than looking it up would.
std::optional<EpilogueSpec::ByteTable> Tabulate(Planner& planner, const Expression& expression);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_BYTE_TABLE_H_
