// Prefetches parts of images a few cache lines at a time, between calls of a kernel that leaves
// memory idle.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_PREFETCHER_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_PREFETCHER_H_

#include <array>
#include <cstdint>

#include "base/ir/tensor.h"

namespace quern::cpu_jit {

class Prefetcher {
 public:
  // Some channels of a run of pixels. Runs past the first few dozen are ignored.
  void Add(const float* first, int64_t pixels, int64_t pixel_stride, int64_t channels) {
    if (size_ == std::ssize(runs_) || pixels <= 0) return;
    const Run run = pixel_stride <= RoundUp(channels, kLine)
                        ? Run{first, 1, 0, pixels * pixel_stride}
                        : Run{first, pixels, pixel_stride, channels};
    lines_left_ += run.pixels * DivideUp(run.floats, kLine);
    runs_[size_++] = run;
  }

  // Prefetches an even share of what is left.
  void Issue(int64_t calls_left) {
    int64_t lines = DivideUp(lines_left_, calls_left);
    lines_left_ -= lines;
    while (lines > 0) {
      Run& run = runs_[next_];
      int64_t at = at_;
      for (; at < run.floats && lines > 0; at += kLine, --lines) {
        __builtin_prefetch(run.first + at, /*rw=*/0, /*locality=*/2);
      }
      at_ = at < run.floats ? at : 0;
      if (at_ != 0) break;
      run.first += run.stride;
      if (--run.pixels == 0) ++next_;
    }
  }

 private:
  static constexpr int64_t kLine = 16;  // Floats.

  struct Run {
    const float* first;
    int64_t pixels, stride, floats;
  };

  std::array<Run, 64> runs_;
  int64_t size_ = 0, next_ = 0, at_ = 0, lines_left_ = 0;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_PREFETCHER_H_
