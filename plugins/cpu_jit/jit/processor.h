// What machine.cc asks of an architecture. Each back end has a processor.cc.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_PROCESSOR_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_PROCESSOR_H_

#include "base/error.h"
#include "plugins/cpu_jit/jit/machine.h"

namespace quern::cpu_jit {

// All that the processor has.
StatusOr<Isa> ProcessorIsa();

// The machine, with as much of `isa` as the system grants, and its caches as the system reports
// them.
Machine PrepareProcessor(Isa isa);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_PROCESSOR_H_
