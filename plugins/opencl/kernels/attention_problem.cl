// The attention of quern/composites.h, without the scores ever reaching global memory. Here is what
// its two kernels share: attention.cl on ordinary arithmetic, and attention_matrix.cl.
//
// The queries of all heads that share keys count as the rows of one matrix. A work-group takes
// QUERIES of those rows, and walks through the band's keys in blocks of KEYS. A row's weights are
// the exponentials of its scores less a reference. When a score passes that by far, it becomes the
// reference, and what has been summed is scaled down. With SPLIT, several groups divide the keys,
// and a second launch adds their sums in a fixed order; with LAST_JOINS, the last of them does.

#include "base.cl"

#define VALUE_VECTORS ((VALUE_SIZE + WIDTH - 1) / WIDTH)

typedef struct {
  Divisor splits, blocks;
  Divisor queries;  // Of one head.
  int rows, keys;   // Of one matrix of keys.
  int lower, upper;
  float scale, softcap, fill;
  float late_scale;  // Without EARLY_SCALE, the scale waits for the exponential, where it is free.
} Problem;

// ---- A work-group's share

typedef struct {
  int matrix, first_row, split;
  int lower, upper;              // The band, shifted.
  int begin, end;                // Of its keys.
  int common_begin, common_end;  // Of the keys that are in the band for all of its rows.
} Share;

INLINE int matrix_of_group(Problem problem) {
  return divide(divide(get_group_id(0), problem.splits), problem.blocks);
}

INLINE Share share_of_group(Problem problem, int shift) {
  Share share;
  share.matrix = get_group_id(0);
  share.split = take_digit(&share.matrix, problem.splits);
  // Under a causal mask the last rows take longest, so they start first.
  const int block = problem.blocks.value - 1 - take_digit(&share.matrix, problem.blocks);
  share.first_row = block * QUERIES;

  const int queries = problem.queries.value;
  share.lower = clamp(add_sat(problem.lower, shift), -queries, problem.keys);
  share.upper = clamp(add_sat(problem.upper, shift), -queries, problem.keys);
  int head = share.first_row;
  int first = take_digit(&head, problem.queries);
  int last = first + min(QUERIES, problem.rows - share.first_row) - 1;
  if (last >= queries) first = 0, last = queries - 1;  // The rows are of several heads.
  share.common_begin = last + share.lower;
  share.common_end = min(first + share.upper + 1, problem.keys);

  share.begin = max(first + share.lower, 0) & -KEYS;
  share.end = min(last + share.upper + 1, problem.keys);
  if (SPLIT) {
    const int blocks = (max(share.end - share.begin, 0) + KEYS - 1) / KEYS;
    const int size = divide(blocks + problem.splits.value - 1, problem.splits) * KEYS;
    share.begin += share.split * size;
    share.end = min(share.end, share.begin + size);
  }
  return share;
}

#if SHIFTED
#define SHIFT_PARAMETERS global const int* restrict shifts,
#define SHARE share_of_group(problem, shifts[shift_row(matrix_of_group(problem))])
#else
#define SHIFT_PARAMETERS
#define SHARE share_of_group(problem, 0)
#endif

// The row of q, the bias, the mask and the output. Those past the last repeat it.
INLINE int row_of(Problem problem, Share share, int row_in_group) {
  return share.matrix * problem.rows + min(share.first_row + row_in_group, problem.rows - 1);
}

// ---- Scores

#if BIASED
#define WITH_BIAS(scores, row, key) (scores + bias(row, key))
#else
#define WITH_BIAS(scores, row, key) scores
#endif
#if MASKED
#define WITH_MASK(scores, row, key) (mask(row, key) != 0.0f ? scores : (Vector)(problem.fill))
#else
#define WITH_MASK(scores, row, key) scores
#endif

INLINE Vector scaled(Problem problem, Vector products) {
  if (EARLY_SCALE) products *= problem.scale;
  return CAPPED ? problem.softcap * guarded_tanh(products / problem.softcap) : products;
}

// From a row's products with the keys from `key` on; the band is not applied.
#define READABLE(key) min(key, (problem.keys - 1) & -WIDTH)
#define SCORES(products, row, key) \
  WITH_MASK(WITH_BIAS(scaled(problem, products), row, READABLE(key)), row, READABLE(key))

// Whether a block has keys that some row must not see.
INLINE bool crosses_band(Share share, int first_key) {
  return (first_key < share.common_begin) | (first_key + KEYS > share.common_end);
}

#if WIDTH == 2
#define LANE_NUMBERS (int2)(0, 1)
#else
#define LANE_NUMBERS (int4)(0, 1, 2, 3)
#endif

INLINE Vector within_band(Problem problem, Share share, Vector scores, int row, int key) {
  const int query = take_digit(&row, problem.queries);
  const int first = query + share.lower, last = min(query + share.upper, problem.keys - 1);
  return select((Vector)(-INFINITY), scores,
                (LANE_NUMBERS >= first - key) & (LANE_NUMBERS <= last - key));
}

// ---- Weights

// It is finite, so that a score of -infinity weighs 0 even if it comes first.
#define FIRST_REFERENCE (-FLT_MAX)

// With this slack, few blocks need rescaling, and its errors fade before the next are made. The
// weights stay far below the largest half.
INLINE bool passes(Problem problem, float score, float reference) {
  return (score - reference) * problem.late_scale > 4.0f;
}

INLINE float weight_of(Problem problem, float score, float reference) {
#if MATRIX && PTX
  float weight = (score - reference) * (problem.late_scale * M_LOG2E_F);
  __asm__("ex2.approx.ftz.f32 %0, %0;" : "+f"(weight));
  return weight;
#else
  return exp((score - reference) * problem.late_scale);
#endif
}

// ---- Results

INLINE Vector averaged(Vector sums, float total) {
  if (total == 0) return (Vector)(ZERO_EMPTY_ROWS ? 0.0f : NAN);
  return sums * (1.0f / total);
}

#if SPLIT
// A row's sums for one split are followed by a Vector that starts with its reference and total.
INLINE int partial_at(Problem problem, int row, int split) {
  return (row * problem.splits.value + split) * (VALUE_VECTORS + 1);
}

INLINE void store_partial(global Vector* partial, Vector sums, float reference, float total,
                          int column) {
  partial[column / WIDTH] = sums;
  sums.xy = (float2)(reference, total);
  if (column == 0) partial[VALUE_VECTORS] = sums;
}

#if LAST_JOINS
#include "arrival.cl"
#define SPLIT_PARAMETERS global Vector *partials, global int *arrivals,
#else
#define SPLIT_PARAMETERS global Vector *partials,
#endif
#define EMIT(sums, reference, total, row, column) \
  store_partial(partials + partial_at(problem, row, share.split), sums, reference, total, column)

INLINE Vector joined(Problem problem, global const Vector* partials, int row, int column) {
  float reference = FIRST_REFERENCE, total = 0;
#pragma unroll 8
  for (int split = 0; split < problem.splits.value; ++split) {
    reference = fmax(reference, partials[partial_at(problem, row, split) + VALUE_VECTORS].x);
  }
  Vector sums = 0;
#pragma unroll 8
  for (int split = 0; split < problem.splits.value; ++split) {
    const int at = partial_at(problem, row, split);
    const Vector last = partials[at + VALUE_VECTORS];
    const float weight = weight_of(problem, last.x, reference);
    total += weight * last.y;
    sums += weight * partials[at + column / WIDTH];
  }
  return averaged(sums, total);
}

#define STORE_JOINED(row, column) \
  store(finish(joined(problem, partials, row, column), row, column), row, column)

#if !LAST_JOINS
kernel void join_splits(Problem problem, Grid grid, global const Vector* partials, TENSORS) {
  int row, column;
  if (locate(grid, &row, &column)) STORE_JOINED(row, column);
}
#endif
#else
#define SPLIT_PARAMETERS
#define EMIT(sums, reference, total, row, column) \
  store(finish(averaged(sums, total), row, column), row, column)
#endif

#define ATTENTION_KERNEL kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void
#define ATTENTION_PARAMETERS Problem problem, SHIFT_PARAMETERS SPLIT_PARAMETERS
