// Turns rows of floats into packed bits, for a Binarize node.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_BITS_BINARIZER_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_BITS_BINARIZER_H_

#include <cstdint>

#include "plugins/cpu_jit/steps/planner.h"

namespace quern::cpu_jit {

class Binarizer {
 public:
  // For `channels` of the node's channels at a time.
  Binarizer(Planner& planner, const Node& node, int64_t channels, int64_t input_stride);

  // `input` is at the first channel to do, a multiple of 16; `output` at the start of its row.
  void Run(const float* input, int64_t first_channel, int64_t rows, uint8_t* output) const {
    kernel_({input, thresholds_ + first_channel, flips_ + first_channel / 8,
             output + first_channel / 8, rows});
  }

 private:
  const float* thresholds_;
  const uint8_t* flips_;
  Kernel<BinarizeSpec> kernel_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_BITS_BINARIZER_H_
