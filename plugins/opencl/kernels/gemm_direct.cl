// The product of gemm_problem.cl, tiled through registers alone. Where local memory is ordinary
// memory, copying to it gains nothing, and barriers make the kernel slow to compile.

#include "gemm_problem.cl"
#include "gemm_scalar.cl"

GEMM_KERNEL multiply_directly(GEMM_PARAMETERS TENSORS) {
  const Window window = GIVEN_WINDOW;
  const int id = get_local_id(0);
  const Corner corner = corner_of(problem, get_group_id(0));
  const int top = corner.row + owned_row(id, 0), left = corner.column + owned_column(id, 0);
  if (top >= problem.m || left >= problem.n) return;

  Spot a_rows[ITEM_M];
  int b_rows[WIDTH];
  FOR(i, ITEM_M) a_rows[i] = A_SPOT(corner.row + owned_row(id, i));
  FOR(j, WIDTH) b_rows[j] = B_START(left + j);

  Sums sums = {0};
  DECLARE_BLOCKS;
  for (int tap = 0; tap < problem.k; tap += problem.tap_size.value) {
    const Spot distance = distance_to(problem, window, tap);
#pragma unroll 1
    for (int chunk = 0; chunk < problem.tap_size.value; ++chunk) {
      Chunk columns[WIDTH];
      FOR(j, WIDTH) columns[j] = B_CHUNK(b_rows[j], tap + chunk);
      FOR(i, ITEM_M) {
        const bool real = in_image(window, a_rows[i], distance);
        const Chunk row = real ? a[a_rows[i].chunk + distance.chunk + chunk] : (Chunk)(0);
        sums.of[i][0] = accumulate_chunk(sums.of[i][0], row, columns);
        ADD_TO_ROW(sums, i, row);
      }
      if ((uint)(tap + chunk + 1) % BLOCK_CHUNKS == 0) END_BLOCK(sums);
    }
  }

  Result results[ITEM_M][RUNS];
  FOR(i, ITEM_M) results[i][0] = RESULT_OF(sums, i, 0);
  ADD_BLOCKS(results);
#if HALF_SUMS
  REDO_OVERFLOWS(results, 0, problem.k);
#endif
  // The loop keeps its array in memory, where clspv would overrun an axis of one element.
  Result rows[ITEM_M];
  FOR(i, ITEM_M) rows[i] = results[i][0];
#pragma unroll 1
  for (int i = 0; i < ITEM_M; ++i) EMIT(rows[i], i, 0);
}
