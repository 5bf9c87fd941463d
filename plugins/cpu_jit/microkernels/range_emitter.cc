#include "plugins/cpu_jit/microkernels/range_emitter.h"

#include <cstddef>

#include "plugins/cpu_jit/jit/ir/functions.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {
namespace {

Vec Higher(const Vec& x, const Vec& y) { return x.block->Apply(Opcode::kMaxInt, x, y); }
Vec Lower(const Vec& x, const Vec& y) { return x.block->Apply(Opcode::kMaxUnsigned, x, y); }

}  // namespace

RangeEmitter::RangeEmitter(Assembler& a)
    : high_(a.Reserve(a.vector_bytes())), low_(a.Reserve(a.vector_bytes())) {
  Block::Emit(a, [&](Block& b) {
    b.Store(high_, b.Bits(Range().high));
    b.Store(low_, b.Bits(Range().low));
  });
  a.BeforeReturn([&a, high = high_, low = low_] {
    Block::Emit(a, [&](Block& b) {
      b.Store(high, AcrossLanes(b.Load(high), Higher));
      b.Store(low, AcrossLanes(b.Load(low), Lower));
    });
    const Gpr range = G(1);
    a.Assign(range, a.Argument(offsetof(EpiloguePointers, range)));
    a.RaiseAtomically(range + offsetof(Range, high), high, /*is_signed=*/true);
    a.RaiseAtomically(range + offsetof(Range, low), low, /*is_signed=*/false);
  });
}

void RangeEmitter::Widen(Block& block, const Vec& values) const {
  Vec high = values[0], low = values[0];
  for (int i = 1; i < values.size; ++i) {
    high = Higher(high, values[i]);
    low = Lower(low, values[i]);
  }
  block.Store(high_, Higher(high, block.Load(high_)));
  block.Store(low_, Lower(low, block.Load(low_)));
}

}  // namespace quern::cpu_jit
