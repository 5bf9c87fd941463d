// Weights of NARROW bits each, which become floats only in registers: halves, BFLOAT_WEIGHTS, or
// unsigned levels.
//
// Four rows make a band, which is read a column at a time. It starts with a chunk of 16 bytes for
// each block's four scales, and one for their zeros, as far as there are SCALES and ZEROS. Its
// columns follow, padded to a multiple of 4.

#include "base.cl"

typedef struct {
  Divisor block;         // In columns.
  int pitch, levels_at;  // In chunks.
  float zero;            // Of all, with COMMON_ZERO.
} Narrow;

// The words that hold a column. Of levels, one word holds one, two or four columns.
INLINE uint2 load_column(global const uint4* weights, Narrow narrow, int band, int column) {
  global const uint4* const levels = weights + band * narrow.pitch + narrow.levels_at;
#if NARROW == 16
  return ((global const uint2*)levels)[column];
#else
  return (uint2)(((global const uint*)levels)[(uint)column / (8 / NARROW)], 0);
#endif
}

INLINE float4 widen_column(global const uint4* weights, Narrow narrow, int band, int column,
                           uint2 words) {
#if NARROW == 16 && BFLOAT_WEIGHTS
  float4 numbers = from_bfloat4(words);
#elif NARROW == 16
  float4 numbers = from_half4(words);
#else
  const uint4 shifts = (uint4)(0, 1, 2, 3) * NARROW + (uint)column * 4 * NARROW % 32;
  float4 numbers = convert_float4(as_int4(words.xxxx >> shifts & ((1u << NARROW) - 1)));
#endif
  // A block has whole fours of columns, so those share this.
  global const uint4* const parameters =
      weights + band * narrow.pitch + divide(column & -4, narrow.block) * (SCALES + ZEROS);
#if ZEROS
  numbers -= as_float4(parameters[SCALES]);
#elif COMMON_ZERO
  numbers -= narrow.zero;
#endif
#if SCALES
  numbers *= as_float4(parameters[0]);
#endif
  return numbers;
}

INLINE float4 narrow_column(global const uint4* weights, Narrow narrow, int band, int column) {
  return widen_column(weights, narrow, band, column, load_column(weights, narrow, band, column));
}
