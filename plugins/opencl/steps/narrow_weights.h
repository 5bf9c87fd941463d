// The constants of QUERN_OP_NARROW_MAT_MUL and QUERN_OP_NARROW_GATHER, as kernels/narrow.cl reads
// them.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_NARROW_WEIGHTS_H_
#define QUERN_PLUGINS_OPENCL_STEPS_NARROW_WEIGHTS_H_

#include <cstdint>

#include "plugins/opencl/kernels/by_value.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"

namespace quern::opencl {

struct NarrowWeights {
  // Of the layer's anchor, for so many rows of `depth` numbers.
  NarrowWeights(const Layer& layer, int64_t rows, int64_t depth);

  void Define(KernelBuilder& kernel) const;

  int bits;
  bool bfloats, has_scales, has_zeros;
  StorageRef storage;
  ByValue layout;  // The kernel's Narrow.
};

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_NARROW_WEIGHTS_H_
