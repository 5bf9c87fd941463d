// The geometry of a convolution or a pooling.

#ifndef QUERN_BASE_IR_WINDOW_H_
#define QUERN_BASE_IR_WINDOW_H_

#include <cstdint>

#include "base/ir/graph.h"

namespace quern {

// `Number` is int64_t or Extent.
template <typename Number>
struct BasicWindowAxis {
  Number input = 1, output = 1;  // Extents.
  int64_t kernel = 1, stride = 1, dilation = 1;
  Number pad_begin = 0, pad_end = 0;

  // Where an output's tap lies in the input; padding lies outside of [0, input).
  Number Source(Number position, int64_t tap) const {
    return position * stride + tap * dilation - pad_begin;
  }
  bool Inside(Number source) const { return source >= 0 && source < input; }

  // The extent that the windows span, padding included.
  Number Span() const { return (output - 1) * stride + (kernel - 1) * dilation + 1; }

  // Converting to int64_t fixes the extents.
  template <typename Other>
  operator BasicWindowAxis<Other>() const {
    return {input, output, kernel, stride, dilation, pad_begin, pad_end};
  }
};

template <typename Number>
struct BasicWindow {
  Number batch = 1;
  BasicWindowAxis<Number> depth, height, width;  // The depth is trivial in two dimensions.
  int64_t input_channels = 1, output_channels = 1;
  int64_t groups = 1;

  int64_t taps() const { return depth.kernel * height.kernel * width.kernel; }
  Number output_pixels() const { return batch * depth.output * height.output * width.output; }

  template <typename Other>
  operator BasicWindow<Other>() const {
    return {batch, depth, height, width, input_channels, output_channels, groups};
  }
};

using WindowAxis = BasicWindowAxis<int64_t>;
using Window = BasicWindow<int64_t>;
using VaryingWindowAxis = BasicWindowAxis<Extent>;
using VaryingWindow = BasicWindow<Extent>;

Window WindowAt(const VaryingWindow& window, Variables variables);
Window HintOf(const VaryingWindow& window);

// For the operators under "Windows" in quern/ops.h, and for binary convolution.
VaryingWindow WindowOf(const Graph& graph, const Node& node);

}  // namespace quern

#endif  // QUERN_BASE_IR_WINDOW_H_
