// The inner product on Hopper's tensor cores. gemm.cl says what a product provides.
//
// A warpgroup takes all of a tile's columns, and its rows in SLICES of 64. The slices take turns
// with eight rows each, which leaves each warp the rows that gemm_warps.cl gives it.

#include "gemm_warps.cl"
#include "warpgroup_instructions.cl"

#define SLICES (ITEM_M / 2)

typedef struct Sums {
  UnitSum of[SLICES][SLICE_SUMS];
} Sums;

// A warp stalls both at a wgmma, until the one before it has begun, and at a copy, until the cache
// takes it. By taking turns, the two keep each other's units busy.
#define PARTS (TAPS * DEPTH / 2 * SLICES)

INLINE void begin_multiply(Sums* sums, local const Chunk* tiles, int stage, int id, int part) {
  const int slice = part % SLICES, pair = part / SLICES % (DEPTH / 2);
  const int tap = part / SLICES / (DEPTH / 2);
  const int a = stage + warpgroup_of(id) * 64 * SLICES * DEPTH, b = stage + A_ROWS * DEPTH;
  if (part == 0) open_batch();
  WGMMA(sums->of[slice], SLICE_SUMS, TILE_N,
        describe(tiles + a, (8 * slice + tap) * DEPTH + 2 * pair, 8 * SLICES),
        describe(tiles + b, tap * TILE_N * DEPTH + 2 * pair, 8));
  if (part == PARTS - 1) close_batch();
}

INLINE void multiply(Sums* sums, local const Chunk* tiles, int stage, int id) {
  AWAIT_BATCHES(LAG);
}

INLINE void await_sums(Sums* sums) {
  AWAIT_BATCHES(0);
  FOR(slice, SLICES) FOR(i, SLICE_SUMS) PIN(sums->of[slice][i]);
}

INLINE Pair pair_of(const Sums* sums, int i, int j) {
  const UnitSum* const pair = &sums->of[i % SLICES][4 * j + i / SLICES * 2];
  return (Pair)(pair[0], pair[1]);
}
