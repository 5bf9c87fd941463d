// The matrix product of bits, by counting those that differ. `cnt` counts within bytes, and each
// two of those add into 16 bits, which no layer's depth outgrows.

#include <cstddef>

#include "plugins/cpu_jit/microkernels/arm64/tile.h"

namespace quern::cpu_jit {
namespace {

using Arguments = PopcountGemmSpec::Arguments;

constexpr int kSpares = 3;
static_assert(4 * kMaxBinaryDepth <= 0xFFFF);

void Count(const Arm64Tile& tile, int row, int vector, int lane) {
  Arm64Assembler& a = tile.arm;
  const a64::VecV x = tile.Spare(0), differences = tile.Spare(1 + vector % 2).b16();
  if (vector == 0) a.dup(x.s4(), tile.A(row).s(lane));
  a.eor(differences, x.b16(), tile.B(vector, lane).b16());
  a.cnt(differences, differences);
  a.uadalp(tile.Sum(row, vector).h8(), differences);
}

// Leaves the results in the sums' place.
void Finish(const Arm64Tile& tile) {
  Arm64Assembler& a = tile.arm;
  // All three are free outside of the sums' loop.
  const Gpr column_terms = Tile::kB, row_terms = Tile::kColumnOfA, terms = Tile::kCounter;
  a.Assign(column_terms, a.Argument(offsetof(Arguments, column_terms)));
  a.Assign(row_terms, a.Argument(offsetof(Arguments, row_terms)));
  a.Advance(a.Argument(offsetof(Arguments, row_terms)), 4 * tile.rows);
  tile.ForEachSum([&](int row, int v) {
    if (v == 0) {
      a.ldr(X(terms).w(), a.At(row_terms + 4 * row, 4));
      a.Add(terms, column_terms);
      a.LoadAndAdvance(tile.IndexOfB(0), tile.vectors, terms);
    }
    const a64::VecV sums = tile.Sum(row, v);
    a.uaddlp(sums.s4(), sums.h8());
    a.add(sums.s4(), sums.s4(), sums.s4());
    a.sub(sums.s4(), tile.B(v).s4(), sums.s4());
    a.scvtf(sums.s4(), sums.s4());
  });
}

}  // namespace

int64_t TallestPopcountTile(Isa /*isa*/, int64_t vectors) {
  return Arm64Tile::Tallest(vectors, kSpares);
}

void Generate(Assembler& a, const PopcountGemmSpec& spec, const EpilogueSpec& epilogue) {
  Arm64Tile tile(a, spec.rows, spec.columns, epilogue);
  const auto count = [&](int row, int v, int lane) { Count(tile, row, v, lane); };
  tile.ForEachTile([&] {
    tile.ForEachSum([&](int row, int v) { a.Clear(tile.SumIndex(row, v)); });
    tile.ForEachTapInRegisters(spec.taps, [&] { tile.ForEachK(spec.depth, count); });
    Finish(tile);
    tile.WriteSums();
  });
}

}  // namespace quern::cpu_jit
