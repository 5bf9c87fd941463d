#include "base/ir/window.h"

#include "quern/ops.h"

namespace quern {

Window WindowOf(const Graph& graph, const Node& node) {
  const Shape& input = graph.shape(node.inputs[0]);
  const Shape& output = graph.shape(node.outputs[0]);
  const size_t axes = input.size() - 2;

  const int64_t* kernel = node.attributes.Ints("kernel_shape").data();
  if (node.op == QUERN_OP_CONV) kernel = &graph.shape(node.inputs[1])[2];
  if (node.op == QUERN_OP_BINARY_CONV) kernel = &graph.shape(node.inputs[1])[1];

  const auto axis = [&](size_t i) -> WindowAxis {
    return {.input = input[1 + i],
            .output = output[1 + i],
            .kernel = kernel[i],
            .stride = node.attributes.Ints("strides")[i],
            .dilation = node.attributes.Ints("dilations")[i],
            .pad_begin = node.attributes.Ints("pads")[i],
            .pad_end = node.attributes.Ints("pads")[axes + i]};
  };
  return {.batch = input[0],
          .depth = axes == 3 ? axis(0) : WindowAxis{},
          .height = axis(axes - 2),
          .width = axis(axes - 1),
          .input_channels = input.back(),
          .output_channels = output.back(),
          .groups = node.attributes.Int("group", 1)};
}

}  // namespace quern
