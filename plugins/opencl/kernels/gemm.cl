// The product of gemm_problem.cl, tiled through local memory and registers.
//
// A work-group computes TILE_M x TILE_N of C, and each of its items ITEM_M x ITEM_N of that. They
// walk along k in steps of DEPTH chunks, through a ring of STAGES stages in local memory. A stage
// is a tile of A, and one of B for each of the TAPS. Several groups may split k between them; their
// sums are then added in a fixed order. PERSISTENT groups are only as many as the device holds, and
// take one tile after another: a tile's first stages then load while the last one's results are
// stored.
//
// An inner product provides:
//   Sums, multiply, result_of  an item's sums; adding one stage to them; reading a Result of them
//   owned_row, owned_column    where in the tile those lie
//   column_held_in             which column of C a row of B's tile is to hold
//   ROW_SUM                    with WEIGHT_ZEROS, the sum of the bytes in one of an item's rows
// On bits it computes 2 * popcount(a & b) - popcount(a), which is a . b for a in {0, 1} and b in
// {-1, +1}. Of bytes, a's are unsigned and b's signed. One that works in the background also has
// await_sums, and begin_multiply for each of a stage's PARTS. Its `multiply` waits until at most
// LAG stages are still being read.

#include "gemm_copy.cl"
#include "gemm_problem.cl"
#if WARPGROUPS && PTX
#include "gemm_warpgroup.cl"
#elif MATRIX
#include "gemm_matrix.cl"
#else
#include "gemm_scalar.cl"
#endif

#if !(WARPGROUPS && PTX)
#define PARTS 1
#define begin_multiply(sums, tiles, stage, id, part)
#define await_sums(sums)
#endif

#define STAGE_SIZE ((A_ROWS + TAPS * TILE_N) * DEPTH)
#define COPIED_ROWS (ITEMS / DEPTH)  // When each item copies one chunk.
#define A_COPIES ((TILE_M + COPIED_ROWS - 1) / COPIED_ROWS)
#define B_COPIES ((TILE_N + COPIED_ROWS - 1) / COPIED_ROWS)
#define OWNED (ITEM_M * RUNS)

// ---- Loading

INLINE int next_stage(int stage) {
  return stage == (STAGES - 1) * STAGE_SIZE ? 0 : stage + STAGE_SIZE;
}

// With SMALL_B, the nearest cache can hold B, and the image from one tap to the next.
#define A_CACHED (SMALL_B && WINDOW && TAPS == 1)

// One work-item's share of the loads: one chunk of some rows.
typedef struct {
  int row, chunk;
  Spot a_rows[A_COPIES];
  int b_rows[B_COPIES];
  int b_ends[B_COPIES];  // Of k; 0 for a row past the last.
  Chunk a_held[A_COPIES], b_held[TAPS][B_COPIES];
} Loader;

// Of an item's copy number `i` into a tile of `rows` rows, which begins `before` rows into a stage.
INLINE Destination destination(const Loader* loader, int stage, bool wanted, int before, int rows,
                               int i) {
  const int further = i * COPIED_ROWS;
  return (Destination){stage + slot(loader->row, further % 8, loader->chunk),
                       (before + further - further % 8) * DEPTH,
                       wanted & (further + COPIED_ROWS <= rows || loader->row + further < rows)};
}
#define TO_A(i) destination(loader, stage, first < end, 0, A_ROWS, i)
#define TO_B(tap, i) destination(loader, stage, first < end, A_ROWS + tap * TILE_N, TILE_N, i)

// These are for the step at chunk `first`, and do nothing if that is past the `end`. The copies are
// begun in PARTS equal parts.
INLINE void begin_copies(Loader* loader, Problem problem, Window window, global const Chunk* a,
                         global const Chunk* b, int first, int end, local Chunk* tiles, int stage,
                         int part) {
#define IN_PART(copy) ((copy) * PARTS / (A_COPIES + TAPS * B_COPIES) == part)
  const int k = first + loader->chunk;
  const Spot distance = distance_to(problem, window, k);
  FOR(i, A_COPIES) {
    if (!IN_PART(i)) continue;
    const Spot row = loader->a_rows[i];
    begin_copy(&loader->a_held[i], tiles, TO_A(i), a, row.chunk + distance.chunk,
               (k < end) & in_image(window, row, distance), A_CACHED);
  }
#if NARROW
  FOR(i, B_COPIES) {
    if (k < loader->b_ends[i]) loader->b_held[0][i] = load_chunk(problem, b, loader->b_rows[i], k);
  }
#else
  const int skipped = divide(k, problem.tap_size) * (TAPS - 1);
  FOR(tap, TAPS) FOR(i, B_COPIES) {
    if (!IN_PART(A_COPIES + tap * B_COPIES + i)) continue;
    begin_copy(&loader->b_held[tap][i], tiles, TO_B(tap, i), b,
               loader->b_rows[i] + k + (skipped + tap) * problem.tap_size.value,
               k < loader->b_ends[i], SMALL_B);
  }
#endif
  if (part == PARTS - 1) commit_stage();
}

// Narrow weights pass through registers even with ASYNC. They are widened only here, so that no
// item waits for them before it multiplies.
INLINE void land_stage(const Loader* loader, Problem problem, global const Chunk* b, int first,
                       int end, local Chunk* tiles, int stage) {
  FOR(i, A_COPIES) land_copy(&loader->a_held[i], tiles, TO_A(i));
#if NARROW
  const int k = first + loader->chunk;
  FOR(i, B_COPIES) {
    const Destination to = TO_B(0, i);
    if (!to.wanted) continue;
    tiles[to.at + to.further] =
        k < loader->b_ends[i] ? widen_chunk(problem, b, loader->b_rows[i], k, loader->b_held[0][i])
                              : (Chunk)(0);
  }
#else
  FOR(tap, TAPS) FOR(i, B_COPIES) land_copy(&loader->b_held[tap][i], tiles, TO_B(tap, i));
#endif
}

// The tile and the part of k that a work-group is busy with.
typedef struct {
  int tile, split, begin, end;
  Corner corner;
} Task;

INLINE Task task_of(Problem problem, int number) {
  Task task = {problem.backwards ? problem.groups - 1 - number : number};
  if (!PERSISTENT) task.split = take_digit(&task.tile, problem.splits);
  task.corner = corner_of(problem, task.tile);
  task.begin = task.split * problem.split_size;
  task.end = min(task.begin + problem.split_size, problem.k);
  return task;
}

// Points the loader at a task's rows, and begins its first stages.
#define FILL_RING(task)                                                                    \
  do {                                                                                     \
    const Corner corner = task.corner;                                                     \
    FOR(i, A_COPIES) loader.a_rows[i] = A_SPOT(corner.row + loader.row + i * COPIED_ROWS); \
    FOR(i, B_COPIES) {                                                                     \
      const int column = corner.column + column_held_in(loader.row + i * COPIED_ROWS);     \
      loader.b_rows[i] = B_START(column);                                                  \
      loader.b_ends[i] = column < B_ROWS ? task.end : 0;                                   \
    }                                                                                      \
    FOR(ahead, AHEAD) {                                                                    \
      const int first = task.begin + ahead * DEPTH, stage = ahead * STAGE_SIZE;            \
      FOR(part, PARTS)                                                                     \
      begin_copies(&loader, problem, window, a, b, first, task.end, tiles, stage, part);   \
      land_stage(&loader, problem, b, first, task.end, tiles, stage);                      \
    }                                                                                      \
  } while (false)

// ---- Splits

// Where an item keeps one of its Vectors for one split of a tile.
INLINE int partial_at(Problem problem, int tile, int split, int owned, int id) {
  return ((tile * problem.splits.value + split) * OWNED + owned) * ITEMS + id;
}

#if ASYNC
#include "arrival.cl"
#define ARRIVAL_PARAMETERS global int *arrivals,
#else
#define ARRIVAL_PARAMETERS
#endif

#if NORMALIZES
#include "gemm_normalize.cl"
#else
#define NORMALIZE_PARAMETERS
#endif

#define TILED_PARAMETERS \
  GEMM_PARAMETERS global Result *partials, ARRIVAL_PARAMETERS NORMALIZE_PARAMETERS TENSORS

// A statement for each of an item's Vectors, which may use `place` and `column`.
#define FOR_READABLE(statement)                                              \
  FOR_OWNED(i, run) {                                                        \
    const Place place = place_of(problem, window, corner, owned_row(id, i)); \
    const int column = READABLE_COLUMN(run);                                 \
    statement;                                                               \
  }
#define STORE_ALL(store)                                                            \
  FOR_OWNED(i, run) {                                                               \
    const Place place = place_of(problem, window, corner, owned_row(id, i));        \
    const int column = corner.column + owned_column(id, run);                       \
    if (place.real && column < problem.n) store(values[i][run], place.row, column); \
  }

GEMM_KERNEL multiply_tiles(TILED_PARAMETERS) {
  DECLARE_TILES(tiles, STAGES * STAGE_SIZE);
#if NORMALIZES
  DECLARE_EXCHANGE(exchange);
#endif
  const Window window = GIVEN_WINDOW;
  const int id = get_local_id(0);
  int number = get_group_id(0);
  if (PERSISTENT && number >= problem.groups) return;
  Task task = task_of(problem, number);
  Loader loader;
  loader.row = (uint)id / DEPTH;
  loader.chunk = (uint)id % DEPTH;
  FILL_RING(task);

#pragma unroll 1
  do {
    const int tile = task.tile, split = task.split, begin = task.begin, end = task.end;
    const Corner corner = task.corner;
    Sums sums = {0};
    DECLARE_BLOCKS;
    int full = 0, vacant = AHEAD * STAGE_SIZE;
    // One loop that tested for the end of a block at each step would be 7% slower on an H100.
#pragma unroll 1
    for (int first = begin;;) {
      const int stop = LONG_SUM ? min(first + BLOCK_CHUNKS, end) : end;
#pragma unroll 1
      for (; first < stop; first += DEPTH) {
        await_stage();
        const int ahead = first + AHEAD * DEPTH;
        FOR(part, PARTS) {
          begin_multiply(&sums, tiles, full, id, part);
          begin_copies(&loader, problem, window, a, b, ahead, end, tiles, vacant, part);
        }
        multiply(&sums, tiles, full, id);
        land_stage(&loader, problem, b, ahead, end, tiles, vacant);
        vacant = LAG ? next_stage(vacant) : full;
        full = next_stage(full);
      }
      await_sums(&sums);
      if (!LONG_SUM || first >= end) break;
      END_BLOCK(sums);
    }

    Result results[ITEM_M][RUNS];
    FOR_OWNED(i, run) results[i][run] = RESULT_OF(sums, i, run);
    ADD_BLOCKS(results);
#if HALF_SUMS
    REDO_OVERFLOWS(results, begin, end);
#endif

#if PERSISTENT
    barrier(CLK_LOCAL_MEM_FENCE);  // No warp reads the ring any more.
    number += get_num_groups(0);
    if (number < problem.groups) {
      task = task_of(problem, number);
      FILL_RING(task);
    }
#endif

    if (!PERSISTENT && problem.splits.value > 1) {
      FOR_OWNED(i, run) {
        partials[partial_at(problem, tile, split, i * RUNS + run, id)] = results[i][run];
      }
#if ASYNC
      if (!problem.last_adds ||
          !arrives_last(arrivals + tile, problem.splits.value, (local int*)tiles))
        return;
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
    Vector values[ITEM_M][RUNS];
    FOR_READABLE(values[i][run] = FINISHED(results[i][run], place, column));
#if NORMALIZES
#if KEEPS_INPUT
    STORE_ALL(store);
#endif
    normalize_rows(values, problem, corner, divide(tile, problem.tiles_across), epsilon, moments,
                   meetings, exchange);
    FOR_READABLE(values[i][run] = normalized_finish(values[i][run], place.row, column));
    STORE_ALL(normalized_store);
#else
    STORE_ALL(store);
#endif
  } while (PERSISTENT && number < problem.groups);
}

#if SECOND_LAUNCH
// Finishes what multiply_tiles left in `partials`, with OWNED groups for each tile.
GEMM_KERNEL add_splits(TILED_PARAMETERS) {
  const Window window = GIVEN_WINDOW;
  const int id = get_local_id(0), tile = get_group_id(0) / OWNED, owned = get_group_id(0) % OWNED;
  const Corner corner = corner_of(problem, tile);
  Result result = 0;
#pragma unroll 4
  for (int split = 0; split < problem.splits.value; ++split) {
    result += partials[partial_at(problem, tile, split, owned, id)];
  }
  EMIT(result, owned / RUNS, owned % RUNS);
}
#endif
