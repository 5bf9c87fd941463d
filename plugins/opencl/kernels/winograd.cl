// The transforms of Winograd's F(4x4, 3x3), between which lie 36 matrix products. The grid has a
// row for each 4x4 tile of outputs, and transformed tensors are [36][tiles][channels].
//
// The interpolation points are 0, +-NEAR, +-FAR and infinity, as plugins/common/winograd.h has
// them.
//
// The transforms mix a tile's whole patch of 6x6 pixels, and rely on what an output's window lacks
// to cancel. NaN and infinity do not, and a no-data value such as -9999 leaves its rounding error
// behind. So a tile with any result that is not finite is computed again, directly. The input's
// transform asks for that with a NaN, which the products pass on to all of the tile's channels.

#include "base.cl"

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

// Networks keep their activations below this, and the usual no-data values are above it.
#define LEAST_OUTLIER 8192.0f
// A value that is so many times a window's largest costs that window's result 8 of its 24 bits.
#define OUTLIER_RATIO 256.0f

INLINE bool has_output(Tile tile, Axis height, Axis width, int i) {
  return tile.top + i / 4 < height.output.value && tile.left + i % 4 < width.output.value;
}

// Whether a patch has a value that would drown the result of a window without it.
INLINE bool has_outlier(const Vector* patch, Tile tile, Axis height, Axis width) {
  float largest = 0;
  FOR(i, 36) largest = fmax(largest, fabs(patch[i]));
  if (largest < LEAST_OUTLIER) return false;
  bool found = false;
  FOR(i, 16) {
    float in_window = 0;
    FOR(tap, 9) in_window = fmax(in_window, fabs(patch[(i / 4 + tap / 3) * 6 + i % 4 + tap % 3]));
    found |= has_output(tile, height, width, i) && in_window < largest / OUTLIER_RATIO;
  }
  return found;
}

// Sets `value` to a channel of a pixel of the tile's patch. The load is unconditional, so that many
// can be under way at once.
#define LOAD_PATCH(value, row, place, channel)                                   \
  do {                                                                           \
    const int down = window_start(height, tile.top) + (row);                     \
    const int across = window_start(width, tile.left) + (place);                 \
    const bool real = inside(height, down) && inside(width, across);             \
    const int pixel = (tile.image * height.input + down) * width.input + across; \
    const Vector loaded = x(real ? pixel : 0, channel);                          \
    value = real ? loaded : (Vector)(0);                                         \
  } while (false)

// x is the image, and w the weights as [outputs][channels * 9].
kernel void winograd_transform(Grid grid, Divisor tiles_across, Divisor tiles_down, Axis height,
                               Axis width, int channels, TENSORS) {
  int index, column;
  if (!locate(grid, &index, &column)) return;
  const Tile tile = tile_at(index, tiles_across, tiles_down);
  Vector values[36];

#if TO_POINTS
  FOR(i, 36) LOAD_PATCH(values[i], i / 6, i % 6, column);
  if (has_outlier(values, tile, height, width)) values[0] = NAN;
  FOR(i, 6) transform_input(values + i, 6);
  FOR(i, 6) transform_input(values + 6 * i, 1);
  FOR(i, 36) store(values[i], i * grid.rows + index, column);
#else
  FOR(i, 36) values[i] = products(i * grid.rows + index, column);
  FOR(i, 6) transform_output(values + i, 6);
  FOR(i, 4) transform_output(values + 6 * i, 1);
#define RESULT(i) values[(i) / 4 * 6 + (i) % 4]

  Vector all = 0;
  FOR(i, 16) all += RESULT(i);
  if (!isfinite(all)) {
    FOR(i, 16) RESULT(i) = 0;
#pragma unroll 1
    for (int tap = 0; tap < 9; ++tap) {
      Vector sums[16] = {0};
#pragma unroll 1
      for (int channel = 0; channel < channels; ++channel) {
        const Vector weight = w(column, channel * 9 + tap);
        FOR(i, 16) {
          Vector value;
          LOAD_PATCH(value, i / 4 + tap / 3, i % 4 + tap % 3, channel);
          sums[i] += value * weight;
        }
      }
      FOR(i, 16) RESULT(i) += sums[i];
    }
  }

  FOR(i, 16) {
    if (!has_output(tile, height, width, i)) continue;
    const int line = tile.image * height.output.value + tile.top + i / 4;
    const int pixel = line * width.output.value + tile.left + i % 4;
    store(finish(RESULT(i), pixel, column), pixel, column);
  }
#endif
}
