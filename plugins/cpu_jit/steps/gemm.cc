#include "plugins/cpu_jit/steps/gemm.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace quern::cpu_jit {
namespace {

// The passes that may be added up in float32. They add 1e-6 to the error of kMaxSerialTerms.
constexpr int64_t kMaxSerialPasses = 48;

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

// How far a pass must prefetch in each of its iterations to cover as much of B as it reads.
int64_t PrefetchStride(const Tiling& tiling, int64_t taps, int64_t depth, int64_t width) {
  const int64_t iterations = (tiling.count[0] + tiling.count[1]) * taps * (depth / kGemmUnroll);
  return iterations > 0 ? DivideUp(4 * taps * depth * width, iterations) : 0;
}

}  // namespace

std::vector<Panel> SplitIntoPanels(Isa isa, int64_t columns, int64_t columns_in_vector) {
  // A tile one vector wide needs a load for every multiplication, so an odd vector widens a panel.
  const int64_t vectors = DivideUp(columns, columns_in_vector);
  return EvenPanels(
      VectorRegisters(isa) == 32 ? DivideUp(vectors, 4) : std::max<int64_t>(vectors / 2, 1),
      columns, columns_in_vector);
}

std::vector<Panel> SplitIntoPanelsForRows(Isa isa, int64_t columns, int64_t rows) {
  constexpr int64_t kEnoughSums = 8;  // Two multiply-adds a cycle, of four cycles each.
  int64_t widest = kEnoughSums;
  while (widest > 1 && TallestTile(isa, GemmSpec::kFloats, widest) < rows) --widest;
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

Tiler::Tiler(const RowCounts& rows, int64_t tallest)
    : tallest_(static_cast<uint32_t>(std::min<int64_t>(tallest, kMaxGemmRows))),
      usual_rows_(rows.usual) {
  if (rows.varies) {
    // The two greatest heights serve all but the smallest counts. Where those are not to be
    // expected, single rows make up the rest, which halves the code to generate.
    constexpr int64_t kManyRows = 100;
    heights_ = rows.usual < kManyRows ? (2U << tallest_) - 1 : 3U << (tallest_ - 1) | 2;
  } else {
    for (const int64_t count : {rows.usual, rows.other}) {
      const Tiling tiling = Even(count);
      for (const int i : {0, 1}) heights_ |= tiling.count[i] > 0 ? 1U << tiling.height[i] : 0;
    }
  }
  usual_ = Divide(rows.usual);
}

// This is on the way to each call of a kernel, and 32 bits divide sooner.
Tiling Tiler::Even(int64_t rows) const {
  const auto count = static_cast<uint32_t>(rows);
  const uint32_t tiles = (count + tallest_ - 1) / tallest_;
  const uint32_t height = count / tiles, taller = count % tiles;
  return {{height + 1, height}, {taller, tiles - taller}};
}

Tiling Tiler::Divide(int64_t rows) const {
  const Tiling even = Even(rows);
  if (Uses(even.height[1]) && (even.count[0] == 0 || Uses(even.height[0]))) return even;
  const int64_t tall = Uses(tallest_) ? rows / tallest_ : 0;
  return {{tallest_, 1}, {tall, rows - tall * tallest_}};
}

Gemm::Passes::Passes(int64_t taps, int64_t depth, int64_t max_depth, bool is_given, int64_t unit)
    : taps(taps), depth(depth), is_given(is_given) {
  const int64_t pieces = std::max<int64_t>(DivideUp(depth, max_depth / unit * unit), 1);
  block_depth = pieces > 1 ? RoundUp(DivideUp(depth, pieces), unit) : std::max<int64_t>(depth, 1);
  block_taps = pieces > 1 ? 1 : DivideUp(taps, DivideUp(taps, max_depth / block_depth));
  count = pieces * DivideUp(taps, block_taps);
}

template <typename Visit>
void Gemm::Passes::ForEach(Visit visit) const {
  for (int64_t tap = 0; tap < taps; tap += block_taps) {
    for (int64_t k = 0; k == 0 || k < depth; k += block_depth) {
      const int64_t some_taps = std::min(block_taps, taps - tap);
      const int64_t some_depth = std::min(block_depth, depth - k);
      visit(Pass{.first_tap = tap,
                 .taps = some_taps,
                 .first_k = k,
                 .depth = some_depth,
                 .is_first = tap == 0 && k == 0,
                 .is_last = tap + some_taps == taps && k + some_depth == depth,
                 .is_short = !is_given && (some_taps < block_taps || some_depth < block_depth)});
    }
  }
}

Gemm::Gemm(Planner& planner, const Problem& problem, const EpilogueSpec& epilogue)
    : lanes_(planner.lanes()),
      output_stride_(epilogue.output_stride),
      columns_vary_(problem.columns == kGiven),
      b_in_place_(problem.b_in_place) {
  std::vector<Panel> panels = problem.panels;
  if (columns_vary_) {
    const int64_t widest = kVaryingPanelVectors * lanes_;
    panels.assign(1, {0, widest, widest});
    for (int64_t width = widest; width > 0; width -= lanes_)
      panels.push_back({0, width - 1, width});
  } else if (panels.empty()) {
    panels = SplitIntoPanels(planner.machine().isa, problem.columns, lanes_);
  }
  for (const Panel& panel : panels) {
    if (std::ranges::count(schedules_, KeyOf(panel), &Schedule::key) == 0) {
      schedules_.push_back(ScheduleFor(planner, problem, panel, epilogue));
    }
  }
}

// Negative for a panel whose last vector is a given tail.
int64_t Gemm::KeyOf(const Panel& panel) const {
  const bool has_tail = columns_vary_ && panel.columns < kVaryingPanelVectors * lanes_;
  return has_tail ? -panel.width : panel.columns;
}

Gemm::Schedule Gemm::ScheduleFor(Planner& planner, const Problem& problem, const Panel& panel,
                                 const EpilogueSpec& epilogue) const {
  // A pass's part of B takes half of the first cache, unless storing the sums would cost too much.
  // Integers have a quarter of the bytes to load for each product, which the second cache delivers.
  const int64_t max_depth =
      !GemmSpec::SumsFloats(problem.arithmetic)
          ? problem.taps * problem.depth
          : std::clamp<int64_t>(planner.machine().l1_bytes / 2 / (4 * panel.width), kLeastPassDepth,
                                kMaxSerialTerms);
  const bool depth_varies = problem.depth == kGiven;
  const int64_t vectors = panel.width / lanes_;
  const int64_t unit =
      std::max(problem.depth_unit, GemmSpec::Grouping(planner.machine().isa, problem.arithmetic));
  Schedule schedule = {
      KeyOf(panel),
      Tiler(problem.rows, TallestTile(planner.machine().isa, problem.arithmetic, vectors)),
      max_depth,
      unit,
      {problem.taps, depth_varies ? 1 : problem.depth, max_depth, depth_varies, unit}};

  const auto make = [&](const Pass& pass) {
    PassKernels& kernels = schedule.kinds[pass.kind()];
    if (std::exchange(kernels.is_made, true)) return;
    GemmSpec spec = {.rows = 0,
                     .columns = panel.columns,
                     .taps = pass.taps,
                     .depth = depth_varies ? kGiven : pass.depth,
                     .accumulate = !pass.is_first,
                     .has_tail = schedule.key < 0,
                     .b_in_place = problem.b_in_place,
                     .prefetch_pages = problem.prefetch_pages,
                     .prefetch_output = problem.prefetch_output && (pass.is_first || pass.is_last),
                     .arithmetic = problem.arithmetic,
                     .has_row_terms = problem.has_row_terms};
    if (problem.prefetch_b && problem.rows.varies) {
      spec.prefetch_lines = kGiven;
      kernels.most_prefetched = std::numeric_limits<int64_t>::max();
    } else if (problem.prefetch_b) {
      const Tiling tiling = schedule.tiler.For(problem.rows.usual);
      spec.prefetch_lines =
          DivideUp(PrefetchStride(tiling, pass.taps, pass.depth, panel.width), 64);
      kernels.most_prefetched = 64 * spec.prefetch_lines;
    }
    kernels.tiles.Make(planner, schedule.tiler, spec,
                       pass.is_last ? epilogue : EpilogueSpec{.output_stride = output_stride_});
  };
  schedule.passes.ForEach(make);
  if (depth_varies) Passes(1, 3 * max_depth, max_depth, true, unit).ForEach(make);
  return schedule;
}

// One panel's product, from some row on.
struct Gemm::Call {
  PartOfB PartFor(const Pass& pass) const {
    const float* first = b + (pass.first_tap * depth + pass.first_k) * b_stride;
    return {first, first + pass.taps * pass.depth * b_stride};
  }

  // Returns the arguments for the rows below the tiles.
  GemmSpec::Arguments Run(const Pass& pass, const Tiling& tiling) const {
    const PassKernels& kernels = schedule.kinds[pass.kind()];
    const auto [first_b, next_b] = source != nullptr ? (*source)(pass) : PartFor(pass);
    GemmSpec::Arguments arguments = {.pointers = pointers,
                                     .a = static_cast<const float*>(a.start) + pass.first_k,
                                     .rows = a.offsets,
                                     .taps = a.taps + pass.first_tap,
                                     .b = first_b,
                                     .prefetch = next_b,
                                     .depth = pass.depth,
                                     .tail = tail,
                                     .b_row_bytes = 4 * b_stride,
                                     .column_terms = a.column_terms,
                                     .row_terms = a.row_terms};
    if (kernels.most_prefetched > 0) {
      arguments.prefetch_stride = std::min(kernels.most_prefetched,
                                           PrefetchStride(tiling, pass.taps, pass.depth, b_stride));
    }
    kernels.tiles.Run(tiling, arguments);
    return arguments;
  }

  const Schedule& schedule;
  Rows a;
  const float* b;
  const SourceOfB* source;
  EpiloguePointers pointers;
  int64_t depth, columns, tail, b_stride;
};

void Gemm::Run(const Panel& panel, const Rows& a, const void* b, const EpiloguePointers& pointers,
               int64_t b_stride, const SourceOfB* source) const {
  const Schedule& schedule = *std::ranges::find(schedules_, KeyOf(panel), &Schedule::key);
  const Passes passes = schedule.passes.is_given
                            ? Passes(1, a.depth, schedule.max_depth, true, schedule.depth_unit)
                            : schedule.passes;
  const Call call = {.schedule = schedule,
                     .a = a,
                     .b = static_cast<const float*>(b),
                     .source = source,
                     .pointers = pointers,
                     .depth = passes.depth,
                     .columns = panel.columns,
                     .tail = panel.columns - (panel.width - lanes_),
                     .b_stride = b_in_place_ ? b_stride : panel.width};
  const Tiling tiling = schedule.tiler.For(a.count);
  if (a.part.count > 1) {
    int64_t index = 0;
    return passes.ForEach([&](const Pass& pass) {
      if (index++ * a.part.count / (passes.count - 1) == a.part.index) call.Run(pass, tiling);
    });
  }
  if (passes.count > kMaxSerialPasses) return RunDeep(call, passes, tiling);
  passes.ForEach([&](const Pass& pass) { call.Run(pass, tiling); });
}

// Even two parts must each have few enough passes to add up in float32.
int64_t Gemm::MostSumParts() const {
  int64_t most = kMaxSerialPasses;
  for (const Schedule& schedule : schedules_) {
    const int64_t passes = schedule.passes.count;
    most = std::min(most, passes <= 2 * kMaxSerialPasses ? passes / 2 : 1);
  }
  return std::max<int64_t>(most, 1);
}

// Takes some tiles at a time through all passes. After every few passes their sums move from the
// output to totals in float64, and before the last pass, which applies the epilogue, they move
// back.
void Gemm::RunDeep(Call call, const Passes& passes, Tiling left) const {
  const int64_t stride =
      output_stride_ == kGiven ? (*call.pointers.row_bytes)[0] / 4 : output_stride_;
  const int64_t tiles_at_once = kDeepTotals / (left.height[0] * call.columns);
  std::array<double, kDeepTotals> totals;

  while (left.count[0] + left.count[1] > 0) {
    Tiling tiles = {left.height, {std::min(left.count[0], tiles_at_once)}};
    tiles.count[1] = std::min(left.count[1], tiles_at_once - tiles.count[0]);
    const int64_t rows = tiles.count[0] * tiles.height[0] + tiles.count[1] * tiles.height[1];
    const auto for_each_sum = [&](auto visit) {
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t column = 0; column < call.columns; ++column) {
          visit(static_cast<float*>(call.pointers.output)[row * stride + column],
                totals[row * call.columns + column]);
        }
      }
    };

    std::fill_n(totals.begin(), rows * call.columns, 0);
    int64_t done = 0;
    passes.ForEach([&](const Pass& pass) {
      if (pass.is_last) {
        for_each_sum([](float& sum, double total) { sum = static_cast<float>(total + sum); });
      } else if (done > 0 && done % kMaxSerialPasses == 0) {
        for_each_sum([](float& sum, double& total) { total += std::exchange(sum, 0); });
      }
      ++done;
      const GemmSpec::Arguments below = call.Run(pass, tiles);
      if (!pass.is_last) return;
      call.pointers = below.pointers;
      call.a.offsets = below.rows;
    });
    left.count = {left.count[0] - tiles.count[0], left.count[1] - tiles.count[1]};
  }
}

}  // namespace quern::cpu_jit
