// A convolution of an image of up to four channels, as a network's first layer is.
//
// gemm.cl could load such an image only after a launch had unfolded it. Here a work-group reads the
// patch that its windows cover, of any type and layout, and keeps it in local memory. A tile is
// TILE_WIDTH pixels of TILE_M / TILE_WIDTH lines, by TILE_N channels. For bytes, the padding holds
// the zero point, and `offsets` takes that out again.
//
// An inner product provides:
//   PIXEL_WORDS, to_pixel    a pixel's words in the patch, which has a plane for each
//   Weights, TILE_WEIGHTS    the unit in which they are read, and how many a tile has
//   Sums, multiply           an item's sums, and how they come from the patch
//   result_of                a Result of them
//   owned_row, owned_column  where in the tile those lie

#include "base.cl"

#define ITEMS (TILE_M / ITEM_M * (TILE_N / ITEM_N))
#define RUNS (ITEM_N / WIDTH)
#define TILE_WIDTH 16
#define TILE_LINES (TILE_M / TILE_WIDTH)
#define PATCH_WIDTH ((TILE_WIDTH - 1) * STRIDE_ACROSS + (TAPS_ACROSS - 1) * DILATION_ACROSS + 1)
#define PATCH_LINES ((TILE_LINES - 1) * STRIDE_DOWN + (TAPS_DOWN - 1) * DILATION_DOWN + 1)
#define PATCH_SIZE (PATCH_LINES * PATCH_WIDTH)

typedef struct {
  Divisor column_tiles, tiles_across, tiles_down;
  int input_height, input_width, top, left;  // The last two are padding.
  int height, width, columns;                // Of the output.
  float padding;
} Problem;

// Where in the patch the window of one of the tile's rows begins.
INLINE uint window_of(uint row) {
  return row / TILE_WIDTH * STRIDE_DOWN * PATCH_WIDTH + row % TILE_WIDTH * STRIDE_ACROSS;
}

#if MATRIX
#include "few_channels_matrix.cl"
#else
#include "few_channels_scalar.cl"
#endif

#if ELEMENT_BITS == 8
#define OFFSET_PARAMETERS global const WIDE(uint)*restrict offsets,
#define CORRECTED(sum, column) \
  WIDE(convert_float)(WIDE(as_int)(sum + offsets[(uint)(column) / WIDTH]))
#else
#define OFFSET_PARAMETERS
#define CORRECTED(sum, column) sum
#endif

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void convolve_patches(
    Problem problem, global const Weights* restrict weights, OFFSET_PARAMETERS TENSORS) {
  local uint patch[PIXEL_WORDS * PATCH_SIZE];
  DECLARE_EXCHANGE(exchange);
  const uint id = get_local_id(0);
  int image = get_group_id(0);
  const int column_tile = take_digit(&image, problem.column_tiles);
  const int left = take_digit(&image, problem.tiles_across) * TILE_WIDTH;
  const int top = take_digit(&image, problem.tiles_down) * TILE_LINES;

  // The loads are unconditional, and precede the stores, so that all can be under way at once.
#define FOR_OWN_PIXELS(i) FOR(i, (PATCH_SIZE + ITEMS - 1) / ITEMS)
  uint pixels[(PATCH_SIZE + ITEMS - 1) / ITEMS][4];
  FOR_OWN_PIXELS(i) {
    const uint at = min(id + i * ITEMS, (uint)PATCH_SIZE - 1);
    const int down = top * STRIDE_DOWN - problem.top + at / PATCH_WIDTH;
    const int across = left * STRIDE_ACROSS - problem.left + at % PATCH_WIDTH;
    const bool real = ((uint)down < problem.input_height) & ((uint)across < problem.input_width);
    const int row = (image * problem.input_height + down) * problem.input_width + across;
    float channels[4] = {0};
    FOR(channel, CHANNELS) channels[channel] = x(real ? row : 0, channel);
    vstore4(to_pixel(real ? vload4(0, channels) : (float4)(problem.padding)), 0, pixels[i]);
  }
  FOR_OWN_PIXELS(i) FOR(word, PIXEL_WORDS) {
    if (id + i * ITEMS < PATCH_SIZE) patch[word * PATCH_SIZE + id + i * ITEMS] = pixels[i][word];
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  Sums sums = {0};
  multiply(&sums, patch, weights + column_tile * TILE_WEIGHTS, id, exchange);

  FOR(i, ITEM_M) FOR(run, RUNS) {
    const uint in_tile = owned_row(id, i);
    const int down = top + in_tile / TILE_WIDTH, across = left + in_tile % TILE_WIDTH;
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
