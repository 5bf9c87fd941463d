// The product of a few rows of x with narrow weights, as in a decoder. It takes as long as reading
// the weights, and a tile of gemm.cl would be mostly empty. TEAM work-items share each Vector of
// results, and take turns at runs of four terms.

#include "cascade.cl"
#include "narrow.cl"

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void multiply_rows(
    Divisor rows, int bands, int terms, Narrow narrow, global const uint4* restrict weights,
    TENSORS) {
  const int member = get_global_id(0) % TEAM;
  int band = get_global_id(0) / TEAM;
  const int row = take_digit(&band, rows);
  const int end = band < bands ? terms : 0;

  Cascade blocks = {0};
  for (int block = 0, k = 4 * member; k < end; ++block) {
    Vector part = 0;
    for (const int stop = min(k + 4 * TEAM * RADIX, end); k < stop; k += 4 * TEAM) {
      const Vector factors = x(row, k);
      part += (factors.x * narrow_column(weights, narrow, band, k) +
               factors.y * narrow_column(weights, narrow, band, k + 1)) +
              (factors.z * narrow_column(weights, narrow, band, k + 2) +
               factors.w * narrow_column(weights, narrow, band, k + 3));
    }
    add_term(&blocks, part, block);
  }
  Vector total = total_of(&blocks);

#if TEAM > 1
  local Vector shared[ITEMS];
  shared[get_local_id(0)] = total;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (member > 0) return;
  FOR(other, TEAM - 1) total += shared[get_local_id(0) + 1 + other];
#endif
  if (band < bands) store(finish(total, row, 4 * band), row, 4 * band);
}
