#include "plugins/opencl/steps/teams.h"

#include <algorithm>
#include <bit>

#include "plugins/opencl/steps/kernel_builder.h"

namespace quern::opencl {

// Each item has twice 16 bytes in local memory, of which the embedded profile promises only 1 KB.
int ItemsForTeams(const Target& target) {
  const size_t fitting = target.capabilities.local_memory_bytes / 32;
  return static_cast<int>(std::bit_floor(std::clamp<size_t>(fitting, 1, GroupSize(target))));
}

Teams FormTeams(const Target& target, const AxisSplit& lines, int64_t least_for_adjacent) {
  if (!target.capabilities.gpu) return {};
  const int items = ItemsForTeams(target);
  const bool adjacent = lines.inner == 1;
  const int least_gap = std::min(adjacent ? 1 : 2, items);  // Two Vectors make a cache sector.
  const int64_t least_size = adjacent ? least_for_adjacent : 1;
  int size = 1;
  while (size * least_gap < items && size * 2 <= lines.extent &&
         (size < least_size || lines.outer * lines.inner * size < ItemsThatFill(target))) {
    size *= 2;
  }
  return {size, adjacent ? 1 : items / size};
}

}  // namespace quern::opencl
