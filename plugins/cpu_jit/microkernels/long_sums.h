// Sums of any length in float32.
//
// A serial sum drifts, because each term is rounded to the precision of the total so far. Here a
// kernel adds a few terms to a partial sum in a register, and then carries that into a total on the
// stack. What the total cannot hold stays behind as the start of the next partial sum, as in
// Kahan's summation, so the error is that of one partial sum however many there are.

#ifndef QUERN_PLUGINS_CPU_JIT_MICROKERNELS_LONG_SUMS_H_
#define QUERN_PLUGINS_CPU_JIT_MICROKERNELS_LONG_SUMS_H_

#include "plugins/cpu_jit/jit/assembler.h"
#include "plugins/cpu_jit/jit/ir/block.h"

namespace quern::cpu_jit {

class LongSums {
 public:
  LongSums(Assembler& assembler, int count);

  // Emits the clearing of the totals.
  void Clear() const;

  // Adds a partial sum to total number `index`, and returns the rounding error.
  Vec Carry(int index, const Vec& partial) const;

  // The whole sum, given its last partial sum.
  Vec Finish(int index, const Vec& partial) const;

 private:
  Address Total(int index) const { return totals_ + index * a_.vector_bytes(); }

  Assembler& a_;
  int count_;
  Address totals_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_MICROKERNELS_LONG_SUMS_H_
