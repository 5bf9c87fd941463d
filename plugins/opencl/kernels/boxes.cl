// QUERN_OP_SELECT_BOXES, once sort.cl has put each list of scores in order. There is a list for
// each image and class, and a work-group for each list.
//
// A group takes CHUNK candidates at a time. Its work-items first find, side by side, which boxes
// would suppress each: one that is already kept, or earlier ones of the chunk. All that is left to
// do in order is then a few operations on bits for each candidate.

#include "order.cl"

#pragma OPENCL FP_CONTRACT OFF  // An overlap may meet its threshold exactly.

#define CHUNK (ITEMS < 32 ? ITEMS : 32)
#define HELPERS (ITEMS / CHUNK)  // Of each candidate.

// The lower corner first.
INLINE float4 box_of(float4 corners) {
  const int2 is_flipped = corners.hi < corners.lo;
  return select(corners, corners.zwxy, is_flipped.xyxy);
}

INLINE float area_of(float2 sides) { return sides.x * sides.y; }

INLINE float intersection_over_union(float4 a, float4 b) {
  const float shared = area_of(fmax(fmin(a.hi, b.hi) - fmax(a.lo, b.lo), 0.0f));
  if (!(shared > 0.0f)) return 0.0f;
  return rounded_quotient(shared, area_of(a.hi - a.lo) + area_of(b.hi - b.lo) - shared);
}

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void suppress_boxes(
    Divisor classes, int boxes, int limit, global const float4* restrict corners,
    global const Key* restrict keys, global const int* restrict places,
    global const float* restrict given_overlap,
#if HAS_FLOOR
    global const int* restrict floor_bits,
#endif
    global float4* kept_boxes, global int* restrict kept_places, global int* restrict counts) {
  local uint suppressors[ITEMS];  // A candidate's own bit stands for the kept boxes.
  const int id = get_local_id(0), lane = id % CHUNK, helper = id / CHUNK, list = get_group_id(0);
  const int first = list * boxes, first_corner = divide(list, classes) * boxes;
  const uint own_bit = 1u << lane;
  const float most_overlap = *given_overlap;
#if HAS_FLOOR
  const Key floor_key = key_of(*floor_bits), bound = floor_key == LAST_KEY ? FIRST_KEY : floor_key;
#else
  const Key bound = LAST_KEY;
#endif
  const int candidates = count_before(keys, first, boxes, bound, false);
#define CANDIDATE(rank) box_of(corners[first_corner + places[first + rank]])

  int count = 0;
  for (int begin = 0; begin < candidates && count < limit; begin += CHUNK) {
    const int rank = min(begin + lane, candidates - 1);
    const float4 box = CANDIDATE(rank);
    uint bits = begin + lane < candidates ? 0 : own_bit;
    for (int i = helper; i < count && bits == 0; i += HELPERS) {
      if (intersection_over_union(box, kept_boxes[list * limit + i]) > most_overlap) bits = own_bit;
    }
    for (int i = helper; i < lane && (bits & own_bit) == 0; i += HELPERS) {
      if (intersection_over_union(box, CANDIDATE(begin + i)) > most_overlap) bits |= 1u << i;
    }
    suppressors[id] = bits;
    if (ITEMS > 1) barrier(CLK_LOCAL_MEM_FENCE);

    uint taken = 0;
    for (int i = 0; i < CHUNK; ++i) {
      uint all = 0;
      FOR(other, HELPERS) all |= suppressors[other * CHUNK + i];
      if ((all & (taken | 1u << i)) == 0) taken |= 1u << i;
    }
    const int slot = count + popcount(taken & (own_bit - 1));
    if (helper == 0 && (taken & own_bit) != 0 && slot < limit) {
      kept_boxes[list * limit + slot] = box;
      kept_places[list * limit + slot] = places[first + rank];
    }
    count += popcount(taken);
    if (ITEMS > 1) barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  }
  if (id == 0) counts[list] = min(count, limit);
}

// `ends` is the running sum of the counts. One more work-item writes the total.
kernel void list_boxes(Divisor classes, int lists, Divisor limit, int fills_rest,
                       global const int* restrict kept_places, global const int* restrict ends,
                       global long* restrict triples, global long* restrict total) {
  const int id = get_global_id(0), found = lists > 0 ? ends[lists - 1] : 0;
  if (id == lists * limit.value) *total = found;
  if (id >= lists * limit.value) return;
  if (fills_rest && id >= found) FOR(i, 3) triples[3 * id + i] = 0;

  int list = id;
  const int slot = take_digit(&list, limit);
  const int at = (list > 0 ? ends[list - 1] : 0) + slot;
  if (at >= ends[list]) return;
  triples[3 * at + 1] = take_digit(&list, classes);
  triples[3 * at] = list;
  triples[3 * at + 2] = kept_places[id];
}
