// Floats times narrow weights, in float32.
//
// A few rows use each weight once, so it is widened in a register, and the product is as fast as
// memory delivers the narrow bytes. For more, each pass's part of a panel is widened into the first
// cache, where the kernels for floats find it.

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "plugins/cpu_jit/steps/products/narrow_filter.h"
#include "plugins/cpu_jit/steps/products/table.h"

namespace quern::cpu_jit {
namespace {

class WideningProduct : public WeightProduct {
 public:
  WideningProduct(Planner& planner, const Layer& layer)
      : channels_(layer.window.input_channels),
        groups_(layer.window.groups),
        columns_(layer.window.output_channels / groups_),
        lanes_(planner.lanes()),
        filter_(planner, layer, /*multiplies_bytes=*/false) {}

  Layout layout() const override {
    return {.element_bytes = 4, .group_bytes = 4 * channels_ / groups_};
  }
  const std::vector<Panel>& panels() const override { return filter_.panels(); }
  int64_t bytes() const override { return filter_.bytes(); }
  int64_t multiply_adds() const override { return filter_.count(); }

  void Generate(Planner& planner, const Work& work, const EpilogueSpec& epilogue) override {
    filter_.Pack(planner, work.depth);
    const NarrowFormat widest = filter_.FormatOf(panels()[0]);

    // One pass adds up a part's terms, and then the parts. The longest sums need Gemm's care.
    if (widest.part + work.taps * DivideUp(work.depth, widest.part) <= kMaxSerialTerms) {
      few_rows_ = TallestNarrowTile(planner.machine().isa, widest);
    }
    const auto [usual, other, varies] = work.rows;
    if (few_rows_ > 0 && (varies || std::min(usual, other) <= few_rows_)) {
      Work few = work;
      if (varies) few.rows = {1, 1, true};
      in_registers_.emplace(planner, filter_, few, epilogue);
    }
    if (!varies && std::max(usual, other) <= few_rows_) return;

    for (const Panel& panel : panels()) {
      Kernel<WidenSpec>& widen = widen_[panel.width / lanes_];
      if (widen.entry == nullptr) widen = planner.KernelFor(WidenSpec{filter_.FormatOf(panel)});
    }
    floats_at_ = planner.BookPerThread(4 * kMaxSerialTerms * widest.width);
    const Gemm::Problem problem = {.rows = work.rows,
                                   .columns = columns_,
                                   .depth = work.depth,
                                   .taps = work.taps,
                                   .prefetch_b = work.prefetch_weights,
                                   .prefetch_output = work.prefetch_output,
                                   .depth_unit = widest.part};
    gemm_.emplace(planner, problem, epilogue);
  }

  void Prepare(RunContext& /*context*/) const override {}

  void Copy(std::byte* to, const std::byte* from, MatrixStrides strides,
            int64_t pixels) const override {
    CopyMatrix(to, {channels_, 1}, from, strides, pixels, channels_);
  }

  void Pad(const RunContext& /*context*/, std::byte* to, int64_t pixels) const override {
    std::memset(to, 0, 4 * pixels * channels_);
  }

  void Run(const Task& task) const override {
    if (in_registers_ && task.rows.count <= few_rows_) return in_registers_->Run(filter_, task);
    for (const Panel& panel : task.panels) {
      if (task.context.cancelled()) return;
      const auto widen = [&](const Gemm::Pass& pass) { return Widen(task, panel, pass); };
      const Gemm::SourceOfB source = widen;
      gemm_->Run(panel, task.rows, nullptr, task.epilogue.Offset(task.pointers, 0, panel.first), 0,
                 &source);
    }
  }

 private:
  Gemm::PartOfB Widen(const Task& task, const Panel& panel, const Gemm::Pass& pass) const {
    const NarrowFormat format = filter_.FormatOf(panel);
    const int64_t tap_bytes = format.tap_bytes();
    auto* floats = reinterpret_cast<float*>(task.workspace + floats_at_);
    WidenSpec::Arguments arguments = {};
    for (int64_t tap = 0; tap < pass.taps; ++tap) {
      arguments = {filter_.At(task.group, panel) + (pass.first_tap + tap) * tap_bytes +
                       format.BytesOf(pass.first_k),
                   floats + tap * pass.depth * panel.width, pass.depth};
      widen_[panel.width / lanes_](arguments);
    }
    return {floats, arguments.from + format.BytesOf(pass.depth)};
  }

  int64_t channels_, groups_, columns_, lanes_;
  NarrowFilter filter_;
  int64_t few_rows_ = 0;
  std::optional<NarrowGemm> in_registers_;
  std::array<Kernel<WidenSpec>, 5> widen_;  // By a panel's vectors, of which it has up to four.
  int64_t floats_at_ = 0;
  std::optional<Gemm> gemm_;
};

}  // namespace

std::unique_ptr<WeightProduct> MakeWideningProduct(Planner& planner,
                                                   const WeightProduct::Layer& layer) {
  return std::make_unique<WideningProduct>(planner, layer);
}

}  // namespace quern::cpu_jit
