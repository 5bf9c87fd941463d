// A tile in local memory: rows of DEPTH chunks of 16 bytes, which run along the summed axis. Of
// A's TILE_M rows only A_ROWS may be there; the rest then overlap B, and their results are dropped.

#include "base.cl"

typedef uint4 Chunk;

// WIDTH finished sums. Those of bytes stay whole numbers until their zero points are taken out.
#if ELEMENT_BITS == 8
typedef WIDE(uint) Result;
#else
typedef Vector Result;
#endif

// What tensor cores add their products to, and its kind of register.
#if ELEMENT_BITS <= 8
typedef int UnitSum;
#define SUM_REGISTER "+r"
#else
typedef float UnitSum;
#define SUM_REGISTER "+f"
#endif

// For elements of 16 bits.
#if BFLOATS
#define ELEMENT_TYPE "bf16"
#define FROM_ELEMENTS(count) JOIN(from_bfloat, count)
#define TO_ELEMENTS(count) JOIN(to_bfloat, count)
#else
#define ELEMENT_TYPE "f16"
#define FROM_ELEMENTS(count) JOIN(from_half, count)
#define TO_ELEMENTS(count) JOIN(to_half, count)
#endif

// Where a chunk of row `row + further` lies. Chunks are shuffled within their row, so that the same
// chunk of eight rows in turn covers all banks. What is known at build time belongs in `further`.
INLINE int slot(int row, int further, int chunk) {
  const int shuffle = ((row + further % 8) & 7) / (DEPTH < 8 ? 8 / DEPTH : 1);
  return row * DEPTH + (chunk ^ shuffle) + further * DEPTH;
}

#if PTX
// Of the chunk `further` after tiles[at]. Hiding the first part from the optimiser keeps the second
// in the instruction that uses it, rather than in a register for each.
INLINE uint local_address(local const Chunk* tiles, int at, int further) {
  uint address = (uint)(size_t)tiles + at * 16;
  __asm__("mov.b32 %0, %0;" : "+r"(address));
  return address + further * 16;
}
#endif
