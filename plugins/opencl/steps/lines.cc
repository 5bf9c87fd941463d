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
  int32_t count, extent, team = 1, gap = 1;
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
  const int inner = lines.inner.value;
  const int least_gap = std::min(inner == 1 ? 1 : 2, items);  // Two Vectors make a cache sector.
  const int least_team = inner == 1 ? 8 : 1;
  while (lines.team * least_gap < items && lines.team * 2 <= length &&
         (lines.team < least_team || int64_t{lines.count} * lines.team < enough)) {
    lines.team *= 2;
  }
  if (inner > 1) lines.gap = items / lines.team;
}

}  // namespace

Lowering LowerLines(const Layer& layer) {
  const std::string& op = layer.anchor->op;
  const Attributes& attributes = layer.anchor->attributes;
  const Shape& shape = layer.inputs[0].shape;
  const Shape& axes = attributes.Ints("axes");
  const AxisSplit split =
      axes.empty() ? SplitAt(shape, 0, 0) : SplitAt(shape, axes.front(), axes.back() + 1);

  const bool reduces = op != QUERN_OP_SOFTMAX && op != QUERN_OP_NORMALIZE;
  const int64_t columns = layer.epilogue.output.columns();
  const bool along = !reduces && split.inner == 1 && split.extent % 4 == 0 && columns % 4 == 0;
  const int width = along || (split.inner % 4 == 0 && columns % 4 == 0) ? 4 : 1;
  const int64_t inner = along ? 1 : split.inner / width;
  const int items = MostItems(layer.target);
  Lines lines = {.inner = Divisor(inner),
                 .columns = Divisor(columns),
                 .count = static_cast<int32_t>(split.outer * inner),
                 .extent = static_cast<int32_t>(split.extent)};
  FormTeams(layer.target, items, along ? split.extent / width : split.extent, lines);

  KernelBuilder kernel(layer.target, "lines.cl", width);
  kernel.Define("ITEMS", items);
  kernel.Define("ALONG", along);
  kernel.Define("TEAMS", lines.team > 1);
  const char* implementation = "reduce";
  float parameter = op == QUERN_OP_REDUCE_MEAN ? static_cast<float>(split.extent) : 1;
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
  return OneWay(implementation,
                {kernel.Finish("along_lines", {Bytes(lines), Float(parameter)},
                               RoundUp(int64_t{lines.count} * lines.team, items), items)});
}

}  // namespace quern::opencl
