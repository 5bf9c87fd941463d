// Rows of a table of narrow weights, as floats. A Vector is one of those.

#include "narrow.cl"

kernel void gather_rows(Grid grid, int extent, Narrow narrow, global const uint4* restrict weights,
                        global const INDEX* restrict indices, global int* fault, TENSORS) {
  int row, column;
  if (!locate(grid, &row, &column)) return;
  const int source = checked_index(indices[row], extent, fault);
  const float4 band = narrow_column(weights, narrow, source / 4, column);
  const float2 pair = source & 2 ? band.hi : band.lo;
  store(finish(source & 1 ? pair.y : pair.x, row, column), row, column);
}
