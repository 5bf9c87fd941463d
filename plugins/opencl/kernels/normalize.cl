// Normalises lines that are short enough to stay in the registers of a work-group, and so are read
// once. It is for devices with subgroups; lines.cl has the general case.
//
// x is one row, which holds the lines one after another. Each work-item has OWNED Vectors of one.

#include "base.cl"

#if PTX
#define SUBGROUP (get_local_id(0) / 32)
#define SUBGROUPS (ITEMS / 32)
#define FIRST_IN_SUBGROUP (get_local_id(0) % 32 == 0)
INLINE float subgroup_sum(float value) {
  FOR(bit, 5) {
    float other;
    __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;"
                     : "=f"(other)
                     : "f"(value), "r"(1 << bit));
    value += other;
  }
  return value;
}
#else
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#define SUBGROUP get_sub_group_id()
#define SUBGROUPS get_num_sub_groups()
#define FIRST_IN_SUBGROUP (get_sub_group_local_id() == 0)
#define subgroup_sum sub_group_reduce_add
#endif

// Of all lanes of all work-items, each of which gets the same bits. `parts` serves one call only.
INLINE float line_sum(Vector own, local float* parts) {
  const float part = subgroup_sum(own.x + own.y + (own.z + own.w));
  if (PTX && SUBGROUPS == 1) return part;
  if (FIRST_IN_SUBGROUP) parts[SUBGROUP] = part;
  barrier(CLK_LOCAL_MEM_FENCE);
  float sum = 0;
  for (uint i = 0; i < SUBGROUPS; ++i) sum += parts[i];
  return sum;
}

// `columns` are those of the result.
kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void normalize_lines(int extent,
                                                                               Divisor columns,
                                                                               float epsilon,
                                                                               TENSORS) {
  local float sum_parts[ITEMS], deviation_parts[ITEMS], square_parts[ITEMS];
  const int first = get_group_id(0) * extent;
#define PLACE(i) ((int)get_local_id(0) + (i) * ITEMS) * WIDTH
#define FOR_OWN(i) FOR(i, OWNED) if (PLACE(i) < extent)

  Vector own[OWNED];
  FOR(i, OWNED) own[i] = x(0, first + min(PLACE(i), extent - WIDTH));

  // The corrected two-pass algorithm, as in lines.cl.
  float correction = 0;
  if (CENTERED) {
    Vector sum = 0, deviations = 0;
    FOR_OWN(i) sum += own[i];
    const float mean = line_sum(sum, sum_parts) / extent;
    FOR_OWN(i) deviations += own[i] -= mean;
    correction = line_sum(deviations, deviation_parts) / extent;
  }
  Vector squares = 0;
  FOR_OWN(i) {
    own[i] -= correction;
    squares += own[i] * own[i];
  }
  const float scale = rsqrt(line_sum(squares, square_parts) / extent + epsilon);

  // Nothing is stored until all operands are loaded, so that the loads overlap.
#define LOCATE(i)                                  \
  int row = first + min(PLACE(i), extent - WIDTH); \
  const int column = take_digit(&row, columns)
  FOR(i, OWNED) {
    LOCATE(i);
    own[i] = finish(own[i] * scale, row, column);
  }
  FOR_OWN(i) {
    LOCATE(i);
    store(own[i], row, column);
  }
}
