// Sums of any length whose error does not grow with it.
//
// One accumulator rounds each term to the precision of the sum so far, and where the terms are
// alike those errors add up. A cascade has an accumulator for each digit of the count of terms: one
// that has taken RADIX of them is added to the next, and starts again. Unlike a compensated sum it
// keeps infinities, and survives a compiler that reassociates.

#include "base.cl"

// A level is off by at most RADIX / 2 roundings, or 2e-6. Five cover the largest tensor.
#define RADIX_BITS 6
#define RADIX (1 << RADIX_BITS)
#define LEVELS 5

typedef struct {
  Vector levels[LEVELS];
} Cascade;

// `index` counts the terms from 0.
INLINE void add_term(Cascade* sum, Vector term, int index) {
  sum->levels[0] += term;
  bool full = true;
  FOR(level, LEVELS - 1) {
    full &= (index >> (level * RADIX_BITS)) % RADIX == RADIX - 1;
    if (!full) continue;
    sum->levels[level + 1] += sum->levels[level];
    sum->levels[level] = 0;
  }
}

INLINE Vector total_of(const Cascade* sum) {
  Vector total = 0;
  FOR(level, LEVELS) total += sum->levels[level];
  return total;
}
