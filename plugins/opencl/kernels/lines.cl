// Work along one axis: SOFTMAX, NORMALIZE, or a reduction by REDUCE (add, maximum or minimum).
//
// x is one row, which holds [outer][extent][inner]. A line is the elements that differ only in the
// middle index, and a team of work-items shares it. With ALONG, `inner` is 1 and a Vector's lanes
// lie in one line; otherwise each lies in its own.

#include "base.cl"

typedef struct {
  Divisor inner;    // In Vectors.
  Divisor columns;  // Of the result.
  int count;        // Of lines, in Vectors.
  int extent;
  int team;  // A power of two, as is the next.
  int gap;   // Between the local ids of a team's members.
} Lines;

INLINE Vector add(Vector a, Vector b) { return a + b; }

#if ALONG
#define FOLD_LANES(combine, total)     \
  total = combine(total, total.s1032); \
  total = combine(total, total.s2301)
#else
#define FOLD_LANES(combine, total)
#endif

// Combines the `total`s of a team, and gives each member the result.
#define SHARE(combine, total)                                                             \
  FOLD_LANES(combine, total);                                                             \
  shared[id] = total;                                                                     \
  barrier(CLK_LOCAL_MEM_FENCE);                                                           \
  for (int reach = lines.team / 2; reach > 0; reach /= 2) {                               \
    if (member < reach) shared[id] = combine(shared[id], shared[id + reach * lines.gap]); \
    barrier(CLK_LOCAL_MEM_FENCE);                                                         \
  }                                                                                       \
  total = shared[id - member * lines.gap];                                                \
  barrier(CLK_LOCAL_MEM_FENCE)

// Over the places in x of some of this member's elements.
#define FOR_OWN(at, begin, end)                                                             \
  _Pragma("unroll 4") for (int i = begin, at = first + begin * lines.team * pitch; i < end; \
                           ++i, at += lines.team * pitch)

// Combines a `value`, which depends on `at`, over the whole line. It goes by blocks, because a long
// sum would grow deaf to single elements.
#define BLOCK 1024
#define FOLD(combine, neutral, total, value)                                   \
  Vector total = neutral;                                                      \
  for (int block = 0; block < owned; block += BLOCK) {                         \
    Vector part = neutral;                                                     \
    FOR_OWN(at, block, min(block + BLOCK, owned)) part = combine(part, value); \
    total = combine(total, part);                                              \
  }                                                                            \
  SHARE(combine, total)

#define EMIT(result, at)                                \
  do {                                                  \
    int row = at;                                       \
    const int column = take_digit(&row, lines.columns); \
    store(finish(result, row, column), row, column);    \
  } while (false)

// `parameter` is a normalisation's epsilon, or what a reduction's result is divided by.
kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void along_lines(Lines lines,
                                                                           float parameter,
                                                                           TENSORS) {
  local Vector shared[ITEMS];
  const int id = get_local_id(0);
  const int member = id / lines.gap % lines.team;
  const int line = get_group_id(0) * (ITEMS / lines.team) +
                   id / (lines.gap * lines.team) * lines.gap + id % lines.gap;

  const int pitch = lines.inner.value * WIDTH;
  const int length = ALONG ? lines.extent / WIDTH : lines.extent;
  const int owned = line < lines.count ? (length - member + lines.team - 1) / lines.team : 0;
  int outer = line;
  const int within = take_digit(&outer, lines.inner) * WIDTH;
  const int first = (outer * length + member) * pitch + within;

#if SOFTMAX
  FOLD(fmax, -INFINITY, largest, x(0, at));
  FOLD(add, 0, sum, exp(x(0, at) - largest));
  const Vector scale = 1.0f / sum;
  FOR_OWN(at, 0, owned) EMIT(exp(x(0, at) - largest) * scale, at);
#elif NORMALIZE
#if CENTERED
  FOLD(add, 0, sum, x(0, at));
  const Vector mean = sum / (float)lines.extent;
#else
  const Vector mean = 0;
#endif
  FOLD(add, 0, squares, (x(0, at) - mean) * (x(0, at) - mean));
  const Vector scale = rsqrt(squares / (float)lines.extent + parameter);
  FOR_OWN(at, 0, owned) EMIT((x(0, at) - mean) * scale, at);
#else
  FOLD(REDUCE, NEUTRAL, total, x(0, at));
  if (member == 0 && line < lines.count) EMIT(total / parameter, line * WIDTH);
#endif
}
