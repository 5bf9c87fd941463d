// The matrix product of uint8 and int8, with exact int32 sums. Each k is four bytes of a row of A,
// and four of each column of B.
//
// VNNI does that in one instruction. Without it, pmaddubsw comes nearest, but saturates its sums of
// two products at 16 bits. So it serves only where the weights rule that out, and otherwise the
// even bytes and then the odd ones are widened to words.

#include <cstddef>
#include <vector>

#include "plugins/cpu_jit/microkernels/x86/tile.h"

namespace quern::cpu_jit {
namespace {

using Arguments = GemmSpec::Arguments;

Xbyak::Address EachWord(X86Assembler& a, uint16_t word) {
  return a.Constant(std::vector<uint32_t>(a.lanes(), word * 0x1'0001U));
}

// Adds the products of two vectors' words to the sums, in pairs.
void MultiplyAddWords(const X86Tile& tile, const Xmm& sums, const Xmm& x, const Xbyak::Operand& y) {
  X86Assembler& a = tile.x86;
  const Xmm products = tile.Spare(1);
  if (a.has_vex()) {
    a.vpmaddwd(products, x, y);
    return a.vpaddd(sums, sums, products);
  }
  if (x != products) a.movdqa(products, x);
  a.pmaddwd(products, y);
  a.paddd(sums, products);
}

void MultiplyWithVnni(const X86Tile& tile, int k) {
  X86Assembler& a = tile.x86;
  for (int row = 0; row < tile.rows; ++row) {
    a.Broadcast(tile.Spare(0), Tile::RowOfA(row) + 4 * k);
    for (int v = 0; v < tile.vectors; ++v) {
      a.MultiplyAddBytes(tile.Sum(row, v), tile.Spare(0), tile.B(v));
    }
  }
}

void MultiplySmallBytes(const X86Tile& tile, int k) {
  X86Assembler& a = tile.x86;
  const Xmm x = tile.Spare(0), pairs = tile.Spare(1);
  for (int row = 0; row < tile.rows; ++row) {
    a.Broadcast(x, Tile::RowOfA(row) + 4 * k);
    for (int v = 0; v < tile.vectors; ++v) {
      if (a.has_vex()) {
        a.vpmaddubsw(pairs, x, tile.B(v));
      } else {
        a.movdqa(pairs, x);
        a.pmaddubsw(pairs, tile.B(v));
      }
      MultiplyAddWords(tile, tile.Sum(row, v), pairs, EachWord(a, 1));
    }
  }
}

void MultiplyAsWords(const X86Tile& tile, int k) {
  X86Assembler& a = tile.x86;
  const bool vex = a.has_vex();
  const Xmm x = tile.Spare(0);
  for (const bool odd : {false, true}) {
    if (odd) tile.LoadPackedB(k);
    for (int v = 0; v < tile.vectors; ++v) {
      if (!odd) vex ? a.vpsllw(tile.B(v), tile.B(v), 8) : a.psllw(tile.B(v), 8);
      vex ? a.vpsraw(tile.B(v), tile.B(v), 8) : a.psraw(tile.B(v), 8);
    }
    for (int row = 0; row < tile.rows; ++row) {
      a.Broadcast(x, Tile::RowOfA(row) + 4 * k);
      if (odd) {
        vex ? a.vpsrlw(x, x, 8) : a.psrlw(x, 8);
      } else {
        vex ? a.vandps(x, x, EachWord(a, 0xFF)) : a.andps(x, EachWord(a, 0xFF));
      }
      for (int v = 0; v < tile.vectors; ++v) MultiplyAddWords(tile, tile.Sum(row, v), x, tile.B(v));
    }
  }
}

}  // namespace

void GenerateIntegerGemm(X86Tile& tile, const GemmSpec& spec) {
  X86Assembler& a = tile.x86;
  const auto multiply = a.isa().Has(Isa::kVnni)                    ? MultiplyWithVnni
                        : spec.arithmetic == GemmSpec::kSmallBytes ? MultiplySmallBytes
                                                                   : MultiplyAsWords;
  const Gpr column_terms = Tile::kB;  // It is free outside of the sums' loop.

  tile.ForEachTile([&] {
    if (spec.prefetch_output != 0) tile.epilogue.Prefetch(spec.rows, spec.columns);
    a.Assign(column_terms, a.Argument(offsetof(Arguments, column_terms)));
    tile.ForEachSum([&](int row, int v) {
      row == 0 ? a.Move(tile.Sum(0, v), At(column_terms + v * a.vector_bytes()))
               : a.Move(tile.Sum(row, v), tile.Sum(0, v));
    });
    tile.ForEachTap(spec.taps, [&] {
      tile.ForEachK(spec.depth, 4, [&](int k) {
        tile.PrefetchB(spec, k);
        multiply(tile, k);
      });
    });
    tile.WriteIntegers(spec,
                       [&](Block& b, int row, int v) { return b.Take(tile.SumIndex(row, v)); });
  });
}

}  // namespace quern::cpu_jit
