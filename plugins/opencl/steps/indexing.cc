// Scatters, and the operators between an element's coordinates and its place.

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "plugins/opencl/steps/fold.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"
#include "plugins/opencl/steps/movement.h"
#include "plugins/opencl/steps/sort.h"
#include "quern/composites.h"
#include "quern/ops.h"

namespace quern::opencl {
namespace {

constexpr size_t kMostAxes = 8;  // In kernels/coordinates.cl.

ByValue AxesArgument(const Extents& extents) {
  ByValue all;
  for (size_t i = 0; i < kMostAxes; ++i)
    all.Append(Int(i < extents.size() ? extents[i] : Extent(1)));
  return all;
}

// Each element of `places` stands for a tuple of indices.
Launch Flatten(const Layer& layer, const Tensor& indices, const Extents& extents,
               const Tensor& places) {
  KernelBuilder kernel(layer.target, "coordinates.cl", /*width=*/1, places.type);
  kernel.Define("FLATTENS", 1);
  kernel.Define("INDEX", ScalarName(indices.type));
  kernel.Output(Epilogue::Plain(places));
  const Extent count = Product(places.shape);
  return kernel.Finish(
      "flatten_indices",
      {AxesArgument(extents), Int(extents.size()), Int(count), Divisor(places.columns()),
       Reads{indices.storage}, Writes{IndexFault(*layer.anchor, extents)}},
      count);
}

// For kernels/scatter.cl.
const char* CombinerOf(std::string_view reduction, bool floats) {
  if (reduction == "max") return floats ? "maximum" : "max";
  if (reduction == "min") return floats ? "minimum" : "min";
  return reduction == "mul" ? "MULTIPLY" : "ADD";
}

// Whether the indices cover x on all other axes. The decomposition serves the rest.
bool CoversOtherAxes(const Graph& graph, const Node& node) {
  const int64_t axis = node.attributes.Int("axis");
  Extents shape = graph.shape(node.inputs[1]);
  shape[axis] = graph.shape(node.inputs[0])[axis];
  return shape == graph.shape(node.inputs[0]);
}

}  // namespace

std::string IndexingDeclineReason(const Graph& graph, const Node& node) {
  const auto& [type, shape] = graph.type(node.inputs[0]);
  if (node.op == QUERN_OP_NON_ZERO || node.op == QUERN_OP_FLAT_INDEX) {
    const Extents extents =
        node.op == QUERN_OP_NON_ZERO ? shape : node.attributes.ExtentsOf("extents");
    if (extents.size() > kMostAxes) return "it has too many axes";
    const auto fits = [](Extent extent) { return extent <= INT32_MAX; };
    return std::ranges::all_of(extents, fits) ? "" : "an axis is too long for the device's kernels";
  }
  if ((node.op == QUERN_OP_GATHER_ELEMENTS || node.op == QUERN_OP_SCATTER_ELEMENTS) &&
      !CoversOtherAxes(graph, node)) {
    return "its indices cover only a part of the other axes";
  }
  const bool is_number = type == Type::kFloat32 || type == Type::kInt32 || type == Type::kInt64;
  if (!is_number && node.attributes.Text("reduction", "none") != "none") {
    return absl::StrCat("there is no OpenCL kernel that combines updates of ", TypeName(type));
  }
  return "";
}

Lowering LowerFlatIndex(const Layer& layer) {
  return OneWay("flat_index",
                {Flatten(layer, layer.inputs[0], layer.anchor->attributes.ExtentsOf("extents"),
                         layer.epilogue.output)});
}

Lowering LowerNonZero(const Layer& layer) {
  const Tensor& x = layer.inputs[0];
  const Extent count = Product(x.shape);
  Launches launches;
  const StorageRef numbers = RunningTotals(layer.target, x, launches);
  launches.push_back(
      KernelBuilder(layer.target, "coordinates.cl", /*width=*/1)
          .Finish("list_true",
                  {AxesArgument(x.shape), Int(x.shape.size()), Int(count),
                   Int(layer.anchor->attributes.Int("leaves_rest") == 0), Reads{numbers},
                   Writes{layer.epilogue.output.storage}, Writes{layer.other_outputs[0]}},
                  count + 1));
  return OneWay("non_zero", std::move(launches));
}

Lowering LowerScatter(const Layer& layer) {
  const bool along = layer.anchor->op == QUERN_OP_SCATTER_ELEMENTS;
  const int64_t axis = layer.anchor->attributes.Int("axis");
  const ExtentSplit split = SplitAt(layer.inputs[0].shape, axis, axis + 1);
  const Extent positions = layer.inputs[2].shape[axis];
  const Tensor targets = Tensor::Temporary(Type::kInt32, {Product(layer.inputs[1].shape)});
  Launches launches = {Flatten(layer, layer.inputs[1], {split.extent}, targets)};
  const Sorted sorted =
      Sort(layer.target, targets.storage, {split.outer, positions, along ? split.inner : Extent(1)},
           Order(), positions, launches);

  // Unsigned integers serve for all that is only moved, and for what has to wrap around.
  const std::string reduction(layer.anchor->attributes.Text("reduction", "none"));
  const bool compares = reduction == "max" || reduction == "min";
  Tensor x = layer.inputs[0].Flat(), updates = layer.inputs[2].Flat();
  Tensor output = layer.epilogue.output;
  const bool floats = IsFloat(x.type);
  if (reduction == "none" || (!floats && !compares)) updates.type = Carrier(x, output);

  const int width = !along && Divides(4, split.inner) && Divides(4, output.columns()) ? 4 : 1;
  KernelBuilder kernel(layer.target, "scatter.cl", width, x.type);
  Order().Define(kernel);
  kernel.Define("ALONG", along);
  kernel.Define("REPLACES", reduction == "none");
  kernel.Define("ADDS_FLOATS", floats && reduction == "add");
  kernel.Define("COMBINE", CombinerOf(reduction, floats));
  kernel.Input("x", x);
  kernel.Input("updates", updates);
  kernel.Output(Epilogue::Plain(output));
  launches.push_back(
      kernel.Finish("scatter_updates",
                    {Int(x.columns()), Divisor(split.inner), Divisor(split.extent), Int(positions),
                     Divisor(output.columns()), Reads{sorted.keys}, Reads{sorted.places}},
                    x.columns() / width));
  return OneWay("scatter", std::move(launches));
}

}  // namespace quern::opencl
