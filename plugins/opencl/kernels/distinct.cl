// QUERN_OP_DISTINCT_ROWS, once sort.cl has put equal rows side by side.
//
// The first of each kind of row is marked, at its place in the sorted order if the results are to
// be SORTED, and else in x. A running count of the marks then numbers the kinds.

#include "order.cl"

#define MARK_OF(rank) (SORTED ? rank : places[rank])

kernel void mark_firsts(int count, ROWS_PARAMETERS global const Key* restrict keys,
                        global const int* restrict places, global int* restrict marks) {
  const int id = get_global_id(0);
  if (id < count) marks[MARK_OF(id)] = id == 0 || goes_before(ROWS keys[id - 1], keys[id], false);
}

// One more work-item writes the total.
kernel void list_distinct(int count, ROWS_PARAMETERS global const Key* restrict keys,
                          global const int* restrict places, global const int* restrict numbers,
                          global long* restrict firsts, global long* restrict kinds,
                          global long* restrict occurrences, global long* restrict total) {
  const int id = get_global_id(0), distinct = count > 0 ? numbers[count - 1] : 0;
  if (id == count) *total = distinct;
  if (id >= count) return;
  if (id >= distinct) firsts[id] = occurrences[id] = 0;

  const int first = count_before(ROWS keys, 0, id, keys[id], false);
  const int kind = numbers[MARK_OF(first)] - 1;
  kinds[places[id]] = kind;
  if (first != id) return;
  firsts[kind] = places[id];
  occurrences[kind] = count_before(ROWS keys, id, count - id, keys[id], true);
}
