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
  float zero;            // Of all, without ZEROS.
} Narrow;

INLINE float4 narrow_column(global const uint4* weights, Narrow narrow, int band, int column) {
  global const uint4* const start = weights + band * narrow.pitch;
  global const uint4* const levels = start + narrow.levels_at;
#if NARROW == 16 && BFLOAT_WEIGHTS
  float4 numbers = from_bfloat4(((global const uint2*)levels)[column]);
#elif NARROW == 16
  float4 numbers = from_half4(((global const uint2*)levels)[column]);
#else
  // A word holds one, two or four columns.
  const uint bit = (uint)column * 4 * NARROW, word = ((global const uint*)levels)[bit / 32];
  const uint4 shifts = (uint4)(0, 1, 2, 3) * NARROW + bit % 32;
  float4 numbers = convert_float4(as_int4((uint4)(word) >> shifts & ((1u << NARROW) - 1)));
#endif
  // A block has whole fours of columns, so those share this.
  global const uint4* const parameters =
      start + divide(column & -4, narrow.block) * (SCALES + ZEROS);
#if ZEROS
  numbers -= as_float4(parameters[SCALES]);
#else
  numbers -= narrow.zero;
#endif
#if SCALES
  numbers *= as_float4(parameters[0]);
#endif
  return numbers;
}
