// Reductions, softmax and normalisation.

#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"
#include "plugins/opencl/steps/teams.h"
#include "quern/ops.h"

namespace quern::opencl {
namespace {

// As in kernels/lines.cl.
struct Lines {
  Divisor inner, columns;
  Int count, extent;
  Teams teams;
};

}  // namespace

Lowering LowerLines(const Layer& layer) {
  const std::string& op = layer.anchor->op;
  const Attributes& attributes = layer.anchor->attributes;
  const Extents& shape = layer.inputs[0].shape;
  const ExtentSplit split = LinesOf(layer);

  const bool reduces = op != QUERN_OP_SOFTMAX && op != QUERN_OP_NORMALIZE;
  const Extent columns = layer.epilogue.output.columns();
  const bool along =
      !reduces && split.inner == 1 && Divides(4, split.extent) && Divides(4, columns);
  const int width = along || (Divides(4, split.inner) && Divides(4, columns)) ? 4 : 1;
  const Extent inner = along ? Extent(1) : split.inner / width;
  const int items = ItemsForTeams(layer.target);
  const Lines lines = {
      .inner = Divisor(inner),
      .columns = Divisor(columns),
      .count = split.outer * inner,
      .extent = split.extent,
      .teams = FormTeams(layer.target, {split.outer.hint(),
                                        split.extent.hint() / (along ? width : 1), inner.hint()})};
  layer.target.GuardNearHint(Product(shape), /*unit_work=*/8192);

  KernelBuilder kernel(layer.target, "lines.cl", width);
  kernel.Define("ITEMS", items);
  kernel.Define("ALONG", along);
  kernel.Define("TEAMS", lines.teams.size.value > 1);
  const char* implementation = "reduce";
  Float parameter = op == QUERN_OP_REDUCE_MEAN ? Float(split.extent) : Float(1.0f);
  if (op == QUERN_OP_SOFTMAX) {
    implementation = "softmax";
    kernel.Define("SOFTMAX", 1);
  } else if (op == QUERN_OP_NORMALIZE) {
    implementation = "normalize";
    kernel.Define("NORMALIZE", 1);
    kernel.Define("CENTERED", attributes.Int("centered", 1) != 0);
    parameter = attributes.Float("epsilon");
  } else if (op == QUERN_OP_REDUCE_MAX || op == QUERN_OP_REDUCE_MIN) {
    kernel.Define("EXTREME", op == QUERN_OP_REDUCE_MAX ? "maximum" : "minimum");
    kernel.Define("NEUTRAL", op == QUERN_OP_REDUCE_MAX ? "-INFINITY" : "INFINITY");
  } else {
    kernel.Define("SUM", 1);
  }
  kernel.Input("x", layer.inputs[0].Flat());
  kernel.Output(layer.epilogue);
  return OneWay(implementation, {kernel.Finish("along_lines", {Bytes(lines), parameter},
                                               lines.count.value * lines.teams.size.value, items)});
}

}  // namespace quern::opencl
