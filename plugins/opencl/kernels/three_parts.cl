// Writes the operand of a product as steps/three_parts.h describes it. SEGMENTS lists the Parts.

#include "base.cl"

enum Part { kWhole, kHigh, kMiddle, kLow };

INLINE Vector truncated(Vector value) { return WIDE(as_float)(WIDE(as_int)(value) & -0x10000); }

kernel void split_into_parts(Grid grid, TENSORS) {
  int row, column;
  if (!locate(grid, &row, &column)) return;
  const Vector value = x(row, column), finite = isfinite(value) ? value : (Vector)(0);
  Vector parts[4];
  parts[kHigh] = truncated(finite);
  parts[kMiddle] = truncated(finite - parts[kHigh]);
  parts[kLow] = finite - parts[kHigh] - parts[kMiddle];
  parts[kWhole] = isfinite(value) ? parts[kHigh] : value;

  const int segments[] = {SEGMENTS};
  FOR(i, 6) store(parts[segments[i]], row, i * grid.vectors.value * WIDTH + column);
}
