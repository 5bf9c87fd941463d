// The elementwise operators that no expression holds: those on whole numbers, which are exact and
// wrap around, and a few on FLOATS. OPERATION names one of the following, whose operands are x0, x1
// and x2. If it DIVIDES, a divisor of 0 is a fault.

#include "base.cl"

#define X(i) x##i(row, column)

#if FLOATS
#define TAN tan(X(0))
#define REMAINDER fmod(X(0), X(1))
#else
#define BITS (8 * (int)sizeof(Scalar))
#define WRAPPING(i) (UNSIGNED) X(i)

// The least number over -1 would trap.
INLINE Scalar quotient(Scalar a, Scalar b) {
  const bool negates = b < 0 && b == -1;
  return negates ? (Scalar)(-(UNSIGNED)a) : a / (negates || b == 0 ? 1 : b);
}

INLINE Scalar power(Scalar base, Scalar exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  UNSIGNED result = 1;
  for (UNSIGNED square = base, bits = exponent; bits != 0; square *= square, bits >>= 1) {
    if (bits & 1) result *= square;
  }
  return result;
}

#define ABS abs(X(0))
#define NEG -WRAPPING(0)
#define SIGN (X(0) > 0) - (X(0) < 0)
#define RELU max(X(0), (Scalar)0)
#define NON_ZERO X(0) != 0
#define COMPLEMENT ~X(0)
#define ADD WRAPPING(0) + WRAPPING(1)
#define SUB WRAPPING(0) - WRAPPING(1)
#define MUL WRAPPING(0) * WRAPPING(1)
#define DIV quotient(X(0), X(1))
#define REMAINDER WRAPPING(0) - (UNSIGNED)(DIV) * WRAPPING(1)
#define POW power(X(0), X(1))
#define PRELU WRAPPING(0) * (X(0) < 0 ? WRAPPING(1) : 1)
#define LARGER max(X(0), X(1))
#define SMALLER min(X(0), X(1))
#define AND X(0) & X(1)
#define OR X(0) | X(1)
#define XOR X(0) ^ X(1)
#define SHIFT_LEFT WRAPPING(1) < BITS ? WRAPPING(0) << X(1) : 0
#define SHIFT_RIGHT WRAPPING(1) < BITS ? X(0) >> X(1) : X(0) >> (BITS - 1) >> 1
#define EQUAL X(0) == X(1)
#define LESS X(0) < X(1)
#define LESS_OR_EQUAL X(0) <= X(1)
#define WHERE X(2) ^ ((X(1) ^ X(2)) & -(Scalar)(X(0) != 0))  // clspv crashes on ?: between loads.
#endif

INLINE Scalar with_sign_of(Scalar rest, Scalar divisor) {
  return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}
#define MODULO with_sign_of(REMAINDER, X(1))

kernel void compute_elements(Grid grid,
#if DIVIDES
                             global int* fault,
#endif
                             TENSORS) {
  int row, column;
  if (!locate(grid, &row, &column)) return;
#if DIVIDES
  if (X(1) == 0) atomic_or(fault, 1);
#endif
  store((Scalar)(OPERATION), row, column);
}
