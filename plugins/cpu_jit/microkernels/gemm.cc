// The two matrix products, of floats and of bits. Each keeps a tile of sums in registers: for every
// k it loads a row of B once, and combines it with one broadcast value from each row of A.

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "plugins/cpu_jit/microkernels/epilogue_emitter.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {
namespace {

using namespace Xbyak::util;  // NOLINT(google-build-using-namespace): the registers' names.
using Arguments = GemmSpec::Arguments;

constexpr Reg64 kB = rsi;
constexpr Reg64 kColumnOfA = rdx;  // In bytes.
constexpr Reg64 kPrefetch = rbx;

int LanesAt(const Assembler& a, int64_t column, int64_t columns) {
  return static_cast<int>(std::min<int64_t>(a.lanes(), columns - column));
}

// The loops and registers that both products have. The sums come first, then a row of B, then two
// spare registers, of which the second exists only if the tile leaves room for it.
class Tile {
 public:
  Tile(Assembler& assembler, int64_t rows, int64_t vectors, const EpilogueSpec& epilogue_spec)
      : a(assembler),
        epilogue(assembler, epilogue_spec),
        rows(static_cast<int>(rows)),
        vectors(static_cast<int>(vectors)) {}

  int SumIndex(int row, int vector) const { return row * vectors + vector; }
  Xmm Sum(int row, int vector) const { return a.V(SumIndex(row, vector)); }
  Xmm B(int vector) const { return a.V(rows * vectors + vector); }
  Xmm Spare(int index) const { return a.V((rows + 1) * vectors + index); }
  static RegExp RowOfA(int row) { return RowRegister(row) + kColumnOfA; }

  void ForEachTile(Assembler::Body body) {
    a.mov(kPrefetch, a.Argument(offsetof(Arguments, prefetch)));
    a.CountDown(a.Argument(offsetof(Arguments, tiles)), [&] {
      body();
      epilogue.Advance(rows, 0);
      a.Advance(a.Argument(offsetof(Arguments, rows)), 8 * rows);
    });
    a.mov(a.Argument(offsetof(Arguments, prefetch)), kPrefetch);
  }

  void ForEachTap(int64_t taps, Assembler::Body body) {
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

  // Calls multiply(k) with B's row loaded; k counts from the start of an unrolled chunk. Where B is
  // not packed, its rows have `columns_in_place`.
  void ForEachK(int64_t depth, int bytes_of_a, absl::FunctionRef<void(int k)> multiply,
                int64_t columns_in_place = 0) {
    const auto chunk = [&](int count) {
      for (int k = 0; k < count; ++k) {
        if (columns_in_place == 0) {
          for (int v = 0; v < vectors; ++v) {
            a.Move(B(v), ptr[kB + (k * vectors + v) * a.vector_bytes()]);
          }
        } else {
          for (int v = 0; v < vectors; ++v) {
            a.Load(B(v), kB + v * a.vector_bytes(), LanesAt(a, v * a.lanes(), columns_in_place));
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

  void ForEachSum(absl::FunctionRef<void(int row, int vector)> body) const {
    for (int row = 0; row < rows; ++row) {
      for (int vector = 0; vector < vectors; ++vector) body(row, vector);
    }
  }

  Assembler& a;
  EpilogueEmitter epilogue;
  const int rows, vectors;

 private:
  static Reg64 RowRegister(int row) { return Reg64(r8.getIdx() + row); }
};

void MultiplyAdd(const Tile& tile, int row, const RegExp& value_of_a) {
  Assembler& a = tile.a;
  if (a.isa() == Isa::kAvx512 && tile.vectors == 1) {
    return a.vfmadd231ps(tile.Sum(row, 0), tile.B(0), ptr_b[value_of_a]);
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

// One shuffle and one addition do four products in every byte.
void LookUpAndAdd(const Tile& tile, int row, const RegExp& table_offset) {
  Assembler& a = tile.a;
  const Xmm table = tile.Spare(0);
  const Xmm products = tile.Spare(1);
  a.movzx(eax, word[table_offset]);
  if (a.isa() == Isa::kAvx512) a.vbroadcasti32x4(Xbyak::Zmm(table.getIdx()), ptr[kPrefetch + rax]);
  if (a.isa() == Isa::kAvx2) a.vbroadcasti128(Xbyak::Ymm(table.getIdx()), ptr[kPrefetch + rax]);
  for (int v = 0; v < tile.vectors; ++v) {
    if (a.has_vex()) {
      a.vpshufb(products, table, tile.B(v));
      a.vpaddb(tile.Sum(row, v), tile.Sum(row, v), products);
    } else {
      a.movdqa(products, ptr[kPrefetch + rax]);
      a.pshufb(products, tile.B(v));
      a.paddb(tile.Sum(row, v), products);
    }
  }
}

// The byte sums of a binary product, widened. For each register of them the stack has two vectors
// of sums: of its whole words, which may wrap, and of their high bytes. The low bytes' sums follow
// from the two, which saves masking them each time.
class WideSums {
 public:
  explicit WideSums(const Tile& tile)
      : tile_(tile), start_(tile.a.Reserve(2 * tile.rows * tile.vectors * tile.a.vector_bytes())) {}

  void Clear() const {
    Block::Emit(tile_.a, [&](Block& b) {
      tile_.ForEachSum([&](int row, int v) {
        for (const Part part : {kWhole, kHigh}) b.Store(At(row, v, part), b.Bits(0));
      });
    });
  }

  // No sum outgrows 16 bits, so 32-bit additions serve.
  void AddBytes() const {
    Block::Emit(tile_.a, [&](Block& b) {
      tile_.ForEachSum([&](int row, int v) {
        const Vec bytes = b.Take(tile_.SumIndex(row, v));
        const auto add = [&](const RegExp& sums, const Vec& words) {
          b.Store(sums, b.Apply(Opcode::kAddInt, words, b.Load(sums)));
        };
        add(At(row, v, kHigh), b.Apply(Opcode::kShiftWordsRight, bytes, 8));
        add(At(row, v, kWhole), bytes);
      });
    });
  }

  // The sums of each of the four bytes of the 32-bit lanes.
  std::array<Vec, 4> AsIntegers(Block& b, int row, int vector) const {
    const Vec high = b.Load(At(row, vector, kHigh));
    const Vec low = b.Apply(Opcode::kSubInt, b.Load(At(row, vector, kWhole)), high << 8);
    return {low & b.Bits(0xFFFF), high & b.Bits(0xFFFF), low >> 16, high >> 16};
  }

 private:
  enum Part { kWhole, kHigh };

  RegExp At(int row, int vector, Part part) const {
    return start_ + (2 * tile_.SumIndex(row, vector) + part) * tile_.a.vector_bytes();
  }

  const Tile& tile_;
  RegExp start_;
};

// Emits the share of an unrolled chunk's prefetches that goes with one k.
void PrefetchB(Assembler& a, int64_t lines, int k) {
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

}  // namespace

void Generate(Assembler& a, const GemmSpec& spec, const EpilogueSpec& epilogue_spec) {
  Tile tile(a, spec.rows, DivideUp(spec.columns, a.lanes()), epilogue_spec);
  int64_t columns = spec.columns;
  if (spec.has_tail != 0) {
    a.SetTail(a.Argument(offsetof(Arguments, tail)));
    columns = (tile.vectors - 1) * a.lanes() + a.tail();
  }

  const auto multiply = [&](int k) {
    PrefetchB(a, spec.prefetch_lines, k);
    for (int row = 0; row < tile.rows; ++row) MultiplyAdd(tile, row, Tile::RowOfA(row) + 4 * k);
  };

  tile.ForEachTile([&] {
    if (spec.prefetch_output != 0) tile.epilogue.Prefetch(spec.rows, columns);
    tile.ForEachSum([&](int row, int v) { a.Zero(tile.Sum(row, v)); });
    tile.ForEachTap(spec.taps, [&] {
      tile.ForEachK(spec.depth, 4, multiply, spec.b_in_place != 0 ? columns : 0);
    });

    // Earlier sums are added last. As a start, they would round each product to their precision.
    Block::Emit(a, [&](Block& b) {
      std::vector<OutputVector> outputs;
      tile.ForEachSum([&](int row, int v) {
        const int column = v * a.lanes();
        outputs.push_back(
            {b.Take(tile.SumIndex(row, v)), row, column, LanesAt(a, column, columns)});
      });
      tile.epilogue.Write(b, outputs, spec.accumulate != 0);
    });
  });
}

void Generate(Assembler& a, const BinaryGemmSpec& spec, const EpilogueSpec& epilogue_spec) {
  Tile tile(a, spec.rows, DivideUp(spec.columns, a.vector_bytes()), epilogue_spec);
  const WideSums sums(tile);
  const RegExp counter = a.Reserve(8);
  constexpr int kMaxDepthInAByte = 0xFF / 8;
  const auto chunk = static_cast<int>(DivideUp(spec.depth, DivideUp(spec.depth, kMaxDepthInAByte)));
  const auto excess = static_cast<float>(4 * spec.taps * spec.depth);

  const auto multiply = [&](int k) {
    for (int row = 0; row < tile.rows; ++row) LookUpAndAdd(tile, row, Tile::RowOfA(row) + 2 * k);
  };

  tile.ForEachTile([&] {
    sums.Clear();
    tile.ForEachTap(spec.taps, [&] {
      a.InChunks(qword[counter], spec.depth, chunk, [&](int count) {
        tile.ForEachSum([&](int row, int v) { a.Zero(tile.Sum(row, v)); });
        tile.ForEachK(count, 2, multiply);
        sums.AddBytes();
      });
    });

    Block::Emit(a, [&](Block& b) {
      tile.ForEachSum([&](int row, int v) {
        const std::array<Vec, 4> quarters = sums.AsIntegers(b, row, v);
        std::vector<OutputVector> outputs;
        for (int quarter = 0; quarter < 4; ++quarter) {
          const int column = (4 * v + quarter) * a.lanes();
          if (column >= spec.columns) break;
          outputs.push_back({b.Apply(Opcode::kToFloat, quarters[quarter]) + -excess, row, column,
                             LanesAt(a, column, spec.columns)});
        }
        tile.epilogue.Write(b, outputs);
      });
    });
  });
}

}  // namespace quern::cpu_jit
