// Floats times floats.

#include <cstring>
#include <optional>

#include "plugins/cpu_jit/steps/filter.h"
#include "plugins/cpu_jit/steps/products/table.h"

namespace quern::cpu_jit {
namespace {

class FloatProduct : public WeightProduct {
 public:
  FloatProduct(Planner& planner, const Layer& layer)
      : channels_(layer.window.input_channels),
        groups_(layer.window.groups),
        columns_(layer.window.output_channels / groups_),
        filter_(planner, layer.group, layer.window) {}

  Layout layout() const override {
    return {.element_bytes = 4, .group_bytes = 4 * channels_ / groups_};
  }
  const std::vector<Panel>& panels() const override { return filter_.panels(); }
  int64_t bytes() const override { return filter_.bytes(); }

  void Generate(Planner& planner, const Work& work, const EpilogueSpec& epilogue) override {
    const Gemm::Problem problem = {.rows = work.rows,
                                   .columns = columns_,
                                   .depth = work.depth,
                                   .taps = work.taps,
                                   .prefetch_b = work.prefetch_weights,
                                   .prefetch_pages = work.prefetch_pages,
                                   .prefetch_output = work.prefetch_output};
    gemm_.emplace(planner, problem, epilogue);
  }

  int64_t most_sum_parts() const override { return gemm_ ? gemm_->MostSumParts() : 1; }

  void Prepare(RunContext& context) const override { filter_.Prepare(context); }

  void Copy(std::byte* to, const std::byte* from, MatrixStrides strides,
            int64_t pixels) const override {
    CopyMatrix(to, {channels_, 1}, from, strides, pixels, channels_);
  }

  void Pad(const RunContext& /*context*/, std::byte* to, int64_t pixels) const override {
    std::memset(to, 0, 4 * pixels * channels_);
  }

  void Run(const Task& task) const override {
    for (const Panel& panel : task.panels) {
      if (task.context.cancelled()) return;
      gemm_->Run(panel, task.rows, filter_.At(task.context, task.group, panel),
                 task.epilogue.Offset(task.pointers, 0, panel.first));
    }
  }

 private:
  int64_t channels_, groups_, columns_;
  Filter filter_;
  std::optional<Gemm> gemm_;
};

}  // namespace

std::unique_ptr<WeightProduct> MakeFloatProduct(Planner& planner,
                                                const WeightProduct::Layer& layer) {
  return std::make_unique<FloatProduct>(planner, layer);
}

}  // namespace quern::cpu_jit
