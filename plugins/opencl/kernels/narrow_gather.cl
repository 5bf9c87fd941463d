// Rows of a table of narrow weights, as floats. A Vector is one of those.

#include "narrow.cl"

kernel void gather_rows(Grid grid, int extent, Narrow narrow, global const uint4* restrict weights,
                        global const INDEX* restrict indices, global int* fault, TENSORS) {
  int row, column;
  if (!locate(grid, &row, &column)) return;
  const INDEX index = indices[row];
  Vector result = 0;
  if (index < -extent || index >= extent) {
    atomic_or(fault, 1);
  } else {
    const int source = index < 0 ? index + extent : index;
    const float4 band = narrow_column(weights, narrow, source / 4, column);
    const float2 pair = source & 2 ? band.hi : band.lo;
    result = source & 1 ? pair.y : pair.x;
  }
  store(finish(result, row, column), row, column);
}
