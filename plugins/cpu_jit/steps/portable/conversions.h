// Conversions between elements and the three types that portable steps compute in: int32, int64 and
// float64. They are those of Cast: floats saturate at 64 bits, NaN gives 0, and integers wrap.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_CONVERSIONS_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_CONVERSIONS_H_

#include "base/ir/tensor.h"
#include "plugins/cpu_jit/jit/machine.h"
#include "plugins/cpu_jit/steps/conversion.h"

namespace quern::cpu_jit {

// Null if there is none. There is one from each of the three types to itself.
Converter ConverterOf(Type from, Type to, const Machine& machine);

inline bool Converts(Type from, Type to) { return ConverterOf(from, to, {}) != nullptr; }

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_CONVERSIONS_H_
