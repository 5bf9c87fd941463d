// Makes rows that gemm.cl can load in whole chunks: each is the taps of one window along the width,
// side by side, and then zeros. With one tap it only pads. Here x gives single elements.

#include "base.cl"

kernel void unfold_rows(Grid grid, Axis width, Divisor channels, TENSORS) {
  int row, column;
  if (!locate(grid, &row, &column)) return;
  int line = row;
  const int start = window_start(width, take_digit(&line, width.output));

  Scalar lanes[WIDTH];
  FOR(lane, WIDTH) {
    int tap = column + lane;
    const int channel = take_digit(&tap, channels);
    const int source = start + tap * width.dilation;
    const bool real = tap < width.taps.value && inside(width, source);
    // The load is unconditional, so that all lanes' can be under way at once.
    const Scalar loaded = x(real ? line * width.input + source : 0, channel);
    lanes[lane] = real ? loaded : (Scalar)(0);
  }
  store(WIDE(vload)(0, lanes), row, column);
}
