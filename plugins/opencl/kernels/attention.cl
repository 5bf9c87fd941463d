// softmax(score(Q K^T)) V, in float32 and without the scores ever reaching global memory.
//
// A work-group takes some queries of one head, and walks through the keys in blocks. It keeps each
// query's largest score so far, and rescales what it has summed when that grows. LANES work-items
// share ITEM_QUERIES queries: each scores one Vector of a block's keys, and sums its part of the
// values' columns. Rows of q and k have KEY_VECTORS Vectors, and those of v VALUE_VECTORS.

#include "base.cl"

#define LANES 8
#define KEYS (LANES * WIDTH)
#define QUERIES (ITEMS / LANES * ITEM_QUERIES)
#define ITEM_VALUES ((VALUE_VECTORS + LANES - 1) / LANES)
#define KEY_PITCH (KEY_VECTORS | 1)  // Odd, to spread rows over the banks.

// Over a block of `rows` rows, shared out among the work-group.
#define FOR_BLOCK(row, vector, rows, vectors)                                                    \
  for (int at = id, row, vector; row = at / vectors, vector = at % vectors, at < rows * vectors; \
       at += ITEMS)

INLINE float sum_of(Vector lanes) { return lanes.x + lanes.y + (lanes.z + lanes.w); }

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void attend(Divisor blocks,
                                                                      int query_count,
                                                                      int key_count, TENSORS) {
  local Vector queries[QUERIES][KEY_PITCH], keys[KEYS][KEY_PITCH], values[KEYS][VALUE_VECTORS];
  local Vector weights[QUERIES][LANES + 1];
  local float peaks[QUERIES][LANES + 1];

  const int id = get_local_id(0), lane = id % LANES, own = id / LANES * ITEM_QUERIES;
  int head = get_group_id(0);
  const int first_query = take_digit(&head, blocks) * QUERIES;
#define QUERY_ROW(query) (head * query_count + min(first_query + (query), query_count - 1))
#define KEY_ROW(key) (head * key_count + min(first_key + (key), key_count - 1))

  FOR_BLOCK(row, i, QUERIES, KEY_VECTORS) queries[row][i] = q(QUERY_ROW(row), i * WIDTH);

  float largest[ITEM_QUERIES], total[ITEM_QUERIES];
  Vector sums[ITEM_QUERIES][ITEM_VALUES];
  FOR(i, ITEM_QUERIES) {
    largest[i] = -FLT_MAX;
    total[i] = 0;
    FOR(j, ITEM_VALUES) sums[i][j] = 0;
  }

  for (int first_key = 0; first_key < key_count; first_key += KEYS) {
    FOR_BLOCK(row, i, KEYS, KEY_VECTORS) {
      keys[row % WIDTH * LANES + row / WIDTH][i] = k(KEY_ROW(row), i * WIDTH);
    }
    FOR_BLOCK(row, i, KEYS, VALUE_VECTORS) values[row][i] = v(KEY_ROW(row), i * WIDTH);
    barrier(CLK_LOCAL_MEM_FENCE);

    Vector scores[ITEM_QUERIES];
    FOR(i, ITEM_QUERIES) scores[i] = 0;
#pragma unroll 4
    for (int j = 0; j < KEY_VECTORS; ++j) {
      const Vector k0 = keys[lane][j], k1 = keys[lane + LANES][j];
      const Vector k2 = keys[lane + 2 * LANES][j], k3 = keys[lane + 3 * LANES][j];
      FOR(i, ITEM_QUERIES) {
        const Vector query = queries[own + i][j];
        scores[i] += query.x * (Vector)(k0.x, k1.x, k2.x, k3.x);
        scores[i] += query.y * (Vector)(k0.y, k1.y, k2.y, k3.y);
        scores[i] += query.z * (Vector)(k0.z, k1.z, k2.z, k3.z);
        scores[i] += query.w * (Vector)(k0.w, k1.w, k2.w, k3.w);
      }
    }
    const int key = first_key + lane * WIDTH;
    FOR(i, ITEM_QUERIES) {
      const Vector all = score(scores[i], QUERY_ROW(own + i), min(key, (key_count - 1) & -WIDTH));
      scores[i] = key + (int4)(0, 1, 2, 3) < key_count ? all : (Vector)(-INFINITY);
      const float2 larger = fmax(scores[i].lo, scores[i].hi);
      peaks[own + i][lane] = fmax(larger.x, larger.y);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR(i, ITEM_QUERIES) {
      const float before = largest[i];
      FOR(other, LANES) largest[i] = fmax(largest[i], peaks[own + i][other]);
      const float shrink = exp(before - largest[i]);
      total[i] *= shrink;
      FOR(j, ITEM_VALUES) sums[i][j] *= shrink;
      weights[own + i][lane] = exp(scores[i] - largest[i]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll 2
    for (int other = 0; other < LANES; ++other) {
      FOR(i, ITEM_QUERIES) {
        const Vector weight = weights[own + i][other];
        total[i] += sum_of(weight);
        FOR(j, ITEM_VALUES) {
          const int vector = min(lane + j * LANES, VALUE_VECTORS - 1);
          sums[i][j] += weight.x * values[other * WIDTH][vector];
          sums[i][j] += weight.y * values[other * WIDTH + 1][vector];
          sums[i][j] += weight.z * values[other * WIDTH + 2][vector];
          sums[i][j] += weight.w * values[other * WIDTH + 3][vector];
        }
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  FOR(i, ITEM_QUERIES) FOR(j, ITEM_VALUES) {
    const int row = QUERY_ROW(own + i), column = (lane + j * LANES) * WIDTH;
    if (first_query + own + i >= query_count || column >= VALUE_VECTORS * WIDTH) continue;
    // A query's weights are all NaN or none is. With ZERO_NAN, the graph replaces them by zeros.
    const Vector result = ZERO_NAN && !(total[i] > 0) ? (Vector)(0) : sums[i][j] / total[i];
    store(finish(result, row, column), row, column);
  }
}
