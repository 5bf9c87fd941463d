// What fold.cl folds: a SUM, a MEAN or a COUNT of what is not 0, a PRODUCT, the LARGEST or SMALLEST
// number, or the PLACE of the first in the order of order.cl. Scalars are FLOATS or integers.
//
// Each has a State of at most 16 bytes, which is NEUTRAL for no elements; state_of an element and
// its place in the line; combine, which may be called in any order; and result_of all `terms`.

#include "cascade.cl"

#if PLACE
#include "order.cl"

// A key and its place, whose bits are flipped if the LAST of equals wins.
typedef JOIN(KEY, 2) State;
#define NEUTRAL ((State)(LAST_KEY))
INLINE State state_of(Scalar number, int place) {
  return (State)(key_of(number), (Key)(LAST ? ~place : place));
}
INLINE State combine(State a, State b) {
  return (a.x < b.x) | ((a.x == b.x) & (a.y < b.y)) ? a : b;
}
INLINE Scalar result_of(State state, int terms) { return LAST ? ~state.y : state.y; }

#elif PRODUCT && FLOATS
// A fraction of 32 bits from 1/2 to 1, a power of two, and the bits of a float that is the sign, or
// else 0, an infinity or NaN. So a long product keeps all of a float's bits, and nothing overflows
// on the way, without doubles.
typedef int4 State;
#define NEUTRAL ((State)(INT_MIN, 1, as_int(1.0f), 0))
INLINE State state_of(float number, int place) {
  if (number == 0.0f || !IS_FINITE(number)) return (State)(INT_MIN, 1, as_int(number), 0);
  int exponent;
  const uint fraction = frexp(fabs(number), &exponent) * 0x1p32f;
  return (State)(as_int(fraction), exponent, as_int(sign(number)), 0);
}
INLINE State combine(State a, State b) {
  const uint high = mul_hi((uint)a.x, (uint)b.x), low = (uint)a.x * (uint)b.x;
  const uint shift = ~high >> 31;
  const uint fraction = add_sat(high << shift | (low >> 31 & shift), low << shift >> 31);
  return (State)(as_int(fraction), clamp(a.y + b.y - (int)shift, -(1 << 29), 1 << 29),
                 as_int(as_float(a.z) * as_float(b.z)), 0);
}
INLINE float result_of(State state, int terms) {
  const float factor = as_float(state.z);
  if (fabs(factor) != 1.0f) return factor;
  return factor * ldexp((float)(uint)state.x * 0x1p-32f, clamp(state.y, -200, 200));
}

#else
typedef Scalar State;
#if FLOATS
typedef float Wrapping;
#else
typedef JOIN(u, SCALAR) Wrapping;
#define HIGHEST ((Scalar)((Wrapping)(-1) >> 1))
#endif

#if LARGEST
#define NEUTRAL (-HIGHEST - 1)
INLINE State combine(State a, State b) { return max(a, b); }
#elif SMALLEST
#define NEUTRAL HIGHEST
INLINE State combine(State a, State b) { return min(a, b); }
#elif PRODUCT
#define NEUTRAL 1
INLINE State combine(State a, State b) { return (Wrapping)a * (Wrapping)b; }
#else
#define NEUTRAL 0
INLINE State combine(State a, State b) { return (Wrapping)a + (Wrapping)b; }
#endif

#if COUNT
INLINE State state_of(Scalar number, int place) { return number != 0; }
#else
INLINE State state_of(Scalar number, int place) { return number; }
#endif
#if MEAN
INLINE Scalar result_of(State state, int terms) { return state / max(terms, 1); }
#else
INLINE Scalar result_of(State state, int terms) { return state; }
#endif
#endif

// Takes States one after the other, which `index` counts from 0.
#if SUM && FLOATS
#define DECLARE_RUNNING(name) Cascade name = {0}
#define TAKE(running, state, index) add_term(&running, state, index)
#define STATE_SO_FAR(running) total_of(&running)
#else
#define DECLARE_RUNNING(name) State name = NEUTRAL
#define TAKE(running, state, index) running = combine(running, state)
#define STATE_SO_FAR(running) running
#endif
