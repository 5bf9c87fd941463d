// Emits the widening of a Range. A kernel keeps each lane's ends on its stack, and goes to the
// range that threads share just once, before it returns.

#ifndef QUERN_PLUGINS_CPU_JIT_MICROKERNELS_RANGE_EMITTER_H_
#define QUERN_PLUGINS_CPU_JIT_MICROKERNELS_RANGE_EMITTER_H_

#include "plugins/cpu_jit/jit/assembler.h"
#include "plugins/cpu_jit/jit/ir/block.h"

namespace quern::cpu_jit {

class RangeEmitter {
 public:
  // Comes before the kernel's loops, and may change any vector register.
  explicit RangeEmitter(Assembler& a);

  // Takes in every lane of a bundle.
  void Widen(Block& block, const Vec& values) const;

 private:
  Address high_, low_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_MICROKERNELS_RANGE_EMITTER_H_
