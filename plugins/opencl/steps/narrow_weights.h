// The constants of the composites with narrow weights, as kernels/narrow.cl reads them.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_NARROW_WEIGHTS_H_
#define QUERN_PLUGINS_OPENCL_STEPS_NARROW_WEIGHTS_H_

#include <cstdint>

#include "plugins/opencl/kernels/by_value.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"

namespace quern::opencl {

struct NarrowWeights {
  // Of a product or a gather, for so many rows of `depth` numbers.
  NarrowWeights(const Layer& layer, int64_t rows, int64_t depth);

  // Of a convolution, whose levels PackWeights has made [groups, outputs, depth]. Each group starts
  // a band.
  NarrowWeights(const Layer& layer, const Tensor& filters);

  void Define(KernelBuilder& kernel) const;

  // Fills a dense matrix of all the bands' rows, or of their blocks as gemm.h has them.
  Launch Widen(const Target& target, const Tensor& matrix, bool in_blocks) const;

  int bits;
  bool bfloats, has_scales, has_zeros, has_common_zero;
  StorageRef storage;
  ByValue layout;  // The kernel's Narrow.

 private:
  struct Packer;
  explicit NarrowWeights(const Packer& packer);
};

// A convolution's narrow weights as a constant of float32, which is computed when it is read.
Tensor WidenedFilters(const Layer& layer);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_NARROW_WEIGHTS_H_
