// Reductions and, with SCAN, running ones, of the kinds in fold_states.cl. x is one row, which
// holds [outer][extent][inner].
//
// A line is cut into parts, each of which is a task for one work-item or, with TEAMS, for several.
// If there is more than one part, a first launch writes their states (TO_STATES) as
// [outer][parts][inner], and a second folds those (FROM_STATES). For a scan, that gives the CARRIES
// from which a third launch starts.

#include "fold_states.cl"
#include "teams.cl"

typedef struct {
  Divisor inner, parts;
  Divisor columns;  // Of the result.
  int tasks, extent, part_length;
  int terms;               // In a line of x.
  int reverse, exclusive;  // As in CumSum.
  Teams teams;
} Folds;

#define AT(i) (first + (folds.reverse ? folds.extent - 1 - (i) : (i)) * folds.inner.value)

#if FROM_STATES
#define STATE_AT(i) given[AT(i)]
#else
#define STATE_AT(i) state_of(x(0, AT(i)), i)
#endif

#if TO_STATES
#define EMIT(state, at) states[at] = state
#else
#define EMIT(state, at)                                 \
  do {                                                  \
    int row = at;                                       \
    const int column = take_digit(&row, folds.columns); \
    store(result_of(state, folds.terms), row, column);  \
  } while (false)
#endif

kernel __attribute__((reqd_work_group_size(ITEMS, 1,
                                           1))) void fold_lines(Folds folds,
#if FROM_STATES || CARRIES
                                                                global const State* restrict given,
#endif
#if TO_STATES
                                                                global State* restrict states,
#endif
                                                                TENSORS) {
  const Teams teams = folds.teams;
  const int member = own_member(teams), task = own_task(teams);
  const bool real = task < folds.tasks;
  int outer = real ? task : 0;
  const int within = take_digit(&outer, folds.inner);
  int begin = take_digit(&outer, folds.parts) * folds.part_length;
  int end = real ? min(begin + folds.part_length, folds.extent) : 0;
  const int first = outer * folds.extent * folds.inner.value + within;

  // In a scan, each member has a piece of the part. Otherwise they take turns.
  const int piece = (folds.part_length + teams.size - 1) / teams.size, step = SCAN ? 1 : teams.size;
  begin += member * (SCAN ? piece : 1);
  if (SCAN) end = min(end, begin + piece);

  DECLARE_RUNNING(running);
#if TEAMS || !SCAN
#pragma unroll 4
  for (int i = begin, index = 0; i < end; i += step, ++index) TAKE(running, STATE_AT(i), index);
#endif
  const State own = STATE_SO_FAR(running);

  State before = NEUTRAL;  // What the earlier members have.
#if TEAMS
  local State round0[ITEMS], round1[ITEMS];
  const int id = get_local_id(0);
  round0[id] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int back = member % FAN_IN; back > 0; --back) {
    before = combine(before, round0[id - back * teams.gap]);
  }
  round1[id] = combine(before, own);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int other = FAN_IN - 1; other < member; other += FAN_IN) {
    before = combine(before, round1[id - (member - other) * teams.gap]);
  }
#endif

#if SCAN
#if CARRIES
  if (real) before = combine(given[task], before);
#endif
  DECLARE_RUNNING(again);
  for (int i = begin; i < end; ++i) {
    const State without = STATE_SO_FAR(again);
    TAKE(again, STATE_AT(i), i - begin);
    EMIT(combine(before, folds.exclusive ? without : STATE_SO_FAR(again)), AT(i));
  }
#else
  if (real && member == teams.size - 1) EMIT(combine(before, own), task);
#endif
}
