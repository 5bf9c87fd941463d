// Gives a block's values registers, and has its instructions encoded.
//
// A block has no branches, so one pass in the instructions' order serves. A value comes into a
// register when it is needed there. When none is free, the value whose next use is furthest away
// gives up its own (Belady's rule), and is spilled unless it is in memory already. Instructions
// whose results are not used are dropped.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_IR_REGISTER_ALLOCATOR_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_IR_REGISTER_ALLOCATOR_H_

#include <vector>

#include "plugins/cpu_jit/jit/ir/encoder.h"
#include "plugins/cpu_jit/jit/ir/instruction.h"

namespace quern::cpu_jit {

// Registers below `first_free` are left alone, unless a value starts in one or is kept in one.
void AllocateRegisters(Encoder& encoder, std::vector<Value> values,
                       const std::vector<Instruction>& instructions, int first_free);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_IR_REGISTER_ALLOCATOR_H_
