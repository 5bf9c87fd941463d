#include "plugins/cpu_jit/microkernels/tile.h"

#include <algorithm>
#include <bit>
#include <cstddef>

namespace quern::cpu_jit {
namespace {

using namespace Xbyak::util;  // NOLINT(google-build-using-namespace): the registers' names.

Reg64 RowRegister(int row) { return Reg64(r8.getIdx() + row); }

}  // namespace

// Intel's cores fetch only so far ahead in each page, so eight pages side by side arrive a third
// faster than one after another. While B is read through an aligned block of eight, the next block
// is thus prefetched across its pages: line n of each, in the course of the block's nth 512 bytes.
// Only prefetches into the first cache have this effect.
void PrefetchPagesOfB(Assembler& a, int64_t bytes) {
  constexpr int kLine = 64, kPage = 4096, kPages = 8, kBlock = kPages * kPage;
  const Reg64 block = rax, line = RowRegister(kMaxGemmRows - 1);
  for (int64_t at = 0; at < bytes; at += kPages * kLine) {
    a.lea(block, ptr[Tile::kB + at + kBlock]);
    a.mov(line, block);
    a.and_(block, -kBlock);
    a.shr(line, std::countr_zero(unsigned{kPages}));
    a.and_(line, kPage - kLine);
    for (int page = 0; page < kPages; ++page) a.prefetcht0(ptr[block + line + page * kPage]);
  }
}

Tile::Tile(Assembler& assembler, int64_t rows, int64_t vectors, const EpilogueSpec& epilogue_spec)
    : a(assembler),
      epilogue(assembler, epilogue_spec),
      rows(static_cast<int>(rows)),
      vectors(static_cast<int>(vectors)) {}

RegExp Tile::RowOfA(int row) { return RowRegister(row) + kColumnOfA; }

int Tile::LanesAt(int64_t column, int64_t columns) const {
  return static_cast<int>(std::min<int64_t>(a.lanes(), columns - column));
}

void Tile::ForEachTile(Assembler::Body body) {
  a.mov(kPrefetch, a.Argument(offsetof(Arguments, prefetch)));
  a.CountDown(a.Argument(offsetof(Arguments, tiles)), [&] {
    body();
    epilogue.Advance(rows, 0);
    a.Advance(a.Argument(offsetof(Arguments, rows)), 8 * rows);
  });
  a.mov(a.Argument(offsetof(Arguments, prefetch)), kPrefetch);
}

void Tile::ForEachTap(int64_t taps, Assembler::Body body) {
  a.mov(rax, a.Argument(offsetof(Arguments, rows)));
  for (int row = 0; row < rows; ++row) {
    a.mov(RowRegister(row), a.Argument(offsetof(Arguments, a)));
    a.add(RowRegister(row), qword[rax + 8 * row]);
  }
  a.mov(kB, a.Argument(offsetof(Arguments, b)));

  const RegExp next_tap = a.Reserve(16);
  a.mov(rax, a.Argument(offsetof(Arguments, taps)));
  a.Repeat(qword[next_tap + 8], taps, [&] {
    a.mov(kColumnOfA, qword[rax]);
    if (taps > 1) a.mov(qword[next_tap], rax);
    body();
    if (taps > 1) a.mov(rax, qword[next_tap]), a.add(rax, 8);
  });
}

void Tile::ForEachK(int64_t depth, int bytes_of_a, absl::FunctionRef<void(int k)> multiply,
                    int64_t columns_in_place) {
  const auto chunk = [&](int count) {
    for (int k = 0; k < count; ++k) {
      if (columns_in_place == 0) {
        LoadPackedB(k);
      } else {
        for (int v = 0; v < vectors; ++v) {
          a.Load(B(v), kB + v * a.vector_bytes(), LanesAt(v * a.lanes(), columns_in_place));
        }
        a.add(kB, a.Argument(offsetof(Arguments, b_row_bytes)));
      }
      multiply(k);
    }
    if (columns_in_place == 0) a.add(kB, count * vectors * a.vector_bytes());
    a.add(kColumnOfA, count * bytes_of_a);
  };
  if (depth != kGiven) return a.InChunks(rcx, depth, kGemmUnroll, chunk);
  a.mov(rcx, a.Argument(offsetof(Arguments, depth)));
  for (const int count : {kGemmUnroll, 1}) a.WhileAtLeast(rcx, count, [&] { chunk(count); });
}

void Tile::ForEachSum(absl::FunctionRef<void(int row, int vector)> body) const {
  for (int row = 0; row < rows; ++row) {
    for (int vector = 0; vector < vectors; ++vector) body(row, vector);
  }
}

void Tile::LoadPackedB(int k) const {
  for (int v = 0; v < vectors; ++v) a.Move(B(v), ptr[kB + (k * vectors + v) * a.vector_bytes()]);
}

void Tile::PrefetchB(const GemmSpec& spec, int k) const {
  if (spec.prefetch_pages != 0) {
    if (k == 0) PrefetchPagesOfB(a, kGemmUnroll * vectors * a.vector_bytes());
    return;
  }
  const int64_t lines = spec.prefetch_lines;
  const Xbyak::Address stride = a.Argument(offsetof(Arguments, prefetch_stride));
  if (lines != kGiven) {
    for (int64_t line = k; line < lines; line += kGemmUnroll) {
      a.prefetcht1(ptr[kPrefetch + 64 * line]);
    }
    if (k == kGemmUnroll - 1 && lines > 0) a.add(kPrefetch, stride);
  } else if (k == kGemmUnroll - 1) {
    Xbyak::Label again;
    a.mov(rax, kPrefetch);
    a.add(kPrefetch, stride);
    a.L(again);
    a.prefetcht1(ptr[rax]);
    a.add(rax, 64);
    a.cmp(rax, kPrefetch);
    a.jb(again);
  }
}

void Generate(Assembler& a, const GemmSpec& spec, const EpilogueSpec& epilogue) {
  (GemmSpec::SumsFloats(spec.arithmetic) ? GenerateFloatGemm : GenerateIntegerGemm)(a, spec,
                                                                                    epilogue);
}

}  // namespace quern::cpu_jit
