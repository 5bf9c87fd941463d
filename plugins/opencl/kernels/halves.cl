// Numbers of 16 bits, which are only ever stored: IEEE's halves, and bfloats, which are the upper
// half of a float.
//
// `saturate` turns a finite number that is too large into the largest that the type has, since new
// infinities would breed NaN.

// Rounding towards zero leaves finite numbers finite, and so gives the bound.
#define RETURN_CONVERTED(type, largest)                                                   \
  uint pair;                                                                              \
  __asm__("cvt.rn." type ".f32 %0, %1, %2;" : "=r"(pair) : "f"(values.y), "f"(values.x)); \
  if (!saturate) return pair;                                                             \
  __asm__("{ .reg .b32 bound; cvt.rz." type ".f32 bound, %1, %2; abs." type               \
          " bound, bound;"                                                                \
          "  max." type " bound, bound, %3; min.NaN." type                                \
          " %0, %0, bound;"                                                               \
          "  neg." type " bound, bound; max.NaN." type " %0, %0, bound; }"                \
          : "+r"(pair)                                                                    \
          : "f"(values.y), "f"(values.x), "r"(largest << 16 | largest));                  \
  return pair

#define LARGEST_HALF 65504.0f

INLINE float from_half(ushort bits) {
#if PTX
  float value;
  __asm__("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#else
  return vload_half(0, (const half*)&bits);
#endif
}

INLINE uint to_half2(float2 values, bool saturate) {
#if PTX
  RETURN_CONVERTED("f16x2", 0x7bffu);
#else
  const int2 too_large = (fabs(values) > LARGEST_HALF) & isfinite(values);
  if (saturate) values = select(values, sign(values) * LARGEST_HALF, too_large);
  uint pair;
  vstore_half2_rte(values, 0, (half*)&pair);
  return pair;
#endif
}

INLINE float from_bfloat(ushort bits) { return as_float((uint)bits << 16); }

INLINE uint to_bfloat2(float2 values, bool saturate) {
#if PTX
  RETURN_CONVERTED("bf16x2", 0x7f7fu);
#else
  const uint2 words = as_uint2(values);
  uint2 rounded = (words + 0x7fffu + (words >> 16 & 1u)) & 0xffff0000u;  // Ties go to even.
  if (saturate) rounded = select(rounded, words, isinf(as_float2(rounded)));
  rounded = select(rounded, (uint2)(0x7fc00000u), isnan(values)) >> 16;
  return rounded.x | rounded.y << 16;
#endif
}

#define DEFINE_OTHER_WIDTHS(from, to)                                                           \
  INLINE float2 from##2(uint pair) { return (float2)(from(pair), from(pair >> 16)); }           \
  INLINE float4 from##4(uint2 pairs) { return (float4)(from##2(pairs.x), from##2(pairs.y)); }   \
  INLINE float8 from##8(uint4 pairs) { return (float8)(from##4(pairs.lo), from##4(pairs.hi)); } \
  INLINE ushort to(float value, bool saturate) { return to##2((float2)(value), saturate); }     \
  INLINE uint2 to##4(float4 values, bool saturate) {                                            \
    return (uint2)(to##2(values.lo, saturate), to##2(values.hi, saturate));                     \
  }                                                                                             \
  INLINE uint4 to##8(float8 values, bool saturate) {                                            \
    return (uint4)(to##4(values.lo, saturate), to##4(values.hi, saturate));                     \
  }

DEFINE_OTHER_WIDTHS(from_half, to_half)
DEFINE_OTHER_WIDTHS(from_bfloat, to_bfloat)
