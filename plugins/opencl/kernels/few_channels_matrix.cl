// The inner product of few_channels.cl on tensor cores.
//
// Each pixel is padded to four channels, and lanes take their words of A straight from the patch.
// (Whole pixels would arrive in registers that mma cannot use.) A window is a sequence of pairs of
// words. In a step, four neighbouring lanes take a pair each. The weights are packed in the order
// in which lanes want them.

#include "gemm_warps.cl"
#include "matrix_instructions.cl"

#define PIXEL_WORDS (ELEMENT_BITS / 8)
#define WINDOW_SIZE (TAPS_DOWN * TAPS_ACROSS)
#define STEPS ((4 * WINDOW_SIZE + STEP_LENGTH - 1) / STEP_LENGTH)

typedef uint4 Weights;
#define TILE_WEIGHTS (STEPS * (TILE_N / 16) * 32)

INLINE uint4 to_pixel(float4 channels) {
#if ELEMENT_BITS == 8
  return (uint4)(as_uint(convert_uchar4(convert_int4(channels))), 0, 0, 0);
#elif ELEMENT_BITS == 16
  return (uint4)(TO_ELEMENTS(4)(channels, true), 0, 0);
#else
  return rounded(as_uint4(channels));
#endif
}

typedef struct Sums {
  Accumulator of[WARP_M / 16][WARP_N / 8];
} Sums;

INLINE Pair pair_of(const Sums* sums, int i, int j) {
  return TO_PAIR(i % 2 ? sums->of[i / 2][j].hi : sums->of[i / 2][j].lo);
}

// Zeros fill up the last step: their weights are zeros too, but a pixel may be infinite.
INLINE uint word_of(local const uint* window, uint word) {
  const uint tap = word / PIXEL_WORDS;
  const uint at =
      tap / TAPS_ACROSS * DILATION_DOWN * PATCH_WIDTH + tap % TAPS_ACROSS * DILATION_ACROSS;
  return tap < WINDOW_SIZE ? window[word % PIXEL_WORDS * PATCH_SIZE + at] : 0;
}

INLINE uint2 words_of(local const uint* window, uint pair) {
  return (uint2)(word_of(window, 2 * pair), word_of(window, 2 * pair + 1));
}

INLINE void multiply(Sums* sums, local const uint* patch, global const Weights* weights, uint id,
                     local uint4* exchange) {
  const uint lane = id % 32;
  local const uint* const first = patch + window_of(warp_row(id)) + window_of(lane / 4);
  weights += lane;
  FOR(step, STEPS) {
    Fragment columns[TILE_N / 16];
    FOR(j, TILE_N / 16) {
      columns[j] = columns_of(rounded(weights[(step * (TILE_N / 16) + j) * 32]), exchange);
    }
    FOR(i, WARP_M / 16) {
      const uint2 upper = words_of(first + window_of(16 * i), 4 * step + lane % 4);
      const uint2 lower = words_of(first + window_of(16 * i + 8), 4 * step + lane % 4);
      const Fragment rows = fragment_of((uint4)(upper.x, lower.x, upper.y, lower.y), exchange);
      FOR(j, TILE_N / 8) sums->of[i][j] = mma(sums->of[i][j], rows, columns[j / 2], j % 2, lane);
    }
  }
}
