#include "plugins/cpu_jit/steps/amx_gemm.h"

#include <algorithm>
#include <array>
#include <span>

namespace quern::cpu_jit {
namespace {

// Lays tiles over the offsets of some rows.
class TileCover {
 public:
  explicit TileCover(std::span<const int64_t> rows)
      : rows_(rows), stride_(rows.size() > 1 ? rows[1] - rows[0] : 0) {
    if (stride_ <= 0) return;
    const auto [lowest, highest] = std::ranges::minmax(rows);
    highest_ = highest;
    // A tile moves back by whole strides, which from some rows would take it past the lowest.
    int64_t slots = (highest - lowest) / stride_ + 1;
    const auto is_between = [&](int64_t row) { return (row - rows[0]) % stride_ != 0; };
    if (slots <= kTileSide && std::ranges::any_of(rows, is_between)) --slots;
    height_ = DivideUp(slots, DivideUp(slots, kTileSide));
  }

  int64_t stride() const { return stride_; }
  int64_t height() const { return height_; }
  bool done() const { return rows_.empty(); }

  AmxSpec::Slots NextBlock() {
    AmxSpec::Slots block = {};
    for (int tile = 0; tile < 2 && !done(); ++tile) {
      const int64_t beyond = height_ > 1 ? rows_[0] + (height_ - 1) * stride_ - highest_ : 0;
      int64_t slot = beyond > 0 ? DivideUp(beyond, stride_) : 0;
      const int64_t first = block.offsets[tile] = rows_[0] - slot * stride_;
      for (; slot < height_ && !done(); ++slot) {
        if (rows_[0] != first + slot * stride_) continue;
        block.rows |= 1U << (tile * kTileSide + slot);
        rows_ = rows_.subspan(1);
      }
    }
    return block;
  }

 private:
  std::span<const int64_t> rows_;  // That have no tile yet.
  int64_t stride_, highest_ = 0, height_ = 1;
};

}  // namespace

std::vector<Panel> SplitIntoAmxPanels(int64_t columns, int64_t lanes) {
  std::vector<Panel> panels;
  for (int64_t first = 0; first < columns; first += 2 * kTileSide) {
    const int64_t some = std::min<int64_t>(columns - first, 2 * kTileSide);
    panels.push_back({first, some, RoundUp(some, lanes)});
  }
  return panels;
}

int64_t AmxStepWords(int64_t words) {
  int64_t step = kTileSide;
  while (words % step != 0) --step;
  return step;
}

AmxGemm::AmxGemm(Planner& planner, const Gemm::Problem& problem, const EpilogueSpec& epilogue,
                 int64_t parts)
    : lanes_(planner.lanes()) {
  const bool columns_vary = problem.columns == kGiven, depth_varies = problem.depth == kGiven;
  std::vector<Panel> panels = columns_vary ? std::vector<Panel>{} : problem.panels;
  for (int64_t vectors = 1; columns_vary && vectors <= kVaryingPanelVectors; ++vectors) {
    panels.push_back({0, vectors * lanes_, vectors * lanes_});
  }
  const int64_t step_words = depth_varies ? kTileSide : AmxStepWords(problem.depth);
  for (const Panel& panel : panels) {
    if (Find(panel) != nullptr) continue;
    const AmxSpec spec = {.parts = parts,
                          .columns = panel.columns,
                          .width = panel.width,
                          .taps = problem.taps,
                          .steps = depth_varies ? kGiven : problem.depth / step_words,
                          .step_words = step_words,
                          .has_tail = columns_vary,
                          .has_row_terms = problem.has_row_terms,
                          .prefetch_b = problem.prefetch_b,
                          .prefetch_output = problem.prefetch_output};
    kernels_.push_back({spec, planner.KernelFor(spec, epilogue)});
  }
}

const AmxGemm::PanelKernel* AmxGemm::Find(const Panel& panel) const {
  for (const PanelKernel& each : kernels_) {
    const AmxSpec& spec = each.spec;
    if (spec.width == panel.width && (spec.has_tail != 0 || spec.columns == panel.columns)) {
      return &each;
    }
  }
  return nullptr;
}

void AmxGemm::Run(const Panel& panel, const Gemm::Rows& a, const void* b,
                  const EpiloguePointers& pointers) const {
  const auto& [spec, kernel] = *Find(panel);
  TileCover cover({a.offsets, static_cast<size_t>(a.count)});
  const AmxSpec::Config config = spec.ConfigFor(cover.height());
  const int64_t steps = spec.steps == kGiven ? a.depth / kTileSide : spec.steps;
  const int64_t step_bytes = 4 * std::max<int64_t>(spec.parts, 1) * spec.step_words * spec.width;

  // The blocks share out the prefetching of the next panel.
  AmxSpec::Arguments arguments = {
      .pointers = pointers,
      .config = &config,
      .a = a.start,
      .a_stride = cover.stride(),
      .taps = a.taps,
      .b = b,
      .prefetch = static_cast<const std::byte*>(b) + spec.taps * steps * step_bytes,
      .prefetch_stride = DivideUp(step_bytes, DivideUp(a.count, 2 * kTileSide)),
      .steps = steps,
      .tail = panel.columns - (panel.width - lanes_),
      .column_terms = a.column_terms,
      .row_terms = a.row_terms};
  std::array<AmxSpec::Slots, 16> blocks;  // Enough to repay the loading of the configuration.
  while (!cover.done()) {
    arguments.blocks = blocks.data();
    for (arguments.block_count = 0; arguments.block_count < std::ssize(blocks) && !cover.done();) {
      blocks[arguments.block_count++] = cover.NextBlock();
    }
    kernel(arguments);
  }
}

}  // namespace quern::cpu_jit
