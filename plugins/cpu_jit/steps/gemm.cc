#include "plugins/cpu_jit/steps/gemm.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace quern::cpu_jit {

std::vector<Panel> SplitIntoPanels(Isa isa, int64_t columns, int64_t columns_in_vector) {
  // A tile one vector wide needs a load for every multiplication, so an odd vector widens a panel.
  const int64_t vectors = DivideUp(columns, columns_in_vector);
  const int64_t count =
      isa == Isa::kAvx512 ? DivideUp(vectors, 4) : std::max<int64_t>(vectors / 2, 1);
  std::vector<Panel> panels;
  for (int64_t first = 0, i = 0; first < columns; ++i) {
    const int64_t width = (vectors / count + (i < vectors % count)) * columns_in_vector;
    panels.push_back({first, std::min(width, columns - first), width});
    first += width;
  }
  return panels;
}

void PackPanel(const Panel& panel, const float* matrix, MatrixStrides strides, int64_t depth,
               float* packed) {
  if (panel.columns < panel.width) std::fill_n(packed, depth * panel.width, 0);
  CopyMatrix(packed, {panel.width, 1}, matrix + panel.first * strides.column, strides, depth,
             panel.columns);
}

std::vector<int64_t> EvenRows(int64_t count, int64_t stride) {
  std::vector<int64_t> rows(count);
  for (int64_t row = 0; row < count; ++row) rows[row] = 4 * row * stride;
  return rows;
}

Tiling::Tiling(int64_t rows, int64_t tallest) {
  const int64_t tiles = DivideUp(rows, std::min<int64_t>(tallest, kMaxGemmRows));
  height = {rows / tiles + 1, rows / tiles};
  count = {rows % tiles, tiles - rows % tiles};
}

Gemm::Gemm(Planner& planner, const Problem& problem, const EpilogueSpec& epilogue) {
  for (const Panel& panel :
       SplitIntoPanels(planner.machine().isa, problem.columns, planner.lanes())) {
    if (std::ranges::count(schedules_, panel.columns, &Schedule::columns) == 0) {
      schedules_.push_back(ScheduleFor(planner, problem, panel, epilogue));
    }
  }
}

Gemm::Schedule Gemm::ScheduleFor(Planner& planner, const Problem& problem, const Panel& panel,
                                 const EpilogueSpec& epilogue) {
  const Isa isa = planner.machine().isa;
  const int64_t vectors = panel.width / planner.lanes();
  const int spare = isa == Isa::kSse42 ? 2 : 1;
  Schedule schedule = {
      panel.columns, Tiling(problem.rows, (VectorRegisters(isa) - vectors - spare) / vectors), {}};
  const Tiling& tiling = schedule.tiling;

  // A pass's part of B takes half of the first cache, unless storing the sums would cost too much.
  const int64_t max_depth =
      std::max<int64_t>(planner.machine().l1_bytes / 2 / (4 * panel.width), 128);
  const int64_t taps = std::ssize(problem.taps);
  const int64_t pieces = std::max<int64_t>(DivideUp(problem.depth, max_depth), 1);
  const int64_t block_depth = std::max<int64_t>(DivideUp(problem.depth, pieces), 1);
  const int64_t block_taps =
      pieces > 1 ? 1 : DivideUp(taps, DivideUp(taps, max_depth / block_depth));

  for (int64_t tap = 0; tap < taps; tap += block_taps) {
    for (int64_t k = 0; k == 0 || k < problem.depth; k += block_depth) {
      GemmSpec spec = {.rows = 0,
                       .columns = panel.columns,
                       .taps = std::min(block_taps, taps - tap),
                       .depth = std::min(block_depth, problem.depth - k),
                       .accumulate = !schedule.passes.empty()};
      const bool last = tap + spec.taps == taps && k + spec.depth == problem.depth;
      Pass pass = {.taps = {}, .b_size = spec.taps * spec.depth * panel.width};
      for (int64_t i = 0; i < spec.taps; ++i) pass.taps.push_back(problem.taps[tap + i] + 4 * k);

      const int64_t iterations =
          (tiling.count[0] + tiling.count[1]) * spec.taps * (spec.depth / kGemmUnroll);
      if (problem.prefetch_b && iterations > 0)
        pass.prefetch_stride = DivideUp(4 * pass.b_size, iterations);
      spec.prefetch_lines = DivideUp(pass.prefetch_stride, 64);
      spec.prefetch_output = problem.prefetch_output && (last || spec.accumulate == 0);
      for (const int i : {0, 1}) {
        if (tiling.count[i] == 0) continue;
        spec.rows = tiling.height[i];
        pass.kernels[i] = planner.KernelFor(
            spec, last ? epilogue : EpilogueSpec{.output_stride = epilogue.output_stride});
      }
      schedule.passes.push_back(std::move(pass));
    }
  }
  return schedule;
}

void Gemm::Run(const Panel& panel, const void* a, const int64_t* rows, const float* b,
               const EpiloguePointers& pointers) const {
  const Schedule& schedule = *std::ranges::find(schedules_, panel.columns, &Schedule::columns);
  for (const Pass& pass : schedule.passes) {
    GemmSpec::Arguments arguments = {
        pointers, a, rows, pass.taps.data(), b, b + pass.b_size, pass.prefetch_stride};
    for (const int i : {0, 1}) {
      arguments.tiles = schedule.tiling.count[i];
      if (arguments.tiles > 0) pass.kernels[i](arguments);
    }
    b += pass.b_size;
  }
}

}  // namespace quern::cpu_jit
