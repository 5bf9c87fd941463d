// Reductions, softmax and normalisation.

#include <algorithm>
#include <bit>

#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"
#include "quern/ops.h"

namespace quern::opencl {
namespace {

// As in kernels/lines.cl.
struct Lines {
  Divisor inner, columns;
  Int count, extent, team = 1, gap = 1;
};

// Each item has two Vectors in local memory, of which the embedded profile promises only 1 KB.
int MostItems(const Target& target) {
  const size_t fitting = target.capabilities.local_memory_bytes / (8 * sizeof(float));
  return static_cast<int>(std::bit_floor(std::clamp<size_t>(fitting, 1, GroupSize(target))));
}

// Teams grow until the device is full, or their members have next to nothing to do.
void FormTeams(const Target& target, int items, int64_t length, Lines& lines) {
  if (!target.capabilities.gpu) return;
  const int64_t enough = int64_t{target.capabilities.compute_units} * 1024;
  const bool adjacent = lines.inner.value == 1;
  const int least_gap = std::min(adjacent ? 1 : 2, items);  // Two Vectors make a cache sector.
  const int least_team = adjacent ? 8 : 1;
  int team = 1;
  while (team * least_gap < items && team * 2 <= length &&
         (team < least_team || lines.count.value.hint() * team < enough)) {
    team *= 2;
  }
  lines.team = team;
  if (lines.inner.value.hint() > 1) lines.gap = items / team;
}

}  // namespace

Lowering LowerLines(const Layer& layer) {
  const std::string& op = layer.anchor->op;
  const Attributes& attributes = layer.anchor->attributes;
  const Extents& shape = layer.inputs[0].shape;
  const Shape& axes = attributes.Ints("axes");
  const ExtentSplit split =
      axes.empty() ? SplitAt(shape, 0, 0) : SplitAt(shape, axes.front(), axes.back() + 1);

  const bool reduces = op != QUERN_OP_SOFTMAX && op != QUERN_OP_NORMALIZE;
  const Extent columns = layer.epilogue.output.columns();
  const bool along =
      !reduces && split.inner == 1 && Divides(4, split.extent) && Divides(4, columns);
  const int width = along || (Divides(4, split.inner) && Divides(4, columns)) ? 4 : 1;
  const Extent inner = along ? Extent(1) : split.inner / width;
  const int items = MostItems(layer.target);
  Lines lines = {.inner = Divisor(inner),
                 .columns = Divisor(columns),
                 .count = split.outer * inner,
                 .extent = split.extent};
  FormTeams(layer.target, items, split.extent.hint() / (along ? width : 1), lines);
  layer.target.GuardNearHint(Product(shape), /*unit_work=*/8192);

  KernelBuilder kernel(layer.target, "lines.cl", width);
  kernel.Define("ITEMS", items);
  kernel.Define("ALONG", along);
  kernel.Define("TEAMS", lines.team.value > 1);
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
  kernel.Input("x", *layer.inputs[0].Reshaped({Product(shape)}));
  kernel.Output(layer.epilogue);
  return OneWay(implementation, {kernel.Finish("along_lines", {Bytes(lines), parameter},
                                               lines.count.value * lines.team.value, items)});
}

}  // namespace quern::opencl
