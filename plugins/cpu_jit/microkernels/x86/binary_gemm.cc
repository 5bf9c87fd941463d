// The look-ups of a matrix product of bits.

#include "plugins/cpu_jit/microkernels/x86/tile.h"

namespace quern::cpu_jit {
namespace {

// One shuffle and one addition do four products in every byte.
void LookUpAndAdd(const X86Tile& tile, int row, const Address& table_offset) {
  X86Assembler& a = tile.x86;
  const Xmm table = tile.Spare(0);
  const Xmm products = tile.Spare(1);
  a.movzx(a.eax, At(table_offset, 16));
  const Xbyak::Address entries = At(Tile::kPrefetch + kScratch);
  if (a.width() == Width::k512) a.vbroadcasti32x4(Xbyak::Zmm(table.getIdx()), entries);
  if (a.width() == Width::k256) a.vbroadcasti128(Xbyak::Ymm(table.getIdx()), entries);
  for (int v = 0; v < tile.vectors; ++v) {
    if (a.has_vex()) {
      a.vpshufb(products, table, tile.B(v));
      a.vpaddb(tile.Sum(row, v), tile.Sum(row, v), products);
    } else {
      a.movdqa(products, entries);
      a.pshufb(products, tile.B(v));
      a.paddb(tile.Sum(row, v), products);
    }
  }
}

}  // namespace

void Generate(Assembler& a, const BinaryGemmSpec& spec, const EpilogueSpec& epilogue) {
  X86Tile tile(a, spec.rows, spec.columns, epilogue, /*columns_in_lane=*/4);
  GenerateBinaryGemm(tile, spec, [&](int count) {
    tile.ForEachK(count, 2, [&](int k) {
      for (int row = 0; row < tile.rows; ++row) LookUpAndAdd(tile, row, Tile::RowOfA(row) + 2 * k);
    });
  });
}

}  // namespace quern::cpu_jit
