// What every kernel starts from.
//
// A kernel sees each tensor as rows of its last axis, and computes on Vectors of WIDTH adjacent
// columns, each a SCALAR. It never learns a tensor's stored type or strides. The splice, which
// steps/kernel_builder.h writes, gives it:
//
//   TENSORS                      the last parameters, which the following macros use
//   x(row, column)               for each input x, the Vector there; WIDTH divides `column`
//   finish(result, row, column)  the fused elementwise operators, applied to a result
//   store(value, row, column)    writes the output, but for lanes past the end of the row

#define INLINE static inline __attribute__((always_inline))

// Unrolling keeps arrays in registers. A test can do without, and saves most of its compile time.
#if KEEP_LOOPS
#define UNROLL _Pragma("unroll 1")
#else
#define UNROLL _Pragma("unroll")
#endif
#define FOR(i, count) UNROLL for (int i = 0; i < (count); ++i)

#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define JOIN_EXPANDED(a, b) a##b
#if WIDTH == 1
#define WIDE(name) name
#else
#define WIDE(name) JOIN(name, WIDTH)
#endif

typedef SCALAR Scalar;
typedef WIDE(SCALAR) Vector;
typedef WIDE(float) Floats;

// ---- Indices

// Extents are arguments, so that one build serves all sizes, and dividing by an argument is slow.
typedef struct {
  int value;
  uint multiplier;
  int shift;
} Divisor;

INLINE int divide(int n, Divisor by) { return (mul_hi((uint)n, by.multiplier) + n) >> by.shift; }

// Divides `*n`, and returns the remainder.
INLINE int take_digit(int* n, Divisor base) {
  const int whole = *n;
  *n = divide(whole, base);
  return whole - *n * base.value;
}

// One of a tensor's axes, with the stride at which it lies.
typedef struct {
  Divisor extent;
  int stride;
} Digit;

// One work-item for each Vector of a matrix. Neighbours go down 2^interleave rows before they move
// across, which keeps both sides of a transposition in whole cache sectors.
typedef struct {
  Divisor vectors;  // In a row.
  int rows;
  int interleave;
} Grid;

// False for a work-item that only fills up a group.
INLINE bool locate(Grid grid, int* row, int* column) {
  const int id = get_global_id(0);
  int band = id >> grid.interleave;
  *column = take_digit(&band, grid.vectors) * WIDTH;
  *row = (band << grid.interleave) + (id & ((1 << grid.interleave) - 1));
  return *row < grid.rows;
}

#ifdef INDEX
// Counts a negative index from the end. One that is out of range raises the fault, and gives 0.
INLINE int checked_index(INDEX index, int extent, global int* fault) {
  if (index >= -extent && index < extent) return index < 0 ? index + extent : index;
  atomic_or(fault, 1);
  return 0;
}
#endif

// One axis of a convolution or a pooling.
typedef struct {
  Divisor output, taps;
  int input, stride, dilation, pad_begin, pad_end;
} Axis;

typedef struct {
  Axis depth, height, width;
} Window;

// A Window is too large to pass by value on some drivers.
#if SMALL_ARGUMENTS
#define WINDOW_PARAMETER global const Window* restrict given_window
#define GIVEN_WINDOW (*given_window)
#else
#define WINDOW_PARAMETER Window given_window
#define GIVEN_WINDOW given_window
#endif

// Where the first tap of an output lies in the input.
INLINE int window_start(Axis axis, int position) { return position * axis.stride - axis.pad_begin; }

INLINE bool inside(Axis axis, int source) { return (uint)source < (uint)axis.input; }

// ---- Arithmetic

#define TRUTH(condition) ((condition) ? (Floats)(1.0f) : (Floats)(0.0f))

// For use beside a comparison of x with 0. LLVM would merge that and isfinite into one test of x's
// class, which clspv before March 2026 crashes on, or takes for x == 0.
#define IS_FINITE(x) (!(isinf(x) | isnan(x)))

// These keep NaN.
#if PTX
#define DEFINE_EXTREME(name, instruction)                                           \
  INLINE Floats name(Floats a, Floats b) {                                          \
    float *const x = (float*)&a, *const y = (float*)&b;                             \
    FOR(i, WIDTH) { __asm__(instruction " %0, %0, %1;" : "+f"(x[i]) : "f"(y[i])); } \
    return a;                                                                       \
  }
DEFINE_EXTREME(maximum, "max.NaN.f32")
DEFINE_EXTREME(minimum, "min.NaN.f32")
#else
// Both are tested, because a Vulkan compiler may make fmax of a comparison alone.
INLINE Floats maximum(Floats a, Floats b) { return (isnan(a) | isnan(b)) ? a + b : a < b ? b : a; }
INLINE Floats minimum(Floats a, Floats b) { return (isnan(a) | isnan(b)) ? a + b : a > b ? b : a; }
#endif

// a - x * y, where those two are close. Pieces of 12 bits multiply exactly; fma may be emulated.
INLINE Floats residual(Floats a, Floats x, Floats y) {
  const Floats x_high = WIDE(as_float)(WIDE(as_int)(x) & -4096), x_low = x - x_high;
  const Floats y_high = WIDE(as_float)(WIDE(as_int)(y) & -4096), y_low = y - y_high;
  return a - x_high * y_high - x_high * y_low - x_low * y_high - x_low * y_low;
}

// OpenCL's quotients and roots may be off in their last bits, which a Floor or a quantiser makes a
// whole step. One round of Newton's method mends that. A large correction comes from an underflow.
INLINE Floats corrected(Floats estimate, Floats correction) {
  return fabs(correction) < fabs(estimate) * 0x1p-20f ? estimate + correction : estimate;
}

INLINE Floats rounded_quotient(Floats a, Floats b) {
  const Floats estimate = a / b;
  return corrected(estimate, residual(a, estimate, b) / b);
}

INLINE Floats rounded_sqrt(Floats x) {
  const Floats estimate = sqrt(x);
  return corrected(estimate, residual(x, estimate, estimate) / (2.0f * estimate));
}

// Results below the least normal number may be 0.
INLINE Floats approximate_exp2(Floats x) {
#if PTX
  float* const lanes = (float*)&x;
  FOR(i, WIDTH) __asm__("ex2.approx.ftz.f32 %0, %0;" : "+f"(lanes[i]));
  return x;
#else
  return exp2(x);
#endif
}

// Within 1e-6, in a third of erf's time. The polynomial is a minimax fit to log2(1 - erf).
INLINE Floats approximate_erf(Floats x) {
  const Floats t = fabs(x);
  const Floats power =
      t * (-1.627889f +
           t * (-0.91850936f + t * (-0.14866563f + t * (0.029590046f - t * 0.0029441589f))));
  return copysign(1.0f - approximate_exp2(power), x);
}

// In 1 / (1 + exp(-x)), the power would overflow where the result is only denormal.
INLINE Floats sigmoid(Floats x) {
  const Floats power = exp(-fabs(x));
  return (x < 0.0f ? power : (Floats)(1.0f)) / (1.0f + power);
}

// Vulkan's tanh may overflow within, and its pow knows only finite, positive bases.
INLINE Floats guarded_tanh(Floats x) { return fabs(x) > 10.0f ? sign(x) : tanh(x); }

INLINE Floats guarded_pow(Floats base, Floats power) {
  const Floats one = 1.0f, magnitude = fabs(base);
  const Floats limit = (magnitude > 1.0f) == (power > 0.0f) ? (Floats)(INFINITY) : (Floats)(0.0f);
  const Floats size = magnitude == 1.0f                               ? one
                      : ((base == 0.0f) | isinf(base) | isinf(power)) ? limit
                                                                      : pow(magnitude, power);
  const Floats fraction = isinf(power) ? (Floats)(0.0f) : power - rint(power);
  const Floats result =
      (signbit(base) & (fraction == 0.0f) & (rint(power * 0.5f) != power * 0.5f)) ? -size : size;
  return ((power == 0.0f) | (base == 1.0f)) ? one
         : (isnan(base) | isnan(power) | ((base < 0.0f) & IS_FINITE(base) & (fraction != 0.0f)))
             ? (Floats)(NAN)
             : result;
}

// Vulkan may make fmin or fmax of a choice between two values that were compared, and so lose NaN.
INLINE Floats guarded_where(Floats condition, Floats a, Floats b) {
  return select(isnan(b) ? (Floats)(NAN) : b, isnan(a) ? (Floats)(NAN) : a, condition != 0.0f);
}

// ---- Casts to integers. They saturate at 64 bits and then wrap, and NaN gives 0. OpenCL leaves
// what is out of range to the driver, so no conversion here gets such a value.

// The low 32 bits, for a device that may have no wider integers. Taking whole multiples of 2^32
// from a float is exact.
INLINE WIDE(int) to_int(Floats x) {
  const Floats low = x - rint(x * 0x1p-32f) * 0x1p32f;
  const Floats in_range = low == 0x1p31f ? -low : low;
  const Floats saturated = x >= 0x1p63f ? (Floats)(-1.0f) : (Floats)(0.0f);
  return WIDE(convert_int)(fabs(x) < 0x1p63f ? in_range : saturated);
}

#if WIDE_INTEGERS
#define AS_MASK(condition) WIDE(convert_long)(condition)
INLINE WIDE(long) to_long(Floats x) {
  const WIDE(long) whole = WIDE(convert_long)(fabs(x) < 0x1p63f ? x : (Floats)(0.0f));
  return AS_MASK(x >= 0x1p63f) ? LONG_MAX : AS_MASK(x <= -0x1p63f) ? LONG_MIN : whole;
}

INLINE WIDE(ulong) to_ulong(Floats x) {
  const Floats in_range = ((x > 0.0f) & (x < 0x1p64f)) ? x : (Floats)(0.0f);
  return AS_MASK(x >= 0x1p64f) ? ULONG_MAX : WIDE(convert_ulong)(in_range);
}
#endif

#include "bytes.cl"
#include "halves.cl"

// ---- Packed bits

INLINE float8 from_bits(uint byte) {
  const uint8 bits = (uint8)(byte) & (uint8)(1, 2, 4, 8, 16, 32, 64, 128);
  return bits != 0 ? (float8)(1.0f) : (float8)(-1.0f);
}

// Of the first `count` lanes; the other bits are zero.
INLINE uchar to_bits(float8 flags, int count) {
  const int8 bits = (flags != 0.0f) & (int8)(1, 2, 4, 8, 16, 32, 64, 128);
  const int4 four = bits.lo | bits.hi;
  return (four.x | four.y | four.z | four.w) & ((1 << min(count, 8)) - 1);
}

#include "splice"
