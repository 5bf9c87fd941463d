// NVIDIA's warp-wide matrix instructions: in PTX, or as portable stand-ins by which the code around
// them is tested on any device.
//
// mma.sync multiplies 16 rows of A by 8 columns of B, over two chunks of each. Counted in 32-bit
// words, its operands are laid out alike for halves, tf32 and bits. ldmatrix loads a fragment: 16
// rows of a tile, as four quarters of 8 rows by one chunk. Lane l names row l % 8 of quarter l / 8,
// and receives word l % 4 of row l / 4 of each quarter.

#include "gemm_tile.cl"

#if ELEMENT_BITS == 1
typedef int4 Accumulator;  // Rows l / 4 and l / 4 + 8, each at columns 2 * (l % 4) and the next.
#else
typedef float4 Accumulator;
#endif

// The chunk that a lane names. The order of the quarters is that in which mma.sync takes them.
INLINE int named_slot(bool of_b, int lane, int first_row, int first_chunk) {
  const int lower = lane >> (of_b ? 4 : 3) & 1, second = lane >> (of_b ? 3 : 4) & 1;
  return slot((lane & 7) + 8 * lower, first_row, first_chunk + second);
}

#if PTX

typedef uint4 Fragment;

INLINE uint round_to_tf32(uint word) {
  uint rounded;
  __asm__("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(as_float(word)));
  return rounded;
}

INLINE Fragment load_fragment(local const Chunk* tile, bool of_b, int lane, int row, int chunk) {
  const uint address =
      local_address(tile, named_slot(of_b, lane, row % 8, chunk), (row - row % 8) * DEPTH);
  uint x, y, z, w;
  __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                   : "r"(address)
                   : "memory");
#if ELEMENT_BITS == 32
  // The instruction itself would truncate, and every layer would shrink its values a little.
  return (Fragment)(round_to_tf32(x), round_to_tf32(y), round_to_tf32(z), round_to_tf32(w));
#else
  return (Fragment)(x, y, z, w);
#endif
}

#if ELEMENT_BITS == 1
#define MMA_FORM "m16n8k256.row.col.s32.b1.b1.s32.and.popc"
#define SUM_REGISTER "+r"
typedef int Sum;
#else
#if ELEMENT_BITS == 16
#define MMA_FORM "m16n8k16.row.col.f32.f16.f16.f32"
#else
#define MMA_FORM "m16n8k8.row.col.f32.tf32.tf32.f32"
#endif
#define SUM_REGISTER "+f"
typedef float Sum;
#endif

// Uses the first or the second 8 of b's 16 columns.
INLINE Accumulator mma(Accumulator sums, Fragment a, Fragment b, int second, int lane) {
  const uint2 columns = second ? b.hi : b.lo;
  Sum x = sums.x, y = sums.y, z = sums.z, w = sums.w;
  __asm__ volatile("mma.sync.aligned." MMA_FORM
                   " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                   : SUM_REGISTER(x), SUM_REGISTER(y), SUM_REGISTER(z), SUM_REGISTER(w)
                   : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(columns.x), "r"(columns.y));
  return (Accumulator)(x, y, z, w);
}

// Adds the set bits in each of a's rows, by way of a product with ones.
INLINE Accumulator count_bits(Accumulator sums, Fragment a, int lane) {
  return mma(sums, a, (Fragment)(~0u), 0, lane);
}

#else

// Lanes cannot see each other's registers, so a fragment remembers where they were loaded from.
typedef struct {
  local const Chunk* tile;
  int of_b, row, chunk;
} Fragment;

INLINE Fragment load_fragment(local const Chunk* tile, bool of_b, int lane, int row, int chunk) {
  return (Fragment){tile, of_b, row, chunk};
}

// What the four lanes from 4 * row on hold of a quarter.
INLINE Chunk held(Fragment f, int quarter, int row) {
  return f.tile[named_slot(f.of_b, 8 * quarter + row, f.row, f.chunk)];
}

INLINE float chunk_product(Chunk a, Chunk b) {
#if ELEMENT_BITS == 1
  return dot(convert_float4(popcount(a & b)), (float4)(1.0f));
#elif ELEMENT_BITS == 16
  return dot(from_half4(a.lo), from_half4(b.lo)) + dot(from_half4(a.hi), from_half4(b.hi));
#else
  return dot(as_float4(a), as_float4(b));
#endif
}

__attribute__((noinline)) Accumulator mma(Accumulator sums, Fragment a, Fragment b, int second,
                                          int lane) {
  float products[4] = {0};
  for (int i = 0; i < 8; ++i) {
    const int chunk = i / 4, lower = i / 2 % 2, column = lane % 4 * 2 + i % 2;
    products[i % 4] +=
        chunk_product(held(a, 2 * chunk + lower, lane / 4), held(b, 2 * second + chunk, column));
  }
  return sums + (Accumulator)(products[0], products[1], products[2], products[3]);
}

INLINE Accumulator count_bits(Accumulator sums, Fragment a, int lane) {
  float counts[2] = {0};
  for (int quarter = 0; quarter < 4; ++quarter) {
    counts[quarter % 2] += chunk_product(held(a, quarter, lane / 4), (Chunk)(~0u));
  }
  return sums + (Accumulator)(counts[0], counts[0], counts[1], counts[1]);
}

#endif
