// Binarization, four vectors at a time: their comparisons are joined while still in vector or mask
// registers, because the move to a general register is the slowest step.

#include <algorithm>
#include <bit>
#include <cstddef>

#include "plugins/cpu_jit/jit/x86/assembler.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {
namespace {

using namespace Xbyak::util;  // NOLINT(google-build-using-namespace): the registers' names.
using Arguments = BinarizeSpec::Arguments;

constexpr Reg64 kInput = rsi, kThresholds = r8, kFlips = r9, kOutput = r10;
constexpr Reg64 kBits = rdx, kRowsLeft = rbx, kPrefetch = r11;
constexpr int kVectors = 4;
constexpr int kRowsAtOnce = 4;
constexpr int kPrefetchBytes = 2048;

// Vector registers, after those of the comparisons.
constexpr int kFirstThreshold = kVectors, kSpare = 2 * kVectors, kOrder = kSpare + 1;

Xbyak::Opmask MaskFor(int vector) { return Xbyak::Opmask(2 + vector); }

// Compares a vector's first `count` lanes. The others meet thresholds of NaN, and so give 0.
void Compare(X86Assembler& a, int vector, const RegExp& input, int count, Predicate predicate) {
  const Xmm result = a.V(vector);
  const Xmm threshold = a.V(kFirstThreshold + vector);
  const auto compare = [&](const Xbyak::Operand& x) {
    if (a.width() == Width::k512) return a.vcmpps(MaskFor(vector), threshold, x, predicate);
    if (a.has_vex()) return a.vcmpps(result, threshold, x, predicate);
    a.movaps(result, threshold);
    a.cmpps(result, x, predicate);
  };
  if (count == a.lanes() && a.has_vex()) return compare(a.ptr[input]);
  if (count > 0) a.Load(a.V(kSpare), input, count);
  compare(a.V(kSpare));
}

void JoinIntoBits(X86Assembler& a) {
  switch (a.width()) {
    case Width::k512:
      a.kunpckwd(MaskFor(0), MaskFor(1), MaskFor(0));
      a.kunpckwd(MaskFor(2), MaskFor(3), MaskFor(2));
      a.kunpckdq(MaskFor(0), MaskFor(2), MaskFor(0));
      return a.kmovq(kBits, MaskFor(0));
    case Width::k256:
      a.vpackssdw(ymm0, ymm0, ymm1);
      a.vpackssdw(ymm2, ymm2, ymm3);
      a.vpacksswb(ymm0, ymm0, ymm2);
      a.vpermd(ymm0, Xbyak::Ymm(kOrder), ymm0);  // Packing keeps to each half of a register.
      return a.vpmovmskb(kBits.cvt32(), ymm0);
    case Width::k128:
      a.packssdw(xmm0, xmm1);
      a.packssdw(xmm2, xmm3);
      a.packsswb(xmm0, xmm2);
      return a.pmovmskb(kBits.cvt32(), xmm0);
  }
}

void StoreBits(X86Assembler& a, const RegExp& output, unsigned bytes) {
  for (unsigned done = 0; done < bytes;) {
    const unsigned piece = std::bit_floor(bytes - done);
    a.mov(a.ptr[output + done], kBits.changeBit(static_cast<int>(8 * piece)));
    done += piece;
    if (done < bytes) a.shr(kBits, static_cast<int>(8 * piece));
  }
}

// The rows go side by side, and share the loads of thresholds. Memory is fastest read in order, so
// the prefetches go their own way.
void BinarizeRows(X86Assembler& a, const BinarizeSpec& spec, int rows) {
  a.lea(kPrefetch, a.ptr[kInput + 4 * rows * spec.input_stride + kPrefetchBytes]);
  a.mov(kThresholds, At(a.Argument(offsetof(Arguments, thresholds))));
  a.mov(kFlips, At(a.Argument(offsetof(Arguments, flips))));
  a.InChunks(rcx, spec.channels, kVectors * a.lanes(), [&](int count) {
    for (int v = 0; v < kVectors; ++v) {
      a.Move(a.V(kFirstThreshold + v), a.ptr[kThresholds + v * a.vector_bytes()]);
    }
    a.mov(rax, a.qword[kFlips]);
    for (int row = 0; row < rows; ++row) {
      const RegExp input = kInput + 4 * row * spec.input_stride;
      for (int line = RoundUp(4 * count * row, 64); line < 4 * count * (row + 1); line += 64) {
        a.prefetcht0(a.ptr[kPrefetch + line]);
      }
      for (int v = 0; v < kVectors; ++v) {
        Compare(a, v, input + v * a.vector_bytes(), std::clamp(count - v * a.lanes(), 0, a.lanes()),
                spec.inclusive != 0 ? kLessOrEqual : kLess);
      }
      JoinIntoBits(a);
      a.xor_(kBits, rax);
      StoreBits(a, kOutput + row * spec.output_bytes, DivideUp(count, 8));
    }
    a.add(kPrefetch, 4 * count * rows);
    a.add(kInput, 4 * count);
    a.add(kThresholds, 4 * count);
    a.add(kFlips, count / 8);
    a.add(kOutput, DivideUp(count, 8));
  });
  a.Advance(kInput, 4 * (rows * spec.input_stride - spec.channels));
  a.Advance(kOutput, rows * spec.output_bytes - DivideUp(spec.channels, 8));
}

}  // namespace

void Generate(Assembler& assembler, const BinarizeSpec& spec, const EpilogueSpec& /*unused*/) {
  X86Assembler& a = X86Assembler::Of(assembler);
  if (a.width() == Width::k256) a.Move(a.V(kOrder), a.Constant({0, 4, 1, 5, 2, 6, 3, 7}));
  a.mov(kInput, At(a.Argument(offsetof(Arguments, input))));
  a.mov(kOutput, At(a.Argument(offsetof(Arguments, output))));
  a.mov(kRowsLeft, At(a.Argument(offsetof(Arguments, rows))));
  for (const int rows : {kRowsAtOnce, 1}) {
    Xbyak::Label again, done;
    a.Join(again);
    a.cmp(kRowsLeft, rows);
    a.jb(done, X86Assembler::T_NEAR);
    BinarizeRows(a, spec, rows);
    a.sub(kRowsLeft, rows);
    a.jmp(again, X86Assembler::T_NEAR);
    a.Join(done);
  }
}

}  // namespace quern::cpu_jit
