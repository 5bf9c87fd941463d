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
#ifndef LEVELS
#define LEVELS 5
#endif

typedef struct {
  Vector levels[LEVELS];
} Cascade;

// For `count` sums, each of whose first level has just taken the last of `terms` terms so far. The
// loop over them is kept, so that a product's many upper levels do not take its registers.
INLINE void carry(Cascade* sums, int count, int terms) {
  FOR(level, LEVELS - 1) {
    if ((terms & ((RADIX << (level * RADIX_BITS)) - 1)) != 0) return;
#pragma unroll 1
    for (int i = 0; i < count; ++i) {
      sums[i].levels[level + 1] += sums[i].levels[level];
      sums[i].levels[level] = 0;
    }
  }
}

// `index` counts the terms from 0.
INLINE void add_term(Cascade* sum, Vector term, int index) {
  sum->levels[0] += term;
  carry(sum, 1, index + 1);
}

INLINE Vector total_of(const Cascade* sum) {
  Vector total = 0;
  FOR(level, LEVELS) total += sum->levels[level];
  return total;
}
