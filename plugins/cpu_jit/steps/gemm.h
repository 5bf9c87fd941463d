// Drives the GEMM kernels over a block of rows. B is packed in panels, each as wide as a tile, and
// a long sum goes in passes, so that the part of a panel that all tiles read stays in cache.
// Each pass sums from zero, so the passes also bound the rounding error.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_GEMM_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_GEMM_H_

#include <array>
#include <cstdint>
#include <limits>
#include <vector>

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

// Copies a panel's columns out of a matrix of `depth` rows, and clears the padding.
void PackPanel(const Panel& panel, const float* matrix, MatrixStrides strides, int64_t depth,
               float* packed);

// Offsets of `count` rows that lie `stride` floats apart.
std::vector<int64_t> EvenRows(int64_t count, int64_t stride);

// A stride of an odd number of cache lines, so that rows do not all fall into one of its sets.
constexpr int64_t PaddedStride(int64_t floats) { return (DivideUp(floats, 16) | 1) * 16; }

// Rows in tiles as tall as the registers allow, whose heights differ by one at most.
struct Tiling {
  Tiling(int64_t rows, int64_t tallest);

  // How many tiles of each height it takes to cover the first `rows` rows.
  std::array<int64_t, 2> CountFor(int64_t rows) const;

  std::array<int64_t, 2> height, count;
};

class Gemm {
 public:
  struct Problem {
    int64_t rows, columns, depth;
    std::vector<int64_t> taps = {0};  // See GemmSpec.

    bool prefetch_b = false;  // Each pass prefetches the next one's part.
    bool prefetch_output = false;
    std::vector<Panel> panels = {};  // By default, those of SplitIntoPanels.
  };

  Gemm(Planner& planner, const Problem& problem, const EpilogueSpec& epilogue);

  static constexpr int64_t kAllRows = std::numeric_limits<int64_t>::max();

  // `b` and `pointers` are at the panel's start. Tiles that begin past `row_count` are left out.
  void Run(const Panel& panel, const void* a, const int64_t* rows, const float* b,
           const EpiloguePointers& pointers, int64_t row_count = kAllRows) const;

 private:
  struct Pass {
    // Runs so many tiles of each height, and advances the arguments past them.
    void Run(const std::array<int64_t, 2>& tiles, GemmSpec::Arguments& arguments) const;

    std::vector<int64_t> taps;
    int64_t b_size;  // In floats.
    int64_t prefetch_stride = 0;
    std::array<Kernel<GemmSpec>, 2> kernels = {};
  };
  struct Schedule {
    int64_t columns;
    Tiling tiling;
    std::vector<Pass> passes;
  };

  static Schedule ScheduleFor(Planner& planner, const Problem& problem, const Panel& panel,
                              const EpilogueSpec& epilogue);
  void RunDeep(const Schedule& schedule, std::array<int64_t, 2> left,
               GemmSpec::Arguments start) const;

  int64_t output_stride_;
  std::vector<Schedule> schedules_;  // One for each width of panel.
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_GEMM_H_
