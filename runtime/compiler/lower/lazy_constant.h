// Constants that are computed from others each time they are read.

#ifndef QUERN_RUNTIME_COMPILER_LOWER_LAZY_CONSTANT_H_
#define QUERN_RUNTIME_COMPILER_LOWER_LAZY_CONSTANT_H_

#include <cstddef>
#include <vector>

#include "base/ir/constant.h"
#include "runtime/reference/kernels/kernel.h"

namespace quern::ops {

// `inputs` are null where the node's are.
using Constants = std::vector<ConstantPtr>;

// The only output of a node whose extents do not vary. Its id depends on nothing but the node and
// the ids of its inputs.
ConstantPtr MakeLazyConstant(const Signature& node, Constants inputs);

// Whether a lazy constant on these inputs would nest deeply, or do work over and over, when it is
// read.
bool WouldBeCostly(const Kernel& kernel, const Constants& inputs);

// All of the kernel's outputs, resident.
Constants Compute(const Kernel& kernel, const Constants& inputs);

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_COMPILER_LOWER_LAZY_CONSTANT_H_
