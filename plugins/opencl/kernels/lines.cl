// Work along one axis: SOFTMAX, NORMALIZE, a SUM, or a reduction by EXTREME (maximum or minimum).
//
// x is one row, which holds [outer][extent][inner]. A line is the elements that differ only in the
// middle index, and with TEAMS several work-items share it. With ALONG, `inner` is 1 and a Vector's
// lanes lie in one line; otherwise each lies in its own.

#include "cascade.cl"
#include "teams.cl"

typedef struct {
  Divisor inner;    // In Vectors.
  Divisor columns;  // Of the result.
  int count;        // Of lines, in Vectors.
  int extent;
  Teams teams;
} Lines;

INLINE Vector add(Vector a, Vector b) { return a + b; }

#if ALONG
#define ACROSS_LANES(combine, total)   \
  total = combine(total, total.s1032); \
  total = combine(total, total.s2301)
#else
#define ACROSS_LANES(combine, total)
#endif

// Each member ends with the same bits.
#if TEAMS
#define GATHER(combine, total, shared, from, count, distance)       \
  shared[id] = total;                                               \
  barrier(CLK_LOCAL_MEM_FENCE);                                     \
  total = shared[from];                                             \
  _Pragma("unroll 4") for (int other = 1; other < count; ++other) { \
    total = combine(total, shared[from + other * distance]);        \
  }
#define ACROSS_TEAM(combine, total)                                                         \
  GATHER(combine, total, round0, id - member % FAN_IN * teams.gap, min(teams.size, FAN_IN), \
         teams.gap)                                                                         \
  GATHER(combine, total, round1, id - member * teams.gap, teams.size / FAN_IN, FAN_IN * teams.gap)
#else
#define ACROSS_TEAM(combine, total)
#endif

// Combines the parts of a line that lanes and work-items hold, and gives each the result.
#define ALL_REDUCE(combine, total) \
  ACROSS_LANES(combine, total);    \
  ACROSS_TEAM(combine, total)

// Over the places in x of some of this member's elements.
#define FOR_OWN(at, begin, end)                                                             \
  _Pragma("unroll 4") for (int i = begin, at = first + begin * teams.size * pitch; i < end; \
                           ++i, at += teams.size * pitch)

#define FOR_BLOCKS(block) for (int block = 0; block * RADIX < owned; ++block)
#define FOR_OWN_IN(at, block) FOR_OWN(at, block* RADIX, min((block + 1) * RADIX, owned))

// These declare `total`, which combines a `value` that depends on `at` over the whole line.
#define LINE_EXTREME(combine, neutral, total, value)   \
  Vector total = neutral;                              \
  FOR_OWN(at, 0, owned) total = combine(total, value); \
  ALL_REDUCE(combine, total)

#define LINE_SUM(total, value)           \
  Cascade blocks = {0};                  \
  FOR_BLOCKS(block) {                    \
    Vector part = 0;                     \
    FOR_OWN_IN(at, block) part += value; \
    add_term(&blocks, part, block);      \
  }                                      \
  Vector total = total_of(&blocks);      \
  ALL_REDUCE(add, total)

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
#if TEAMS
  local Vector round0[ITEMS], round1[ITEMS];
#endif
  const Teams teams = lines.teams;
  const int id = get_local_id(0), member = own_member(teams), line = own_task(teams);

  const int pitch = lines.inner.value * WIDTH;
  const int length = ALONG ? lines.extent / WIDTH : lines.extent;
  const int owned = line < lines.count ? (length - member + teams.size - 1) / teams.size : 0;
  int outer = line;
  const int within = take_digit(&outer, lines.inner) * WIDTH;
  const int first = (outer * length + member) * pitch + within;

#if SOFTMAX
  LINE_EXTREME(fmax, -INFINITY, largest, x(0, at));
  LINE_SUM(sum, exp(x(0, at) - largest));
  const Vector scale = 1.0f / sum;
  FOR_OWN(at, 0, owned) EMIT(exp(x(0, at) - largest) * scale, at);
#elif NORMALIZE && CENTERED
  // The corrected two-pass algorithm. A float cannot hold the mean of a line that is nearly flat
  // well enough, so the second pass also finds what that mean is off by.
  LINE_SUM(sum, x(0, at));
  const Vector mean = sum / (float)lines.extent;
  Cascade deviation_blocks = {0}, square_blocks = {0};
  FOR_BLOCKS(block) {
    Vector deviations = 0, squares = 0;
    FOR_OWN_IN(at, block) {
      const Vector deviation = x(0, at) - mean;
      deviations += deviation;
      squares += deviation * deviation;
    }
    add_term(&deviation_blocks, deviations, block);
    add_term(&square_blocks, squares, block);
  }
  Vector deviations = total_of(&deviation_blocks), squares = total_of(&square_blocks);
#if ALONG  // Both sums then fit one Vector, which halves the barriers.
  Vector both = (Vector)(deviations.lo + deviations.hi, squares.lo + squares.hi);
  both += both.s1032;
  ACROSS_TEAM(add, both);
  deviations = both.x, squares = both.z;
#else
  ALL_REDUCE(add, deviations);
  ALL_REDUCE(add, squares);
#endif
  const Vector correction = deviations / (float)lines.extent;
  const Vector variance = fmax(squares / (float)lines.extent - correction * correction, 0.0f);
  const Vector scale = rsqrt(variance + parameter);
  FOR_OWN(at, 0, owned) EMIT((x(0, at) - mean - correction) * scale, at);
#elif NORMALIZE
  LINE_SUM(squares, x(0, at) * x(0, at));
  const Vector scale = rsqrt(squares / (float)lines.extent + parameter);
  FOR_OWN(at, 0, owned) EMIT(x(0, at) * scale, at);
#else
#if SUM
  LINE_SUM(total, x(0, at));
#else
  LINE_EXTREME(EXTREME, NEUTRAL, total, x(0, at));
#endif
  if (member == 0 && line < lines.count) EMIT(total / parameter, line * WIDTH);
#endif
}
