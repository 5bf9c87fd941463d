#include "plugins/cpu_jit/microkernels/tile.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <vector>

namespace quern::cpu_jit {
namespace {

Gpr RowRegister(int row) { return Tile::RowOfA(row).base; }

}  // namespace

// Intel's cores fetch only so far ahead in each page, so eight pages side by side arrive a third
// faster than one after another. While B is read through an aligned block of eight, the next block
// is thus prefetched across its pages: line n of each, in the course of the block's nth 512 bytes.
// Only prefetches into the first cache have this effect.
void PrefetchPagesOfB(Assembler& a, int64_t bytes) {
  constexpr int kLine = 64, kPage = 4096, kPages = 8, kBlock = kPages * kPage;
  const Gpr block = kScratch, line = RowRegister(kMaxGemmRows - 1);
  for (int64_t at = 0; at < bytes; at += kPages * kLine) {
    a.PointAt(block, Tile::kB + at + kBlock);
    a.Assign(line, block);
    a.Mask(block, -kBlock);
    a.ShiftRight(line, std::countr_zero(unsigned{kPages}));
    a.Mask(line, kPage - kLine);
    for (int page = 0; page < kPages; ++page) a.Prefetch(block + line + page * kPage);
  }
}

Tile::Tile(Assembler& assembler, int64_t rows, int64_t columns, const EpilogueSpec& epilogue_spec,
           int columns_in_lane)
    : a(assembler),
      epilogue(assembler, epilogue_spec),
      rows(static_cast<int>(rows)),
      vectors(static_cast<int>(DivideUp(columns, columns_in_lane * assembler.lanes()))),
      columns(columns),
      keeps_integers_(epilogue_spec.output_type == Type::kInt32) {}

int Tile::LanesAt(int64_t column) const {
  return static_cast<int>(std::min<int64_t>(a.lanes(), columns - column));
}

void Tile::TakeTail() {
  a.SetTail(a.Argument(offsetof(Arguments, tail)));
  columns = (vectors - 1) * a.lanes() + a.tail();
}

void Tile::ForEachTile(Assembler::Body body) {
  a.Assign(kPrefetch, a.Argument(offsetof(Arguments, prefetch)));
  a.CountDown(a.Argument(offsetof(Arguments, tiles)), [&] {
    body();
    epilogue.Advance(rows, 0);
    a.Advance(a.Argument(offsetof(Arguments, rows)), 8 * rows);
  });
  a.Assign(a.Argument(offsetof(Arguments, prefetch)), kPrefetch);
}

void Tile::ForEachTap(int64_t taps, Assembler::Body body) {
  a.Assign(kScratch, a.Argument(offsetof(Arguments, rows)));
  for (int row = 0; row < rows; ++row) {
    a.Assign(RowRegister(row), a.Argument(offsetof(Arguments, a)));
    a.Add(RowRegister(row), kScratch + 8 * row);
  }
  a.Assign(kB, a.Argument(offsetof(Arguments, b)));

  const Address next_tap = a.Reserve(16);
  a.Assign(kScratch, a.Argument(offsetof(Arguments, taps)));
  a.Repeat(next_tap + 8, taps, [&] {
    a.Assign(kColumnOfA, Address(kScratch));
    if (taps > 1) a.Assign(next_tap, kScratch);
    body();
    if (taps == 1) return;
    a.Assign(kScratch, next_tap);
    a.Advance(kScratch, 8);
  });
}

void Tile::ForEachSum(absl::FunctionRef<void(int row, int vector)> body) const {
  for (int row = 0; row < rows; ++row) {
    for (int vector = 0; vector < vectors; ++vector) body(row, vector);
  }
}

void Tile::Write(Sums results, bool accumulate) {
  Block::Emit(a, [&](Block& b) {
    std::vector<OutputVector> outputs;
    ForEachSum([&](int row, int v) {
      outputs.push_back({results(b, row, v), row, v * a.lanes(), LanesAt(v * a.lanes())});
    });
    epilogue.Write(b, outputs, accumulate);
  });
}

// Earlier sums are added last. As a start, they would round each product to their precision.
void Tile::WriteSums(bool accumulate) {
  Write([&](Block& b, int row, int v) { return b.Take(SumIndex(row, v)); }, accumulate);
}

void Tile::WriteIntegers(const GemmSpec& spec, Sums sums) {
  const Gpr column_terms = kB, row_terms = kColumnOfA;
  if (spec.has_row_terms != 0) {
    a.Assign(column_terms, a.Argument(offsetof(Arguments, column_terms)));
    a.Assign(row_terms, a.Argument(offsetof(Arguments, row_terms)));
    a.Advance(a.Argument(offsetof(Arguments, row_terms)), 4 * rows);
  }
  Write([&](Block& b, int row, int v) {
    Vec sum = sums(b, row, v);
    if (spec.has_row_terms != 0) {
      const Vec factor = b.Load(column_terms + (vectors + v) * a.vector_bytes());
      sum = b.Apply(Opcode::kAddInt, sum,
                    b.Apply(Opcode::kMulInt, b.Broadcast(row_terms + 4 * row), factor));
    }
    return keeps_integers_ ? sum : b.Apply(Opcode::kToFloat, sum);
  });
}

}  // namespace quern::cpu_jit
