// What the generators of narrow.h share: the way through a panel's parts, and the loops around it.

#ifndef QUERN_PLUGINS_CPU_JIT_MICROKERNELS_NARROW_READER_H_
#define QUERN_PLUGINS_CPU_JIT_MICROKERNELS_NARROW_READER_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "plugins/cpu_jit/jit/ir/block.h"
#include "plugins/cpu_jit/microkernels/narrow.h"
#include "plugins/cpu_jit/microkernels/tile.h"

namespace quern::cpu_jit {

// A vector of float32, float16, bfloat16, int8 or uint8, as floats.
Vec LoadWidened(Block& block, const Address& address, Type type);

// Reads a panel through Tile::kB, and keeps the start of the part at hand in G(2).
class NarrowReader {
 public:
  NarrowReader(Assembler& assembler, const NarrowFormat& format, bool prefetch_pages = false);

  // Moves on to a part's cells.
  void BeginPart() const;

  // The address of one of the next rows of cells, and the move past some.
  Address Cell(int row, int vector) const;
  void Skip(int64_t rows) const;

  // The part's, as floats.
  Vec Scale(Block& block, int vector) const;
  Vec Zero(Block& block, int vector) const;

  Assembler& a;
  const NarrowFormat& format;
  const int vectors;
  const bool has_scales, has_zeros, prefetch_pages;
};

// The frame of a NarrowGemmSpec. The totals of the parts so far are on the stack, which leaves the
// registers to the sums of the part at hand.
class NarrowFrame {
 public:
  NarrowFrame(Tile& tile, const NarrowGemmSpec& spec);

  // Emits the whole kernel, in which multiply(count) does a part of so many k.
  void ForEachPart(absl::FunctionRef<void(int count)> multiply);

  // Adds a part's sums, times the factor if that is not empty.
  void AddToTotal(int row, int vector, const Vec& sums, const Vec& factor) const;

  // Emits the end of a part of bytes, whose sums are the tile's, and moves past its QuantizedPart.
  // Sums that have started from its correction say so.
  void AddIntegers(bool is_corrected) const;

  const NarrowReader reader;

 private:
  Address Total(int row, int vector) const;

  Tile& tile_;
  const NarrowGemmSpec& spec_;
  Address totals_;
};

// Generate and TallestNarrowTile, where A is floats. Each architecture has the rest.
void GenerateNarrowFloatGemm(Assembler& a, const NarrowGemmSpec& spec,
                             const EpilogueSpec& epilogue);
int64_t TallestNarrowFloatTile(Isa isa, int64_t vectors);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_MICROKERNELS_NARROW_READER_H_
