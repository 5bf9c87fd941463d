// The transforms of Winograd's F(4x4, 3x3), between which lie 36 matrix products. The grid has a
// row for each 4x4 tile of outputs, and transformed tensors are [36][tiles][channels].
//
// The interpolation points are 0, +-NEAR, +-FAR and infinity. They lose several times less accuracy
// than the usual 1 and 2.

#include "base.cl"

#define NEAR 0.625f
#define FAR 1.5f

typedef struct {
  int image, top, left;
} Tile;

INLINE Tile tile_at(int index, Divisor tiles_across, Divisor tiles_down) {
  const int across = take_digit(&index, tiles_across), down = take_digit(&index, tiles_down);
  return (Tile){index, 4 * down, 4 * across};
}

#define NEAR2 (NEAR * NEAR)
#define FAR2 (FAR * FAR)

// In place, on six values that lie `step` apart.
INLINE void transform_input(Vector* d, int step) {
  const Vector d0 = d[0], d1 = d[step], d2 = d[2 * step];
  const Vector d3 = d[3 * step], d4 = d[4 * step], d5 = d[5 * step];
  const Vector near_even = d4 - FAR2 * d2, near_odd = NEAR * (d3 - FAR2 * d1);
  const Vector far_even = d4 - NEAR2 * d2, far_odd = FAR * (d3 - NEAR2 * d1);
  d[0] = NEAR2 * FAR2 * d0 - (NEAR2 + FAR2) * d2 + d4;
  d[step] = near_even + near_odd;
  d[2 * step] = near_even - near_odd;
  d[3 * step] = far_even + far_odd;
  d[4 * step] = far_even - far_odd;
  d[5 * step] = NEAR2 * FAR2 * d1 - (NEAR2 + FAR2) * d3 + d5;
}

// The same, leaving four.
INLINE void transform_output(Vector* m, int step) {
  const Vector near_even = m[step] + m[2 * step], near_odd = m[step] - m[2 * step];
  const Vector far_even = m[3 * step] + m[4 * step], far_odd = m[3 * step] - m[4 * step];
  m[0] += near_even + far_even;
  m[step] = NEAR * near_odd + FAR * far_odd;
  m[2 * step] = NEAR2 * near_even + FAR2 * far_even;
  m[3 * step] = NEAR2 * NEAR * near_odd + FAR2 * FAR * far_odd + m[5 * step];
}

kernel void winograd_transform(Grid grid, Divisor tiles_across, Divisor tiles_down, Axis height,
                               Axis width, TENSORS) {
  int index, column;
  if (!locate(grid, &index, &column)) return;
  const Tile tile = tile_at(index, tiles_across, tiles_down);
  Vector values[36];

#if TO_POINTS
  FOR(i, 36) {
    const int down = window_start(height, tile.top) + i / 6;
    const int across = window_start(width, tile.left) + i % 6;
    const bool real = inside(height, down) && inside(width, across);
    const int pixel = (tile.image * height.input + down) * width.input + across;
    const Vector loaded = x(real ? pixel : 0, column);
    values[i] = real ? loaded : (Vector)(0);
  }
  FOR(i, 6) transform_input(values + i, 6);
  FOR(i, 6) transform_input(values + 6 * i, 1);
  FOR(i, 36) store(values[i], i * grid.rows + index, column);
#else
  FOR(i, 36) values[i] = x(i * grid.rows + index, column);
  FOR(i, 6) transform_output(values + i, 6);
  FOR(i, 4) transform_output(values + 6 * i, 1);
  FOR(i, 16) {
    const int down = tile.top + i / 4, across = tile.left + i % 4;
    if (down >= height.output.value || across >= width.output.value) continue;
    const int pixel = (tile.image * height.output.value + down) * width.output.value + across;
    store(finish(values[i / 4 * 6 + i % 4], pixel, column), pixel, column);
  }
#endif
}
