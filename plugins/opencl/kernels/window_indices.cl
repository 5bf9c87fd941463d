// QUERN_OP_MAX_POOL_INDICES. x has the bits of floats.

#include "base.cl"

kernel void find_maxima(Grid grid, WINDOW_PARAMETER, TENSORS) {
  const Axis depth = GIVEN_WINDOW.depth, height = GIVEN_WINDOW.height, width = GIVEN_WINDOW.width;
  int row, column;
  if (!locate(grid, &row, &column)) return;
  int image = row;
  const int left = window_start(width, take_digit(&image, width.output));
  const int top = window_start(height, take_digit(&image, height.output));
  const int front = window_start(depth, take_digit(&image, depth.output));
  const int first = image * depth.input * height.input * width.input;

  int best = -1;
  float largest = 0;
  for (int tap = 0; tap < depth.taps.value * height.taps.value * width.taps.value; ++tap) {
    int deep = tap;
    const int across = left + take_digit(&deep, width.taps) * width.dilation;
    const int down = top + take_digit(&deep, height.taps) * height.dilation;
    deep = front + deep * depth.dilation;
    if (!inside(depth, deep) || !inside(height, down) || !inside(width, across)) continue;
    const int pixel = (deep * height.input + down) * width.input + across;
    const float value = as_float(x(first + pixel, column));
    if (best < 0 || value > largest) best = pixel, largest = value;
  }
  store(max(best, 0), row, column);
}
