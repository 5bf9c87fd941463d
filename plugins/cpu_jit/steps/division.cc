#include "plugins/cpu_jit/steps/division.h"

#include <algorithm>
#include <limits>

namespace quern::cpu_jit {
namespace {

// So few rows take the time of reading the weights, however many they are.
constexpr int64_t kFewRows = 4;

// What a core gets from memory or from another core's cache, and what it can copy or transform.
constexpr double kReadBytesPerCycle = 12, kPreparedBytesPerCycle = 16;

}  // namespace

// Tries each grid of threads, and takes the one whose slowest thread ends first. A thread reads all
// that its rows and its panels need, so the best grid has about as many bytes of each.
Division::Division(const Sizing& sizing, const Work& work) : panels_(work.panels) {
  const int64_t threads = sizing.ThreadsFor(std::max(work.rows, kFewRows) * work.multiply_adds);
  if (threads == 1) return;

  const double cycles_of_row = 0.5 * work.multiply_adds / sizing.machine.lanes();
  const double cycles_of_input =
      work.row_bytes * (1 / kReadBytesPerCycle + work.prepares_rows / kPreparedBytesPerCycle);
  double least = std::numeric_limits<double>::infinity();
  for (int64_t slices = 1; slices <= std::min(threads, panels_); ++slices) {
    const int64_t row_parts = std::clamp<int64_t>(work.rows / kFewRows, 1, threads / slices);
    const auto rows = static_cast<double>(DivideUp(work.rows, row_parts));
    const double share = static_cast<double>(DivideUp(panels_, slices)) / panels_;
    const double cycles = share * (rows * cycles_of_row + work.weight_bytes / kReadBytesPerCycle) +
                          rows * cycles_of_input;
    if (cycles >= least) continue;
    least = cycles;
    row_parts_ = row_parts;
    slices_ = slices;
  }

  // Parts of a sum must be added up in a second job, so they only employ threads that are left.
  sum_parts_ = std::clamp<int64_t>(threads / (row_parts_ * slices_), 1, work.most_sum_parts);

  // Single panels let a thread that is ahead take some of another's.
  if (slices_ > 1 && row_parts_ == 1 && !work.prepares_rows) slices_ = panels_;
}

}  // namespace quern::cpu_jit
