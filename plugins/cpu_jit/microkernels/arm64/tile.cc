#include "plugins/cpu_jit/microkernels/arm64/tile.h"

#include <algorithm>
#include <cstddef>

namespace quern::cpu_jit {

// The rows' registers hold just their offsets, and kColumnOfA all the rest.
void Arm64Tile::ForEachTapInRegisters(int64_t taps, Assembler::Body body) {
  const auto row_register = [](int row) { return X(RowOfA(row).base); };
  a.Assign(kScratch, a.Argument(offsetof(Arguments, rows)));
  for (int row = 0; row < rows; row += 2) {
    const a64::Mem offsets = a64::ptr(X(kScratch), 8 * row);
    row + 1 < rows ? arm.ldp(row_register(row), row_register(row + 1), offsets)
                   : arm.ldr(row_register(row), offsets);
  }
  static_assert(offsetof(Arguments, b) == offsetof(Arguments, taps) + 8);
  arm.ldp(X(kScratch), X(kB), arm.At(a.Argument(offsetof(Arguments, taps)), 8));
  a.Repeat(kLink, taps, [&] {
    arm.ldr(X(kColumnOfA), a64::ptr_post(X(kScratch), 8));
    a.Add(kColumnOfA, a.Argument(offsetof(Arguments, a)));
    body();
  });
}

void Arm64Tile::ForEachChunk(int64_t depth, absl::FunctionRef<void(int count)> chunk, int least) {
  if (depth == kGiven) {
    a.Assign(kCounter, a.Argument(offsetof(Arguments, depth)));
    for (const int count : {4, least}) a.WhileAtLeast(kCounter, count, [&] { chunk(count); });
    return;
  }
  a.Repeat(kCounter, depth / 4, [&] { chunk(4); });
  for (const int count : {2, 1}) {
    if ((depth & count) != 0) chunk(count);
  }
}

void Arm64Tile::LoadA(int row, int count) const {
  arm.Load(static_cast<int>(A(row).id()), RowOfA(row), count);
}

void Arm64Tile::LoadB(int lane, int count, bool in_place) const {
  if (in_place) {
    for (int v = 0; v < vectors; ++v) {
      arm.Load(IndexOfB(v, lane), kB + v * a.vector_bytes(), LanesAt(v * a.lanes()));
    }
    a.Add(kB, a.Argument(offsetof(Arguments, b_row_bytes)));
  } else if (lane % RowsOfB(vectors) == 0) {
    arm.LoadAndAdvance(IndexOfB(0), std::min(RowsOfB(vectors), count) * vectors, kB);
  }
}

// Each row of A is loaded while the one above it is multiplied. Side by side, the loads would fill
// cycles in which the core dispatches no multiplication. The addition that moves on in A likewise
// goes where llvm-mca's Neoverse N1 has a free slot.
void Arm64Tile::ForEachK(int64_t depth, Multiply multiply, bool b_in_place) {
  ForEachChunk(depth, [&](int count) {
    const int advance_after = rows > 1 ? count / 2 : count - 1;
    LoadA(0, count);
    for (int lane = 0; lane < count; ++lane) {
      LoadB(lane, count, b_in_place);
      ForEachSum([&](int row, int v) {
        multiply(row, v, lane);
        if (lane == 0 && v == 0 && row + 1 < rows) LoadA(row + 1, count);
      });
      if (lane == advance_after) a.Advance(kColumnOfA, 4 * count);
    }
  });
}

// Plain NEON multiplies bytes into words. Small ones can be added in pairs before they are widened.
void Arm64Tile::MultiplyAddBytes(int row, int vector, int lane, bool are_small) const {
  const a64::VecV sums = Sum(row, vector).s4(), b = B(vector, lane);
  if (a.isa().Has(Isa::kDot)) {
    arm.sdot(sums, b.b16(), A(row).b4(lane));
    return;
  }
  const a64::VecV x = Spare(0), low = Spare(1), high = Spare(2);
  if (vector == 0) arm.dup(x.s4(), A(row).s(lane));
  arm.smull(low.h8(), b.b8(), x.b8());
  arm.smull2(high.h8(), b.b16(), x.b16());
  if (are_small) {
    arm.addp(low.h8(), low.h8(), high.h8());
    arm.sadalp(sums, low.h8());
    return;
  }
  arm.saddlp(low.s4(), low.h8());
  arm.saddlp(high.s4(), high.h8());
  arm.addp(low.s4(), low.s4(), high.s4());
  arm.add(sums, sums, low.s4());
}

}  // namespace quern::cpu_jit
