// The weights of kernels/gemm_half_sums.cl.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_HALF_SUMS_H_
#define QUERN_PLUGINS_OPENCL_STEPS_HALF_SUMS_H_

#include "plugins/opencl/steps/tensor.h"

namespace quern::opencl {

// Both are of packed float16 weights [..., N, K], and neither N nor K is 0.

// Each row times a power of two, in blocks. Rows of zeros fill each matrix's last blocks.
Tensor ScaledHalves(const Tensor& packed);

// float32 [..., N]: what undoes those powers.
Tensor ScalesOfHalves(const Tensor& packed);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_HALF_SUMS_H_
