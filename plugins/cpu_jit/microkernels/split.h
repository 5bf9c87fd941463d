// Kernels that turn floats into bfloat16, two to each 32-bit word.
//
// A float is split into one, two or three parts, which keep 8, 16 or all 24 of its bits. The last
// part is rounded, and those before it are truncated. So all parts have the float's sign and none
// is larger, which keeps sums of whole numbers as exact as they are in float32. An infinity or NaN
// goes into the last part, the only one that is never multiplied by another float's lower parts:
// those may be 0 when the float is not. A part that is denormal counts as 0.

#ifndef QUERN_PLUGINS_CPU_JIT_MICROKERNELS_SPLIT_H_
#define QUERN_PLUGINS_CPU_JIT_MICROKERNELS_SPLIT_H_

#include <cstddef>
#include <cstdint>

#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {

// For the rows of A: neighbours in a row share a word. Each part is padded with zeros to `words`.
struct SplitRowsSpec {
  static constexpr char kName[] = "split_rows";
  int64_t parts;
  int64_t floats, words;  // Both may be kGiven; there are then no tails and no padding.

  struct Arguments {
    const float* from;
    std::byte* to;
    int64_t rows;
    int64_t from_row_bytes, to_row_bytes, part_bytes;
    int64_t vectors = 0;  // Of words, if those are given.
  };
};

// For a panel of B: each two rows become one, in which neighbours in a column share a word. The
// rows adjoin, and are whole vectors.
struct SplitColumnsSpec {
  static constexpr char kName[] = "split_columns";
  int64_t parts;

  struct Arguments {
    const float* from;
    std::byte* to;
    int64_t pairs;
    int64_t row_bytes, part_bytes;
  };
};

void Generate(Assembler& a, const SplitRowsSpec& spec, const EpilogueSpec& unused);
void Generate(Assembler& a, const SplitColumnsSpec& spec, const EpilogueSpec& unused);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_MICROKERNELS_SPLIT_H_
