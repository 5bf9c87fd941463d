// Operators that read an image at points that their data gives.

#include <algorithm>
#include <string>

#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"
#include "plugins/opencl/steps/movement.h"

namespace quern::opencl {

Lowering LowerGridSample(const Layer& layer) {
  const Attributes& attributes = layer.anchor->attributes;
  const Tensor &x = layer.inputs[0], &points = layer.inputs[1], &output = layer.epilogue.output;
  const std::string mode(attributes.Text("mode")), padding(attributes.Text("padding_mode"));
  const int width = WidthFor(output);
  KernelBuilder kernel(layer.target, "grid_sample.cl", width);
  kernel.Define("TAPS", mode == "nearest" ? 1 : mode == "linear" ? 2 : 4);
  kernel.Define("ALIGN_CORNERS", attributes.Int("align_corners") != 0);
  kernel.Define("ZEROS", padding == "zeros");
  kernel.Define("REFLECTION", padding == "reflection");
  kernel.Input("x", x);
  kernel.Output(layer.epilogue);
  const Grid grid(output.rows(), output.columns(), width);
  return OneWay("grid_sample",
                {kernel.Finish("sample_grid",
                               {Bytes(grid), Divisor(points.shape[1] * points.shape[2]),
                                Int(x.shape[1]), Int(x.shape[2]), Reads{points.storage}},
                               grid.items())});
}

Lowering LowerPoolRegions(const Layer& layer) {
  constexpr int64_t kMostSamples = 4096;  // Across a bin, as quern/ops.h has it.
  const Node& node = *layer.anchor;
  const Tensor &x = layer.inputs[0], &images = layer.inputs[3], &output = layer.epilogue.output;
  const int width = WidthFor(output);
  KernelBuilder kernel(layer.target, "regions.cl", width);
  kernel.Define("TAKES_MAX", node.attributes.Int("max") != 0);
  kernel.Define("MOST_SAMPLES", kMostSamples);
  kernel.Define("INDEX", ScalarName(images.type));
  kernel.Input("x", x);
  kernel.Output(layer.epilogue);

  const Grid grid(output.rows(), output.columns(), width);
  const int64_t samples = std::clamp<int64_t>(node.attributes.Int("samples"), 0, kMostSamples + 1);
  const StorageRef too_fine =
      FaultStorage(Error(QUERN_INVALID_ARGUMENT, NodeText(node.op, node.name),
                         ": a bin needs more than ", kMostSamples, " samples across"));
  return OneWay("pool_regions",
                {kernel.Finish("pool_regions",
                               {Bytes(grid), Divisor(output.shape[1]), Divisor(output.shape[2]),
                                Int(samples), Int(x.shape[0]), Int(x.shape[1]), Int(x.shape[2]),
                                Reads{layer.inputs[1].storage}, Reads{layer.inputs[2].storage},
                                Reads{images.storage}, Writes{IndexFault(node, {x.shape[0]})},
                                Writes{too_fine}},
                               grid.items())});
}

}  // namespace quern::opencl
