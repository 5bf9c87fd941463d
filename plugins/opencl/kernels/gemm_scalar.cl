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
#elif ELEMENT_BITS == 8
typedef Words Sum;
#if DOT_PRODUCT && defined(__opencl_c_integer_dot_product_input_4x8bit_packed)
#define DOT(lane) dot_4x8packed_us_int(a, b.s##lane)
INLINE Sum accumulate(Sum sum, uint a, Words b) {
#if WIDTH == 4
  return sum + as_uint4((int4)(DOT(0), DOT(1), DOT(2), DOT(3)));
#else
  return sum + as_uint8((int8)(DOT(0), DOT(1), DOT(2), DOT(3), DOT(4), DOT(5), DOT(6), DOT(7)));
#endif
}
INLINE uint sum_of_bytes(uint word) { return dot_4x8packed_uu_uint(word, 0x01010101u); }
#elif ARM_DOT_PRODUCT
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#ifdef cl_arm_integer_dot_product_accumulate_int8
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#define ADD_DOT(sum, a, b) arm_dot_acc(as_uchar4(a), as_uchar4(b), sum)
#else
#define ADD_DOT(sum, a, b) (sum + arm_dot(as_uchar4(a), as_uchar4(b)))
#endif
// Arm's functions take no operands of mixed signs. Flipping b's sign bits adds 128 to each byte,
// and result_of takes that many times the sum of a's row out again.
#define B_EXCESS 128u
#define DOT(lane) ADD_DOT(sum.s##lane, a, b.s##lane ^ 0x80808080u)
INLINE Sum accumulate(Sum sum, uint a, Words b) {
#if WIDTH == 4
  return (Sum)(DOT(0), DOT(1), DOT(2), DOT(3));
#else
  return (Sum)(DOT(0), DOT(1), DOT(2), DOT(3), DOT(4), DOT(5), DOT(6), DOT(7));
#endif
}
INLINE uint sum_of_bytes(uint word) { return arm_dot(as_uchar4(word), (uchar4)(1)); }
#else
// A word is unpacked once for all the rows or columns that it meets.
#define PRODUCT(byte) ((int)(a >> 8 * byte & 255) * (WIDE(as_int)(b << (24 - 8 * byte)) >> 24))
INLINE Sum accumulate(Sum sum, uint a, Words b) {
  return sum + WIDE(as_uint)(PRODUCT(0) + PRODUCT(1) + PRODUCT(2) + PRODUCT(3));
}
INLINE uint sum_of_bytes(uint word) {
  const uint pairs = (word & 0x00ff00ffu) + (word >> 8 & 0x00ff00ffu);
  return (pairs & 0xffffu) + (pairs >> 16);
}
#endif
#elif ELEMENT_BITS == 16
typedef Vector Sum;
// Words have two terms of each column. In blocks, four columns' first terms come before their
// second.
#if !B_BLOCKS
#define FIRST_TERMS(words) (((words).even & 0xffffu) | (words).odd << 16)
#define SECOND_TERMS(words) FIRST_TERMS((words) >> 16)
#elif WIDTH == 4
#define FIRST_TERMS(words) (words).s01
#define SECOND_TERMS(words) (words).s23
#else
#define FIRST_TERMS(words) (words).s0145
#define SECOND_TERMS(words) (words).s2367
#endif
INLINE Sum accumulate(Sum sum, uint a, Words b) {
  const float2 pair = FROM_ELEMENTS(2)(a);
  return sum + pair.x * FROM_ELEMENTS(WIDTH)(FIRST_TERMS(b)) +
         pair.y * FROM_ELEMENTS(WIDTH)(SECOND_TERMS(b));
}
#else
typedef Vector Sum;
INLINE Sum accumulate(Sum sum, uint a, Words b) { return sum + as_float(a) * WIDE(as_float)(b); }
#endif

typedef struct {
  Sum of[ITEM_M][RUNS];
#if WEIGHT_ZEROS || B_EXCESS
  uint of_row[ITEM_M];  // Of A's bytes alone.
#endif
} Sums;

#if WEIGHT_ZEROS || B_EXCESS
#define ROW_SUM(sums, i) (sums).of_row[i]
#define ADD_TO_ROW(sums, i, chunk)                                                            \
  (sums).of_row[i] += sum_of_bytes(chunk.x) + sum_of_bytes(chunk.y) + sum_of_bytes(chunk.z) + \
                      sum_of_bytes(chunk.w)
#else
#define ADD_TO_ROW(sums, i, chunk)
#endif

// Neighbours pair up on both axes, and so each load from local memory serves two at once.
INLINE int item_across(int id) { return (uint)id / 2 % ACROSS; }
INLINE int item_down(int id) { return (uint)id / (2 * ACROSS) * 2 + (id & 1); }

INLINE int owned_row(int id, int i) { return item_down(id) + i * DOWN; }
INLINE int owned_column(int id, int run) { return (item_across(id) + run * ACROSS) * WIDTH; }

INLINE int column_held_in(uint row) {
  return (row / (ACROSS * WIDTH) * ACROSS + row % ACROSS) * WIDTH + row / ACROSS % WIDTH;
}

// One word of each of WIDTH columns. With B_BLOCKS, four rows of B come with each 4x4 block of
// words transposed. That needs no shuffles, and a GPU finds a sum and its factor in different banks
// of registers.
#if B_BLOCKS
#define FOUR_WORDS(chunks, word) (chunks)[word]
#else
#define FOUR_WORDS(chunks, word) \
  (chunks)[0].s##word, (chunks)[1].s##word, (chunks)[2].s##word, (chunks)[3].s##word
#endif
#if WIDTH == 4
#define WORDS(chunks, word) (Words)(FOUR_WORDS(chunks, word))
#else
#define WORDS(chunks, word) (Words)(FOUR_WORDS(chunks, word), FOUR_WORDS(chunks + 4, word))
#endif

INLINE Sum accumulate_words(Sum sum, Chunk row, const Chunk* columns) {
  sum = accumulate(sum, row.x, WORDS(columns, 0));
  sum = accumulate(sum, row.y, WORDS(columns, 1));
  sum = accumulate(sum, row.z, WORDS(columns, 2));
  return accumulate(sum, row.w, WORDS(columns, 3));
}

#if HALF_SUMS
#include "gemm_half_sums.cl"
#else
#define accumulate_chunk accumulate_words
#endif

INLINE void multiply(Sums* sums, local const Chunk* tiles, int a, int id) {
  const int b = a + A_ROWS * DEPTH;
#if GPU
  UNROLL
#else
#pragma unroll 1
#endif
  for (int chunk = 0; chunk < DEPTH; ++chunk) {
    Chunk columns[RUNS][WIDTH];
    FOR(j, ITEM_N) {
      columns[j / WIDTH][j % WIDTH] = tiles[b + slot(item_across(id), j * ACROSS, chunk)];
    }
    FOR(i, ITEM_M) {
      const Chunk row = tiles[a + slot(item_down(id), i * DOWN, chunk)];
      FOR(run, RUNS) sums->of[i][run] = accumulate_chunk(sums->of[i][run], row, columns[run]);
      ADD_TO_ROW(*sums, i, row);
    }
  }
}

INLINE Result result_of(const Sums* sums, int i, int run) {
#if ELEMENT_BITS == 1
  return WIDE(convert_float)(sums->of[i][run]);
#elif B_EXCESS
  return sums->of[i][run] - B_EXCESS * sums->of_row[i];
#else
  return sums->of[i][run];
#endif
}
