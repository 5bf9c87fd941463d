// A tile in local memory: rows of DEPTH chunks of 16 bytes, which run along the summed axis.

#include "base.cl"

#define ITEMS (TILE_M / ITEM_M * (TILE_N / ITEM_N))
#define RUNS (ITEM_N / WIDTH)  // A work-item's columns come in runs of one Vector.

typedef uint4 Chunk;

// Where a chunk of row `row + further` lies. Chunks are shuffled within their row, so that the same
// chunk of eight rows in turn covers all banks. What is known at build time belongs in `further`.
INLINE int slot(int row, int further, int chunk) {
  const int shuffle = (row + further % 8 & 7) / (DEPTH < 8 ? 8 / DEPTH : 1);
  return row * DEPTH + (chunk ^ shuffle) + further * DEPTH;
}
