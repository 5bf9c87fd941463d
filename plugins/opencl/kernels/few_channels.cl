// A convolution of an image of up to four channels, as a network's first layer is, on tensor cores.
//
// gemm.cl could load such an image only after a launch had unfolded it. Here a work-group reads the
// patch that its windows cover, of any type and layout, and keeps it in local memory with each
// pixel padded to four channels. Lanes then take their words of A straight from there.
//
// A tile is TILE_WIDTH pixels of TILE_M / TILE_WIDTH lines, by TILE_N channels. A window is a
// sequence of pairs of words, each a pixel of halves or two of bytes. In a step, four neighbouring
// lanes take a pair each. steps/few_channels.cc packs the weights in the order in which lanes want
// them. For bytes, the padding holds the zero point, and `offsets` takes that out again.

#define ITEMS (TILE_M / ITEM_M * (TILE_N / ITEM_N))
#include "gemm_warps.cl"
#include "matrix_instructions.cl"

#define TILE_WIDTH 16
#define TILE_LINES (TILE_M / TILE_WIDTH)
#define PATCH_WIDTH ((TILE_WIDTH - 1) * STRIDE_ACROSS + (TAPS_ACROSS - 1) * DILATION_ACROSS + 1)
#define PATCH_LINES ((TILE_LINES - 1) * STRIDE_DOWN + (TAPS_DOWN - 1) * DILATION_DOWN + 1)
#define PATCH_SIZE (PATCH_LINES * PATCH_WIDTH)
#define WINDOW_SIZE (TAPS_DOWN * TAPS_ACROSS)
#define STEPS ((4 * WINDOW_SIZE + STEP_LENGTH - 1) / STEP_LENGTH)
#define RUNS (ITEM_N / WIDTH)
#define PIXEL_WORDS (ELEMENT_BITS / 8)

#if ELEMENT_BITS == 8
#define TO_PIXEL(channels) (uint2)(as_uint(convert_uchar4(convert_int4(channels))), 0)
#define OFFSET_PARAMETERS global const WIDE(uint)*restrict offsets,
#define CORRECTED(sum, column) \
  WIDE(convert_float)(WIDE(as_int)(sum + offsets[(uint)(column) / WIDTH]))
#else
#define TO_PIXEL(channels) TO_ELEMENTS(4)(channels, true)
#define OFFSET_PARAMETERS
#define CORRECTED(sum, column) sum
#endif

typedef struct {
  Divisor column_tiles, tiles_across, tiles_down;
  int input_height, input_width, top, left;  // The last two are padding.
  int height, width, columns;                // Of the output.
  float padding;
} Problem;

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

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void convolve_patches(
    Problem problem, global const uint4* restrict weights, OFFSET_PARAMETERS TENSORS) {
  // Each word of a pixel has a plane. Whole pixels would arrive in registers that mma cannot use.
  local uint patch[PIXEL_WORDS][PATCH_SIZE];
  DECLARE_EXCHANGE(exchange);
  const uint id = get_local_id(0), lane = id % 32;
  int image = get_group_id(0);
  const int column_tile = take_digit(&image, problem.column_tiles);
  const int left = take_digit(&image, problem.tiles_across) * TILE_WIDTH;
  const int top = take_digit(&image, problem.tiles_down) * TILE_LINES;

  // The loads are unconditional, and precede the stores, so that all can be under way at once.
#define FOR_OWN_PIXELS(i) FOR(i, (PATCH_SIZE + ITEMS - 1) / ITEMS)
  uint2 pixels[(PATCH_SIZE + ITEMS - 1) / ITEMS];
  FOR_OWN_PIXELS(i) {
    const uint at = min(id + i * ITEMS, (uint)PATCH_SIZE - 1);
    const int down = top * STRIDE_DOWN - problem.top + at / PATCH_WIDTH;
    const int across = left * STRIDE_ACROSS - problem.left + at % PATCH_WIDTH;
    const bool real = ((uint)down < problem.input_height) & ((uint)across < problem.input_width);
    const int row = (image * problem.input_height + down) * problem.input_width + across;
    float channels[4] = {0};
    FOR(channel, CHANNELS) channels[channel] = x(real ? row : 0, channel);
    pixels[i] = TO_PIXEL(real ? vload4(0, channels) : (float4)(problem.padding));
  }
  FOR_OWN_PIXELS(i) FOR(word, PIXEL_WORDS) {
    if (id + i * ITEMS < PATCH_SIZE) patch[word][id + i * ITEMS] = word ? pixels[i].y : pixels[i].x;
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  const int first_line = warp_row(id) / TILE_WIDTH;
  local const uint* const first =
      patch[0] + first_line * STRIDE_DOWN * PATCH_WIDTH + lane / 4 * STRIDE_ACROSS;
  weights += column_tile * STEPS * (TILE_N / 16) * 32 + lane;
  Sums sums = {0};
  FOR(step, STEPS) {
    Fragment columns[TILE_N / 16];
    FOR(j, TILE_N / 16) columns[j] = columns_of(weights[(step * (TILE_N / 16) + j) * 32], exchange);
    FOR(i, WARP_M / 16) {
      local const uint* const window = first + i * STRIDE_DOWN * PATCH_WIDTH;
      const uint2 upper = words_of(window, 4 * step + lane % 4);
      const uint2 lower = words_of(window + 8 * STRIDE_ACROSS, 4 * step + lane % 4);
      const Fragment rows = fragment_of((uint4)(upper.x, lower.x, upper.y, lower.y), exchange);
      FOR(j, TILE_N / 8) sums.of[i][j] = mma(sums.of[i][j], rows, columns[j / 2], j % 2, lane);
    }
  }

  FOR(i, ITEM_M) FOR(run, RUNS) {
    const int down = top + first_line + i / 2, across = left + lane / 4 + i % 2 * 8;
    const int column = column_tile * TILE_N + owned_column(id, run);
    const int row = (image * problem.height + min(down, problem.height - 1)) * problem.width +
                    min(across, problem.width - 1);
    const int readable = min(column, (problem.columns - 1) & -WIDTH);
    const Vector value = finish(CORRECTED(result_of(&sums, i, run), readable), row, readable);
    if ((down < problem.height) & (across < problem.width) & (column < problem.columns)) {
      store(value, row, column);
    }
  }
}
