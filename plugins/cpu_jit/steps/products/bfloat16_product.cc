// Floats times constant floats, as bfloat16.

#include <cstring>
#include <vector>

#include "plugins/cpu_jit/steps/bfloat16_gemm.h"
#include "plugins/cpu_jit/steps/product_cost.h"
#include "plugins/cpu_jit/steps/products/table.h"
#include "quern/ops.h"

namespace quern::cpu_jit {
namespace {

class Bfloat16Product : public WeightProduct {
 public:
  Bfloat16Product(Planner& planner, const Layer& layer, Splitting splitting)
      : splitting_(splitting),
        groups_(layer.window.groups),
        taps_(layer.window.taps()),
        channels_(layer.window.input_channels / groups_),
        columns_(layer.window.output_channels / groups_),
        gemm_(planner, splitting, channels_),
        panels_(gemm_.PanelsFor(columns_)),
        width_(panels_.back().first + panels_.back().width),
        tap_bytes_(gemm_.Bytes(channels_)),
        group_bytes_(gemm_.RowBytes(channels_)) {
    const bool is_matrix = layer.group.anchor->op == QUERN_OP_MAT_MUL;
    const std::string format = absl::StrCat(
        "bfloat16 panels ", ShapeText(Shape{is_matrix, splitting.parts, splitting.on_amx, groups_,
                                            taps_, channels_, columns_}));
    weights_ = planner.Packed<std::byte>(
        layer.group.inputs[1].value, format, Bfloat16Product::bytes(),
        [&](const void* plain, void* packed) {
          Pack(static_cast<const float*>(plain), is_matrix, static_cast<std::byte*>(packed));
        });
  }

  Layout layout() const override {
    return {.element_bytes = 4,
            .group_bytes = group_bytes_,
            .must_copy = true,
            .may_join_taps = splitting_.parts == 1 && group_bytes_ == tap_bytes_};
  }
  const std::vector<Panel>& panels() const override { return panels_; }
  int64_t bytes() const override { return groups_ * width_ * taps_ * tap_bytes_; }

  int64_t multiply_adds() const override {
    const int64_t words = bytes() / 4 / splitting_.parts;
    return splitting_.on_amx ? words * AmxSpec::ProductsOf(splitting_.parts) / kAmxSpeedUp : words;
  }

  void Generate(Planner& planner, const Work& work, const EpilogueSpec& epilogue) override {
    gemm_.Generate(planner,
                   {.rows = work.rows,
                    .columns = columns_,
                    .depth = work.depth,
                    .taps = work.taps,
                    .prefetch_b = work.prefetch_weights,
                    .prefetch_output = work.prefetch_output},
                   epilogue);
  }

  void Prepare(RunContext& /*context*/) const override {}

  void Copy(std::byte* to, const std::byte* from, MatrixStrides strides,
            int64_t pixels) const override {
    for (int64_t group = 0; group < groups_; ++group) {
      const float* first =
          reinterpret_cast<const float*>(from) + group * channels_ * strides.column;
      gemm_.SplitRows(to + group * group_bytes_, groups_ * group_bytes_, first, strides, pixels,
                      channels_);
    }
  }

  void Pad(const RunContext& /*context*/, std::byte* to, int64_t pixels) const override {
    std::memset(to, 0, pixels * groups_ * group_bytes_);
  }

  void Run(const Task& task) const override {
    for (const Panel& panel : task.panels) {
      if (task.context.cancelled()) return;
      gemm_.Run(panel, task.rows, weights_ + Offset(task.group, panel),
                task.epilogue.Offset(task.pointers, 0, panel.first));
    }
  }

 private:
  int64_t Offset(int64_t group, const Panel& panel) const {
    return (group * width_ + panel.first) * taps_ * tap_bytes_;
  }

  // From [channel][column], or from [column][channel][tap].
  void Pack(const float* plain, bool is_matrix, std::byte* packed) const {
    const int64_t terms = channels_ * taps_;
    const MatrixStrides strides =
        is_matrix ? MatrixStrides{columns_, 1} : MatrixStrides{taps_, terms};
    for (int64_t group = 0; group < groups_; ++group) {
      for (const Panel& panel : panels_) {
        for (int64_t tap = 0; tap < taps_; ++tap) {
          gemm_.Pack(panel, plain + group * columns_ * terms + tap, strides, channels_,
                     packed + Offset(group, panel) + tap * tap_bytes_ * panel.width);
        }
      }
    }
  }

  Splitting splitting_;
  int64_t groups_, taps_, channels_, columns_;  // The last two are a group's.
  Bfloat16Gemm gemm_;
  std::vector<Panel> panels_;
  int64_t width_;  // Of all of those.
  int64_t tap_bytes_, group_bytes_;
  const std::byte* weights_ = nullptr;
};

}  // namespace

std::unique_ptr<WeightProduct> MakeBfloat16Product(Planner& planner,
                                                   const WeightProduct::Layer& layer) {
  const Window& window = layer.window;
  const std::optional<Splitting> splitting = SplittingFor(planner, layer.group, window);
  const auto cost = [&](auto way) { return CostOfFloats(window, way, planner.lanes()); };
  if (!splitting || !planner.Pays(cost(splitting), cost(std::nullopt))) return nullptr;
  return std::make_unique<Bfloat16Product>(planner, layer, *splitting);
}

}  // namespace quern::cpu_jit
