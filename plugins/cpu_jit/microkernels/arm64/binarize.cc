// Binarization, sixteen channels at a time. Their comparisons are narrowed to a byte each, of which
// each keeps its own bit, so that adding eight neighbours packs them.

#include <algorithm>
#include <cstddef>

#include "plugins/cpu_jit/jit/arm64/assembler.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {
namespace {

using Arguments = BinarizeSpec::Arguments;
using a64::v;

constexpr Gpr kChunksLeft = G(0), kRowsLeft = G(1);
constexpr Gpr kInput = G(2), kThresholds = G(3), kFlips = G(4), kOutput = G(5);
constexpr int kVectors = 4;

// Vector registers, after those of the comparisons.
constexpr int kFirstThreshold = kVectors, kBitOfEachByte = 2 * kVectors,
              kSpare = kBitOfEachByte + 1;

// The lanes past `count` meet thresholds of NaN, and so give 0.
void Binarize(Arm64Assembler& a, const BinarizeSpec& spec, int count) {
  a.LoadAndAdvance(kFirstThreshold, kVectors, kThresholds);
  if (count == kVectors * a.lanes()) {
    a.LoadAndAdvance(0, kVectors, kInput);
  } else {
    for (int i = 0; i * a.lanes() < count; ++i) {
      a.Load(i, kInput + i * a.vector_bytes(), std::min(count - i * a.lanes(), a.lanes()));
    }
    a.Advance(kInput, 4 * count);
  }
  for (int i = 0; i < kVectors; ++i) {
    const a64::VecV x = v(i).s4(), threshold = v(kFirstThreshold + i).s4();
    spec.inclusive != 0 ? a.fcmge(x, x, threshold) : a.fcmgt(x, x, threshold);
  }

  const a64::VecV bytes = v(0).b16();
  a.uzp1(v(0).h8(), v(0).h8(), v(1).h8());
  a.uzp1(v(2).h8(), v(2).h8(), v(3).h8());
  a.uzp1(bytes, bytes, v(2).b16());
  a.and_(bytes, bytes, v(kBitOfEachByte).b16());
  for (int neighbours = 1; neighbours < 8; neighbours *= 2) a.addp(bytes, bytes, bytes);
  a.ldr(v(kSpare).h(), a64::ptr_post(X(kFlips), 2));
  a.eor(bytes, bytes, v(kSpare).b16());
  count > 8 ? a.str(v(0).h(), a64::ptr_post(X(kOutput), 2))
            : a.str(v(0).b(), a64::ptr_post(X(kOutput), 1));
}

}  // namespace

void Generate(Assembler& assembler, const BinarizeSpec& spec, const EpilogueSpec& /*unused*/) {
  Arm64Assembler& a = Arm64Assembler::Of(assembler);
  a.LoadConstant(kBitOfEachByte, {0x0804'0201, 0x8040'2010, 0x0804'0201, 0x8040'2010});
  a.Assign(kInput, a.Argument(offsetof(Arguments, input)));
  a.Assign(kOutput, a.Argument(offsetof(Arguments, output)));
  a.Assign(kRowsLeft, a.Argument(offsetof(Arguments, rows)));
  a.WhileAtLeast(kRowsLeft, 1, [&] {
    a.Assign(kThresholds, a.Argument(offsetof(Arguments, thresholds)));
    a.Assign(kFlips, a.Argument(offsetof(Arguments, flips)));
    a.InChunks(kChunksLeft, spec.channels, kVectors * a.lanes(),
               [&](int count) { Binarize(a, spec, count); });
    a.Advance(kInput, 4 * (spec.input_stride - spec.channels));
    a.Advance(kOutput, spec.output_bytes - DivideUp(spec.channels, 8));
  });
}

}  // namespace quern::cpu_jit
