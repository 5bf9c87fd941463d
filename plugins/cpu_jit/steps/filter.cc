#include "plugins/cpu_jit/steps/filter.h"

#include <algorithm>

#include "quern/ops.h"

namespace quern::cpu_jit {

Filter::Filter(Planner& planner, const Group& group, const Window& window)
    : groups_(window.groups),
      taps_(window.taps()),
      channels_(window.input_channels / groups_),
      columns_(window.output_channels / groups_),
      panels_(SplitIntoPanels(planner.machine().isa, columns_, planner.lanes())),
      group_size_(RoundUp(columns_, planner.lanes()) * taps_ * channels_),
      is_matrix_(group.anchor->op == QUERN_OP_MAT_MUL) {
  const Operand& weights = group.inputs[1];
  if (!planner.graph.constant(weights.value)) {
    source_ = planner.Refer(weights);
    copy_ = planner.BookShared(bytes());
    return;
  }
  const std::string format = absl::StrCat("panels ", is_matrix_, " ",
                                          ShapeText(Shape{groups_, taps_, channels_, columns_}));
  constant_ = planner.Packed<float>(
      weights.value, format, groups_ * group_size_, [&](const void* plain, void* packed) {
        for (int64_t index = 0; index < groups_; ++index) {
          for (const Panel& panel : panels_) {
            Pack(static_cast<const float*>(plain), index, panel, static_cast<float*>(packed));
          }
        }
      });
}

void Filter::Prepare(RunContext& context) const {
  if (constant_ != nullptr) return;
  const int64_t count = std::ssize(panels_);
  context.Parallel(groups_ * count, [&](int64_t index, std::byte* /*workspace*/) {
    Pack(context.At<float>(source_), index / count, panels_[index % count],
         context.At<float>(copy_));
  });
}

void Filter::Pack(const float* weights, int64_t group, const Panel& panel, float* packed) const {
  packed += Offset(group, panel);
  if (is_matrix_) return PackPanel(panel, weights, {columns_, 1}, channels_, packed);

  const int64_t depth = taps_ * channels_;
  weights += group * columns_ * depth;
  if (taps_ == 1) return PackPanel(panel, weights, {1, depth}, depth, packed);
  if (panel.columns < panel.width) std::fill_n(packed, depth * panel.width, 0);
  for (int64_t channel = 0; channel < channels_; ++channel) {
    CopyMatrix(packed + channel * panel.width, {channels_ * panel.width, 1},
               weights + panel.first * depth + channel * taps_, {1, depth}, taps_, panel.columns);
  }
}

}  // namespace quern::cpu_jit
