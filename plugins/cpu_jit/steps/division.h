// How the threads share out a product: by rows, by panels of columns, and along the sum.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_DIVISION_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_DIVISION_H_

#include <cstdint>
#include <utility>

#include "plugins/cpu_jit/steps/sizing.h"

namespace quern::cpu_jit {

class Division {
 public:
  struct Work {
    int64_t rows, panels;
    int64_t multiply_adds;  // For each row: as many of floats as take its time.
    int64_t row_bytes, weight_bytes;

    // Whether each task copies or transforms its rows, which every slice then does again.
    bool prepares_rows = false;

    int64_t most_sum_parts = 1;
  };

  Division() = default;
  Division(const Sizing& sizing, const Work& work);

  // The rows go in any multiple of so many parts.
  int64_t row_parts() const { return row_parts_; }
  int64_t slices() const { return slices_; }  // Of the panels.
  int64_t sum_parts() const { return sum_parts_; }

  // The first, and the one past the last.
  std::pair<int64_t, int64_t> PanelsOf(int64_t slice) const {
    return {panels_ * slice / slices_, panels_ * (slice + 1) / slices_};
  }

 private:
  int64_t panels_ = 1, row_parts_ = 1, slices_ = 1, sum_parts_ = 1;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_DIVISION_H_
