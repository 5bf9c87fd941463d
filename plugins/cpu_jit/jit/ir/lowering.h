// Turns a block's instructions into machine code.

#ifndef QUERN_PLUGINS_CPU_JIT_JIT_IR_LOWERING_H_
#define QUERN_PLUGINS_CPU_JIT_JIT_IR_LOWERING_H_

#include <vector>

#include "plugins/cpu_jit/jit/ir/block.h"
#include "plugins/cpu_jit/jit/x86/assembler.h"

namespace quern::cpu_jit {

void Lower(Assembler& assembler, std::vector<Block::Value> values,
           const std::vector<Block::Instruction>& instructions, int first_free);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_JIT_IR_LOWERING_H_
