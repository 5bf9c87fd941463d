// Which elements of an axis ONNX's Slice takes.

#ifndef QUERN_RUNTIME_REFERENCE_SLICE_RANGE_H_
#define QUERN_RUNTIME_REFERENCE_SLICE_RANGE_H_

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "runtime/reference/refusal.h"

namespace quern::ops {

// Counts a negative index from the end.
inline Extent ClampedIndex(Extent index, Extent extent, Extent low, Extent high) {
  if (index < -kMaxElements) return low;
  return std::max(low, std::min(index < 0 ? index + extent : index, high));
}

struct SliceRange {
  Extent start, count;
  int64_t step;
};

inline SliceRange SliceRangeOf(Extent begin, Extent end, int64_t step, Extent extent) {
  Require(step != 0, "a step is 0");
  step = std::clamp(step, -kMaxElements, kMaxElements);
  const Extent last = step > 0 ? extent : extent - 1;
  const Extent start = ClampedIndex(begin, extent, 0, last);
  const Extent stop = ClampedIndex(end, extent, step > 0 ? 0 : -1, last);
  const Extent distance = std::clamp<Extent>(step > 0 ? stop - start : start - stop, 0, extent);
  const Extent count = DivideUp(distance, std::abs(step));
  return {start, count, count > 1 ? step : 1};
}

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_REFERENCE_SLICE_RANGE_H_
