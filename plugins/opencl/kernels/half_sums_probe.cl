// Checks what gemm_half_sums.cl needs and cl_khr_fp16 leaves open. CL_DEVICE_HALF_FP_CONFIG does
// not tell: Intel's runtime for CPUs keeps denormal halves, and says that it does not.

#define RUNS 1
#include "gemm_scalar.cl"

// Two activations, and their weights. There is a work-item for each.
constant float4 kCases[] = {
    (float4)(0x3p-24f, 0, 16, 0),        // A denormal activation,
    (float4)(16, 0, 0x3p-24f, 0),        // weight
    (float4)(0x3p-12f, 0, 0x1p-12f, 0),  // and product.
    (float4)(2048, 1.75f, 1, 1),         // Rounding to the nearest.
    (float4)(60000, 60000, 1, 1),        // Overflows, which must not saturate.
    (float4)(60000, 60000, 16, -15),
};

kernel void probe_half_sums(global int* verdicts) {
  const float4 given = kCases[get_global_id(0)];
  const Chunk row = (Chunk)(to_half2(given.lo, false), 0, 0, 0);
  const Chunk columns[4] = {to_half8(given.zzzzwwww, false), (Chunk)(0), (Chunk)(0), (Chunk)(0)};
  const Sum sum = accumulate_chunk((Sum)(0), row, columns);
  const float expected = given.x * given.z + given.y * given.w;
  verdicts[get_global_id(0)] = all(fabs(sum - expected) <= expected * 0x1p-11f) ||
                               (given.x > LARGEST_HALF / 2 && !any(isfinite(sum)));
}
