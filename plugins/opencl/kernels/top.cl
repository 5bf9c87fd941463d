// The first k of each line of x [outer][length][inner], whose order sort.cl has found.

#include "base.cl"

kernel void take_top(int count, Divisor inner, Divisor k, int length,
                     global const Scalar* restrict x, global const int* restrict places,
                     global Scalar* restrict values, global long* restrict indices) {
  const int id = get_global_id(0);
  if (id >= count) return;
  int outer = id;
  const int within = take_digit(&outer, inner);
  const int rank = take_digit(&outer, k);
  const int place = places[(outer * inner.value + within) * length + rank];
  values[id] = x[(outer * length + place) * inner.value + within];
  indices[id] = place;
}
