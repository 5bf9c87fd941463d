// The attention of attention_problem.cl, in float32 on any device.
//
// LANES work-items share ITEM_QUERIES rows: each scores one Vector of a block's keys, and sums its
// part of the values' columns. A block's keys, and then its values, lie in one tile.

#undef KEEP_LOOPS  // These are short, and PoCL 3 miscompiles one of them unless it is unrolled.
#include "attention_problem.cl"

#define LANES (KEYS / WIDTH)
#define ITEM_QUERIES (QUERIES * LANES / ITEMS)
#define ITEM_VALUES ((VALUE_VECTORS + LANES - 1) / LANES)
#define KEY_VECTORS ((KEY_SIZE + WIDTH - 1) / WIDTH)

// Odd, to spread rows over the banks.
#define QUERY_PITCH (KEY_VECTORS | 1)
#define TILE_PITCH ((KEY_VECTORS > VALUE_VECTORS ? KEY_VECTORS : VALUE_VECTORS) | 1)

// Over a block of `rows` rows, shared out among the work-group.
#define FOR_BLOCK(row, vector, rows, vectors)                                                    \
  for (int at = id, row, vector; row = at / vectors, vector = at % vectors, at < rows * vectors; \
       at += ITEMS)

// Of Vector `i` of a query or a key, whose lanes past the end repeat the last.
INLINE Vector zero_padded(Vector lanes, int i) {
  if (KEY_SIZE % WIDTH == 0) return lanes;
  return select((Vector)(0), lanes, LANE_NUMBERS < KEY_SIZE - i * WIDTH);
}

// Moves a block's sum into the whole, and leaves what that rounded away as the start of the next
// block's (Kahan's summation). Long rows would drift otherwise.
#define CARRY(type, whole, part)                                  \
  do {                                                            \
    const type before = whole;                                    \
    whole += part;                                                \
    part = isfinite(whole) ? part - (whole - before) : (type)(0); \
  } while (false)

ATTENTION_KERNEL attend(ATTENTION_PARAMETERS TENSORS) {
  local Vector queries[QUERIES][QUERY_PITCH], tile[KEYS][TILE_PITCH];
  local Vector weights[QUERIES][LANES + 1];
  local float peaks[QUERIES][LANES + 1];

  const int id = get_local_id(0), lane = id % LANES, own = id / LANES * ITEM_QUERIES;
  const Share share = SHARE;
#define KEY_ROW(key) (share.matrix * problem.keys + min(first_key + (key), share.end - 1))

  FOR_BLOCK(row, i, QUERIES, KEY_VECTORS) {
    queries[row][i] = zero_padded(q(row_of(problem, share, row), i * WIDTH), i);
  }

  float references[ITEM_QUERIES], totals[ITEM_QUERIES], block_totals[ITEM_QUERIES];
  Vector sums[ITEM_QUERIES][ITEM_VALUES], block_sums[ITEM_QUERIES][ITEM_VALUES];
  FOR(i, ITEM_QUERIES) {
    references[i] = FIRST_REFERENCE;
    totals[i] = block_totals[i] = 0;
    FOR(j, ITEM_VALUES) sums[i][j] = block_sums[i][j] = 0;
  }

  for (int first_key = share.begin; first_key < share.end; first_key += KEYS) {
    FOR_BLOCK(row, i, KEYS, KEY_VECTORS) {
      tile[row % WIDTH * LANES + row / WIDTH][i] = zero_padded(k(KEY_ROW(row), i * WIDTH), i);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    Vector scores[ITEM_QUERIES];
    FOR(i, ITEM_QUERIES) scores[i] = 0;
#pragma unroll 4
    for (int j = 0; j < KEY_VECTORS; ++j) {
      const Vector k0 = tile[lane][j], k1 = tile[lane + LANES][j];
      const Vector k2 = tile[lane + 2 * LANES][j], k3 = tile[lane + 3 * LANES][j];
      FOR(i, ITEM_QUERIES) {
        const Vector query = queries[own + i][j];
        scores[i] += query.x * (Vector)(k0.x, k1.x, k2.x, k3.x);
        scores[i] += query.y * (Vector)(k0.y, k1.y, k2.y, k3.y);
        scores[i] += query.z * (Vector)(k0.z, k1.z, k2.z, k3.z);
        scores[i] += query.w * (Vector)(k0.w, k1.w, k2.w, k3.w);
      }
    }
    FOR(i, ITEM_QUERIES) {
      const int row = row_of(problem, share, own + i), key = first_key + lane * WIDTH;
      scores[i] = SCORES(scores[i], row, key);
      if (crosses_band(share, first_key)) {
        scores[i] = within_band(problem, share, scores[i], row, key);
      }
      const float2 larger = fmax(scores[i].lo, scores[i].hi);
      peaks[own + i][lane] = fmax(larger.x, larger.y);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR_BLOCK(row, i, KEYS, VALUE_VECTORS) {
      const Vector value = v(KEY_ROW(row), i * WIDTH);
      tile[row][i] = first_key + row < share.end ? value : (Vector)(0);
    }
    FOR(i, ITEM_QUERIES) {
      float peak = references[i];
      FOR(other, LANES) peak = fmax(peak, peaks[own + i][other]);
      const bool rescale = passes(problem, peak, references[i]);
      const float shrink = rescale ? weight_of(problem, references[i], peak) : 1.0f;
      references[i] = rescale ? peak : references[i];
      totals[i] *= shrink, block_totals[i] *= shrink;
      FOR(j, ITEM_VALUES) sums[i][j] *= shrink, block_sums[i][j] *= shrink;
      weights[own + i][lane] = exp((scores[i] - references[i]) * problem.late_scale);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll 2
    for (int other = 0; other < LANES; ++other) {
      FOR(i, ITEM_QUERIES) {
        const Vector weight = weights[own + i][other];
        block_totals[i] += weight.x + weight.y + (weight.z + weight.w);
        FOR(j, ITEM_VALUES) {
          const int vector = min(lane + j * LANES, VALUE_VECTORS - 1);
          block_sums[i][j] += weight.x * tile[other * WIDTH][vector];
          block_sums[i][j] += weight.y * tile[other * WIDTH + 1][vector];
          block_sums[i][j] += weight.z * tile[other * WIDTH + 2][vector];
          block_sums[i][j] += weight.w * tile[other * WIDTH + 3][vector];
        }
      }
    }
    FOR(i, ITEM_QUERIES) {
      CARRY(float, totals[i], block_totals[i]);
      FOR(j, ITEM_VALUES) CARRY(Vector, sums[i][j], block_sums[i][j]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  FOR(i, ITEM_QUERIES) FOR(j, ITEM_VALUES) {
    const int row = row_of(problem, share, own + i), column = (lane + j * LANES) * WIDTH;
    if (share.first_row + own + i < problem.rows && column < VALUE_SIZE) {
      EMIT(sums[i][j], references[i], totals[i], row, column);
    }
  }

#if LAST_JOINS
  global int* const counter = arrivals + divide(get_group_id(0), problem.splits);
  if (!arrives_last(counter, problem.splits.value, (local int*)peaks)) return;
  const int rows = min(QUERIES, problem.rows - share.first_row);
  FOR_BLOCK(row, i, rows, VALUE_VECTORS) STORE_JOINED(row_of(problem, share, row), i * WIDTH);
#endif
}
