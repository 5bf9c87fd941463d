// Launches that put elements in other places.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_MOVEMENT_H_
#define QUERN_PLUGINS_OPENCL_STEPS_MOVEMENT_H_

#include "base/ir/window.h"
#include "plugins/opencl/kernels/launch.h"
#include "plugins/opencl/steps/target.h"
#include "plugins/opencl/steps/tensor.h"

namespace quern::opencl {

// The type in which an element travels from one tensor to another. If both store it alike, they are
// told that it is an unsigned integer, so that all types of one size share their programs.
Type Carrier(Tensor& from, Tensor& to);

// Between tensors of one shape, converting the elements if their types differ.
Launch Copy(const Target& target, const Tensor& from, const Tensor& to);

// Each row of `to` gets the rows of `from` that one window along `width` covers, and then zeros.
// Columns of `to` are a multiple of 4.
Launch Unfold(const Target& target, const Tensor& from, const VaryingWindowAxis& width,
              const Tensor& to);

// What a kernel writes to when one of a node's indices is outside of `extents`.
StorageRef IndexFault(const Node& node, const Extents& extents);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_MOVEMENT_H_
