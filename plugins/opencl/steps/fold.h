// Running totals, by which selections number what they keep.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_FOLD_H_
#define QUERN_PLUGINS_OPENCL_STEPS_FOLD_H_

#include "plugins/opencl/steps/layer.h"

namespace quern::opencl {

// Adds launches that give, as int32, the sum of a dense tensor's elements up to and with each. They
// are int32, or bool.
StorageRef RunningTotals(const Target& target, const Tensor& x, Launches& launches);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_FOLD_H_
