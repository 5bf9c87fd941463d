// The loops and registers that all matrix products have. Each keeps a tile of sums in registers:
// for every k it loads a row of B once, and combines it with one broadcast value from each row of
// A.

#ifndef QUERN_PLUGINS_CPU_JIT_MICROKERNELS_TILE_H_
#define QUERN_PLUGINS_CPU_JIT_MICROKERNELS_TILE_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "plugins/cpu_jit/jit/x86/assembler.h"
#include "plugins/cpu_jit/microkernels/epilogue_emitter.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {

// Emits the prefetches that go with reading so many bytes of B, for a tile that reads all of it
// once from memory. Changes rax and the register of the tallest tile's last row.
void PrefetchPagesOfB(Assembler& a, int64_t bytes);

// The sums come first, then a row of B, then two spare registers, of which the second exists only
// if the tile leaves room for it.
class Tile {
 public:
  using Arguments = GemmSpec::Arguments;

  static constexpr Reg64 kPrefetch = Xbyak::util::rbx;  // Holds the argument of that name.
  static constexpr Reg64 kB = Xbyak::util::rsi;
  static constexpr Reg64 kColumnOfA = Xbyak::util::rdx;  // In bytes.

  Tile(Assembler& assembler, int64_t rows, int64_t vectors, const EpilogueSpec& epilogue_spec);

  int SumIndex(int row, int vector) const { return row * vectors + vector; }
  Xmm Sum(int row, int vector) const { return a.V(SumIndex(row, vector)); }
  Xmm B(int vector) const { return a.V(rows * vectors + vector); }
  Xmm Spare(int index) const { return a.V((rows + 1) * vectors + index); }
  static RegExp RowOfA(int row);

  // How many of a vector's lanes, from `column` on, are among `columns`.
  int LanesAt(int64_t column, int64_t columns) const;

  void ForEachTile(Assembler::Body body);
  void ForEachTap(int64_t taps, Assembler::Body body);

  // Calls multiply(k) with B's row loaded; k counts from the start of an unrolled chunk. Where B is
  // not packed, its rows have `columns_in_place`.
  void ForEachK(int64_t depth, int bytes_of_a, absl::FunctionRef<void(int k)> multiply,
                int64_t columns_in_place = 0);
  void LoadPackedB(int k) const;

  // Emits the share of an unrolled chunk's prefetches that goes with one k.
  void PrefetchB(const GemmSpec& spec, int k) const;

  void ForEachSum(absl::FunctionRef<void(int row, int vector)> body) const;

  Assembler& a;
  EpilogueEmitter epilogue;
  const int rows, vectors;
};

// Generate, for each kind of GemmSpec::Arithmetic.
void GenerateFloatGemm(Assembler& a, const GemmSpec& spec, const EpilogueSpec& epilogue);
void GenerateIntegerGemm(Assembler& a, const GemmSpec& spec, const EpilogueSpec& epilogue);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_MICROKERNELS_TILE_H_
