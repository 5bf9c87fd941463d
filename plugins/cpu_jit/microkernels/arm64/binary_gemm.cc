// The look-ups of a matrix product of bits. One `tbl` and one addition do four products in every
// byte.

#include "plugins/cpu_jit/microkernels/arm64/tile.h"

namespace quern::cpu_jit {

// After the sums and a row of B, the tile has two registers.
void Generate(Assembler& assembler, const BinaryGemmSpec& spec, const EpilogueSpec& epilogue) {
  Arm64Tile tile(assembler, spec.rows, spec.columns, epilogue, /*columns_in_lane=*/4);
  Arm64Assembler& a = tile.arm;
  const a64::VecV table = tile.B(tile.vectors), products = tile.B(tile.vectors + 1).b16();
  const auto look_up = [&] {
    a.LoadAndAdvance(tile.IndexOfB(0), tile.vectors, Tile::kB);
    tile.ForEachSum([&](int row, int v) {
      if (v == 0) {
        a.ldrh(X(kScratch).w(), a.At(Tile::RowOfA(row), 2));
        a.ldr(table, a.At(Tile::kPrefetch + kScratch, a.vector_bytes()));
      }
      a.tbl(products, table.b16(), tile.B(v).b16());
      a.add(tile.Sum(row, v).b16(), tile.Sum(row, v).b16(), products);
    });
    a.Advance(Tile::kColumnOfA, 2);
  };
  GenerateBinaryGemm(tile, spec, [&](int count) { a.Repeat(Tile::kCounter, count, look_up); });
}

}  // namespace quern::cpu_jit
