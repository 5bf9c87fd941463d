// How work-items share the lines of a tensor. kernels/teams.cl is the kernel's side.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_TEAMS_H_
#define QUERN_PLUGINS_OPENCL_STEPS_TEAMS_H_

#include <cstdint>

#include "base/ir/tensor.h"
#include "plugins/opencl/kernels/by_value.h"
#include "plugins/opencl/steps/target.h"

namespace quern::opencl {

struct Teams {
  Int size = 1, gap = 1;
};

// The size of a group of teams.
int ItemsForTeams(const Target& target);

// So many work-items keep a GPU busy.
inline int64_t ItemsThatFill(const Target& target) {
  return int64_t{target.capabilities.compute_units} * 1024;
}

// Teams grow until the device is full, or their members have next to nothing to do. Where a line's
// elements are adjacent, they have `least_for_adjacent` members even then, who share cache lines.
Teams FormTeams(const Target& target, const AxisSplit& lines, int64_t least_for_adjacent = 8);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_TEAMS_H_
