// The inner product in ordinary arithmetic. gemm.cl says what a product provides.

#include "gemm_tile.cl"

#define ACROSS (TILE_N / ITEM_N)
#define DOWN (TILE_M / ITEM_M)

typedef WIDE(uint) Words;

#if ELEMENT_BITS == 1
typedef WIDE(int) Sum;
INLINE Sum accumulate(Sum sum, uint a, Words b) {
  return sum + 2 * WIDE(as_int)(popcount(a & b)) - (int)popcount(a);
}
#elif ELEMENT_BITS == 16
typedef Vector Sum;
INLINE Vector low_halves(Words words) {
  return WIDE(from_half)((words.even & 0xffffu) | words.odd << 16);
}
INLINE Sum accumulate(Sum sum, uint a, Words b) {
  const float2 pair = from_half2(a);
  return sum + pair.x * low_halves(b) + pair.y * low_halves(b >> 16);
}
#else
typedef Vector Sum;
INLINE Sum accumulate(Sum sum, uint a, Words b) { return sum + as_float(a) * WIDE(as_float)(b); }
#endif

typedef struct {
  Sum of[ITEM_M][RUNS];
} Sums;

// Neighbours pair up on both axes, and so each load from local memory serves two at once.
INLINE int item_across(int id) { return (uint)id / 2 % ACROSS; }
INLINE int item_down(int id) { return (uint)id / (2 * ACROSS) * 2 + (id & 1); }

INLINE int owned_row(int id, int i) { return item_down(id) + i * DOWN; }
INLINE int owned_column(int id, int run) { return (item_across(id) + run * ACROSS) * WIDTH; }

INLINE int column_held_in(uint row) {
  return (row / (ACROSS * WIDTH) * ACROSS + row % ACROSS) * WIDTH + row / ACROSS % WIDTH;
}

// One word of each of WIDTH chunks.
#define FOUR_WORDS(chunks, word) \
  (chunks)[0].word, (chunks)[1].word, (chunks)[2].word, (chunks)[3].word
#if WIDTH == 4
#define WORDS(chunks, word) (Words)(FOUR_WORDS(chunks, word))
#else
#define WORDS(chunks, word) (Words)(FOUR_WORDS(chunks, word), FOUR_WORDS(chunks + 4, word))
#endif

INLINE void multiply(Sums* sums, local const Chunk* tiles, int a, int b, int id) {
#if GPU
#pragma unroll
#endif
  for (int chunk = 0; chunk < DEPTH; ++chunk) {
    Chunk columns[RUNS][WIDTH];
#pragma unroll
    for (int j = 0; j < ITEM_N; ++j) {
      columns[j / WIDTH][j % WIDTH] = tiles[b + slot(item_across(id), j * ACROSS, chunk)];
    }
#pragma unroll
    for (int i = 0; i < ITEM_M; ++i) {
      const Chunk row = tiles[a + slot(item_down(id), i * DOWN, chunk)];
#pragma unroll
      for (int run = 0; run < RUNS; ++run) {
        Sum sum = sums->of[i][run];
        sum = accumulate(sum, row.x, WORDS(columns[run], x));
        sum = accumulate(sum, row.y, WORDS(columns[run], y));
        sum = accumulate(sum, row.z, WORDS(columns[run], z));
        sums->of[i][run] = accumulate(sum, row.w, WORDS(columns[run], w));
      }
    }
  }
}

INLINE Vector result_of(const Sums* sums, int i, int run) {
  return WIDE(convert_float)(sums->of[i][run]);
}
