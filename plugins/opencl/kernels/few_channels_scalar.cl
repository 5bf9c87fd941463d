// The inner product of few_channels.cl in ordinary float32 arithmetic.
//
// An item's pixels are neighbours in a line, so their taps along the width share loads. The weights
// of a tile are [channel][tap][column].

#include "base.cl"

#define PIXEL_WORDS CHANNELS
#define ITEMS_ACROSS (TILE_N / ITEM_N)
#define DECLARE_EXCHANGE(name) \
  local uint4* const name = 0  // Only tensor cores' stand-ins have one.

typedef Vector Weights;
#define TAP_WEIGHTS (TILE_N / WIDTH)
#define TILE_WEIGHTS (CHANNELS * TAPS_DOWN * TAPS_ACROSS * TAP_WEIGHTS)

INLINE uint4 to_pixel(float4 channels) { return as_uint4(channels); }

typedef struct {
  Vector of[ITEM_M][RUNS];
} Sums;

INLINE Vector result_of(const Sums* sums, int i, int run) { return sums->of[i][run]; }

INLINE int owned_row(uint id, int i) { return id / ITEMS_ACROSS * ITEM_M + i; }
INLINE int owned_column(uint id, int run) {
  return (run * ITEMS_ACROSS + id % ITEMS_ACROSS) * WIDTH;
}

INLINE void multiply(Sums* sums, local const uint* patch, global const Weights* weights, uint id,
                     local uint4* exchange) {
  // Of one loop's line % TAPS_DOWN, LLVM makes an offset of 8 bits, which clspv then drops.
#define LOOP(i, count) _Pragma("unroll 1") for (uint i = 0; i < (count); ++i)
  LOOP(channel, CHANNELS) LOOP(down, TAPS_DOWN) {
    const uint line = channel * TAPS_DOWN + down;
    const uint first_pixel =
        window_of(owned_row(id, 0)) + channel * PATCH_SIZE + down * DILATION_DOWN * PATCH_WIDTH;
    const int first_weight = line * TAPS_ACROSS * TAP_WEIGHTS + id % ITEMS_ACROSS;
    FOR(tap, TAPS_ACROSS) FOR(run, RUNS) {
      const Vector weight = weights[first_weight + tap * TAP_WEIGHTS + run * ITEMS_ACROSS];
      FOR(i, ITEM_M) {
        const uint pixel = patch[first_pixel + i * STRIDE_ACROSS + tap * DILATION_ACROSS];
        sums->of[i][run] += as_float(pixel) * weight;
      }
    }
  }
}
