// The matrix product on AMX.
//
// A tile register holds up to 16 rows of 16 words, each four bytes or two bfloat16. One instruction
// adds the product of two tiles to a third. Of the eight registers, four hold a block of 32 x 32
// sums, two hold A and two hold B, so that each tile that is loaded is used twice. The sums then go
// through the stack to the epilogue.

#ifndef QUERN_PLUGINS_CPU_JIT_MICROKERNELS_AMX_H_
#define QUERN_PLUGINS_CPU_JIT_MICROKERNELS_AMX_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {

inline constexpr int kTileSide = 16;

// The tile registers.
constexpr int SumTile(int down, int across) { return 2 * down + across; }
constexpr int TileOfA(int down) { return 4 + down; }
constexpr int TileOfB(int across) { return 6 + across; }

// GemmSpec's product, for one panel of at most two tiles' width. A tile's rows lie `a_stride`
// apart, so A is given as blocks of such slots, of which only some need be rows of the product.
//
// Floats may be in several parts; see split.h. In A a tap's parts follow one another, and so do
// they in B, which is [tap][part][word][column]. Parts i and j are multiplied if i + j < parts.
struct AmxSpec {
  static constexpr char kName[] = "amx";
  static constexpr int64_t kBytes = 0;

  int64_t parts;           // Or kBytes, which is as GemmSpec's.
  int64_t columns, width;  // The second is that of B.
  int64_t taps;
  int64_t steps, step_words;  // Of each part of a tap. The steps of one part may be kGiven.
  int64_t has_tail = 0, has_row_terms = 0, prefetch_b = 0, prefetch_output = 0;

  static constexpr int64_t ProductsOf(int64_t parts) { return parts > 1 ? 3 * (parts - 1) : 1; }

  // What ldtilecfg reads.
  struct Config {
    uint8_t palette = 1;
    std::array<uint8_t, 15> reserved = {};
    std::array<uint16_t, 16> row_bytes = {};
    std::array<uint8_t, 16> rows = {};
  };
  Config ConfigFor(int64_t slots_in_tile) const;

  // One or two tiles of A. Bit 16 * tile + slot is set where a slot has the next row.
  struct Slots {
    std::array<int64_t, 2> offsets;
    uint32_t rows;
  };

  // The kernel advances these past its blocks. It leaves the tile registers released.
  struct Arguments {
    EpiloguePointers pointers;
    const Config* config;
    const void* a;
    int64_t a_stride;
    const int64_t* taps;
    const void* b;
    const void* prefetch;
    int64_t prefetch_stride;  // Each step prefetches so many bytes.
    int64_t steps, tail;
    const int32_t* column_terms;
    const int32_t* row_terms;
    const Slots* blocks = nullptr;
    int64_t block_count = 0;
  };
};
static_assert(sizeof(AmxSpec::Config) == 64);

void Generate(Assembler& a, const AmxSpec& spec, const EpilogueSpec& epilogue);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_MICROKERNELS_AMX_H_
