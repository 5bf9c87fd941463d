// The attention of attention_problem.cl, on tensor cores.
//
// Each warp keeps its queries and their sums in registers. Scores come out of mma.sync laid out
// as its first operand must be, so the weights never leave registers either. A lane has two
// columns in every eight, of two rows in every sixteen; four lanes, a quad, make up a row.
//
// With WARPGROUPS, four warps multiply together by wgmma, whose registers are laid out alike.
//
// Keys and values come through a ring of two stages. A tile that is wider than DEPTH chunks lies
// there as several panels, one below the other. The queries pass through the ring's end first.

#include "attention_problem.cl"
#include "gemm_copy.cl"
#include "matrix_instructions.cl"

#define WARP_QUERIES (QUERIES / (ITEMS / 32))
#define OWN_ROWS (WARP_QUERIES / 8)

// Heads are padded with zeros to a multiple of 16 columns.
#define CHUNKS(columns) (((columns) + CHUNK_LENGTH - 1) / CHUNK_LENGTH)
#define PADDED(columns) (((columns) + 15) / 16 * 16)
#define PANELS(columns) ((CHUNKS(columns) + DEPTH - 1) / DEPTH)
#define KEY_STEPS (PADDED(KEY_SIZE) / STEP_LENGTH)
#if WARPGROUPS && PTX
#define VALUE_RUNS (PANELS(VALUE_SIZE) * 8)  // Columns past the padding are garbage, and dropped.
#else
#define VALUE_RUNS (PADDED(VALUE_SIZE) / 8)
#endif

#define VALUES_ROW (PANELS(KEY_SIZE) * KEYS)  // In a stage.
#define STAGE_SIZE ((VALUES_ROW + PANELS(VALUE_SIZE) * KEYS) * DEPTH)
#define QUERIES_SIZE (PANELS(KEY_SIZE) * QUERIES * DEPTH)

// With wgmma the queries stay in local memory, and are loaded anew for each block: ptxas 13.0
// overwrites registers that a loop only passes to wgmma.
#if WARPGROUPS && PTX
#define RELOADS_QUERIES true
#define RING_SIZE (2 * STAGE_SIZE + QUERIES_SIZE)
#else
#define RELOADS_QUERIES false
#define RING_SIZE (QUERIES_SIZE > 2 * STAGE_SIZE ? QUERIES_SIZE : 2 * STAGE_SIZE)
#endif
#define QUERIES_AT (RING_SIZE - QUERIES_SIZE)

// ---- Loading

#define COPIED_ROWS (ITEMS / DEPTH)  // When each item copies one chunk.

// Begins to copy a tile to ring[at], `before` rows further on. `start` and `real` depend on `row`.
#define COPY_TILE(at, before, rows, columns, source, start, real)                              \
  FOR(i, rows / COPIED_ROWS) FOR(panel, PANELS(columns)) {                                     \
    const int row = id / DEPTH + i * COPIED_ROWS, chunk = panel * DEPTH + id % DEPTH;          \
    const Destination to = {at + slot(id / DEPTH, 0, id % DEPTH),                              \
                            (before + panel * rows + i * COPIED_ROWS) * DEPTH,                 \
                            chunk < CHUNKS(PADDED(columns))};                                  \
    begin_copy(0, ring, to, source, start + chunk, (real) & (chunk < CHUNKS(columns)), false); \
  }

// Where a matrix of keys or values starts, and how far its rows lie apart, in chunks.
typedef struct {
  global const Chunk* chunks;
  int pitch;
} Rows;

INLINE void begin_stage(local Chunk* ring, int stage, Rows k, Rows v, int first, int end, uint id) {
  if (first < end) {
    COPY_TILE(stage, 0, KEYS, KEY_SIZE, k.chunks, (first + row) * k.pitch, row < end - first);
    COPY_TILE(stage, VALUES_ROW, KEYS, VALUE_SIZE, v.chunks, (first + row) * v.pitch,
              row < end - first);
  }
  commit_stage();
}

// ---- Products

// The words of a fragment of A that two rows' weights make, for one step along the keys.
INLINE uint4 weight_words(const Vector* upper, const Vector* lower, int step) {
#if ELEMENT_BITS == 16
  return TO_ELEMENTS(8)(
      (float8)(upper[2 * step], lower[2 * step], upper[2 * step + 1], lower[2 * step + 1]), false);
#else
  return rounded(as_uint4((float4)(upper[step].x, lower[step].x, upper[step].y, lower[step].y)));
#endif
}

typedef Fragment Queries[OWN_ROWS / 2][KEY_STEPS];
typedef Vector Scores[OWN_ROWS][KEYS / 8];
typedef Vector Sums[OWN_ROWS][VALUE_RUNS];

// `tile` starts at the warp's first row.
INLINE void load_queries(Queries queries, local const Chunk* tile, int lane) {
  FOR(pair, OWN_ROWS / 2) FOR(step, KEY_STEPS) {
    queries[pair][step] =
        load_fragment(tile, false, lane, 2 * step / DEPTH * QUERIES + 16 * pair, 2 * step % DEPTH);
  }
}

#if WARPGROUPS && PTX

#define PIN_ALL(row) FOR(j, sizeof(row) / sizeof(float)) PIN(((float*)row)[j])

INLINE void score_keys(Scores scores, Queries queries, local const Chunk* tiles, int lane) {
  open_batch();
  FOR(pair, OWN_ROWS / 2) FOR(j, KEYS / 64) FOR(step, KEY_STEPS) {
    const int at = (2 * step / DEPTH * KEYS + 64 * j) * DEPTH + 2 * step % DEPTH;
    multiply_fragment(&scores[2 * pair][8 * j], &scores[2 * pair + 1][8 * j], queries[pair][step],
                      describe(tiles, at, 8), false, step > 0);
  }
  close_batch();
}

INLINE void await_scores(Scores scores) {
  AWAIT_BATCHES(0);
  FOR(i, OWN_ROWS) PIN_ALL(scores[i]);
}

INLINE void add_values(Sums sums, Scores weights, local const Chunk* tiles, int lane,
                       local uint4* exchange) {
  uint4 words[OWN_ROWS / 2][KEYS / STEP_LENGTH];
  FOR(pair, OWN_ROWS / 2) FOR(step, KEYS / STEP_LENGTH) {
    words[pair][step] = weight_words(weights[2 * pair], weights[2 * pair + 1], step);
  }
  // What wgmma reads has to be written before the batch opens.
  FOR(i, sizeof(words) / sizeof(uint)) __asm__ volatile("" : "+r"(((uint*)words)[i]));
  FOR(i, OWN_ROWS) PIN_ALL(sums[i]);

  open_batch();
  FOR(pair, OWN_ROWS / 2) FOR(panel, PANELS(VALUE_SIZE)) FOR(step, KEYS / STEP_LENGTH) {
    multiply_fragment(&sums[2 * pair][8 * panel], &sums[2 * pair + 1][8 * panel], words[pair][step],
                      describe(tiles, (VALUES_ROW + panel * KEYS + step * STEP_LENGTH) * DEPTH, 8),
                      true, true);
  }
  close_batch();
  AWAIT_BATCHES(0);
  FOR(i, OWN_ROWS) PIN_ALL(sums[i]);
}

#else

// Adds a product of 16 rows by 16 columns to two runs of a pair of the lane's rows.
#define MULTIPLY(sums, pair, run, a, b)                                              \
  FOR(second, 2) {                                                                   \
    Vector* const upper = &sums[2 * pair][run + second];                             \
    Vector* const lower = &sums[2 * pair + 1][run + second];                         \
    const Accumulator both = mma((Accumulator)(*upper, *lower), a, b, second, lane); \
    *upper = both.lo, *lower = both.hi;                                              \
  }

INLINE void score_keys(Scores scores, Queries queries, local const Chunk* tiles, int lane) {
  FOR(i, OWN_ROWS) FOR(run, KEYS / 8) scores[i][run] = 0;
  FOR(step, KEY_STEPS) FOR(j, KEYS / 16) {
    const Fragment b =
        load_fragment(tiles, true, lane, 2 * step / DEPTH * KEYS + 16 * j, 2 * step % DEPTH);
    FOR(pair, OWN_ROWS / 2) MULTIPLY(scores, pair, 2 * j, queries[pair][step], b);
  }
}

INLINE void await_scores(Scores scores) {}

INLINE void add_values(Sums sums, Scores weights, local const Chunk* tiles, int lane,
                       local uint4* exchange) {
  FOR(step, KEYS / STEP_LENGTH) {
    Fragment a[OWN_ROWS / 2];
    FOR(pair, OWN_ROWS / 2) {
      a[pair] = fragment_of(weight_words(weights[2 * pair], weights[2 * pair + 1], step), exchange);
    }
    FOR(j, VALUE_RUNS / 2) {
      const int chunk = CHUNKS(16 * j);
      const Fragment b = load_transposed(
          tiles, lane, VALUES_ROW + chunk / DEPTH * KEYS + step * STEP_LENGTH, chunk % DEPTH);
      FOR(pair, OWN_ROWS / 2) MULTIPLY(sums, pair, 2 * j, a[pair], b);
    }
  }
}

#endif

ATTENTION_KERNEL attend_on_matrices(ATTENTION_PARAMETERS global const Chunk* restrict q,
                                    global const Chunk* restrict k, global const Chunk* restrict v,
                                    int k_pitch, int v_pitch, TENSORS) {
  DECLARE_TILES(ring, RING_SIZE);
  DECLARE_EXCHANGE(exchange);
  const uint id = get_local_id(0);
  const int lane = id % 32, warp_row = id / 32 * WARP_QUERIES, lane_column = lane % 4 * WIDTH;
  const Share share = SHARE;
  const Rows keys = {k + k_row(share.matrix), k_pitch}, values = {v + v_row(share.matrix), v_pitch};
#define OWN_ROW(i) (warp_row + lane / 4 + 8 * (i))

  COPY_TILE(QUERIES_AT, 0, QUERIES, KEY_SIZE, q, q_row(row_of(problem, share, row)),
            share.first_row + row < problem.rows);
  commit_stage();
  if (QUERIES_AT >= STAGE_SIZE) begin_stage(ring, 0, keys, values, share.begin, share.end, id);
  local const Chunk* const own_queries = ring + QUERIES_AT + warp_row * DEPTH;
  Queries queries;
  if (!RELOADS_QUERIES) {
    await_stage();
    load_queries(queries, own_queries, lane);
  }
  if (QUERIES_AT < STAGE_SIZE) {
    barrier(CLK_LOCAL_MEM_FENCE);
    begin_stage(ring, 0, keys, values, share.begin, share.end, id);
  }

  float references[OWN_ROWS], totals[OWN_ROWS];  // A total is of the lane's own columns.
  Sums sums;
  FOR(i, OWN_ROWS) {
    references[i] = FIRST_REFERENCE;
    totals[i] = 0;
    FOR(run, VALUE_RUNS) sums[i][run] = 0;
  }

  int stage = 0;
#pragma unroll 1
  for (int first_key = share.begin; first_key < share.end; first_key += KEYS) {
    await_stage();
    local const Chunk* const tiles = ring + stage;
    stage = STAGE_SIZE - stage;
    if (RELOADS_QUERIES) load_queries(queries, own_queries, lane);
    Scores scores;
    score_keys(scores, queries, tiles, lane);
    begin_stage(ring, stage, keys, values, first_key + KEYS, share.end, id);
    await_scores(scores);
#define FOR_SCORES(i, run) FOR(i, OWN_ROWS) FOR(run, KEYS / 8)
#define ROW_AND_KEY \
  row = row_of(problem, share, OWN_ROW(i)), key = first_key + 8 * run + lane_column
    FOR_SCORES(i, run) {
      const int ROW_AND_KEY;
      scores[i][run] = SCORES(scores[i][run], row, key);
    }
    if (crosses_band(share, first_key)) {
      FOR_SCORES(i, run) {
        const int ROW_AND_KEY;
        scores[i][run] = within_band(problem, share, scores[i][run], row, key);
      }
    }

    float peaks[OWN_ROWS];
    bool any_passes = false;
    FOR(i, OWN_ROWS) {
      Vector larger = scores[i][0];
      FOR(run, KEYS / 8 - 1) larger = fmax(larger, scores[i][run + 1]);
      peaks[i] = fmax(fmax(larger.x, larger.y), references[i]);
      FOR(bit, 2) peaks[i] = fmax(peaks[i], from_other_lane(peaks[i], 1 << bit, exchange));
      any_passes |= passes(problem, peaks[i], references[i]);
    }
    if (any_passes) {
      FOR(i, OWN_ROWS) {
        const float shrink = weight_of(problem, references[i], peaks[i]);
        references[i] = peaks[i];
        totals[i] *= shrink;
        FOR(run, VALUE_RUNS) sums[i][run] *= shrink;
      }
    }
    FOR_SCORES(i, run) {
      scores[i][run] = (Vector)(weight_of(problem, scores[i][run].x, references[i]),
                                weight_of(problem, scores[i][run].y, references[i]));
      totals[i] += scores[i][run].x + scores[i][run].y;
    }
    add_values(sums, scores, tiles, lane, exchange);
  }

  FOR(i, OWN_ROWS) FOR(bit, 2) totals[i] += from_other_lane(totals[i], 1 << bit, exchange);
  FOR(i, OWN_ROWS) {
    if (share.first_row + OWN_ROW(i) >= problem.rows) continue;
    FOR(run, VALUE_RUNS) {
      const int row = row_of(problem, share, OWN_ROW(i)), column = 8 * run + lane_column;
      if (column < VALUE_SIZE) EMIT(sums[i][run], references[i], totals[i], row, column);
    }
  }
}
