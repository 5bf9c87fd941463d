// Normalises the rows of a product on tensor cores while they are still in registers.
//
// A row is spread over the warps of several work-groups, each of which has one part of it. Each
// publishes its part's mean and its squared deviations from that, waits for the others, and
// combines them all in a fixed order.
//
// OpenCL does not promise that a group can wait for another. NVIDIA's GPUs start groups in the
// order of their numbers, and those that share rows are neighbours. So only one such set can be
// waiting for groups that have not started, and TakesNormalization sees to it that it leaves them
// room. The stand-ins do not wait: they are launched twice, and the second launch finds what the
// first has published.

#include "arrival.cl"
#include "gemm_problem.cl"
#include "gemm_warps.cl"
#include "matrix_instructions.cl"

#define NORMALIZE_PARAMETERS float epsilon, global float2 *moments, global int *meetings,

// Returns when all of `expected` groups have called it, and what they wrote can be read. Each
// counts once as it comes and once as it goes, and the last to go leaves the counter zero.
INLINE void meet(global int* counter, int expected) {
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#if PTX
  if (get_local_id(0) == 0) {
    DEVICE_FENCE;
    for (int come = atomic_inc(counter) + 1; come < expected;) {
      __asm__ volatile("ld.relaxed.gpu.global.s32 %0, [%1];"
                       : "=r"(come)
                       : "l"(counter)
                       : "memory");
    }
    DEVICE_FENCE;
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#endif
}

INLINE void leave(global int* counter, int expected) {
  if (PTX && get_local_id(0) == 0 && atomic_inc(counter) == 2 * expected - 1) *counter = 0;
}

// Over the four lanes that share a row, each of which gets the same bits.
INLINE float row_total(float own, local uint4* exchange) {
  FOR(bit, 2) own += from_other_lane(own, 1 << bit, exchange);
  return own;
}

INLINE float lane_total(Vector lanes) {
#if WIDTH == 8
  const float4 four = lanes.lo + lanes.hi;
#else
  const float4 four = lanes;
#endif
  return (four.x + four.y) + (four.z + four.w);
}

INLINE float part_length(Problem problem, int part) {
  return clamp(problem.n - part * WARP_N, 0, WARP_N);
}

// `tile_row` numbers the rows of tiles of all batches. The length of a row is a multiple of WIDTH.
INLINE void normalize_rows(Vector values[ITEM_M][RUNS], Problem problem, Corner corner,
                           int tile_row, float epsilon, global float2* moments,
                           global int* meetings, local uint4* exchange) {
  const int id = get_local_id(0), parts = problem.tiles_across.value * (TILE_N / WARP_N);
  const int own_part = (corner.column + warp_column(id)) / WARP_N;
#define MOMENTS(i, part) moments[(tile_row * parts + (part)) * TILE_M + owned_row(id, i)]
#define IF_REAL(run, value) \
  (corner.column + owned_column(id, run) < problem.n ? value : (Vector)(0))

  FOR(i, ITEM_M) {
    Vector sum = 0, squares = 0;
    FOR(run, RUNS) sum += IF_REAL(run, values[i][run]);
    const float mean =
        CENTERED ? row_total(lane_total(sum), exchange) / fmax(part_length(problem, own_part), 1)
                 : 0;
    FOR(run, RUNS) {
      const Vector deviation = IF_REAL(run, values[i][run] - mean);
      squares += deviation * deviation;
    }
    const float2 own = (float2)(mean, row_total(lane_total(squares), exchange));
    if (id % 4 == 0) MOMENTS(i, own_part) = own;
  }
  meet(meetings + tile_row, problem.tiles_across.value);

  // The parts' means are taken from the first one's, so that a large mean cancels nothing.
  float origins[ITEM_M], sums[ITEM_M] = {0}, squares[ITEM_M] = {0};
  FOR(i, ITEM_M) origins[i] = MOMENTS(i, 0).x;
#pragma unroll 1
  for (int first = id % 4; first < parts; first += 8) {
    FOR(j, 2) FOR(i, ITEM_M) {
      const int part = first + 4 * j;
      const float2 other = part < parts ? MOMENTS(i, part) : (float2)(origins[i], 0);
      const float shift = other.x - origins[i], length = part_length(problem, part);
      sums[i] += length * shift;
      squares[i] += other.y + length * shift * shift;
    }
  }
  leave(meetings + tile_row, problem.tiles_across.value);
  FOR(i, ITEM_M) {
    const float shift = row_total(sums[i], exchange) / problem.n;
    const float variance = row_total(squares[i], exchange) / problem.n - shift * shift;
    const float scale = rsqrt((variance < 0 ? 0 : variance) + epsilon);
    FOR(run, RUNS) values[i][run] = (values[i][run] - origins[i] - shift) * scale;
  }
}
