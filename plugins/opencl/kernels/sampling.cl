// What kernels share that read an image x, whose rows are pixels, at points that their data gives.

#include "base.cl"

// Which pixel is nearest may depend on a coordinate's last bit.
#pragma OPENCL FP_CONTRACT OFF

INLINE float quotient(float a, float b) {
  const Floats lanes = rounded_quotient((Floats)(a), (Floats)(b));
#if WIDTH == 1
  return lanes;
#else
  return lanes.s0;
#endif
}

// A pixel without weight may be infinite or NaN, and so is not even multiplied by 0.
INLINE Vector weighted(Vector pixel, float weight) {
  return weight != 0.0f ? pixel * weight : (Vector)(0.0f);
}
