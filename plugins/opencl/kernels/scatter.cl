// Applies updates [outer][positions][inner] to x [outer][extent][inner]. Each REPLACES its target,
// ADDS_FLOATS to it, or is combined with it by COMBINE.
//
// sort.cl has sorted the updates by their targets: those of each line with ALONG, and else all at
// once, since a row of them shares its target. A work-item looks up the updates of its own result
// and applies them in their order. So there are no atomics, and the same bits on every run.

#include "cascade.cl"
#include "order.cl"

#define ADD(a, b) ((a) + (b))
#define MULTIPLY(a, b) ((a) * (b))

kernel void scatter_updates(int count, Divisor inner, Divisor extent, int positions,
                            Divisor columns, global const Key* restrict targets,
                            global const int* restrict places, TENSORS) {
  if (get_global_id(0) >= count / WIDTH) return;
  int outer = get_global_id(0) * WIDTH;
  Vector result = x(0, outer);
  int row = outer;
  const int column = take_digit(&row, columns);
  const int within = take_digit(&outer, inner);
  const int target = take_digit(&outer, extent);
  const int first = ALONG ? (outer * inner.value + within) * positions : 0;
#define UPDATE(i) updates(0, (outer * positions + places[first + i]) * inner.value + within)

  const int begin = count_before(targets, first, positions, target, REPLACES);
#if REPLACES
  if (positions > 0) {  // By a mask, since clspv crashes on a choice between two loads.
    const int last = max(begin - 1, 0);
    const Scalar mask = -(Scalar)(targets[first + last] == target);
    result ^= (result ^ UPDATE(last)) & mask;
  }
#elif ADDS_FLOATS
  Cascade sum = {0};
  int i = begin;
  for (; i < positions && targets[first + i] == target; ++i) add_term(&sum, UPDATE(i), i - begin);
  if (i > begin) result += total_of(&sum);
#else
  for (int i = begin; i < positions && targets[first + i] == target; ++i) {
    result = COMBINE(result, UPDATE(i));
  }
#endif
  store(result, row, column);
}
