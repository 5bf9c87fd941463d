// Which elements of an axis ONNX's Slice takes.

#ifndef QUERN_RUNTIME_REFERENCE_SLICE_RANGE_H_
#define QUERN_RUNTIME_REFERENCE_SLICE_RANGE_H_

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "runtime/reference/refusal.h"

namespace quern::ops {

// Counts a negative index from the end.
inline int64_t ClampedIndex(int64_t index, int64_t extent, int64_t low, int64_t high) {
  return std::max(low, std::min(index < 0 ? index + extent : index, high));
}

struct SliceRange {
  int64_t start, count, step;
};

inline SliceRange SliceRangeOf(int64_t begin, int64_t end, int64_t step, int64_t extent) {
  Require(step != 0, "a step is 0");
  step = std::clamp(step, -kMaxElements, kMaxElements);
  const int64_t last = step > 0 ? extent : extent - 1;
  const int64_t start = ClampedIndex(begin, extent, 0, last);
  const int64_t stop = ClampedIndex(end, extent, step > 0 ? 0 : -1, last);
  const int64_t distance = std::clamp<int64_t>(step > 0 ? stop - start : start - stop, 0, extent);
  const int64_t count = DivideUp(distance, std::abs(step));
  return {start, count, count > 1 ? step : 1};
}

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_REFERENCE_SLICE_RANGE_H_
