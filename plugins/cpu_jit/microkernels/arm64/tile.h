// A tile on AArch64. One load takes four values of k from a row of A, and each multiplication names
// its lane. So every row has a register, and the widest tile is 5 x 16: for four values of k, that
// is 80 multiply-adds to 9 loads.

#ifndef QUERN_PLUGINS_CPU_JIT_MICROKERNELS_ARM64_TILE_H_
#define QUERN_PLUGINS_CPU_JIT_MICROKERNELS_ARM64_TILE_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "plugins/cpu_jit/jit/arm64/assembler.h"
#include "plugins/cpu_jit/microkernels/tile.h"

namespace quern::cpu_jit {

// The sums come first, then B, then the rows of A, and then the spare registers.
class Arm64Tile : public Tile {
 public:
  using Tile::Tile;

  // Emits the step of one sum, for the value of k that is in one lane of A.
  using Multiply = absl::FunctionRef<void(int row, int vector, int lane)>;

  // The most rows that leave so many spare registers.
  static int64_t Tallest(int64_t vectors, int spares) {
    return (32 - spares - RowsOfB(vectors) * vectors) / (vectors + 1);
  }

  // B's register is that for one lane of A.
  a64::VecV Sum(int row, int vector) const { return a64::v(SumIndex(row, vector)); }
  int IndexOfB(int vector, int lane = 0) const {
    return (rows + lane % RowsOfB(vectors)) * vectors + vector;
  }
  a64::VecV B(int vector, int lane = 0) const { return a64::v(IndexOfB(vector, lane)); }
  a64::VecV A(int row) const { return a64::v((rows + RowsOfB(vectors)) * vectors + row); }
  a64::VecV Spare(int index) const { return A(rows + index); }

  // ForEachTap in fewer instructions, with its state in kScratch and kLink.
  void ForEachTapInRegisters(int64_t taps, Assembler::Body body);

  // Calls chunk(count) for each four values of k, and for the rest by two and by one, down to
  // `least`. The depth may be kGiven.
  void ForEachChunk(int64_t depth, absl::FunctionRef<void(int count)> chunk, int least = 1);

  // Loads the next `count` values of k into a row's register.
  void LoadA(int row, int count) const;

  // Calls `multiply` for each k and each sum, row by row, with its operands loaded.
  void ForEachK(int64_t depth, Multiply multiply, bool b_in_place = false);

  // Adds to each lane of a sum the four products of its signed bytes in B with those in one lane of
  // A. Unless they are small, as GemmSpec has it, that takes longer without Isa::kDot. A row's
  // vectors come in their order.
  void MultiplyAddBytes(int row, int vector, int lane, bool are_small) const;
  static int SparesForBytes(Isa isa) { return isa.Has(Isa::kDot) ? 0 : 3; }

  Arm64Assembler& arm = Arm64Assembler::Of(a);

 private:
  // One instruction loads up to four vectors, so it takes two rows of two.
  static int RowsOfB(int64_t vectors) { return vectors == 2 ? 2 : 1; }

  // Makes B(vector, lane) hold the next row, in a chunk of `count`.
  void LoadB(int lane, int count, bool in_place) const;
};

// Generate, for a GemmSpec whose grouping is 2, and the most rows of its tiles.
void GenerateMatrixGemm(Arm64Tile& tile, const GemmSpec& spec);
int64_t TallestMatrixTile(int64_t vectors);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_MICROKERNELS_ARM64_TILE_H_
