// The time steps of an LSTM, a GRU or an RNN, by the equations in quern/composites.h. A product has
// already made the input's share of the gates, with the bias, for a block of steps.
//
// A job is one direction of ROWS sequences, and a work-group has one slice of a job's hidden units.
// It goes through phases, in each of which it multiplies h by its slice of the recurrent weights
// and then computes its units' gates. A time step is one phase, or two in a GRU that resets h
// before the candidate's product. Phase -1 loads the first state.
//
// A phase needs all of h from the phase before, and work-groups cannot wait for each other. So a
// launch has many phases where a job is one slice, and otherwise just one. Between launches, the
// state stays in global memory.

#include "base.cl"

#define TWO_PHASES (GATES == 3 && !LINEAR_BEFORE_RESET)

typedef struct {
  int steps, batch, hidden;
  int directions, reverse;
  Divisor blocks;         // Of ROWS sequences.
  Divisor slices;         // Of the units.
  Divisor units;          // In a slice: a multiple of 4.
  Divisor vectors;        // Of four units, in a slice.
  int parts, part_terms;  // Work-items share out each sum, in so many parts of so many terms.

  // Of the block of steps.
  int first_shared, shared_steps;  // Those in `shares`, counted in the order in which they run.
  int first_phase, end_phase, phases_in_round;
} Walk;

// One hidden unit in each of a job's sequences. The product gets them with one load.
typedef struct __attribute__((aligned(4 * ROWS))) {
  float of[ROWS];
} Unit;

// A job's state is four arrays of Units. Time steps read one of the first two and write the other.
enum { kH = 0, kResetH = 2, kKept = 3, kStateArrays = 4 };  // Kept is c, or a GRU's update gate.

// Leaves one part of the sums of four units in `sums`. `weights` is [terms][pitch].
INLINE void multiply(global const Unit* h, global const float4* weights, int pitch, int begin,
                     int end, local float* sums) {
  float4 totals[ROWS];
  FOR(row, ROWS) totals[row] = 0;
  // Few work-items run, so each must have many loads under way to hide their latency.
#if ROWS == 1 && ITEMS > 1
#pragma unroll 16
#else
#pragma unroll 4
#endif
  for (int k = begin; k < end; ++k) {
    const float4 weight = weights[k * pitch];
    const Unit unit = h[k];
    FOR(row, ROWS) totals[row] += unit.of[row] * weight;
  }
  FOR(row, ROWS) vstore4(totals[row], 0, sums + row * SUMS);
}

// The loop has no test before it. LLVM would copy the code between two such tests, and then choose
// between the copies' pointers, which clspv crashes on. rusticl crashes if it is to unroll it.
INLINE float add_parts(local const float* sums, int parts, int distance) {
  float total = 0;
  int part = 0;
  do {
    total += sums[part * distance];
  } while (++part < parts);
  return total;
}

// In the terms of quern/composites.h, for the work-item's unit and sequence. R counts the gates of
// this phase.
#define X(gate) shares[share + (gate) * walk.hidden]
#define R(gate) \
  add_parts(own_sums + (gate) * walk.units.value, walk.parts, gates * walk.units.value)
#define STATE(array) own[(array) * walk.hidden + unit].of[row]
#if OWN_ACTIVATIONS
#define ACTIVATE(name, x) (direction == 0 ? name##0(x, 0, 0) : name##1(x, 0, 0))
#else
#define ACTIVATE(name, x) name##0(x, 0, 0)
#endif
#if PEEPHOLES
#define PEEP(gate, c) (peepholes(direction, (gate) * walk.hidden + unit) * c)
#else
#define PEEP(gate, c) 0.0f
#endif

// r is [direction][gate][terms][units, in fours], and `shares` [direction][step][sequence][gates].
kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void walk_time_steps(
    int round_number, Walk walk, global const float4* restrict r,
    global const float* restrict shares, global Unit* state, global float* restrict last_h,
#if GATES == 4
    global float* restrict last_c,
#endif
#if LENGTHS
    global const int* restrict lengths,
#endif
    TENSORS) {
  local float sums[ROWS * SUMS];  // [row][part][gate][unit]
  const int id = get_local_id(0);
  int job = get_group_id(0);
  const int slice = take_digit(&job, walk.slices);
  int direction = job;
  const int first_sequence = take_digit(&direction, walk.blocks) * ROWS;
  const bool backwards = walk.reverse | direction;
  const int pitch = (walk.hidden + 3) / 4;
  global Unit* const own = state + job * kStateArrays * walk.hidden;

  int phase = walk.first_phase + round_number * walk.phases_in_round;
  const int end_phase = min(phase + walk.phases_in_round, walk.end_phase);
  do {
    const int step_number = TWO_PHASES ? phase >> 1 : phase;
    const bool second = TWO_PHASES && (phase & 1);
    const int gates = !TWO_PHASES ? GATES : second ? 1 : 2;
    const int old_h = kH + (step_number & 1), new_h = old_h ^ 1;

    const int tasks = phase < 0 ? 0 : walk.parts * gates * walk.vectors.value;
    for (int task = id; task < tasks; task += ITEMS) {
      int rest = task;
      const int vector =
          min(slice * walk.vectors.value + take_digit(&rest, walk.vectors), pitch - 1);
      const int gate = second ? 2 : rest % gates, begin = rest / gates * walk.part_terms;
      multiply(own + (second ? kResetH : old_h) * walk.hidden,
               r + (direction * GATES + gate) * walk.hidden * pitch + vector, pitch, begin,
               min(begin + walk.part_terms, walk.hidden), sums + 4 * task);
    }
    if (ITEMS > 1) barrier(CLK_LOCAL_MEM_FENCE);

    const int time = backwards ? walk.steps - 1 - step_number : step_number;
    const int in_block = step_number - walk.first_shared;
    const int share_step =
        direction * walk.shared_steps + (backwards ? walk.shared_steps - 1 - in_block : in_block);
    for (int at = id; at < ROWS * walk.units.value; at += ITEMS) {
      int row = at;
      const int in_slice = take_digit(&row, walk.units);
      const int unit = slice * walk.units.value + in_slice;
      if (unit >= walk.hidden) continue;
      // Rows past the last sequence repeat it, and have no results.
      const int sequence = min(first_sequence + row, walk.batch - 1);
      const int state_row = direction * walk.batch + sequence;
      if (phase < 0) {
        STATE(kH) = first_h(state_row, unit);
#if GATES == 4
        STATE(kKept) = first_c(state_row, unit);
#endif
        continue;
      }

#if LENGTHS
      const int own_steps = lengths[sequence];
#else
      const int own_steps = walk.steps;
#endif
      const bool has_step = time < own_steps;
      const int share = (share_step * walk.batch + sequence) * GATES * walk.hidden + unit;
      local const float* const own_sums = sums + row * SUMS + in_slice;
      const float old = STATE(old_h);
#if GATES == 4
      const float old_c = STATE(kKept);
      const float input_gate = ACTIVATE(f, X(0) + R(0) + PEEP(0, old_c));
      const float forget =
          INPUT_FORGET ? 1.0f - input_gate : ACTIVATE(f, X(2) + R(2) + PEEP(2, old_c));
      const float new_c = forget * old_c + input_gate * ACTIVATE(g, X(3) + R(3));
      const float result = ACTIVATE(f, X(1) + R(1) + PEEP(1, new_c)) * ACTIVATE(k, new_c);
      const float c = has_step ? new_c : old_c;
      STATE(kKept) = c;
#elif TWO_PHASES
      if (!second) {
        const float update = ACTIVATE(f, X(0) + R(0)), reset = ACTIVATE(f, X(1) + R(1));
        STATE(kKept) = update;
        STATE(kResetH) = reset * old;
        continue;
      }
      const float update = STATE(kKept);
      const float result = (1.0f - update) * ACTIVATE(g, X(2) + R(0)) + update * old;
#elif GATES == 3
#if CANDIDATE_BIAS
      const float recalled = R(2) + candidate_bias(direction, unit);
#else
      const float recalled = R(2);
#endif
      const float update = ACTIVATE(f, X(0) + R(0)), reset = ACTIVATE(f, X(1) + R(1));
      const float result = (1.0f - update) * ACTIVATE(g, X(2) + reset * recalled) + update * old;
#else
      const float result = ACTIVATE(f, X(0) + R(0));
#endif
      const float h = has_step ? result : old;
      STATE(new_h) = h;

      if (first_sequence + row >= walk.batch) continue;
      store(has_step ? h : 0.0f, (time * walk.batch + sequence) * walk.directions + direction,
            unit);
      if (step_number < walk.steps - 1) continue;
      last_h[state_row * walk.hidden + unit] = own_steps > 0 ? h : 0.0f;
#if GATES == 4
      last_c[state_row * walk.hidden + unit] = own_steps > 0 ? c : 0.0f;
#endif
    }
    if (ITEMS > 1) barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  } while (++phase < end_phase);
}
