// C[m][n] = sum over k of A[m][k] * B[n][k]: every matrix product and dense convolution.
//
// Both operands run along k in chunks of 16 bytes, which hold floats, halves or bits as
// ELEMENT_BITS says. Only the inner product looks into a chunk. With WINDOW (2 or 3 axes), a row of
// A is the taps of one output pixel, gathered from the image as they are needed.
//
// A work-group computes TILE_M x TILE_N of C, and each of its items ITEM_M x ITEM_N of that. They
// walk along k in steps of DEPTH chunks, through a ring of STAGES tiles in local memory. Several
// groups may split k between them; their sums are then added in a fixed order.
//
// An inner product provides:
//   Sums, multiply, result_of  an item's sums; adding one step to them; reading a Vector of them
//   owned_row, owned_column    where in the tile those lie
//   column_held_in             which column of C a row of B's tile is to hold
// On bits it computes 2 * popcount(a & b) - popcount(a), which is a . b for a in {0, 1} and b in
// {-1, +1}.

#include "gemm_copy.cl"
#if MATRIX
#include "gemm_matrix.cl"
#else
#include "gemm_scalar.cl"
#endif

#define STAGE_SIZE ((TILE_M + TILE_N) * DEPTH)
#define COPIED_ROWS (ITEMS / DEPTH)  // When each item copies one chunk.
#define A_COPIES ((TILE_M + COPIED_ROWS - 1) / COPIED_ROWS)
#define B_COPIES ((TILE_N + COPIED_ROWS - 1) / COPIED_ROWS)
#define OWNED (ITEM_M * RUNS)

typedef struct {
  Divisor tiles_across, tiles_down, splits;
  Divisor tap_size;  // In chunks, as are the next three.
  int pixel_pitch, k, split_size;
  int m, n;
  int row_pitch, batch_pitch;  // The output's row is m * row_pitch + batch * batch_pitch.
  int last_adds;               // Whether the last group to finish a tile adds up its splits.
} Problem;

typedef struct {
  int batch, row, column;
} Corner;

INLINE Corner corner_of(Problem problem, int tile) {
  const int across = take_digit(&tile, problem.tiles_across);
  const int down = take_digit(&tile, problem.tiles_down);
  return (Corner){tile, down * TILE_M, across * TILE_N};
}

// ---- Loading

// A place in A, or a distance: in chunks, and along the image's axes.
typedef struct {
  int chunk, z, y, x;
} Spot;

typedef struct {
  Axis depth, height, width;
} Window;

INLINE Spot first_tap(Problem problem, Window window, int pixel) {
  const int x = window_start(window.width, take_digit(&pixel, window.width.output));
  const int y = window_start(window.height, take_digit(&pixel, window.height.output));
  const int z =
      WINDOW == 3 ? window_start(window.depth, take_digit(&pixel, window.depth.output)) : 0;
  const int line = (pixel * window.depth.input + z) * window.height.input + y;
  return (Spot){(line * window.width.input + x) * problem.pixel_pitch, z, y, x};
}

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
  if (!WINDOW) return true;
  return inside(window.width, first.x + distance.x) & inside(window.height, first.y + distance.y) &
         (WINDOW < 3 || inside(window.depth, first.z + distance.z));
}

// One work-item's share of the loads: one chunk of some rows.
typedef struct {
  int row, chunk;
  Spot a_rows[A_COPIES];
  int b_rows[B_COPIES];
  Chunk a_held[A_COPIES], b_held[B_COPIES];
} Loader;

#define FOR_COPIES(i, copies, tile_rows)                                \
  _Pragma("unroll") for (int i = 0; i < copies;                         \
                         ++i) if ((i + 1) * COPIED_ROWS <= tile_rows || \
                                  loader->row + i * COPIED_ROWS < tile_rows)
#define A_SLOT(i) (stage + slot(loader->row, i * COPIED_ROWS, loader->chunk))
#define B_SLOT(i) (A_SLOT(i) + TILE_M * DEPTH)

INLINE void begin_stage(Loader* loader, Problem problem, Window window, global const Chunk* a,
                        global const Chunk* b, int first, int end, local Chunk* tiles, int stage) {
  const int k = first + loader->chunk;
  const Spot distance = distance_to(problem, window, k);
  FOR_COPIES(i, A_COPIES, TILE_M) {
    const Spot row = loader->a_rows[i];
    begin_copy(&loader->a_held[i], tiles, A_SLOT(i), a, row.chunk + distance.chunk,
               (k < end) & in_image(window, row, distance));
  }
  FOR_COPIES(i, B_COPIES, TILE_N) {
    begin_copy(&loader->b_held[i], tiles, B_SLOT(i), b, loader->b_rows[i] + k, k < end);
  }
}

INLINE void land_stage(const Loader* loader, local Chunk* tiles, int stage) {
  FOR_COPIES(i, A_COPIES, TILE_M) land_copy(&loader->a_held[i], tiles, A_SLOT(i));
  FOR_COPIES(i, B_COPIES, TILE_N) land_copy(&loader->b_held[i], tiles, B_SLOT(i));
}

// ---- Finishing

#if ELEMENT_BITS == 1
// What the weights add whatever the activations are depends on which taps are padding. Windows that
// touch no padding along an axis share one class, and each of the others has its own.
INLINE int border_class(Axis axis, int2 clear, int position) {
  return min(position, clear.x) + max(position - clear.y, 0);
}

INLINE int border_row(Window window, int4 clear, int pixel) {
  const int across = border_class(window.width, clear.hi, take_digit(&pixel, window.width.output));
  const int down = border_class(window.height, clear.lo, take_digit(&pixel, window.height.output));
  return down * (border_class(window.width, clear.hi, window.width.output.value - 1) + 1) + across;
}

#define SUM(result, row, column) \
  (result * bit_weight + border(border_row(window, clear, row), column))
#define BIT_PARAMETERS float bit_weight, int4 clear,
#else
#define SUM(result, row, column) result
#define BIT_PARAMETERS
#endif

#define OUTPUT_ROW(row) ((row) * problem.row_pitch + corner.batch * problem.batch_pitch)

// Where an item keeps one of its Vectors for one split of a tile.
INLINE int partial_at(Problem problem, int tile, int split, int owned, int id) {
  return ((tile * problem.splits.value + split) * OWNED + owned) * ITEMS + id;
}

#if ASYNC
// Whether all other groups of this tile have written their sums, which can then be read. OpenCL
// promises no such order between groups; the devices that have ASYNC do.
INLINE bool arrives_last(global int* arrivals, int expected, local Chunk* shared) {
#if PTX
#define DEVICE_FENCE __asm__ volatile("fence.acq_rel.gpu;" : : : "memory")
#else
#define DEVICE_FENCE mem_fence(CLK_GLOBAL_MEM_FENCE)
#endif
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (get_local_id(0) == 0) {
    DEVICE_FENCE;
    const bool last = atomic_inc(arrivals) == expected - 1;
    if (last) *arrivals = 0;
    DEVICE_FENCE;
    shared->x = last;
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  return shared->x;
}
#define ARRIVAL_PARAMETERS global int *arrivals,
#else
#define ARRIVAL_PARAMETERS
#endif

#define FOR_OWNED(i, run)                            \
  _Pragma("unroll") for (int i = 0; i < ITEM_M; ++i) \
      _Pragma("unroll") for (int run = 0; run < RUNS; ++run)

#define GEMM_KERNEL kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void
#define GEMM_PARAMETERS                                                                           \
  Problem problem, Window window, global const Chunk *restrict a, global const Chunk *restrict b, \
      global Vector *partials, ARRIVAL_PARAMETERS BIT_PARAMETERS TENSORS

// a_row and b_row say where a row starts, counting through all batches. With WINDOW, a_row(batch)
// is the first image's first chunk.
GEMM_KERNEL multiply_tiles(GEMM_PARAMETERS) {
  local Chunk tiles[STAGES * STAGE_SIZE];
  const int id = get_local_id(0);
  int tile = get_group_id(0);
  const int split = take_digit(&tile, problem.splits);
  const Corner corner = corner_of(problem, tile);

  // Rows past an edge repeat the last one, and their results are dropped.
  Loader loader;
  loader.row = (uint)id / DEPTH;
  loader.chunk = (uint)id % DEPTH;
#pragma unroll
  for (int i = 0; i < A_COPIES; ++i) {
    const int row = min(corner.row + loader.row + i * COPIED_ROWS, problem.m - 1);
    loader.a_rows[i] = WINDOW ? first_tap(problem, window, row) : (Spot){0, 0, 0, 0};
    loader.a_rows[i].chunk += a_row(WINDOW ? corner.batch : corner.batch * problem.m + row);
  }
#pragma unroll
  for (int i = 0; i < B_COPIES; ++i) {
    const int column = corner.column + column_held_in(loader.row + i * COPIED_ROWS);
    loader.b_rows[i] = b_row(corner.batch * problem.n + min(column, problem.n - 1));
  }

  const int begin = split * problem.split_size, end = min(begin + problem.split_size, problem.k);
#pragma unroll
  for (int stage = 0; stage < STAGES - 1; ++stage) {
    const int first = begin + stage * DEPTH;
    if (first < end) {
      begin_stage(&loader, problem, window, a, b, first, end, tiles, stage * STAGE_SIZE);
      land_stage(&loader, tiles, stage * STAGE_SIZE);
    }
    commit_stage();
  }

  Sums sums = {0};
  int full = 0, vacant = (STAGES - 1) * STAGE_SIZE;
#pragma unroll 1
  for (int first = begin; first < end; first += DEPTH) {
    await_stage();
    const int ahead = first + (STAGES - 1) * DEPTH;
    if (ahead < end) begin_stage(&loader, problem, window, a, b, ahead, end, tiles, vacant);
    commit_stage();
    multiply(&sums, tiles, full, full + TILE_M * DEPTH, id);
    if (ahead < end) land_stage(&loader, tiles, vacant);
    vacant = full;
    full = full == (STAGES - 1) * STAGE_SIZE ? 0 : full + STAGE_SIZE;
  }

  Vector results[ITEM_M][RUNS];
  FOR_OWNED(i, run) results[i][run] = result_of(&sums, i, run);

  if (problem.splits.value > 1) {
    FOR_OWNED(i, run) {
      partials[partial_at(problem, tile, split, i * RUNS + run, id)] = results[i][run];
    }
#if ASYNC
    if (!problem.last_adds || !arrives_last(arrivals + tile, problem.splits.value, tiles)) return;
    FOR_OWNED(i, run) results[i][run] = 0;
#if ITEM_M * ITEM_N <= 16
#pragma unroll 4
#elif ITEM_M * ITEM_N <= 32
#pragma unroll 2
#else
#pragma unroll 1
#endif
    for (int other = 0; other < problem.splits.value; ++other) {
      FOR_OWNED(i, run) {
        results[i][run] += partials[partial_at(problem, tile, other, i * RUNS + run, id)];
      }
    }
#else
    return;
#endif
  }

  // Nothing is stored until all operands are loaded, so that the loads overlap.
  FOR_OWNED(i, run) {
    const int row = min(corner.row + owned_row(id, i), problem.m - 1);
    const int column = min(corner.column + owned_column(id, run), (problem.n - 1) & -WIDTH);
    results[i][run] = finish(SUM(results[i][run], row, column), OUTPUT_ROW(row), column);
  }
  FOR_OWNED(i, run) {
    const int row = corner.row + owned_row(id, i), column = corner.column + owned_column(id, run);
    if (row < problem.m && column < problem.n) store(results[i][run], OUTPUT_ROW(row), column);
  }
}

// Finishes what multiply_tiles left in `partials`, with OWNED groups for each tile.
GEMM_KERNEL add_splits(GEMM_PARAMETERS) {
  const int id = get_local_id(0), tile = get_group_id(0) / OWNED, owned = get_group_id(0) % OWNED;
  const Corner corner = corner_of(problem, tile);
  const int row = corner.row + owned_row(id, owned / RUNS);
  const int column = corner.column + owned_column(id, owned % RUNS);
  if (row >= problem.m || column >= problem.n) return;

  Vector result = 0;
#pragma unroll 4
  for (int split = 0; split < problem.splits.value; ++split) {
    result += partials[partial_at(problem, tile, split, owned, id)];
  }
  store(finish(SUM(result, row, column), OUTPUT_ROW(row), column), OUTPUT_ROW(row), column);
}
