// Tries what kernels need of cache/retarget.h: large local memory, and both forms of wgmma. Each
// work-item writes 1 if all its sums are right.

#include "gemm_copy.cl"
#include "matrix_instructions.cl"

#define SIDE 64  // Of a square matrix, which lies at the far end of the memory.

INLINE float entry(int row, int column) {
  return ((3 * row + 5 * column + row * column) >> 2 & 7) - 3;
}

kernel __attribute__((reqd_work_group_size(128, 1, 1))) void probe_warpgroups(
    global int* verdicts) {
  DECLARE_TILES(memory, CHUNKS);
  local Chunk* const tile = memory + CHUNKS - SIDE * DEPTH;
  const int id = get_local_id(0), lane = id % 32, warp_row = id / 32 * 16;
#pragma unroll 1
  for (int row = id / DEPTH; row < SIDE; row += 128 / DEPTH) {
    float entries[CHUNK_LENGTH];
    FOR(i, CHUNK_LENGTH) entries[i] = entry(row, id % DEPTH * CHUNK_LENGTH + i);
    tile[slot(row, 0, id % DEPTH)] = to_half8(vload8(0, entries), false);
  }
  publish_copies();
  barrier(CLK_LOCAL_MEM_FENCE);

  // Its first columns times their transpose, and times its first rows.
  float by_columns[SIDE / 2] = {0};
  float2 by_rows[2][SIDE / 8] = {0};
  const Fragment own = load_fragment(tile + warp_row * DEPTH, false, lane, 0, 0);
  open_batch();
  WGMMA(by_columns, 32, SIDE, describe(tile, 0, 8), describe(tile, 0, 8));
  multiply_fragment(by_rows[0], by_rows[1], own, describe(tile, 0, 8), true, true);
  close_batch();
  AWAIT_BATCHES(0);

  float2 sums[SIDE / 2];
  FOR(i, SIDE / 2) {
    float* const pair = (float*)&by_rows[i / 2 % 2][i / 4];
    PIN(by_columns[i]);
    PIN(pair[i % 2]);
    sums[i] = (float2)(by_columns[i], pair[i % 2]);
  }

  // Every cold start builds this, so its loops stay rolled.
  bool right = true;
#pragma unroll 1
  for (int i = 0; i < SIDE / 2; ++i) {
    const int row = warp_row + lane / 4 + i / 2 % 2 * 8, column = i / 4 * 8 + lane % 4 * 2 + i % 2;
    float2 expected = 0;
#pragma unroll 1
    for (int k = 0; k < STEP_LENGTH; ++k) {
      expected += entry(row, k) * (float2)(entry(column, k), entry(k, column));
    }
    right &= all(sums[i] == expected);
  }
  verdicts[id] = right;
}
