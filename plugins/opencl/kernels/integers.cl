// Exact arithmetic on whole numbers, with which models compute positions and masks. OPERATION names
// one of the following, whose operands are x0, x1 and x2. Overflow wraps.

#include "base.cl"

#define X(i) x##i(row, column)
#define UNSIGNED(i) (JOIN(u, SCALAR)) X(i)

#define ABS abs(X(0))
#define NEG -UNSIGNED(0)
#define ADD UNSIGNED(0) + UNSIGNED(1)
#define SUB UNSIGNED(0) - UNSIGNED(1)
#define MUL UNSIGNED(0) * UNSIGNED(1)
#define LARGER max(X(0), X(1))
#define SMALLER min(X(0), X(1))
#define EQUAL X(0) == X(1)
#define LESS X(0) < X(1)
#define LESS_OR_EQUAL X(0) <= X(1)
#define WHERE X(2) ^ ((X(1) ^ X(2)) & -(Scalar)(X(0) != 0))  // clspv crashes on ?: between loads.

kernel void compute_integers(Grid grid, TENSORS) {
  int row, column;
  if (locate(grid, &row, &column)) store((Scalar)(OPERATION), row, column);
}
