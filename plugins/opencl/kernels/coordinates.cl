// Between the coordinates of an element and its place in a row-major tensor of up to 8 axes.

#include "base.cl"

// clspv takes no array by value.
typedef struct {
  int s0, s1, s2, s3, s4, s5, s6, s7;
} Extents;

#define AS_LIST(v) {v.s0, v.s1, v.s2, v.s3, v.s4, v.s5, v.s6, v.s7}

#if FLATTENS
// QUERN_OP_FLAT_INDEX. An index that is out of range counts as 0, so that later kernels are safe.
kernel void flatten_indices(Extents given_extents, int axes, int count, Divisor columns,
                            global const INDEX* restrict indices, global int* fault, TENSORS) {
  const int id = get_global_id(0), extents[] = AS_LIST(given_extents);
  if (id >= count) return;
  Scalar place = 0;
  FOR(axis, 8) {
    if (axis >= axes) continue;
    place = place * extents[axis] + checked_index(indices[id * axes + axis], extents[axis], fault);
  }
  int row = id;
  const int column = take_digit(&row, columns);
  store(place, row, column);
}
#else
// QUERN_OP_NON_ZERO, from the running count of true elements. One more work-item writes the total.
kernel void list_true(Extents given_extents, int axes, int count, int fills_rest,
                      global const int* restrict numbers, global long* restrict coordinates,
                      global long* restrict total) {
  const int id = get_global_id(0), extents[] = AS_LIST(given_extents);
  const int found = count > 0 ? numbers[count - 1] : 0;
  if (id == count) *total = found;
  if (id >= count) return;
  for (int axis = 0; axis < axes && fills_rest && id >= found; ++axis) {
    coordinates[axis * count + id] = 0;
  }

  const int number = id > 0 ? numbers[id - 1] : 0;
  if (numbers[id] == number) return;
  int rest = id;
  FOR(i, 8) {
    const int axis = 7 - i;
    if (axis >= axes) continue;
    coordinates[axis * count + number] = rest % extents[axis];
    rest /= extents[axis];
  }
}
#endif
