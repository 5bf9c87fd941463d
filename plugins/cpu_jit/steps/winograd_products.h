// The transformed weights of a Winograd convolution, and the product of each position.
//
// On AMX both operands are split into three parts, whatever the precision: the transforms magnify
// rounding errors too much for fewer.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_WINOGRAD_PRODUCTS_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_WINOGRAD_PRODUCTS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/ir/window.h"
#include "plugins/common/fusion.h"
#include "plugins/cpu_jit/steps/bfloat16_gemm.h"
#include "plugins/cpu_jit/steps/gemm.h"

namespace quern::cpu_jit {

class PositionProducts {
 public:
  // How positions may be split, given how a direct convolution may.
  static std::optional<Splitting> SplittingBeside(const Planner& planner,
                                                  std::optional<Splitting> direct);

  PositionProducts(Planner& planner, const Group& group, const Window& window, int64_t size,
                   bool on_amx);

  const std::vector<Panel>& panels() const { return panels_; }
  int64_t bytes() const { return OffsetOf(panels_.back(), positions_); }  // Of the weights.

  // From one position of a patch to the next, in floats. It has room for whole vectors.
  int64_t patch_stride() const { return patch_stride_; }

  // The rows are tiles, whose products lie `output_stride` apart.
  void Generate(Planner& planner, const RowCounts& rows, bool prefetch, int64_t output_stride);

  // Has transform(positions) write a patch as floats, and leaves it at `patch` as Run reads it.
  void WritePatch(float* patch, std::byte* workspace,
                  absl::FunctionRef<void(float* positions)> transform) const;

  void Run(const Panel& panel, int64_t position, const Gemm::Rows& rows, float* products) const;

  // As [position][channel][column].
  const float* WeightsOf(const Panel& panel, std::byte* workspace) const;

 private:
  int64_t OffsetOf(const Panel& panel, int64_t position) const {
    return (positions_ * panel.first + position * panel.width) * column_bytes_;
  }
  void Pack(const float* plain, int64_t size, std::byte* packed) const;

  int64_t positions_, planes_, channels_, columns_;  // The channels are those of all planes.
  std::optional<Bfloat16Gemm> on_amx_;
  std::optional<Gemm> in_vectors_;
  std::vector<Panel> panels_;
  int64_t column_bytes_, patch_stride_;  // The first is of one position's weights.
  const std::byte* weights_ = nullptr;
  int64_t floats_at_ = 0;  // For AMX: room in the workspace for a patch, or for a panel's weights.
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_WINOGRAD_PRODUCTS_H_
