// Gather, and with RESAMPLE a weighted sum of several gathers. x is one row, which holds
// [outer][extent][inner]; the result is [outer][positions][inner], cut into rows of `columns`. With
// ALONG, each element of the result has an index of its own.

#include "cascade.cl"

#if RESAMPLE
#define LOOKUP_PARAMETERS int taps, global const float *restrict weights
#else
#define LOOKUP_PARAMETERS global int* fault
#endif

kernel void look_up(int count, Divisor inner, Divisor positions, int extent, Divisor columns,
                    global const INDEX* restrict indices, LOOKUP_PARAMETERS, TENSORS) {
  if (get_global_id(0) >= count / WIDTH) return;
  int outer = get_global_id(0) * WIDTH;
  int row = outer;
  const int column = take_digit(&row, columns);
  const int within = take_digit(&outer, inner);
  const int position = take_digit(&outer, positions);
  const int first = outer * extent * inner.value + within;

  Vector result = 0;
#if RESAMPLE
  Cascade sum = {0};
  for (int i = 0, tap = position * taps; i < taps; ++i, ++tap) {
    const Vector term = weights[tap] * x(0, first + indices[tap] * inner.value);
    if (LONG_SUM) {
      add_term(&sum, term, i);
    } else {
      result += term;
    }
  }
  if (LONG_SUM) result = total_of(&sum);
#else
  const int index = checked_index(indices[ALONG ? get_global_id(0) : position], extent, fault);
  if (extent > 0) result = x(0, first + index * inner.value);
#endif
  store(finish(result, row, column), row, column);
}
