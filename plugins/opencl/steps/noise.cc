#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"

namespace quern::opencl {

Lowering LowerNoise(const Layer& layer) {
  const Grid grid(layer.epilogue.output.rows(), layer.epilogue.output.columns(), /*width=*/1);
  KernelBuilder kernel(layer.target, "noise.cl", /*width=*/1);
  kernel.Output(layer.epilogue);
  return OneWay("noise", {kernel.Finish("draw_noise", {Bytes(grid), Reads{layer.inputs[0].storage}},
                                        grid.items())});
}

}  // namespace quern::opencl
