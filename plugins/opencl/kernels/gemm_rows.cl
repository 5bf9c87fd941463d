// The product of gemm_problem.cl for a few rows, as in a decoder. It takes as long as reading B,
// and a tile of gemm.cl would be mostly empty. A team shares each Vector of results, and its
// members take turns at the chunks.

#include "gemm_problem.cl"
#include "gemm_scalar.cl"
#include "teams.cl"

#define ROUND 4  // How many chunks of each operand's row a member has on their way at once.

// Only the first member gets it.
INLINE Result team_total(Result total, int member, int size, local Result* shared) {
  local Result* const own = shared + get_local_id(0);
  *own = total;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (member % FAN_IN == 0) {
    for (int other = 1; other < min(size, FAN_IN); ++other) total += own[other];
    *own = total;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int other = FAN_IN; member == 0 && other < size; other += FAN_IN) total += own[other];
  return total;
}

// With NORMALIZES there is one row. All groups write it to `line`, and the last normalises it.
#if NORMALIZES
#include "arrival.cl"
#define NORMALIZE_PARAMETERS float epsilon, global Vector *line, global int *arrivals,

// Of all lanes of all work-items, each of which gets it.
INLINE float group_total(Vector own, local Vector* shared) {
  barrier(CLK_LOCAL_MEM_FENCE);
  const Vector total = team_total(own, get_local_id(0), ITEMS, shared);
  if (get_local_id(0) == 0) *shared = total;
  barrier(CLK_LOCAL_MEM_FENCE);
  return (shared->x + shared->y) + (shared->z + shared->w);
}
#else
#define NORMALIZE_PARAMETERS
#endif

GEMM_KERNEL multiply_rows(GEMM_PARAMETERS Teams teams, int batches, NORMALIZE_PARAMETERS TENSORS) {
  const Window window = GIVEN_WINDOW;
  const int member = own_member(teams);
  int task = own_task(teams);
  const int row = take_digit(&task, problem.tiles_down);
  const int column = take_digit(&task, problem.tiles_across) * WIDTH;
  const Corner corner = {min(task, batches - 1), row, column};
  const int id = 0;  // The team stands for a tile's first work-item.

  const int a_start = A_SPOT(row).chunk;
  int b_rows[WIDTH];
  FOR(j, WIDTH) b_rows[j] = B_START(column + j);

  Sums sums = {0};
  DECLARE_BLOCKS;
#pragma unroll 1
  for (int first = member, taken = ROUND; first < problem.k;
       first += ROUND * teams.size, taken += ROUND) {
    Chunk rows[ROUND], columns[ROUND][WIDTH];
    FOR(i, ROUND) {
      const int k = first + i * teams.size;
      rows[i] = k < problem.k ? a[a_start + k] : (Chunk)(0);
      FOR(j, WIDTH) columns[i][j] = k < problem.k ? B_CHUNK(b_rows[j], k) : (Chunk)(0);
    }
    FOR(i, ROUND) {
      sums.of[0][0] = accumulate_chunk(sums.of[0][0], rows[i], columns[i]);
      ADD_TO_ROW(sums, 0, rows[i]);
    }
    if (taken % BLOCK_CHUNKS == 0) END_BLOCK(sums);
  }
  Result results[1][1] = {{RESULT_OF(sums, 0, 0)}};
  ADD_BLOCKS(results);
  Result total = results[0][0];

#if GPU
  local Result shared[ITEMS];
  total = team_total(total, member, teams.size, shared);
#endif
#if !NORMALIZES
  if (member == 0 && task < batches) EMIT(total, 0, 0);
#else
  if (member == 0 && task < batches) {
    const Vector value = line[column / WIDTH] = finish(total, 0, column);
#if KEEPS_INPUT
    store(value, 0, column);
#endif
  }
  if (!arrives_last(arrivals, get_num_groups(0), (local int*)shared)) return;

  // The corrected two-pass algorithm, as in lines.cl.
#define FOR_OWN(at) for (int at = get_local_id(0); at < problem.n / WIDTH; at += ITEMS)
  float mean = 0, correction = 0;
  Vector sum = 0, deviations = 0, squares = 0;
  if (CENTERED) {
    FOR_OWN(at) sum += line[at];
    mean = group_total(sum, shared) / problem.n;
  }
  FOR_OWN(at) {
    const Vector deviation = line[at] - mean;
    deviations += deviation;
    squares += deviation * deviation;
  }
  if (CENTERED) correction = group_total(deviations, shared) / problem.n;
  const float variance = group_total(squares, shared) / problem.n - correction * correction;
  const float scale = rsqrt((variance < 0 ? 0 : variance) + epsilon);
  FOR_OWN(at) {
    const Vector value = (line[at] - mean - correction) * scale;
    normalized_store(normalized_finish(value, 0, at * WIDTH), 0, at * WIDTH);
  }
#endif
}
