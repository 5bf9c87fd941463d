// Where the sums of tensor cores lie among warps and their lanes.

#include "gemm_tile.cl"

#define WARP_M (8 * ITEM_M)
#define WARP_N (4 * ITEM_N)

INLINE int warp_row(int id) { return (uint)id / 32 / (TILE_N / WARP_N) * WARP_M; }
INLINE int warp_column(int id) { return (uint)id / 32 % (TILE_N / WARP_N) * WARP_N; }

INLINE int owned_row(int id, int i) { return warp_row(id) + (id & 31) / 4 + 8 * i; }
INLINE int owned_column(int id, int run) { return warp_column(id) + (4 * run + (id & 3)) * WIDTH; }

// A lane gets two columns from each instruction. In this order, those of WIDTH / 2 instructions are
// adjacent, and results go to memory as whole Vectors with no exchange between lanes.
INLINE int column_held_in(uint row) {
  const uint within = row % (4 * WIDTH);
  return row - within + within % 8 / 2 * WIDTH + within / 8 * 2 + within % 2;
}

#if ELEMENT_BITS == 8
typedef uint2 Pair;
#define TO_PAIR as_uint2
#else
typedef float2 Pair;
#define TO_PAIR convert_float2
#endif

// The two columns that the lane has in the warp's eight number `j`, for its row `i`.
struct Sums;
INLINE Pair pair_of(const struct Sums* sums, int i, int j);

INLINE Result result_of(const struct Sums* sums, int i, int run) {
#define TWO_PAIRS(j) pair_of(sums, i, run* WIDTH / 2 + j), pair_of(sums, i, run* WIDTH / 2 + j + 1)
#if WIDTH == 4
  return (Result)(TWO_PAIRS(0));
#else
  return (Result)(TWO_PAIRS(0), TWO_PAIRS(2));
#endif
}
