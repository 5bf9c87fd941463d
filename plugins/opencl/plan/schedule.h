#ifndef QUERN_PLUGINS_OPENCL_PLAN_SCHEDULE_H_
#define QUERN_PLUGINS_OPENCL_PLAN_SCHEDULE_H_

#include <span>
#include <vector>

#include "plugins/opencl/kernels/launch.h"

namespace quern::opencl {

// Gives each launch the earliest wave in which it may run, if a wave's launches run in any order or
// at once and each wave waits for the one before. Memory is then planned by wave, so that sharing
// it is safe and orders nothing that was independent.
std::vector<int> AssignWaves(std::span<const Launch* const> launches);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_PLAN_SCHEDULE_H_
