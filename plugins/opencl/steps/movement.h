// Launches that put elements in other places.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_MOVEMENT_H_
#define QUERN_PLUGINS_OPENCL_STEPS_MOVEMENT_H_

#include "base/ir/window.h"
#include "plugins/opencl/kernels/launch.h"
#include "plugins/opencl/steps/target.h"
#include "plugins/opencl/steps/tensor.h"

namespace quern::opencl {

// Between tensors of one shape, converting the elements if their types differ.
Launch Copy(const Target& target, const Tensor& from, const Tensor& to);

// Each row of `to` gets the rows of `from` that one window along `width` covers, and then zeros.
// Columns of `to` are a multiple of 4.
Launch Unfold(const Target& target, const Tensor& from, const VaryingWindowAxis& width,
              const Tensor& to);

// What a kernel writes to when one of a Gather's indices is outside of `extent`.
StorageRef IndexFault(const Node& gather, Extent extent);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_MOVEMENT_H_
