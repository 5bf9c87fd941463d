// A stable merge sort of each line of x [outer][length][inner], into keys and their places in the
// line, both [outer][inner][length].
//
// Each element has a work-item, which counts those that go before it and so knows where it belongs.
// Within a tile it compares itself with all others, in local memory. Each later launch merges some
// sorted runs, in which it searches. Unlike a bitonic network this takes any length, and has no
// barrier in a loop. A run keeps only its `wanted` first, so a selection gets cheaper as it goes.

#include "order.cl"

typedef struct {
  Divisor padded;  // A line's length, in whole tiles.
  Divisor inner;
  int lines, length, wanted;
  int tile;  // A power of two, at most ITEMS.
} Sorting;

// Where an element of a line lies in x.
INLINE int source_of(Sorting sorting, int line, int place) {
  const int within = take_digit(&line, sorting.inner);
  return (line * sorting.length + place) * sorting.inner.value + within;
}

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void sort_tiles(
    Sorting sorting, ROWS_PARAMETERS global const Key* x, global Key* restrict keys,
    global int* restrict places) {
  local Key tiles[ITEMS];
  int line = get_global_id(0);
  const int place = take_digit(&line, sorting.padded);
  const bool real = line < sorting.lines && place < sorting.length;
  Key key = place;
  if (real && !WHOLE_ROWS) key = key_of(x[source_of(sorting, line, place)]);
  tiles[get_local_id(0)] = key;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (!real) return;

  const int begin = place & -sorting.tile, own = place - begin;
  const int count = min(sorting.tile, sorting.length - begin);
  int rank = 0;
  for (int i = 0; i < count; ++i) {
    rank += goes_before(ROWS tiles[get_local_id(0) - own + i], key, i < own);
  }
  if (rank >= sorting.wanted) return;
  keys[line * sorting.length + begin + rank] = key;
  places[line * sorting.length + begin + rank] = place;
}

// Both lengths are powers of two.
kernel void merge_runs(Sorting sorting, ROWS_PARAMETERS int run_length, int merged_length,
                       global const Key* restrict keys, global const int* restrict places,
                       global Key* restrict merged_keys, global int* restrict merged_places) {
  int line = get_global_id(0);
  const int at = take_digit(&line, sorting.padded), own_run = at & -run_length;
  int rank = at - own_run;
  if (line >= sorting.lines || at >= sorting.length || rank >= sorting.wanted) return;

  const int first = line * sorting.length, begin = at & -merged_length;
  const int end = begin + min(merged_length, sorting.length - begin);
  const Key key = keys[first + at];
  for (int run = begin; run < end && rank < sorting.wanted; run += run_length) {
    const int count = run == own_run ? 0 : min(min(run_length, sorting.wanted), end - run);
    rank += count_before(ROWS keys, first + run, count, key, run < own_run);
  }
  if (rank >= sorting.wanted) return;
  merged_keys[first + begin + rank] = key;
  merged_places[first + begin + rank] = places[first + at];
}
