#include "base/ir/window.h"

#include "quern/composites.h"
#include "quern/ops.h"

namespace quern {
namespace {

Window Evaluated(const VaryingWindow& window, auto value) {
  const auto axis = [&](const VaryingWindowAxis& a) -> WindowAxis {
    return {value(a.input), value(a.output),    a.kernel,        a.stride,
            a.dilation,     value(a.pad_begin), value(a.pad_end)};
  };
  return {value(window.batch),   axis(window.depth),     axis(window.height), axis(window.width),
          window.input_channels, window.output_channels, window.groups};
}

}  // namespace

Window WindowAt(const VaryingWindow& window, Variables variables) {
  return Evaluated(window, [&](Extent extent) { return extent.At(variables); });
}

Window HintOf(const VaryingWindow& window) {
  return Evaluated(window, [](Extent extent) { return extent.hint(); });
}

VaryingWindow WindowOf(const Graph& graph, const Node& node) {
  const Extents& input = graph.shape(node.inputs[0]);
  const Extents& output = graph.shape(node.outputs[0]);
  const size_t axes = input.size() - 2;
  const Extents pads = node.attributes.ExtentsOf("pads");
  Extents kernel = node.attributes.Ints("kernel_shape");
  if (node.op == QUERN_OP_CONV || node.op == QUERN_OP_INTEGER_CONV ||
      node.op == QUERN_OP_NARROW_CONV) {
    kernel = graph.shape(node.inputs[1]).Part(2);
  }
  if (node.op == QUERN_OP_BINARY_CONV) kernel = graph.shape(node.inputs[1]).Part(1);

  const auto axis = [&](size_t i) -> VaryingWindowAxis {
    return {.input = input[1 + i],
            .output = output[1 + i],
            .kernel = kernel[i],
            .stride = node.attributes.Ints("strides")[i],
            .dilation = node.attributes.Ints("dilations")[i],
            .pad_begin = pads[i],
            .pad_end = pads[axes + i]};
  };
  return {.batch = input[0],
          .depth = axes == 3 ? axis(0) : VaryingWindowAxis{},
          .height = axis(axes - 2),
          .width = axis(axes - 1),
          .input_channels = input.back(),
          .output_channels = output.back(),
          .groups = node.attributes.Int("group", 1)};
}

}  // namespace quern
