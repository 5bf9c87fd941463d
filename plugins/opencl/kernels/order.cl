// Numbers as keys: signed integers of the type KEY, of which the smaller goes first. Comparing
// those is exact for -0, NaN and denormals, whatever a driver makes of floats.
//
// The numbers are of that type too, and with FLOAT_KEYS they are the bits of floats. The order is
// DESCENDING or not, and has NAN_FIRST or last. With WHOLE_ROWS it is that of a matrix's rows, and
// a key is a row's number.

#include "base.cl"

typedef KEY Key;

#define LAST_KEY ((Key)((JOIN(u, KEY))(-1) >> 1))
#define FIRST_KEY (-LAST_KEY - 1)

INLINE Key key_of(Key number) {
#if FLOAT_KEYS
  const int magnitude = number & 0x7fffffff;
  if (magnitude > 0x7f800000) return NAN_FIRST ? FIRST_KEY : LAST_KEY;
  number = number < 0 ? -magnitude : magnitude;
#endif
  return DESCENDING ? ~number : number;
}

#if WHOLE_ROWS
#define ROWS_PARAMETERS global const Key *rows, int width,
#define ROWS rows, width,
#else
#define ROWS_PARAMETERS
#define ROWS
#endif

INLINE bool goes_before(ROWS_PARAMETERS Key a, Key b, bool wins_ties) {
#if WHOLE_ROWS
  for (int i = 0; i < width; ++i) {
    const Key of_a = key_of(rows[(int)a * width + i]), of_b = key_of(rows[(int)b * width + i]);
    if (of_a != of_b) return of_a < of_b;
  }
  return wins_ties;
#else
  return (a < b) | (wins_ties & (a == b));
#endif
}

// How many of `count` sorted keys, from `first` on, go before `key`.
INLINE int count_before(ROWS_PARAMETERS global const Key* keys, int first, int count, Key key,
                        bool win_ties) {
  int low = 0;
  while (low < count) {
    const int middle = (low + count) >> 1;
    if (goes_before(ROWS keys[first + middle], key, win_ties)) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}
