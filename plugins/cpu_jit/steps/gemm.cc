#include "plugins/cpu_jit/steps/gemm.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace quern::cpu_jit {
namespace {

// The passes that may be added up in float32. They add 1e-6 to the error of kMaxSerialTerms.
constexpr size_t kMaxSerialPasses = 48;

// How many float64 totals a deeper product keeps at a time. That is ten of the largest tiles,
// enough to repay the loading of B, in 32 KB of stack.
constexpr int64_t kDeepTotals = 4096;

std::vector<Panel> EvenPanels(int64_t count, int64_t columns, int64_t columns_in_vector) {
  const int64_t vectors = DivideUp(columns, columns_in_vector);
  std::vector<Panel> panels;
  for (int64_t first = 0, i = 0; first < columns; ++i) {
    const int64_t width = (vectors / count + (i < vectors % count)) * columns_in_vector;
    panels.push_back({first, std::min(width, columns - first), width});
    first += width;
  }
  return panels;
}

// The registers that hold a tile's sums and one row of B.
int TileRegisters(Isa isa) { return VectorRegisters(isa) - (isa == Isa::kSse42 ? 2 : 1); }

}  // namespace

std::vector<Panel> SplitIntoPanels(Isa isa, int64_t columns, int64_t columns_in_vector) {
  // A tile one vector wide needs a load for every multiplication, so an odd vector widens a panel.
  const int64_t vectors = DivideUp(columns, columns_in_vector);
  return EvenPanels(isa == Isa::kAvx512 ? DivideUp(vectors, 4) : std::max<int64_t>(vectors / 2, 1),
                    columns, columns_in_vector);
}

std::vector<Panel> SplitIntoPanelsForRows(Isa isa, int64_t columns, int64_t rows) {
  constexpr int64_t kEnoughSums = 8;  // Two multiply-adds a cycle, of four cycles each.
  const int64_t widest = std::min(TileRegisters(isa) / (rows + 1), kEnoughSums);
  if (widest <= VectorRegisters(isa) / 8) return SplitIntoPanels(isa, columns, Lanes(isa));
  return EvenPanels(DivideUp(columns, widest * Lanes(isa)), columns, Lanes(isa));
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

std::array<int64_t, 2> Tiling::CountFor(int64_t rows) const {
  const int64_t rest = rows - height[0] * count[0];
  if (rest >= height[1] * count[1]) return count;
  if (rest > 0) return {count[0], DivideUp(rest, height[1])};
  return {DivideUp(rows, height[0]), 0};
}

Gemm::Gemm(Planner& planner, const Problem& problem, const EpilogueSpec& epilogue)
    : output_stride_(epilogue.output_stride) {
  for (const Panel& panel :
       problem.panels.empty()
           ? SplitIntoPanels(planner.machine().isa, problem.columns, planner.lanes())
           : problem.panels) {
    if (std::ranges::count(schedules_, panel.columns, &Schedule::columns) == 0) {
      schedules_.push_back(ScheduleFor(planner, problem, panel, epilogue));
    }
  }
}

Gemm::Schedule Gemm::ScheduleFor(Planner& planner, const Problem& problem, const Panel& panel,
                                 const EpilogueSpec& epilogue) {
  const Isa isa = planner.machine().isa;
  const int64_t vectors = panel.width / planner.lanes();
  Schedule schedule = {panel.columns, Tiling(problem.rows, TileRegisters(isa) / vectors - 1), {}};
  const Tiling& tiling = schedule.tiling;

  // A pass's part of B takes half of the first cache, unless storing the sums would cost too much.
  const int64_t max_depth =
      std::clamp<int64_t>(planner.machine().l1_bytes / 2 / (4 * panel.width), 128, kMaxSerialTerms);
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
               const EpiloguePointers& pointers, int64_t row_count) const {
  const Schedule& schedule = *std::ranges::find(schedules_, panel.columns, &Schedule::columns);
  const std::array<int64_t, 2> tiles = schedule.tiling.CountFor(row_count);
  if (schedule.passes.size() > kMaxSerialPasses) {
    return RunDeep(schedule, tiles, {pointers, a, rows, nullptr, b, nullptr});
  }
  for (const Pass& pass : schedule.passes) {
    GemmSpec::Arguments arguments = {pointers, a, rows, nullptr, b, nullptr};
    pass.Run(tiles, arguments);
    b += pass.b_size;
  }
}

void Gemm::Pass::Run(const std::array<int64_t, 2>& tiles, GemmSpec::Arguments& arguments) const {
  arguments.taps = taps.data();
  arguments.prefetch = static_cast<const float*>(arguments.b) + b_size;
  arguments.prefetch_stride = prefetch_stride;
  for (const int i : {0, 1}) {
    arguments.tiles = tiles[i];
    if (tiles[i] > 0) kernels[i](arguments);
  }
}

// Takes some tiles at a time through all passes. After every few passes their sums move from the
// output to totals in float64, and before the last pass, which applies the epilogue, they move
// back.
void Gemm::RunDeep(const Schedule& schedule, std::array<int64_t, 2> left,
                   GemmSpec::Arguments start) const {
  const std::array<int64_t, 2>& height = schedule.tiling.height;
  const int64_t tiles_at_once = kDeepTotals / (height[0] * schedule.columns);
  std::array<double, kDeepTotals> totals;

  while (left[0] + left[1] > 0) {
    std::array<int64_t, 2> tiles = {std::min(left[0], tiles_at_once)};
    tiles[1] = std::min(left[1], tiles_at_once - tiles[0]);
    const int64_t rows = tiles[0] * height[0] + tiles[1] * height[1];
    const auto for_each_sum = [&](auto visit) {
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t column = 0; column < schedule.columns; ++column) {
          visit(start.pointers.output[row * output_stride_ + column],
                totals[row * schedule.columns + column]);
        }
      }
    };

    std::fill_n(totals.begin(), rows * schedule.columns, 0);
    GemmSpec::Arguments arguments = start;
    const auto* b = static_cast<const float*>(start.b);
    for (size_t index = 0; index < schedule.passes.size(); ++index) {
      if (index + 1 == schedule.passes.size()) {
        for_each_sum([](float& sum, double total) { sum = static_cast<float>(total + sum); });
      } else if (index > 0 && index % kMaxSerialPasses == 0) {
        for_each_sum([](float& sum, double& total) { total += std::exchange(sum, 0); });
      }
      arguments = start;
      arguments.b = std::exchange(b, b + schedule.passes[index].b_size);
      schedule.passes[index].Run(tiles, arguments);
    }
    start.pointers = arguments.pointers;
    start.rows = arguments.rows;
    left = {left[0] - tiles[0], left[1] - tiles[1]};
  }
}

}  // namespace quern::cpu_jit
