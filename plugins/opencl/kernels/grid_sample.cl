// QUERN_OP_GRID_SAMPLE in two dimensions, with 1, 2 or 4 TAPS on each axis and ALIGN_CORNERS or
// not. Outside the image are ZEROS, its REFLECTION, or else its border. Coordinates are rounded as
// in the composite's decomposition.

#include "sampling.cl"

typedef struct {
  int pixels[TAPS];
  float weights[TAPS];
} Taps;

// Cubic convolution with a = -0.75, at a distance of up to one pixel, and of up to two.
INLINE float near_weight(float d) { return (1.25f * d - 2.25f) * d * d + 1.0f; }
INLINE float far_weight(float d) { return -0.75f * (((d - 5.0f) * d + 8.0f) * d - 4.0f); }

// `point` runs from -1 to 1 across the image.
INLINE void find_taps(float point, int extent, Taps* taps) {
  const float size = extent, scale = ALIGN_CORNERS ? size - 1.0f : size;
  const float at = (point + 1.0f) * 0.5f * scale - (ALIGN_CORNERS ? 0.0f : 0.5f);
  const float base = TAPS == 1 ? rint(at) : floor(at), t = at - base;
  FOR(tap, TAPS) {
    float pixel = base + (TAPS == 4 ? tap - 1 : tap);
    float weight = TAPS == 1   ? 1.0f
                   : TAPS == 2 ? (tap == 0 ? 1.0f - t : t)
                   : tap == 0  ? far_weight(1.0f + t)
                   : tap == 1  ? near_weight(t)
                   : tap == 2  ? near_weight(1.0f - t)
                               : far_weight(2.0f - t);
#if ZEROS
    if (!(pixel >= 0.0f && pixel < size)) weight = 0.0f;
#elif REFLECTION
    const float period = max(2.0f * scale, 1.0f);
    pixel -= floor(quotient(pixel, period)) * period;
    pixel = fmin(pixel, (ALIGN_CORNERS ? period : period - 1.0f) - pixel);
#endif
    // NaN goes to 0. The integer is clamped too, whatever a driver makes of that.
    taps->pixels[tap] = clamp((int)(pixel > 0.0f ? fmin(pixel, size) : 0.0f), 0, extent - 1);
    taps->weights[tap] = weight;
  }
}

kernel void sample_grid(Grid grid, Divisor points_in_image, int height, int width,
                        global const float2* restrict points, TENSORS) {
  int row, column;
  if (!locate(grid, &row, &column)) return;
  Taps down, across;
  find_taps(points[row].y, height, &down);
  find_taps(points[row].x, width, &across);
  const int top = divide(row, points_in_image) * height;
  Vector sum = 0;
  FOR(i, TAPS) FOR(j, TAPS) {
    sum += weighted(x((top + down.pixels[i]) * width + across.pixels[j], column),
                    down.weights[i] * across.weights[j]);
  }
  store(finish(sum, row, column), row, column);
}
