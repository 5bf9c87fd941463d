// The matrix product of floats, and of bfloat16.

#include "plugins/cpu_jit/microkernels/x86/tile.h"

namespace quern::cpu_jit {
namespace {

void MultiplyAdd(const X86Tile& tile, int row, const Address& value_of_a) {
  X86Assembler& a = tile.x86;
  if (a.width() == Width::k512 && tile.vectors == 1) {
    return a.vfmadd231ps(tile.Sum(row, 0), tile.B(0), BroadcastAt(value_of_a));
  }
  a.Broadcast(tile.Spare(0), value_of_a);
  for (int v = 0; v < tile.vectors; ++v) {
    if (a.has_vex()) {
      a.vfmadd231ps(tile.Sum(row, v), tile.B(v), tile.Spare(0));
    } else {
      a.movaps(tile.Spare(1), tile.Spare(0));
      a.mulps(tile.Spare(1), tile.B(v));
      a.addps(tile.Sum(row, v), tile.Spare(1));
    }
  }
}

void MultiplyAddPairs(const X86Tile& tile, int row, const Address& pair_of_a) {
  X86Assembler& a = tile.x86;
  if (tile.vectors == 1) return a.vdpbf16ps(tile.Sum(row, 0), tile.B(0), BroadcastAt(pair_of_a));
  a.Broadcast(tile.Spare(0), pair_of_a);
  for (int v = 0; v < tile.vectors; ++v) a.vdpbf16ps(tile.Sum(row, v), tile.B(v), tile.Spare(0));
}

}  // namespace

void GenerateFloatGemm(X86Tile& tile, const GemmSpec& spec) {
  if (spec.has_tail != 0) tile.TakeTail();
  const auto multiply_add = spec.arithmetic == GemmSpec::kFloats ? MultiplyAdd : MultiplyAddPairs;
  const auto multiply = [&](int k) {
    tile.PrefetchB(spec, k);
    for (int row = 0; row < tile.rows; ++row) multiply_add(tile, row, Tile::RowOfA(row) + 4 * k);
  };

  tile.ForEachTile([&] {
    if (spec.prefetch_output != 0) tile.epilogue.Prefetch(spec.rows, tile.columns);
    tile.ForEachSum([&](int row, int v) { tile.x86.Zero(tile.Sum(row, v)); });
    tile.ForEachTap(spec.taps,
                    [&] { tile.ForEachK(spec.depth, 4, multiply, spec.b_in_place != 0); });
    tile.WriteSums(spec.accumulate != 0);
  });
}

}  // namespace quern::cpu_jit
