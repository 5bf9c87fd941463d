// A product of floats, made from products of bfloat16: in vectors, or on AMX. Both operands are
// converted first, a whole row of A or a whole panel of B at a time; microkernels/split.h says how.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_BFLOAT16_GEMM_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_BFLOAT16_GEMM_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/ir/window.h"
#include "plugins/common/fusion.h"
#include "plugins/cpu_jit/microkernels/split.h"
#include "plugins/cpu_jit/steps/amx_gemm.h"
#include "plugins/cpu_jit/steps/gemm.h"

namespace quern::cpu_jit {

struct Splitting {
  // Of each part of so many floats. On AMX, long rows are padded to whole steps.
  int64_t Words(int64_t floats) const {
    const int64_t words = DivideUp(floats, 2);
    return on_amx && words > kTileSide ? RoundUp(words, kTileSide) : RoundUp(words, grouping);
  }

  int64_t parts;  // Only AMX takes more than one.
  bool on_amx;
  int64_t grouping = 1;  // See GemmSpec.
};

// The fastest that the processor and the precision allow, if any does.
std::optional<Splitting> SplittingFor(const Planner& planner);

// The same, if it can serve this convolution or product with weights.
std::optional<Splitting> SplittingFor(const Planner& planner, const Group& group,
                                      const Window& window);

class Bfloat16Gemm {
 public:
  // Each tap has `depth` floats. With one part, that may be kGiven.
  Bfloat16Gemm(Planner& planner, Splitting splitting, int64_t depth);

  std::vector<Panel> PanelsFor(int64_t columns) const;

  // Of a tap: in a row of A, and in a column of B.
  int64_t Bytes(int64_t depth) const { return 4 * splitting_.parts * Words(depth); }

  // A distance for A's rows at which those of a tile do not all fall into a few of the cache's
  // sets.
  int64_t RowBytes(int64_t depth) const;

  // Converts rows of A. If the depth is given, it reads them up to a multiple of 32 floats.
  void SplitRows(std::byte* to, int64_t to_row_bytes, const float* from, MatrixStrides strides,
                 int64_t rows, int64_t depth) const;

  // Converts one tap of a panel, as PackPanel does for floats.
  void Pack(const Panel& panel, const float* matrix, MatrixStrides strides, int64_t depth,
            std::byte* packed) const;

  // The floats again, as PackPanel would have left them. For AMX, and exact for three parts.
  void Unpack(const Panel& panel, const std::byte* packed, float* floats) const;

  // The problem's depth counts floats. It may be that of several adjoining taps, of one part.
  void Generate(Planner& planner, Gemm::Problem problem, const EpilogueSpec& epilogue);

  void Run(const Panel& panel, Gemm::Rows a, const void* b, const EpiloguePointers& pointers) const;

 private:
  int64_t Words(int64_t depth) const {
    return splitting_.Words(depth_ == kGiven ? RoundUp(depth, 2 * kTileSide) : depth);
  }

  Splitting splitting_;
  Isa isa_;
  int64_t depth_;
  Kernel<SplitRowsSpec> split_rows_;
  Kernel<SplitColumnsSpec> split_columns_;
  std::optional<Gemm> in_vectors_;
  std::optional<AmxGemm> on_amx_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_BFLOAT16_GEMM_H_
