// C[m][n] = sum over k of A[m][k] * B[n][k]: every matrix product and dense convolution. Here is
// where operands and results lie; gemm.cl, gemm_direct.cl and gemm_rows.cl are the kernels.
//
// Both operands run along k in chunks of 16 bytes, which hold floats, halves, bytes or bits as
// ELEMENT_BITS says. Only the inner product looks into a chunk. With WINDOW (2 or 3 axes), a row of
// A is the taps of one output pixel, gathered from the image as they are needed.
//
// Pixels that are neighbours in a line have most taps in common. With TAPS above 1, a row of A's
// tile holds just a pixel's first tap along the width, and its others are found in the rows that
// follow. The last rows of a tile, and those that are added to the end of each line, only lend
// their taps and have no result.

#include "cascade.cl"
#include "gemm_tile.cl"
#if NARROW
#include "narrow.cl"
#endif

#define ITEMS (TILE_M / ITEM_M * (TILE_N / ITEM_N))
#define RUNS (ITEM_N / WIDTH)  // A work-item's columns come in runs of one Vector.
#define RESULT_ROWS (A_ROWS - (TAPS - 1))

typedef struct {
  Divisor tiles_across, tiles_down, splits;
  Divisor tap_size;  // In chunks, as are the next three.
  int pixel_pitch, k, split_size;
  int m, n;
  int line_length;             // Of the output, without the rows that TAPS adds.
  int row_pitch, batch_pitch;  // The output's row is m * row_pitch + batch * batch_pitch.
  int last_adds;               // Whether the last group to finish a tile adds up its splits.
  int backwards;               // Whether the first group takes the last tile.
  int groups;                  // Tiles times splits.
#if NARROW
  Narrow narrow;
#endif
} Problem;

typedef struct {
  int batch, row, column;
} Corner;

INLINE Corner corner_of(Problem problem, int tile) {
  const int across = take_digit(&tile, problem.tiles_across);
  const int down = take_digit(&tile, problem.tiles_down);
  return (Corner){tile, down * RESULT_ROWS, across * TILE_N};
}

// ---- Operands

// A place in A, or a distance: in chunks, and along the image's axes.
typedef struct {
  int chunk, z, y, x;
} Spot;

INLINE Spot first_tap(Problem problem, Window window, int pixel) {
  const int x = window_start(window.width, take_digit(&pixel, window.width.output));
  const int y = window_start(window.height, take_digit(&pixel, window.height.output));
  const int z =
      WINDOW == 3 ? window_start(window.depth, take_digit(&pixel, window.depth.output)) : 0;
  const int line = (pixel * window.depth.input + z) * window.height.input + y;
  return (Spot){(line * window.width.input + x) * problem.pixel_pitch, z, y, x};
}

// Rows past the last lie outside of the image, and so are zeros. To repeat the last one instead
// would make all their loads queue for one cache line.
INLINE Spot row_spot(Problem problem, Window window, int row, int start) {
  Spot spot = WINDOW ? first_tap(problem, window, min(row, problem.m - 1)) : (Spot){0, 0, 0, 0};
  spot.chunk += start;
  if (row >= problem.m) spot.x = INT_MIN;
  return spot;
}

// a_row and b_row say where a row starts, counting through all batches. With WINDOW, a_row(batch)
// is the first image's first chunk.
#define A_SPOT(row)              \
  row_spot(problem, window, row, \
           a_row(WINDOW ? corner.batch : corner.batch* problem.m + min(row, problem.m - 1)))

// Narrow weights are widened into the chunks that B_BLOCKS has, each of which holds one or two
// columns of a band. Those need all four rows of each batch's last band.
#if NARROW
#define B_ROWS ((problem.n + 3) & -4)
#define B_START(column) (corner.batch * B_ROWS + min(column, B_ROWS - 1))
#define B_CHUNK(start, k) widen_chunk(problem, b, start, k, load_chunk(problem, b, start, k))

INLINE int first_column(int row, int k) { return (4 * k + (row & 3)) * (32 / ELEMENT_BITS); }

INLINE Chunk load_chunk(Problem problem, global const Chunk* b, int row, int k) {
#define LOADED(i) load_column(b, problem.narrow, row >> 2, first_column(row, k) + i)
  return (Chunk)(LOADED(0), ELEMENT_BITS == 16 ? LOADED(1) : (uint2)(0));
}

INLINE Chunk widen_chunk(Problem problem, global const Chunk* b, int row, int k, Chunk loaded) {
#define WIDENED(i, words) widen_column(b, problem.narrow, row >> 2, first_column(row, k) + i, words)
#if ELEMENT_BITS == 16
  return TO_ELEMENTS(8)((float8)(WIDENED(0, loaded.lo), WIDENED(1, loaded.hi)), true);
#else
  return as_uint4(WIDENED(0, loaded.lo));
#endif
}
#elif HALF_SUMS
#define B_ROWS ((problem.n + 3) & -4)
#define B_START(column) (b_row(corner.batch * problem.n) + min(column, B_ROWS - 1) * problem.k)
#define B_CHUNK(start, k) b[(start) + (k)]
#else
#define B_ROWS problem.n
#define B_START(column) b_row(corner.batch* problem.n + min(column, problem.n - 1))
#define B_CHUNK(start, k) b[(start) + (k)]
#endif

// From a window's first chunk to chunk `k`.
INLINE Spot distance_to(Problem problem, Window window, int k) {
  if (!WINDOW) return (Spot){k, 0, 0, 0};
  const int channel = take_digit(&k, problem.tap_size);
  const int x = take_digit(&k, window.width.taps) * window.width.dilation;
  const int y = (WINDOW == 3 ? take_digit(&k, window.height.taps) : k) * window.height.dilation;
  const int z = WINDOW == 3 ? k * window.depth.dilation : 0;
  const int pixels = (z * window.height.input + y) * window.width.input + x;
  return (Spot){pixels * problem.pixel_pitch + channel, z, y, x};
}

INLINE bool in_image(Window window, Spot first, Spot distance) {
  if (!WINDOW) return first.x >= 0;
  return inside(window.width, first.x + distance.x) & inside(window.height, first.y + distance.y) &
         (WINDOW < 3 || inside(window.depth, first.z + distance.z));
}

// ---- Results

// Where one of a tile's rows belongs. Even one without a result has a place that can be read.
typedef struct {
  int line, x;  // With a window.
  int row;      // In the output.
  bool real;
} Place;

INLINE Place place_of(Problem problem, Window window, Corner corner, int row_in_tile) {
  const int row = min(corner.row + row_in_tile, problem.m - 1);
  Place place = {row, 0, row, corner.row + row_in_tile < problem.m};
  if (RESULT_ROWS < TILE_M) place.real &= row_in_tile < RESULT_ROWS;
  place.x = take_digit(&place.line, window.width.output);
  if (TAPS > 1) {
    place.real &= place.x < problem.line_length;
    place.x = min(place.x, problem.line_length - 1);
    place.row = place.line * problem.line_length + place.x;
  }
  place.row = place.row * problem.row_pitch + corner.batch * problem.batch_pitch;
  return place;
}

#if ELEMENT_BITS == 1
// What the weights add whatever the activations are depends on which taps are padding. Windows that
// touch no padding along an axis share one class, and each of the others has its own.
typedef struct {
  int first, last;
} Interval;

// The windows that touch no padding.
typedef struct {
  Interval down, across;
} Interior;

INLINE int border_class(Interval interior, int position) {
  return min(position, interior.first) + max(position - interior.last, 0);
}

// It takes the fields of a Place, because rusticl turns a whole one into zeros.
INLINE int window_class(Problem problem, Window window, Interior interior, int line, int x) {
  const int down = border_class(interior.down, take_digit(&line, window.height.output));
  const int classes_across = border_class(interior.across, problem.line_length - 1) + 1;
  return down * classes_across + border_class(interior.across, x);
}

#define CORRECTED(sum, place, column) \
  (sum * bit_weight + border(window_class(problem, window, interior, place.line, place.x), column))
#define CORRECTION_PARAMETERS float bit_weight, Interior interior,
#elif ELEMENT_BITS == 8
#include "gemm_zero_points.cl"

#if X_ZERO
#define OFFSET(place, column) \
  offset_of(entries, table, window, corner.batch, place.line, place.x, column, (uint)x_zero(0, 0))
#else
#define OFFSET(place, column) table_row(entries, table, corner.batch, kBiasRow, column)
#endif
#define CORRECTED(sum, place, column) \
  WIDE(JOIN(convert_, SCALAR))(WIDE(as_int)(sum + OFFSET(place, column)))
#define CORRECTION_PARAMETERS global const uint *restrict entries, Table table,
#elif HALF_SUMS
#define CORRECTED(sum, place, column) (sum * column_scale(corner.batch, column))
#define CORRECTION_PARAMETERS
#else
#define CORRECTED(sum, place, column) sum
#define CORRECTION_PARAMETERS
#endif

// The first column of one of the work-item's runs; of the last run there is, if it is past that.
#define READABLE_COLUMN(run) min(corner.column + owned_column(id, run), (problem.n - 1) & -WIDTH)

// All of a Result that is linear in the terms of its sum, so that splits can be added up.
#if WEIGHT_ZEROS
#define RESULT_OF(sums, i, run)                                                          \
  (result_of(&sums, i, run) - ROW_SUM(sums, i) * table_row(entries, table, corner.batch, \
                                                           kWeightZeroRow, READABLE_COLUMN(run)))
#else
#define RESULT_OF(sums, i, run) result_of(&sums, i, run)
#endif

#define FINISHED(sum, place, column) finish(CORRECTED(sum, place, column), place.row, column)

// Stores Vector `run` of the work-item's row `i`, if the output has such a place.
#define EMIT(sum, i, run)                                                    \
  do {                                                                       \
    const Place place = place_of(problem, window, corner, owned_row(id, i)); \
    const int column = corner.column + owned_column(id, run);                \
    if (place.real && column < problem.n) {                                  \
      store(FINISHED(sum, place, column), place.row, column);                \
    }                                                                        \
  } while (false)

#define FOR_OWNED(i, run) FOR(i, ITEM_M) FOR(run, RUNS)

// ---- Long sums

// With LONG_SUM, an item sets its sums aside after each block of 384 floats or 768 halves, in a
// cascade of that many levels. Unlike those of cascade.cl, the levels are indexed at run time. That
// keeps them in memory, where they take no registers from the inner loop. Nor are they ever zeroed:
// each digit of the count of blocks says how many its level holds.
#define BLOCK_CHUNKS 96
#if LONG_SUM
typedef struct {
  Vector of[ITEM_M][RUNS];
} Level;

#define DECLARE_BLOCKS    \
  Level levels[LONG_SUM]; \
  int blocks = 0

#define ADD_LEVEL(results, level) FOR_OWNED(i, run) results[i][run] += levels[level].of[i][run]

#define END_BLOCK(sums)                                                         \
  do {                                                                          \
    Level block;                                                                \
    FOR_OWNED(i, run) block.of[i][run] = result_of(&sums, i, run);              \
    int level = 0;                                                              \
    _Pragma("unroll 1") for (uint count = blocks++;; count /= RADIX, ++level) { \
      if (count % RADIX != 0) ADD_LEVEL(block.of, level);                       \
      if (count % RADIX != RADIX - 1) break;                                    \
    }                                                                           \
    FOR_OWNED(i, run) levels[level].of[i][run] = block.of[i][run];              \
    sums = (Sums){0};                                                           \
  } while (false)

#define ADD_BLOCKS(results)                                                                      \
  _Pragma("unroll 1") for (uint count = blocks, level = 0; count > 0; count /= RADIX, ++level) { \
    if (count % RADIX != 0) ADD_LEVEL(results, level);                                           \
  }
#else
#define DECLARE_BLOCKS
#define END_BLOCK(sums)
#define ADD_BLOCKS(results)
#endif

#define GEMM_KERNEL kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void
#define GEMM_PARAMETERS                                              \
  Problem problem, WINDOW_PARAMETER, global const Chunk *restrict a, \
      global const Chunk *restrict b, CORRECTION_PARAMETERS
