// The inner product on tensor cores. gemm.cl says what a product provides.

#include "gemm_warps.cl"
#include "matrix_instructions.cl"

typedef struct Sums {
  Accumulator of[WARP_M / 16][WARP_N / 8];
  Accumulator of_rows[WARP_M / 16];  // Of A's bits or bytes alone.
} Sums;

INLINE void multiply(Sums* sums, local const Chunk* tiles, int stage, int id) {
  local const Chunk* const a_tile = tiles + stage + warp_row(id) * DEPTH;
  local const Chunk* const b_tile = tiles + stage + (A_ROWS + warp_column(id)) * DEPTH;
  const int lane = id & 31;
  FOR(tap, TAPS) FOR(pair, DEPTH / 2) {
    const int chunk = 2 * pair;
    Fragment columns[WARP_N / 16];
    FOR(j, WARP_N / 16)
    columns[j] = load_fragment(b_tile, true, lane, tap * TILE_N + 16 * j, chunk);
    FOR(i, WARP_M / 16) {
      const Fragment rows = load_fragment(a_tile, false, lane, tap + 16 * i, chunk);
      FOR(j, WARP_N / 8) {
        sums->of[i][j] = mma(sums->of[i][j], rows, columns[j / 2], j % 2, lane);
      }
#if ELEMENT_BITS == 1 || WEIGHT_ZEROS
      sums->of_rows[i] = add_rows(sums->of_rows[i], rows, lane);
#endif
    }
  }
}

#define ROW_SUM(sums, i) (uint)(i % 2 ? (sums).of_rows[i / 2].z : (sums).of_rows[i / 2].x)

INLINE Pair pair_of(const Sums* sums, int i, int j) {
  Accumulator both_rows = sums->of[i / 2][j];
  if (ELEMENT_BITS == 1) both_rows = both_rows + both_rows - sums->of_rows[i / 2];
  return TO_PAIR(i % 2 ? both_rows.hi : both_rows.lo);
}
