// Builds only where the compiler and the device have the instructions that gemm.cl uses with PTX.

#include "gemm_copy.cl"
#include "matrix_instructions.cl"

kernel void probe_matrix_instructions(global const Chunk* source, global uint2* result) {
  local Chunk tile[16 * DEPTH];
  const int lane = get_local_id(0);
  Chunk held;
  begin_copy(&held, tile, (Destination){lane, 0, true}, source, lane, true, false);
  commit_stage();
  await_stage();
  const Fragment fragment = load_fragment(tile, false, lane, 0, 0);
  result[lane] = to_half4(mma((Accumulator)(0), fragment, fragment, 0, lane), true);
}
