// A tile on x86, where each value of A is broadcast from memory.

#ifndef QUERN_PLUGINS_CPU_JIT_MICROKERNELS_X86_TILE_H_
#define QUERN_PLUGINS_CPU_JIT_MICROKERNELS_X86_TILE_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "plugins/cpu_jit/jit/x86/assembler.h"
#include "plugins/cpu_jit/microkernels/tile.h"

namespace quern::cpu_jit {

// The sums come first, then a row of B, then two spare registers, of which the second exists only
// if the tile leaves room for it.
class X86Tile : public Tile {
 public:
  using Tile::Tile;

  Xmm Sum(int row, int vector) const { return x86.V(SumIndex(row, vector)); }
  Xmm B(int vector) const { return x86.V(rows * vectors + vector); }
  Xmm Spare(int index) const { return x86.V((rows + 1) * vectors + index); }

  // Calls multiply(k) with B's row loaded; k counts from the start of an unrolled chunk.
  void ForEachK(int64_t depth, int bytes_of_a, absl::FunctionRef<void(int k)> multiply,
                bool b_in_place = false);
  void LoadPackedB(int k) const;

  // Emits the share of an unrolled chunk's prefetches that goes with one k.
  void PrefetchB(const GemmSpec& spec, int k) const;

  X86Assembler& x86 = X86Assembler::Of(a);
};

// Generate, for each kind of GemmSpec::Arithmetic.
void GenerateFloatGemm(X86Tile& tile, const GemmSpec& spec);
void GenerateIntegerGemm(X86Tile& tile, const GemmSpec& spec);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_MICROKERNELS_X86_TILE_H_
