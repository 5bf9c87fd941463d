// The loops and general registers that all matrix products have. Each keeps a tile of sums in the
// first vector registers: for every k it loads a row of B once, and combines it with one value from
// each row of A. How it does that is in x86/ and arm64/.

#ifndef QUERN_PLUGINS_CPU_JIT_MICROKERNELS_TILE_H_
#define QUERN_PLUGINS_CPU_JIT_MICROKERNELS_TILE_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "plugins/cpu_jit/jit/assembler.h"
#include "plugins/cpu_jit/microkernels/epilogue_emitter.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {

// Emits the prefetches that go with reading so many bytes of B, for a tile that reads all of it
// once from memory. Changes kScratch and the register of the tallest tile's last row.
void PrefetchPagesOfB(Assembler& a, int64_t bytes);

class Tile {
 public:
  using Arguments = GemmSpec::Arguments;
  using Sums = absl::FunctionRef<Vec(Block& block, int row, int vector)>;

  static constexpr Gpr kCounter = G(0);    // For the loop over k.
  static constexpr Gpr kColumnOfA = G(1);  // In bytes.
  static constexpr Gpr kPrefetch = G(2);   // Holds the argument of that name.
  static constexpr Gpr kB = G(3);

  // A register of sums has a column in each lane, unless more are given.
  Tile(Assembler& assembler, int64_t rows, int64_t columns, const EpilogueSpec& epilogue_spec,
       int columns_in_lane = 1);

  int SumIndex(int row, int vector) const { return row * vectors + vector; }
  static Address RowOfA(int row) { return G(4 + row) + kColumnOfA; }

  // How many of a vector's lanes, from `column` on, are among the columns.
  int LanesAt(int64_t column) const;

  // Emits what GemmSpec::has_tail asks for.
  void TakeTail();

  void ForEachTile(Assembler::Body body);
  void ForEachTap(int64_t taps, Assembler::Body body);
  void ForEachSum(absl::FunctionRef<void(int row, int vector)> body) const;

  // Each emits a block with the tile's epilogue. The second is for the sums as they are, and the
  // third for those of a product of bytes. That changes kB and kColumnOfA.
  void Write(Sums results, bool accumulate = false);
  void WriteSums(bool accumulate = false);
  void WriteIntegers(const GemmSpec& spec, Sums sums);

  Assembler& a;
  EpilogueEmitter epilogue;
  const int rows, vectors;
  int64_t columns;

 private:
  bool keeps_integers_;
};

// Generate for a BinaryGemmSpec, whose tile has four columns in a lane. look_up(count) adds the
// products of the next `count` values of k to the bytes of the sums.
void GenerateBinaryGemm(Tile& tile, const BinaryGemmSpec& spec,
                        absl::FunctionRef<void(int count)> look_up);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_MICROKERNELS_TILE_H_
