// Emits the end of every kernel: the fused expression, and the stores.

#ifndef QUERN_PLUGINS_CPU_JIT_MICROKERNELS_EPILOGUE_EMITTER_H_
#define QUERN_PLUGINS_CPU_JIT_MICROKERNELS_EPILOGUE_EMITTER_H_

#include <cstdint>
#include <map>
#include <span>
#include <tuple>

#include "plugins/cpu_jit/jit/ir/block.h"
#include "plugins/cpu_jit/jit/x86/assembler.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {

// A vector of results, and its place relative to the epilogue's pointers.
struct OutputVector {
  Vec value;
  int64_t row, column;
  int count;
};

// The EpiloguePointers are the first of the kernel's arguments. All of this may change rax and r8
// to r14.
class EpilogueEmitter {
 public:
  EpilogueEmitter(Assembler& assembler, const EpilogueSpec& spec) : a_(assembler), spec_(spec) {}

  void Write(Block& block, std::span<const OutputVector> outputs);

  // Comes between any two blocks that write.
  void Advance(int64_t rows, int64_t columns);

  // Prefetches the next results' cache lines, and their operands'. Changes rax
  // alone.
  void Prefetch(int64_t rows, int64_t columns);

 private:
  void LoadPointers();
  Vec LoadOperand(Block& block, int operand, const OutputVector& output);

  Assembler& a_;
  const EpilogueSpec& spec_;
  bool has_pointers_ = false;
  std::map<std::tuple<int, int64_t, int>, Vec> loaded_;  // So that rows share a bias.
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_MICROKERNELS_EPILOGUE_EMITTER_H_
