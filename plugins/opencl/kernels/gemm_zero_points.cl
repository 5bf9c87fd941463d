// From the products of raw bytes to those of quern/composites.h, whose operands have zero points.
// Over the taps of a window that lie in the image,
//
//   sum (x - x_zero) * (w - w_zero) = sum x * w - w_zero * sum x - x_zero * sum (w - w_zero)
//
// Padding is loaded as 0, and so adds nothing to the first two sums. The third depends only on the
// weights and on which taps are padding. The others form a box, so it is a few look-ups in a
// summed-area table. All of this wraps around in 32 bits. Without X_ZERO, the third is the same
// for all windows, and a part of the bias.

#include "base.cl"

// How the windows lie along one axis of the image.
typedef struct {
  int input, stride, pad_begin, taps;
  Divisor dilation;
} Reach;

// steps/integer_weights.h has the table's layout.
typedef struct {
  Reach depth, height, width;
  int pitch, rows_in_batch;
} Table;

enum { kBiasRow, kWeightZeroRow, kFirstSumsRow };

INLINE WIDE(uint)
    table_row(global const uint* entries, Table table, int batch, int row, int column) {
  return *(global const WIDE(uint)*)(entries + (batch * table.rows_in_batch + row) * table.pitch +
                                     column);
}

INLINE int taps_before(Reach axis, int position, int source) {
  const int distance = max(source - (position * axis.stride - axis.pad_begin), 0);
  return min(divide(distance + axis.dilation.value - 1, axis.dilation), axis.taps);
}

// The row of one corner of the box: bits 0 to 2 of `near` choose the beginning of an axis.
INLINE int corner_row(Table table, int near, int z, int y, int x) {
  const int across = WINDOW ? taps_before(table.width, x, near & 1 ? 0 : table.width.input) : 1;
  const int down = WINDOW ? taps_before(table.height, y, near & 2 ? 0 : table.height.input) : 1;
  const int deep = WINDOW == 3 ? taps_before(table.depth, z, near & 4 ? 0 : table.depth.input) : 1;
  return kFirstSumsRow + (deep * (table.height.taps + 1) + down) * (table.width.taps + 1) + across;
}

// bias - x_zero * sum (w - w_zero), for the window at `x` in that line of the output.
INLINE WIDE(uint) offset_of(global const uint* entries, Table table, Window window, int batch,
                            int line, int x, int column, uint x_zero) {
  const int y = take_digit(&line, window.height.output);
  const int z = take_digit(&line, window.depth.output);
  WIDE(uint) box = 0;
  FOR(near, 1 << WINDOW) {
    const WIDE(uint) sums =
        table_row(entries, table, batch, corner_row(table, near, z, y, x), column);
    box = (near ^ near >> 1 ^ near >> 2) & 1 ? box - sums : box + sums;
  }
  return table_row(entries, table, batch, kBiasRow, column) - x_zero * box;
}
