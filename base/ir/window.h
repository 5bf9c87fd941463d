// The geometry of a convolution or a pooling.

#ifndef QUERN_BASE_IR_WINDOW_H_
#define QUERN_BASE_IR_WINDOW_H_

#include <cstdint>

#include "base/ir/graph.h"

namespace quern {

struct WindowAxis {
  int64_t input = 1, output = 1;  // Extents.
  int64_t kernel = 1, stride = 1, dilation = 1;
  int64_t pad_begin = 0, pad_end = 0;

  // Where an output's tap lies in the input; padding lies outside of [0, input).
  int64_t Source(int64_t position, int64_t tap) const {
    return position * stride + tap * dilation - pad_begin;
  }
  bool Inside(int64_t source) const { return source >= 0 && source < input; }

  // The extent that the windows span, padding included.
  int64_t Span() const { return (output - 1) * stride + (kernel - 1) * dilation + 1; }
};

struct Window {
  int64_t batch = 1;
  WindowAxis depth, height, width;  // The depth is trivial in two dimensions.
  int64_t input_channels = 1, output_channels = 1;
  int64_t groups = 1;

  int64_t taps() const { return depth.kernel * height.kernel * width.kernel; }
  int64_t output_pixels() const { return batch * depth.output * height.output * width.output; }
};

// For the operators under "Windows" in quern/ops.h, and for binary convolution.
Window WindowOf(const Graph& graph, const Node& node);

}  // namespace quern

#endif  // QUERN_BASE_IR_WINDOW_H_
