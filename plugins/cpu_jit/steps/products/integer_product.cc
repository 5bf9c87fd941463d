// uint8 times int8, in vector registers or on AMX.

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "plugins/cpu_jit/steps/amx_gemm.h"
#include "plugins/cpu_jit/steps/product_cost.h"
#include "plugins/cpu_jit/steps/products/integer_filter.h"
#include "plugins/cpu_jit/steps/products/table.h"

namespace quern::cpu_jit {
namespace {

// From uint8 to the int8 that is 128 less. The two may be the same.
void FlipSigns(std::byte* to, const std::byte* from, int64_t count) {
  using Bytes [[gnu::vector_size(16), gnu::aligned(1), gnu::may_alias]] = uint8_t;
  auto* target = reinterpret_cast<Bytes*>(to);
  const auto* source = reinterpret_cast<const Bytes*>(from);
  for (int64_t lines = count / 64; lines > 0; --lines, target += 4, source += 4) {
    const Bytes a = source[0], b = source[1], c = source[2], d = source[3];
    target[0] = a ^ 0x80;
    target[1] = b ^ 0x80;
    target[2] = c ^ 0x80;
    target[3] = d ^ 0x80;
  }
  for (int64_t left = count % 64 / 16; left > 0; --left) *target++ = *source++ ^ 0x80;
  for (int64_t i = count - count % 16; i < count; ++i) to[i] = from[i] ^ std::byte{0x80};
}

// `Driver` is Gemm or AmxGemm.
template <typename Driver>
class IntegerProduct : public WeightProduct {
 public:
  IntegerProduct(Planner& planner, const Layer& layer, std::vector<Panel> panels)
      : group_(&layer.group),
        window_(layer.window),
        panels_(std::move(panels)),
        ones_{0, 1, planner.lanes()},
        grouping_(GemmSpec::Grouping(planner.machine().isa, GemmSpec::kBytes)),
        offsets_input_(InputOffset(planner.machine().isa) != 0) {}

  // Kernels read whole groups of quads of channels. The weights of those past the last are 0.
  Layout layout() const override {
    const int64_t channels = window_.input_channels / window_.groups;
    return {.element_bytes = 1,
            .group_bytes = channels,
            .must_copy = offsets_input_ || channels % (4 * grouping_) != 0,
            .slack_bytes = 4 * grouping_ - 1};
  }

  const std::vector<Panel>& panels() const override { return panels_; }

  int64_t bytes() const override {
    return (panels_.back().first + panels_.back().width) * window_.taps() * window_.input_channels;
  }

  void Generate(Planner& planner, const Work& work, const EpilogueSpec& epilogue) override {
    const int64_t quads = RoundUp(DivideUp(work.depth, 4), grouping_);
    filter_.emplace(planner, Layer{*group_, window_}, panels_,
                    IntegerFilter::Shape{work.taps, work.depth, 4 * quads, 4 * grouping_});
    Gemm::Problem problem = {
        .rows = work.rows,
        .columns = window_.output_channels / window_.groups,
        .depth = quads,
        .taps = work.taps,
        .prefetch_b = work.prefetch_weights,
        .prefetch_pages = work.prefetch_pages,
        .prefetch_output = work.prefetch_output,
        .panels = panels_,
        .arithmetic = filter_->is_small() ? GemmSpec::kSmallBytes : GemmSpec::kBytes,
        .has_row_terms = filter_->has_row_terms()};
    gemm_.emplace(planner, problem, epilogue);
    if (!filter_->has_row_terms()) return;

    problem = {.rows = work.rows,
               .columns = 1,
               .depth = quads,
               .taps = work.taps,
               .panels = {ones_},
               .arithmetic = GemmSpec::kSmallBytes};
    row_sums_.emplace(planner, problem,
                      EpilogueSpec{.output_stride = 1, .output_type = Type::kInt32});
    row_sums_at_ = planner.BookPerThread(4 * work.most_rows);
  }

  void Prepare(RunContext& context) const override { filter_->Prepare(context); }

  void Copy(std::byte* to, const std::byte* from, MatrixStrides strides,
            int64_t pixels) const override {
    const int64_t channels = window_.input_channels;
    if (offsets_input_ && strides.column == 1 && strides.row == channels) {
      return FlipSigns(to, from, pixels * channels);
    }
    CopyMatrix(to, {channels, 1}, from, strides, pixels, channels, 1);
    if (offsets_input_) FlipSigns(to, to, pixels * channels);
  }

  void Pad(const RunContext& context, std::byte* to, int64_t pixels) const override {
    if (pixels > 0) std::memset(to, filter_->InputZero(context), pixels * window_.input_channels);
  }

  void Run(const Task& task) const override {
    Gemm::Rows rows = task.rows;
    if (row_sums_) {
      static constexpr std::array<int32_t, 16> kZeros = {};
      auto* sums = reinterpret_cast<int32_t*>(task.workspace + row_sums_at_);
      rows.column_terms = kZeros.data();
      row_sums_->Run(ones_, rows, filter_->ones(), {sums, {}});
      rows.row_terms = sums;
    }
    for (const Panel& panel : task.panels) {
      if (task.context.cancelled()) return;
      rows.column_terms = filter_->ColumnTerms(task.context, task.group, panel);
      gemm_->Run(panel, rows, filter_->At(task.group, panel),
                 task.epilogue.Offset(task.pointers, 0, panel.first));
    }
  }

 private:
  const Group* group_;  // Only until Generate.
  Window window_;
  std::vector<Panel> panels_;
  Panel ones_;
  int64_t grouping_;
  bool offsets_input_;
  std::optional<IntegerFilter> filter_;
  std::optional<Driver> gemm_, row_sums_;
  int64_t row_sums_at_ = 0;
};

}  // namespace

std::unique_ptr<WeightProduct> MakeIntegerProduct(Planner& planner,
                                                  const WeightProduct::Layer& layer) {
  const int64_t columns = layer.window.output_channels / layer.window.groups;
  return std::make_unique<IntegerProduct<Gemm>>(
      planner, layer, SplitIntoPanels(planner.machine().isa, columns, planner.lanes()));
}

std::unique_ptr<WeightProduct> MakeIntegerProductOnAmx(Planner& planner,
                                                       const WeightProduct::Layer& layer) {
  const auto cost = [&](bool on_amx) { return CostOfBytes(layer.window, on_amx, planner.lanes()); };
  if (!planner.Pays(cost(true), cost(false))) return nullptr;
  const int64_t columns = layer.window.output_channels / layer.window.groups;
  return std::make_unique<IntegerProduct<AmxGemm>>(planner, layer,
                                                   SplitIntoAmxPanels(columns, planner.lanes()));
}

}  // namespace quern::cpu_jit
