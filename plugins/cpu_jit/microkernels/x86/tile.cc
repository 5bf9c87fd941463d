#include "plugins/cpu_jit/microkernels/x86/tile.h"

#include <cstddef>

namespace quern::cpu_jit {

void X86Tile::ForEachK(int64_t depth, int bytes_of_a, absl::FunctionRef<void(int k)> multiply,
                       bool b_in_place) {
  const auto chunk = [&](int count) {
    for (int k = 0; k < count; ++k) {
      if (b_in_place) {
        for (int v = 0; v < vectors; ++v) {
          x86.Load(B(v), kB + v * a.vector_bytes(), LanesAt(v * a.lanes()));
        }
        a.Add(kB, a.Argument(offsetof(Arguments, b_row_bytes)));
      } else {
        LoadPackedB(k);
      }
      multiply(k);
    }
    if (!b_in_place) a.Advance(kB, count * vectors * a.vector_bytes());
    a.Advance(kColumnOfA, count * bytes_of_a);
  };
  if (depth != kGiven) return a.InChunks(kCounter, depth, kGemmUnroll, chunk);
  a.Assign(kCounter, a.Argument(offsetof(Arguments, depth)));
  for (const int count : {kGemmUnroll, 1}) a.WhileAtLeast(kCounter, count, [&] { chunk(count); });
}

void X86Tile::LoadPackedB(int k) const {
  for (int v = 0; v < vectors; ++v) x86.Move(B(v), At(kB + (k * vectors + v) * a.vector_bytes()));
}

void X86Tile::PrefetchB(const GemmSpec& spec, int k) const {
  if (spec.prefetch_pages != 0) {
    if (k == 0) PrefetchPagesOfB(a, kGemmUnroll * vectors * a.vector_bytes());
    return;
  }
  const int64_t lines = spec.prefetch_lines;
  const Address stride = a.Argument(offsetof(Arguments, prefetch_stride));
  if (lines != kGiven) {
    for (int64_t line = k; line < lines; line += kGemmUnroll) {
      x86.prefetcht1(At(kPrefetch + 64 * line));
    }
    if (k == kGemmUnroll - 1 && lines > 0) a.Add(kPrefetch, stride);
  } else if (k == kGemmUnroll - 1) {
    x86.PrefetchAndAdvance(kPrefetch, stride);
  }
}

// Unless the instruction also adds, its products need the second spare register.
int64_t TallestTile(Isa isa, GemmSpec::Arithmetic arithmetic, int64_t vectors) {
  const bool is_fused =
      GemmSpec::SumsFloats(arithmetic) ? isa.width != Width::k128 : isa.Has(Isa::kVnni);
  return (VectorRegisters(isa) - (is_fused ? 1 : 2)) / vectors - 1;
}

void Generate(Assembler& a, const GemmSpec& spec, const EpilogueSpec& epilogue) {
  X86Tile tile(a, spec.rows, spec.columns, epilogue);
  (GemmSpec::SumsFloats(spec.arithmetic) ? GenerateFloatGemm : GenerateIntegerGemm)(tile, spec);
}

}  // namespace quern::cpu_jit
