#include "plugins/cpu_jit/microkernels/long_sums.h"

namespace quern::cpu_jit {

LongSums::LongSums(Assembler& assembler, int count)
    : a_(assembler), count_(count), totals_(assembler.Reserve(count * assembler.vector_bytes())) {}

void LongSums::Clear() const {
  const auto clear = [&](Block& b) {
    for (int index = 0; index < count_; ++index) b.Store(Total(index), b.Constant(0));
  };
  Block::Emit(a_, clear, a_.registers() - 1);
}

Vec LongSums::Carry(int index, const Vec& partial) const {
  Block& b = *partial.block;
  const Vec before = b.Load(Total(index));
  const Vec after = before + partial;
  const Vec error = partial - (after - before);
  b.Store(Total(index), after);
  // An infinite total has no finite error, and must not become NaN by it.
  const Vec zero_if_finite = error * 0.F;
  return error & b.Apply(Opcode::kCompare, zero_if_finite, zero_if_finite, kEqual);
}

Vec LongSums::Finish(int index, const Vec& partial) const {
  return partial + partial.block->Load(Total(index));
}

}  // namespace quern::cpu_jit
