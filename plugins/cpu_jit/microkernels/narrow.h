// The kernels that multiply floats by weights of 16 bits or fewer, and how those are packed. See
// microkernels.h for what a spec is, and quern/composites.h for what the weights stand for.

#ifndef QUERN_PLUGINS_CPU_JIT_MICROKERNELS_NARROW_H_
#define QUERN_PLUGINS_CPU_JIT_MICROKERNELS_NARROW_H_

#include <cstddef>
#include <cstdint>

#include "base/ir/tensor.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {

// One tap of a panel. Its `depth` values of k go in parts, each within one block, and of which only
// the last may be short. A part has its columns' scales, then their zero points, and then rows of
// one cell for each column. So a product reads a panel as a single stream.
//
// A cell holds consecutive values of k. If those are smaller than bytes, they lie in planes: the
// lowest bits of each byte come first, and then the next bits of each. One shift and one mask then
// give a plane's values a byte each.
struct NarrowFormat {
  int numbers_in_cell() const { return static_cast<int>(8 * cell_bytes / bits); }
  int64_t Cells(int64_t count) const { return DivideUp(count, numbers_in_cell()); }
  int64_t row_bytes() const { return cell_bytes * width; }

  int64_t zeros_at() const { return width * static_cast<int64_t>(ElementSize(scales)); }
  int64_t cells_at() const {
    return RoundUp(zeros_at() + width * static_cast<int64_t>(ElementSize(zeros)), 32);
  }

  // Of so many values of k, from the start of a part.
  int64_t BytesOf(int64_t count) const {
    return DivideUp(count, part) * cells_at() + Cells(count) * row_bytes();
  }
  int64_t tap_bytes() const { return BytesOf(depth); }

  Type weights, scales, zeros;  // The last two are kUnknown if there are none.
  int32_t bits;
  int64_t zero;
  int64_t cell_bytes;
  int64_t part, depth;
  int64_t width;  // Whole vectors.
};

// Writes `depth` rows of a tap as floats, from the start of a part up to the end of one. Its cells
// are single elements.
struct WidenSpec {
  static constexpr char kName[] = "widen";
  NarrowFormat format;

  struct Arguments {
    const std::byte* from;
    float* to;
    int64_t depth;
  };
};

// GemmSpec's product in one pass, with such a B. Each part is summed on its own.
//
// If cells are single elements, A is floats, and B is widened in registers.
//
// If they have four bytes, A's rows are quantised, in the same parts as B. Each has int8 for a
// whole number of cells, and then a QuantizedPart. `zero` is 0 if there are `zeros`, and on x86
// without VNNI, weights have at most four bits.
struct NarrowGemmSpec {
  static constexpr char kName[] = "narrow_gemm";
  int64_t rows, columns, taps;
  NarrowFormat format;
  int64_t prefetch_pages;  // As in GemmSpec.

  struct QuantizedPart {
    float scale;

    // What the weights' zero points take from the sum of products: the sum of the int8 times
    // LevelOffset - `zero`; or, where there are `zeros`, the bits of the float that is that sum
    // times -1.
    int32_t correction;
  };

  using Arguments = GemmSpec::Arguments;
};

// What a product of bytes takes from each weight before it multiplies. Arm's are of signed bytes.
inline int LevelOffset(Isa isa, const NarrowFormat& format) {
  return isa.Has(Isa::kNeon) && format.bits == 8 ? 128 : 0;
}

// The most rows that a tile of NarrowGemmSpec can have.
int64_t TallestNarrowTile(Isa isa, const NarrowFormat& format);

void Generate(Assembler& a, const WidenSpec& spec, const EpilogueSpec& unused);
void Generate(Assembler& a, const NarrowGemmSpec& spec, const EpilogueSpec& epilogue);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_MICROKERNELS_NARROW_H_
