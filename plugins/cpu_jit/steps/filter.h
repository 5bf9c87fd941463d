// The weights of a convolution or a matrix product, packed for the GEMM kernels.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_FILTER_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_FILTER_H_

#include <cstdint>
#include <vector>

#include "base/ir/window.h"
#include "plugins/common/fusion.h"
#include "plugins/cpu_jit/steps/gemm.h"
#include "plugins/cpu_jit/steps/planner.h"

namespace quern::cpu_jit {

// Each group of channels has its panels, whose rows go by tap and then by input channel.
class Filter {
 public:
  // Weights that are not constant are packed at each run, by Prepare.
  Filter(Planner& planner, const Group& group, const Window& window);

  const std::vector<Panel>& panels() const { return panels_; }
  int64_t bytes() const { return 4 * groups_ * group_size_; }

  void Prepare(RunContext& context) const;

  const float* At(const RunContext& context, int64_t group, const Panel& panel) const {
    return (constant_ != nullptr ? constant_ : context.At<float>(copy_)) + Offset(group, panel);
  }

 private:
  int64_t Offset(int64_t group, const Panel& panel) const {
    return group * group_size_ + panel.first * taps_ * channels_;
  }
  void Pack(const float* weights, int64_t group, const Panel& panel, float* packed) const;

  int64_t groups_, taps_, channels_, columns_;  // The last two are a group's.
  std::vector<Panel> panels_;
  int64_t group_size_;
  bool is_matrix_;  // [channel][column], rather than [column][channel][tap].
  const float* constant_ = nullptr;
  Ref source_, copy_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_FILTER_H_
