// NVIDIA's warp-wide matrix instructions: in PTX, or as portable stand-ins by which the code around
// them is tested on any device.
//
// mma.sync multiplies 16 rows of A by 8 columns of B, over two chunks of each. Counted in 32-bit
// words, its operands are laid out alike for halves, tf32, bytes and bits. ldmatrix loads a
// fragment: 16 rows of a tile, as four quarters of 8 rows by one chunk. Lane l names row l % 8 of
// quarter l / 8, and receives word l % 4 of row l / 4 of each quarter.

#include "gemm_tile.cl"

#define CHUNK_LENGTH (128 / ELEMENT_BITS)
#define STEP_LENGTH (2 * CHUNK_LENGTH)  // Of the sum that one instruction makes.

#if ELEMENT_BITS <= 8
typedef int4 Accumulator;  // Rows l / 4 and l / 4 + 8, each at columns 2 * (l % 4) and the next.
#else
typedef float4 Accumulator;
#endif

#define ONES (ELEMENT_BITS == 1 ? ~0u : 0x01010101u)  // A word of bits or of bytes.

// The chunk that a lane names. The order of the quarters is that in which mma.sync takes them.
INLINE int named_slot(bool of_b, int lane, int first_row, int first_chunk) {
  const int lower = lane >> (of_b ? 4 : 3) & 1, second = lane >> (of_b ? 3 : 4) & 1;
  return slot((lane & 7) + 8 * lower, first_row, first_chunk + second);
}

// A lane's words of a fragment of B, from a tile whose rows run along B's columns. There is no
// instruction for this with tf32, so the summed axis is free to take the order in which an
// Accumulator has its columns: 0, 2, 4, 6 in the first chunk, and 1, 3, 5, 7 in the second.
INLINE uint4 transposed_words(local const Chunk* tile, int lane, int row, int chunk) {
  uint words[4];
  FOR(quarter, 4) {
#if ELEMENT_BITS == 16
    const int first = 8 * quarter + lane % 4 * 2;
    local const ushort* const even =
        (local const ushort*)&tile[named_slot(false, first, row, chunk)];
    local const ushort* const odd =
        (local const ushort*)&tile[named_slot(false, first + 1, row, chunk)];
    words[quarter] = even[lane / 4] | (uint)odd[lane / 4] << 16;
#else
    const int at = slot(lane % 4 * 2 + quarter % 2, row, chunk + quarter / 2 * 2 + lane / 16);
    words[quarter] = ((local const uint*)&tile[at])[lane / 4 % 4];
#endif
  }
  return (uint4)(words[0], words[1], words[2], words[3]);
}

#if PTX

typedef uint4 Fragment;

// With tf32 the instruction itself would truncate, and every layer would shrink its values a
// little.
INLINE uint4 rounded(uint4 words) {
#if ELEMENT_BITS == 32
  uint* const word = (uint*)&words;
  FOR(i, 4) __asm__("cvt.rna.tf32.f32 %0, %1;" : "=r"(word[i]) : "f"(as_float(word[i])));
#endif
  return words;
}

#define RETURN_MATRICES(modifier, of_b)                                                           \
  const uint address =                                                                            \
      local_address(tile, named_slot(of_b, lane, row % 8, chunk), (row - row % 8) * DEPTH);       \
  uint x, y, z, w;                                                                                \
  __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                   : "=r"(x), "=r"(y), "=r"(z), "=r"(w)                                           \
                   : "r"(address)                                                                 \
                   : "memory");                                                                   \
  return rounded((uint4)(x, y, z, w))

INLINE Fragment load_fragment(local const Chunk* tile, bool of_b, int lane, int row, int chunk) {
  RETURN_MATRICES("", of_b);
}

INLINE Fragment load_transposed(local const Chunk* tile, int lane, int row, int chunk) {
  if (ELEMENT_BITS == 32) return rounded(transposed_words(tile, lane, row, chunk));
  RETURN_MATRICES(".trans", false);
}

// Only the stand-ins need memory to exchange registers through.
#define DECLARE_EXCHANGE(name) local uint4* const name = 0

// Of A and of B, from the lane's own words.
INLINE Fragment fragment_of(uint4 words, local uint4* exchange) { return words; }
INLINE Fragment columns_of(uint4 words, local uint4* exchange) { return words; }

// The value of the lane whose number differs by the bits of `flipped`.
INLINE float from_other_lane(float value, int flipped, local uint4* exchange) {
  __asm__ volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(value) : "r"(flipped));
  return value;
}

#if ELEMENT_BITS == 1
#define MMA_FORM "m16n8k256.row.col.s32.b1.b1.s32.and.popc"
#elif ELEMENT_BITS == 8
#define MMA_FORM "m16n8k32.row.col.s32.u8.s8.s32"
#elif ELEMENT_BITS == 16
#define MMA_FORM "m16n8k16.row.col.f32." ELEMENT_TYPE "." ELEMENT_TYPE ".f32"
#else
#define MMA_FORM "m16n8k8.row.col.f32.tf32.tf32.f32"
#endif

// Uses the first or the second 8 of b's 16 columns.
INLINE Accumulator mma(Accumulator sums, Fragment a, Fragment b, int second, int lane) {
  const uint2 columns = second ? b.hi : b.lo;
  UnitSum x = sums.x, y = sums.y, z = sums.z, w = sums.w;
  __asm__ volatile("mma.sync.aligned." MMA_FORM
                   " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                   : SUM_REGISTER(x), SUM_REGISTER(y), SUM_REGISTER(z), SUM_REGISTER(w)
                   : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(columns.x), "r"(columns.y));
  return (Accumulator)(x, y, z, w);
}

// Adds up each of a's rows of bits or bytes, by way of a product with ones.
INLINE Accumulator add_rows(Accumulator sums, Fragment a, int lane) {
  return mma(sums, a, (Fragment)(ONES), 0, lane);
}

#else

// Lanes cannot see each other's registers, so each keeps all the words that its results depend on:
// of each quarter, its own row of A, or its two rows of B.
typedef struct {
  uint words[4][8];
} Fragment;

INLINE Chunk held(const Fragment* f, int quarter, int row) {
  return vload4(row, f->words[quarter]);
}

INLINE void hold(Fragment* f, int place, uint4 words) {
  f->words[0][place] = words.x, f->words[1][place] = words.y;
  f->words[2][place] = words.z, f->words[3][place] = words.w;
}

INLINE uint4 rounded(uint4 words) { return words; }

INLINE Fragment load_fragment(local const Chunk* tile, bool of_b, int lane, int row, int chunk) {
  Fragment f;
  for (int i = 0; i < 8; ++i) {
    const int within = of_b ? lane % 4 * 2 + i % 2 : lane / 4;
    vstore4(tile[named_slot(of_b, i / 2 * 8 + within, row, chunk)], i % 2, f.words[i / 2]);
  }
  return f;
}

INLINE Fragment load_transposed(local const Chunk* tile, int lane, int row, int chunk) {
  Fragment f;
  for (int i = 0; i < 8; ++i) hold(&f, i, transposed_words(tile, lane % 4 * 8 + i, row, chunk));
  return f;
}

// The whole work-group has to call the functions that use it.
#define DECLARE_EXCHANGE(name) local uint4 name[ITEMS]

INLINE void publish(uint4 words, local uint4* exchange) {
  barrier(CLK_LOCAL_MEM_FENCE);
  exchange[get_local_id(0)] = words;
  barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE Fragment fragment_of(uint4 words, local uint4* exchange) {
  publish(words, exchange);
  Fragment f;
  for (int i = 0; i < 8; ++i) hold(&f, i, exchange[get_local_id(0) / 4 * 4 + i % 4]);
  return f;
}

INLINE Fragment columns_of(uint4 words, local uint4* exchange) {
  publish(words, exchange);
  Fragment f;
  const int id = get_local_id(0);
  for (int i = 0; i < 8; ++i) hold(&f, i, exchange[id / 32 * 32 + id % 4 * 8 + i]);
  return f;
}

INLINE float from_other_lane(float value, int flipped, local uint4* exchange) {
  publish(as_uint(value), exchange);
  return as_float(exchange[get_local_id(0) ^ flipped].x);
}

INLINE UnitSum chunk_product(Chunk a, Chunk b) {
#if ELEMENT_BITS == 1
  const uint4 counts = popcount(a & b);
  return counts.x + counts.y + counts.z + counts.w;
#elif ELEMENT_BITS == 8
  const int16 products = convert_int16(as_uchar16(a)) * convert_int16(as_char16(b));
  const int4 sums = products.lo.lo + products.lo.hi + products.hi.lo + products.hi.hi;
  return sums.x + sums.y + sums.z + sums.w;
#elif ELEMENT_BITS == 16
  const float8 x = FROM_ELEMENTS(8)(a), y = FROM_ELEMENTS(8)(b);
  return dot(x.lo, y.lo) + dot(x.hi, y.hi);
#else
  return dot(as_float4(a), as_float4(b));
#endif
}

__attribute__((noinline)) Accumulator mma(Accumulator sums, Fragment a, Fragment b, int second,
                                          int lane) {
  UnitSum products[4] = {0};
  for (int i = 0; i < 8; ++i) {
    const int chunk = i / 4, lower = i / 2 % 2;
    products[i % 4] +=
        chunk_product(held(&a, 2 * chunk + lower, 0), held(&b, 2 * second + chunk, i % 2));
  }
  return sums + (Accumulator)(products[0], products[1], products[2], products[3]);
}

INLINE Accumulator add_rows(Accumulator sums, Fragment a, int lane) {
  UnitSum counts[2] = {0};
  for (int quarter = 0; quarter < 4; ++quarter) {
    counts[quarter % 2] += chunk_product(held(&a, quarter, 0), (Chunk)(ONES));
  }
  return sums + (Accumulator)(counts[0], counts[0], counts[1], counts[1]);
}

#endif
