// The matrix product of uint8 and int8, with exact int32 sums. Each k is four bytes of a row of A,
// and four of each column of B.
//
// VNNI does that in one instruction. Without it, pmaddubsw comes nearest, but saturates its sums of
// two products at 16 bits. So it serves only where the weights rule that out, and otherwise the
// even bytes and then the odd ones are widened to words.

#include <cstddef>
#include <vector>

#include "plugins/cpu_jit/microkernels/tile.h"

namespace quern::cpu_jit {
namespace {

using namespace Xbyak::util;  // NOLINT(google-build-using-namespace): the registers' names.
using Arguments = GemmSpec::Arguments;

Xbyak::Address EachWord(Assembler& a, uint16_t word) {
  return a.Constant(std::vector<uint32_t>(a.lanes(), word * 0x1'0001U));
}

// Adds the products of two vectors' words to the sums, in pairs.
void MultiplyAddWords(const Tile& tile, const Xmm& sums, const Xmm& x, const Xbyak::Operand& y) {
  Assembler& a = tile.a;
  const Xmm products = tile.Spare(1);
  if (a.has_vex()) {
    a.vpmaddwd(products, x, y);
    return a.vpaddd(sums, sums, products);
  }
  if (x != products) a.movdqa(products, x);
  a.pmaddwd(products, y);
  a.paddd(sums, products);
}

void MultiplyWithVnni(const Tile& tile, int k) {
  Assembler& a = tile.a;
  for (int row = 0; row < tile.rows; ++row) {
    a.Broadcast(tile.Spare(0), Tile::RowOfA(row) + 4 * k);
    for (int v = 0; v < tile.vectors; ++v) {
      a.MultiplyAddBytes(tile.Sum(row, v), tile.Spare(0), tile.B(v));
    }
  }
}

void MultiplySmallBytes(const Tile& tile, int k) {
  Assembler& a = tile.a;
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

void MultiplyAsWords(const Tile& tile, int k) {
  Assembler& a = tile.a;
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

void GenerateIntegerGemm(Assembler& a, const GemmSpec& spec, const EpilogueSpec& epilogue) {
  Tile tile(a, spec.rows, DivideUp(spec.columns, a.lanes()), epilogue);
  const auto multiply = a.isa().Has(Isa::kVnni)                    ? MultiplyWithVnni
                        : spec.arithmetic == GemmSpec::kSmallBytes ? MultiplySmallBytes
                                                                   : MultiplyAsWords;
  // Both are free outside of the sums' loop.
  const Reg64 column_terms = rsi, row_terms = rdx;
  const auto column_term = [&](int vector) { return column_terms + vector * a.vector_bytes(); };

  tile.ForEachTile([&] {
    if (spec.prefetch_output != 0) tile.epilogue.Prefetch(spec.rows, spec.columns);
    a.mov(column_terms, a.Argument(offsetof(Arguments, column_terms)));
    tile.ForEachSum([&](int row, int v) {
      row == 0 ? a.Move(tile.Sum(0, v), ptr[column_term(v)])
               : a.Move(tile.Sum(row, v), tile.Sum(0, v));
    });
    tile.ForEachTap(spec.taps, [&] {
      tile.ForEachK(spec.depth, 4, [&](int k) {
        tile.PrefetchB(spec, k);
        multiply(tile, k);
      });
    });

    if (spec.has_row_terms != 0) {
      a.mov(column_terms, a.Argument(offsetof(Arguments, column_terms)));
      a.mov(row_terms, a.Argument(offsetof(Arguments, row_terms)));
      a.Advance(a.Argument(offsetof(Arguments, row_terms)), 4 * spec.rows);
    }
    Block::Emit(a, [&](Block& b) {
      std::vector<OutputVector> outputs;
      tile.ForEachSum([&](int row, int v) {
        Vec sum = b.Take(tile.SumIndex(row, v));
        if (spec.has_row_terms != 0) {
          const Vec factor = b.Load(column_term(tile.vectors + v));
          sum = b.Apply(Opcode::kAddInt, sum,
                        b.Apply(Opcode::kMulInt, b.Broadcast(row_terms + 4 * row), factor));
        }
        if (epilogue.output_type != Type::kInt32) sum = b.Apply(Opcode::kToFloat, sum);
        outputs.push_back({sum, row, v * a.lanes(), tile.LanesAt(v * a.lanes(), spec.columns)});
      });
      tile.epilogue.Write(b, outputs);
    });
  });
}

}  // namespace quern::cpu_jit
