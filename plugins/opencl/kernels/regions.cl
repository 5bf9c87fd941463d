// QUERN_OP_POOL_REGIONS. A work-item takes the mean of one bin's samples, or with TAKES_MAX the
// largest of their terms, for a Vector of channels.

#include "cascade.cl"
#include "sampling.cl"

// The samples of a bin along one axis.
typedef struct {
  float begin, step, count;
} Samples;

INLINE Samples samples_of(float corner, float size, int bins, int bin, int wanted) {
  const float side = quotient(size, bins), count = wanted > 0 ? wanted : fmax(ceil(side), 0.0f);
  const float step = quotient(side, count);
  const Samples samples = {corner + bin * side + step * 0.5f, step, count};
  return samples;
}

// The two pixels around a sample. One that is over a pixel outside the image has no weight.
typedef struct {
  int2 pixels;
  float2 weights;
} Neighbours;

INLINE Neighbours neighbours_of(Samples samples, int sample, int extent) {
  const float given = samples.begin + sample * samples.step;
  const bool is_near = given >= -1.0f && given <= extent;
  const float point = is_near ? max(given, 0.0f) : 0.0f;
  const int before = clamp((int)point, 0, extent - 1), after = min(before + 1, extent - 1);
  const float t = before < after ? point - before : 0.0f;
  const Neighbours neighbours = {(int2)(before, after), (float2)(is_near ? 1.0f - t : 0.0f, t)};
  return neighbours;
}

#define TERM(i, j)                                                           \
  weighted(x((top + down.pixels.s##i) * width + across.pixels.s##j, column), \
           down.weights.s##i* across.weights.s##j)

kernel void pool_regions(Grid grid, Divisor bins_down, Divisor bins_across, int wanted_samples,
                         int batch, int height, int width, global const float2* restrict corners,
                         global const float2* restrict sizes, global const INDEX* restrict images,
                         global int* bad_image, global int* too_fine, TENSORS) {
  int row, column;
  if (!locate(grid, &row, &column)) return;
  int region = row;
  const int bin_across = take_digit(&region, bins_across);
  const int bin_down = take_digit(&region, bins_down);
  const int top = checked_index(images[region], batch, bad_image) * height;
  const float2 corner = corners[region], size = sizes[region];
  const Samples columns =
      samples_of(corner.x, size.x, bins_across.value, bin_across, wanted_samples);
  const Samples lines = samples_of(corner.y, size.y, bins_down.value, bin_down, wanted_samples);
  const bool fits = columns.count <= MOST_SAMPLES && lines.count <= MOST_SAMPLES;
  if (!fits) atomic_or(too_fine, 1);
  const int count_across = fits ? columns.count : 0.0f, count_down = fits ? lines.count : 0.0f;

  Vector largest = count_across * count_down > 0 ? -INFINITY : 0.0f;
  Cascade sum = {0};
  for (int i = 0; i < count_down; ++i) {
    const Neighbours down = neighbours_of(lines, i, height);
    for (int j = 0; j < count_across; ++j) {
      const Neighbours across = neighbours_of(columns, j, width);
#if TAKES_MAX
      largest = fmax(largest, fmax(fmax(TERM(0, 0), TERM(0, 1)), fmax(TERM(1, 0), TERM(1, 1))));
#else
      add_term(&sum, TERM(0, 0) + TERM(0, 1) + TERM(1, 0) + TERM(1, 1), i * count_across + j);
#endif
    }
  }
  const Vector mean = total_of(&sum) / (float)max(count_across * count_down, 1);
  store(finish(TAKES_MAX ? largest : mean, row, column), row, column);
}
