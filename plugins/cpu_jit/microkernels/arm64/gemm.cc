// The matrix products of floats and of bytes, by lane.

#include <cstddef>

#include "plugins/cpu_jit/microkernels/arm64/tile.h"

namespace quern::cpu_jit {
namespace {

void GenerateFloatGemm(Arm64Tile& tile, const GemmSpec& spec) {
  const auto multiply = [&](int row, int v, int lane) {
    tile.arm.fmla(tile.Sum(row, v).s4(), tile.B(v, lane).s4(), tile.A(row).s(lane));
  };
  tile.ForEachTile([&] {
    if (spec.prefetch_output != 0) tile.epilogue.Prefetch(spec.rows, tile.columns);
    tile.ForEachSum([&](int row, int v) { tile.a.Clear(tile.SumIndex(row, v)); });
    tile.ForEachTapInRegisters(spec.taps,
                               [&] { tile.ForEachK(spec.depth, multiply, spec.b_in_place != 0); });
    tile.WriteSums(spec.accumulate != 0);
  });
}

void GenerateIntegerGemm(Arm64Tile& tile, const GemmSpec& spec) {
  const auto multiply = [&](int row, int v, int lane) {
    tile.MultiplyAddBytes(row, v, lane, spec.arithmetic == GemmSpec::kSmallBytes);
  };
  tile.ForEachTile([&] {
    for (int row = 0; row < tile.rows; ++row) {
      tile.a.Assign(Tile::kB, tile.a.Argument(offsetof(Tile::Arguments, column_terms)));
      tile.arm.LoadAndAdvance(tile.SumIndex(row, 0), tile.vectors, Tile::kB);
    }
    tile.ForEachTapInRegisters(spec.taps, [&] { tile.ForEachK(spec.depth, multiply); });
    tile.WriteIntegers(spec,
                       [&](Block& b, int row, int v) { return b.Take(tile.SumIndex(row, v)); });
  });
}

}  // namespace

int64_t TallestTile(Isa isa, GemmSpec::Arithmetic arithmetic, int64_t vectors) {
  if (GemmSpec::Grouping(isa, arithmetic) == 2) return TallestMatrixTile(vectors);
  return Arm64Tile::Tallest(vectors,
                            arithmetic == GemmSpec::kFloats ? 0 : Arm64Tile::SparesForBytes(isa));
}

void Generate(Assembler& a, const GemmSpec& spec, const EpilogueSpec& epilogue) {
  Arm64Tile tile(a, spec.rows, spec.columns, epilogue);
  if (spec.has_tail != 0) tile.TakeTail();
  if (GemmSpec::Grouping(a.isa(), spec.arithmetic) == 2) return GenerateMatrixGemm(tile, spec);
  (spec.arithmetic == GemmSpec::kFloats ? GenerateFloatGemm : GenerateIntegerGemm)(tile, spec);
}

}  // namespace quern::cpu_jit
