// Narrow weights as an ordinary matrix, or one of B_BLOCKS, for tiles that take their operands
// unchanged. The grid has a row for each band, and the output has all four rows of the last one.

#include "narrow.cl"

kernel void widen_weights(Grid grid, Narrow narrow, global const uint4* restrict weights, TENSORS) {
  int band, column;
  if (!locate(grid, &band, &column)) return;
  float4 columns[4];
  FOR(i, 4) columns[i] = narrow_column(weights, narrow, band, column + i);
#if B_BLOCKS
#define ROW(i) columns[i]
#else
#define ROW(i) (Vector)(columns[0].s##i, columns[1].s##i, columns[2].s##i, columns[3].s##i)
#endif
  store(ROW(0), 4 * band, column);
  store(ROW(1), 4 * band + 1, column);
  store(ROW(2), 4 * band + 2, column);
  store(ROW(3), 4 * band + 3, column);
}
