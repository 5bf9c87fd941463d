// Windows that treat each channel by itself: DEPTHWISE convolution, whose weights w are
// [taps][channels], MAX_POOL, AVERAGE_POOL, and OR_POOL on bytes of packed bits.
//
// A work-item computes STRIP neighbours along the width, which share most of their inputs. That
// needs the window's size at build time, and no dilation. With LONG_SUM, the strip is one pixel.
//
// With INTEGERS, a convolution's operands are whole numbers, and so few that its sums are exact.

#include "cascade.cl"

#ifdef TAPS_ACROSS
#define UNROLL_TAPS UNROLL
#define TAPS_DEEP 1
#else
#define UNROLL_TAPS
#define TAPS_DEEP depth.taps.value
#define TAPS_DOWN height.taps.value
#define TAPS_ACROSS width.taps.value
#define STRIDE 0
#endif

#if MAX_POOL
#define NEUTRAL (-INFINITY)
#define COMBINE(total, value, tap) maximum(total, value)
#elif OR_POOL
#define NEUTRAL 0
#define COMBINE(total, value, tap) (total | value)
#elif AVERAGE_POOL
#define NEUTRAL 0
#define COMBINE(total, value, tap) (total + value)
#elif DEPTHWISE
#define NEUTRAL 0
#define COMBINE(total, value, tap) (total + value * w(tap, column))
#endif

// How many of a window's taps an average counts.
INLINE int counted_taps(Axis axis, int start, int count_padding) {
  const int begin = count_padding ? -axis.pad_begin : 0;
  const int end = axis.input + (count_padding ? axis.pad_end : 0);
  int count = 0;
  for (int tap = 0, at = start; tap < axis.taps.value; ++tap, at += axis.dilation) {
    count += at >= begin && at < end;
  }
  return count;
}

// The grid has a row for each strip, of which there are `strips` across the image.
kernel void slide_window(Grid grid, Divisor strips, WINDOW_PARAMETER, int count_padding, TENSORS) {
  const Axis depth = GIVEN_WINDOW.depth, height = GIVEN_WINDOW.height, width = GIVEN_WINDOW.width;
  int line, column;
  if (!locate(grid, &line, &column)) return;
  const int first = take_digit(&line, strips) * STRIP;
  int image = line;
  const int left = window_start(width, first);
  const int top = window_start(height, take_digit(&image, height.output));
  const int front = window_start(depth, take_digit(&image, depth.output));

  Vector totals[STRIP];
  FOR(i, STRIP) totals[i] = NEUTRAL;
#if LONG_SUM
  Cascade sum = {0};
#endif

  for (int deep = 0; deep < TAPS_DEEP; ++deep) {
    const int z = front + deep * depth.dilation;
    UNROLL_TAPS
    for (int down = 0; down < TAPS_DOWN; ++down) {
      const int y = top + down * height.dilation;
      const bool line_inside = inside(depth, z) && inside(height, y);
      const int line_start = ((image * depth.input + z) * height.input + y) * width.input;
      UNROLL_TAPS
      for (int step = 0; step < TAPS_ACROSS + (STRIP - 1) * STRIDE; ++step) {
        // The load is unconditional, so that all of them can be under way at once.
        const int source = left + step * width.dilation;
        const bool real = line_inside && inside(width, source);
        const Vector loaded = x(real ? line_start + source : 0, column);
#if INTEGERS
        const Vector value = real ? loaded - x_zero(0, 0) : (Vector)(NEUTRAL);
#else
        const Vector value = real ? loaded : (Vector)(NEUTRAL);
#endif
        FOR(i, STRIP) {
          const int across = step - i * STRIDE;
          if (across < 0 || across >= TAPS_ACROSS) continue;
          const int tap = (deep * TAPS_DOWN + down) * TAPS_ACROSS + across;
#if LONG_SUM
          add_term(&sum, COMBINE(0.0f, value, tap), tap);
#else
          totals[i] = COMBINE(totals[i], value, tap);
#endif
        }
      }
    }
  }

#if LONG_SUM
  totals[0] = total_of(&sum);
#endif
  FOR(i, STRIP) {
    if (first + i >= width.output.value) break;
#if AVERAGE_POOL
    const int counted = counted_taps(depth, front, count_padding) *
                        counted_taps(height, top, count_padding) *
                        counted_taps(width, window_start(width, first + i), count_padding);
    totals[i] /= (float)max(counted, 1);  // A window of nothing but padding gives 0.
#elif INTEGERS
#define WRAPPING(floats) WIDE(as_uint)(WIDE(convert_int)(floats))
    totals[i] = WIDE(convert_float)(
        WIDE(as_int)(WRAPPING(totals[i]) + WRAPPING(bias(0, column)) + WRAPPING(bias(1, column))));
#endif
    const int row = line * width.output.value + first + i;
    store(finish(totals[i], row, column), row, column);
  }
}
