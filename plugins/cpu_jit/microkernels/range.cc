// The least and the greatest of many floats, in one pass.

#include <algorithm>
#include <cstddef>

#include "plugins/cpu_jit/jit/ir/block.h"
#include "plugins/cpu_jit/jit/ir/functions.h"
#include "plugins/cpu_jit/jit/x86/assembler.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {
namespace {

using namespace Xbyak::util;  // NOLINT(google-build-using-namespace): the registers' names.
using Arguments = RangeSpec::Arguments;

constexpr int kHigh = 0, kLow = 1;  // Registers.

Vec Higher(const Vec& x, const Vec& y) { return x.block->Apply(Opcode::kMaxInt, x, y); }
Vec Lower(const Vec& x, const Vec& y) { return x.block->Apply(Opcode::kMaxUnsigned, x, y); }

}  // namespace

void Generate(Assembler& a, const RangeSpec& /*spec*/, const EpilogueSpec& /*unused*/) {
  const RegExp high = rdi + offsetof(Arguments, range.high),
               low = rdi + offsetof(Arguments, range.low);
  a.Broadcast(a.V(kHigh), high);
  a.Broadcast(a.V(kLow), low);
  a.mov(rsi, a.Argument(offsetof(Arguments, input)));
  a.mov(rcx, a.Argument(offsetof(Arguments, count)));
  a.InVectors(rcx, 4 * a.lanes(), [&](int count) {
    Block::Emit(a, [&](Block& b) {
      Vec highest = b.Take(kHigh), lowest = b.Take(kLow);
      for (int i = 0; i < count; i += a.lanes()) {
        const Vec x = b.Load(rsi + 4 * i, std::min(a.lanes(), count - i));
        highest = Higher(highest, x);
        lowest = Lower(lowest, x);
      }
      b.Keep(kHigh, highest);
      b.Keep(kLow, lowest);
    });
    a.add(rsi, 4 * count);
  });
  Block::Emit(a, [&](Block& b) {
    b.Store(high, AcrossLanes(b.Take(kHigh), Higher), 1);
    b.Store(low, AcrossLanes(b.Take(kLow), Lower), 1);
  });
}

}  // namespace quern::cpu_jit
