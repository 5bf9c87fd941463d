// Drives the GEMM kernels over a block of rows. B is packed in panels, each as wide as a tile, and
// a long sum goes in passes, so that the part of a panel that all tiles read stays in cache.
// Each pass sums from zero, so the passes also bound the rounding error.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_GEMM_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_GEMM_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"
#include "plugins/cpu_jit/steps/copy.h"
#include "plugins/cpu_jit/steps/planner.h"

namespace quern::cpu_jit {

// Columns of B, stored row by row from B[first * K] on.
struct Panel {
  int64_t first, columns;
  int64_t width;  // With the padding to whole vectors.
};
std::vector<Panel> SplitIntoPanels(Isa isa, int64_t columns, int64_t columns_in_vector);

// The same for a product of so many rows. If those are few, panels are wider, so that a tile still
// has enough independent sums to hide the latency of its multiply-adds.
std::vector<Panel> SplitIntoPanelsForRows(Isa isa, int64_t columns, int64_t rows);

// A matrix whose width varies has panels of two vectors, and then a narrower one. Wider ones would
// each need kernels of their own.
inline constexpr int64_t kVaryingPanelVectors = 2;

// Copies a panel's columns out of a matrix of `depth` rows, and clears the padding.
void PackPanel(const Panel& panel, const float* matrix, MatrixStrides strides, int64_t depth,
               float* packed);

// Offsets of `count` rows that lie `stride` floats apart.
std::vector<int64_t> EvenRows(int64_t count, int64_t stride);

// A stride of an odd number of cache lines, so that rows do not all fall into one of its sets.
constexpr int64_t PaddedStride(int64_t floats) { return (DivideUp(floats, 16) | 1) * 16; }

// The numbers of rows that a product is run with: two, or any, of which those are then examples.
// Where one of the two is 1, any count below the other runs too, a row at a time.
struct RowCounts {
  int64_t usual, other = usual;
  bool varies = false;
};

// So many tiles of each of two heights, one below the other.
struct Tiling {
  std::array<int64_t, 2> height, count;
};

// Puts rows in tiles as tall as the registers allow, whose heights differ by one at most.
class Tiler {
 public:
  Tiler(const RowCounts& rows, int64_t tallest);

  // Whether there has to be a kernel of this height.
  bool Uses(int64_t height) const { return (heights_ >> height & 1) != 0; }

  Tiling For(int64_t rows) const { return rows == usual_rows_ ? usual_ : Divide(rows); }

 private:
  Tiling Even(int64_t rows) const;
  Tiling Divide(int64_t rows) const;

  uint32_t tallest_;
  uint32_t heights_ = 0;  // A bit for each.
  int64_t usual_rows_;
  Tiling usual_ = {};
};

// Kernels by the height of their tile.
template <typename Spec>
struct TileKernels {
  void Make(Planner& planner, const Tiler& tiler, Spec spec, const EpilogueSpec& epilogue) {
    for (spec.rows = 1; spec.rows <= kMaxGemmRows; ++spec.rows) {
      if (tiler.Uses(spec.rows)) kernels[spec.rows] = planner.KernelFor(spec, epilogue);
    }
  }

  // Advances the arguments past the tiles.
  void Run(const Tiling& tiling, GemmSpec::Arguments& arguments) const {
    for (const int i : {0, 1}) {
      arguments.tiles = tiling.count[i];
      if (arguments.tiles > 0) kernels[tiling.height[i]](arguments);
    }
  }

  std::array<Kernel<Spec>, kMaxGemmRows + 1> kernels = {};
};

class Gemm {
 public:
  struct Problem {
    RowCounts rows;
    int64_t columns, depth;  // Either may be kGiven.
    int64_t taps = 1;        // See GemmSpec. There is one if the depth is given.

    bool prefetch_b = false;      // Each pass prefetches the next one's part.
    bool prefetch_pages = false;  // See GemmSpec.
    bool prefetch_output = false;
    bool b_in_place = false;         // B is not packed, but has adjacent columns.
    std::vector<Panel> panels = {};  // By default, those of SplitIntoPanels.

    // See GemmSpec. Sums of integers are exact, and go in one pass.
    GemmSpec::Arithmetic arithmetic = GemmSpec::kFloats;
    bool has_row_terms = false;

    int64_t depth_unit = 1;  // Passes start at its multiples. It is at most kLeastPassDepth.
  };
  static constexpr int64_t kLeastPassDepth = 128;

  // Threads may share out all passes but the last. Each part adds to an output of its own, which
  // holds zeros. The index `count` then stands for the last pass, whose output holds their total.
  struct SumPart {
    int64_t index = 0, count = 1;
  };

  // The rows of A.
  struct Rows {
    static constexpr int64_t kOneTap = 0;

    const void* start;
    const int64_t* offsets;  // In bytes, as are the taps.
    int64_t count;
    const int64_t* taps = &kOneTap;
    int64_t depth = 0;                      // If it is given.
    const int32_t* column_terms = nullptr;  // For integers, as is the next.
    const int32_t* row_terms = nullptr;
    SumPart part = {};
  };

  // A part of the sum.
  struct Pass {
    int64_t first_tap, taps, first_k, depth;
    bool is_first, is_last, is_short;

    int kind() const { return (is_first ? 1 : 0) + (is_last ? 2 : 0) + (is_short ? 4 : 0); }
  };

  // B's rows for one pass, packed, and what the next pass will read.
  struct PartOfB {
    const float* rows;
    const void* next;
  };
  using SourceOfB = absl::FunctionRef<PartOfB(const Pass& pass)>;

  Gemm(Planner& planner, const Problem& problem, const EpilogueSpec& epilogue);

  // `b` and `pointers` are at the panel's start. The stride is that of B's rows, if it is in place.
  // A `source` makes B pass by pass instead, with at most kMaxSerialTerms rows each time.
  void Run(const Panel& panel, const Rows& a, const void* b, const EpiloguePointers& pointers,
           int64_t b_stride = 0, const SourceOfB* source = nullptr) const;

  int64_t MostSumParts() const;

 private:
  struct Passes {
    Passes(int64_t taps, int64_t depth, int64_t max_depth, bool is_given, int64_t unit);

    template <typename Visit>
    void ForEach(Visit visit) const;

    int64_t taps, depth, count;
    int64_t block_taps, block_depth;  // Of a pass that is not short.
    bool is_given;                    // Then kernels take any depth, and no pass counts as short.
  };
  struct PassKernels {
    bool is_made = false;
    int64_t most_prefetched = 0;  // In bytes, for each kGemmUnroll values of k.
    TileKernels<GemmSpec> tiles;
  };
  struct Schedule {
    int64_t key;
    Tiler tiler;
    int64_t max_depth, depth_unit;
    Passes passes;                          // Unless the depth is given.
    std::array<PassKernels, 8> kinds = {};  // By the pass's.
  };
  struct Call;

  // Panels with the same key have the same kernels.
  int64_t KeyOf(const Panel& panel) const;
  Schedule ScheduleFor(Planner& planner, const Problem& problem, const Panel& panel,
                       const EpilogueSpec& epilogue) const;
  void RunDeep(Call call, const Passes& passes, Tiling left) const;

  int64_t lanes_, output_stride_;
  bool columns_vary_, b_in_place_;
  std::vector<Schedule> schedules_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_GEMM_H_
