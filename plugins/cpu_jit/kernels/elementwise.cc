// The kernels that go through a matrix once: an expression on its own, and binarization.

#include <algorithm>
#include <cstddef>
#include <vector>

#include "plugins/cpu_jit/kernels/kernels.h"
#include "plugins/cpu_jit/kernels/sink_emitter.h"

namespace quern::cpu_jit {
namespace {

using namespace Xbyak::util;  // NOLINT(google-build-using-namespace): the registers' names.

// Leaves in `bits` one bit for each lane in which the threshold is below x.
void CompareToBits(Assembler& a, const Xbyak::Reg32& bits, const Xmm& threshold, const Xmm& x,
                   Predicate predicate) {
  if (a.isa() == Isa::kAvx512) {
    a.vcmpps(k2, threshold, x, predicate);
    a.kmovw(bits, k2);
  } else if (a.has_vex()) {
    a.vcmpps(threshold, threshold, x, predicate);
    a.vmovmskps(bits, threshold);
  } else {
    a.cmpps(threshold, x, predicate);
    a.movmskps(bits, threshold);
  }
}

}  // namespace

void Generate(Assembler& a, const ElementwiseSpec& spec, const SinkSpec& sink_spec) {
  SinkEmitter sink(a, sink_spec);
  a.CountDown(a.Argument(offsetof(ElementwiseSpec::Arguments, rows)), [&] {
    a.InGroups(rcx, spec.columns, 8 * a.lanes(), [&](int count) {
      Block::Emit(a, [&](Block& b) {
        std::vector<Cell> cells;
        for (int column = 0; column < count; column += a.lanes()) {
          cells.push_back({b.Constant(0), 0, column, std::min(a.lanes(), count - column)});
        }
        sink.Write(b, cells);
      });
      sink.Advance(0, count);
    });
    sink.Advance(1, -spec.columns);
  });
}

void Generate(Assembler& a, const BinarizeSpec& spec, const SinkSpec& /*unused*/) {
  using Arguments = BinarizeSpec::Arguments;
  constexpr Reg64 kInput = rsi, kThresholds = r8, kFlips = r9, kOutput = r10;
  constexpr int kPrefetchBytes = 4096;

  // Up to 16 channels, from `first` on.
  const auto word = [&](int first, int count) {
    a.prefetcht0(ptr[kInput + 4 * first + kPrefetchBytes]);
    a.movzx(eax, a.word[kFlips + first / 8]);
    for (int lane = 0; lane < count; lane += a.lanes()) {
      a.Load(a.V(0), kThresholds + 4 * (first + lane), a.lanes());
      a.Load(a.V(1), kInput + 4 * (first + lane), std::min(a.lanes(), count - lane));
      CompareToBits(a, edx, a.V(0), a.V(1), spec.inclusive != 0 ? kLessOrEqual : kLess);
      if (lane != 0) a.shl(edx, lane);
      a.xor_(eax, edx);
    }
    count > 8 ? a.mov(ptr[kOutput + first / 8], ax) : a.mov(ptr[kOutput + first / 8], al);
  };

  a.mov(kInput, a.Argument(offsetof(Arguments, input)));
  a.mov(kOutput, a.Argument(offsetof(Arguments, output)));
  a.mov(rbx, a.Argument(offsetof(Arguments, rows)));
  a.CountDown(rbx, [&] {
    a.mov(kThresholds, a.Argument(offsetof(Arguments, thresholds)));
    a.mov(kFlips, a.Argument(offsetof(Arguments, flips)));
    a.InGroups(rcx, spec.channels, 64, [&](int count) {
      for (int first = 0; first < count; first += 16) word(first, std::min(16, count - first));
      a.add(kInput, 4 * count);
      a.add(kThresholds, 4 * count);
      a.add(kFlips, count / 8);
      a.add(kOutput, DivideUp(count, 8));
    });
    a.Advance(kInput, 4 * (spec.input_stride - spec.channels));
    a.Advance(kOutput, spec.output_bytes - DivideUp(spec.channels, 8));
  });
}

}  // namespace quern::cpu_jit
