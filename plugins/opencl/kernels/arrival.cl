// Lets the last of several groups join their results, which saves a launch. OpenCL promises no such
// order between groups; the devices that have matrix instructions do.

#include "base.cl"

#if PTX
#define DEVICE_FENCE __asm__ volatile("fence.acq_rel.gpu;" : : : "memory")
#else
#define DEVICE_FENCE mem_fence(CLK_GLOBAL_MEM_FENCE)
#endif

// Whether all other groups have written their results, which can then be read. It leaves the
// counter zero.
INLINE bool arrives_last(global int* arrivals, int expected, local int* verdict) {
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (get_local_id(0) == 0) {
    DEVICE_FENCE;
    const bool last = atomic_inc(arrivals) == expected - 1;
    if (last) *arrivals = 0;
    DEVICE_FENCE;
    *verdict = last;
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  return *verdict;
}
