// Writes `count` whole numbers, from `first` upwards, to the output's elements from `place` on.

#include "base.cl"

kernel void count_upwards(Scalar first, int count, int place, Divisor columns, TENSORS) {
  const int id = get_global_id(0);
  if (id >= count) return;
  int row = place + id;
  const int column = take_digit(&row, columns);
  store(first + id, row, column);
}
