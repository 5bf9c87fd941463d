// Launches of kernels/normalize.cl.

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"

namespace quern::opencl {
namespace {

constexpr int kWidth = 4;
constexpr int64_t kMostOwned = 8;  // Vectors of a work-item, each with its operands in registers.

Launches NormalizeLaunches(const Layer& layer, int64_t extent, int items) {
  const Attributes& attributes = layer.anchor->attributes;
  const Extent count = Product(layer.inputs[0].shape);
  KernelBuilder kernel(layer.target, "normalize.cl", kWidth);
  kernel.UseSubgroups();
  kernel.Define("ITEMS", items);
  kernel.Define("OWNED", DivideUp(extent, kWidth * items));
  kernel.Define("CENTERED", attributes.Int("centered", 1) != 0);
  kernel.Input("x", *layer.inputs[0].Reshaped({count}));
  kernel.Output(layer.epilogue);
  return {kernel.Finish("normalize_lines",
                        {Int(extent), Bytes(Divisor(layer.epilogue.output.columns())),
                         Float(attributes.Float("epsilon"))},
                        count / extent * items, items)};
}

// Of work-groups that can hold a line, the default first. None if the kernel does not suit.
std::vector<int> GroupSizes(const Layer& layer, int64_t extent) {
  constexpr int kWarp = 32, kMostItems = 256;
  const Capabilities& device = layer.target.capabilities;
  const bool subgroups =
      device.matrix_instructions ? device.ptx_architecture > 0 : device.subgroups;
  if (!device.gpu || !subgroups) return {};
  if (extent % kWidth != 0 || !Divides(kWidth, layer.epilogue.output.columns())) return {};

  const int64_t vectors = extent / kWidth;
  std::vector<int> sizes;
  for (int items = kWarp; items <= std::min<int64_t>(kMostItems, device.max_work_group_size);
       items *= 2) {
    if (vectors > items / 2 && vectors <= kMostOwned * items) sizes.push_back(items);
  }
  // Few lines need large groups to fill the device. Otherwise the best is the smallest whose
  // work-items have half of the most Vectors.
  const int64_t lines = Product(layer.inputs[0].shape).hint() / std::max<int64_t>(extent, 1);
  if (lines < int64_t{8} * device.compute_units) {
    std::ranges::reverse(sizes);
  } else {
    std::ranges::stable_partition(sizes,
                                  [&](int items) { return 2 * vectors <= kMostOwned * items; });
  }
  return sizes;
}

}  // namespace

Lowering LowerNormalize(const Layer& layer) {
  Lowering general = LowerLines(layer);
  const Extents& shape = layer.inputs[0].shape;
  const Shape& axes = layer.anchor->attributes.Ints("axes");
  if (axes.empty()) return general;
  const ExtentSplit split = SplitAt(shape, axes.front(), axes.back() + 1);
  if (split.inner != 1 || split.extent.varies()) return general;

  const auto shared = std::make_shared<const Layer>(layer);
  std::vector<Variant> variants;
  for (const int items : GroupSizes(layer, split.extent)) {
    variants.push_back({absl::StrCat("subgroups/", items),
                        [=] { return NormalizeLaunches(*shared, split.extent, items); }});
  }
  general.variants.insert(general.variants.begin(), variants.begin(), variants.end());
  return general;
}

}  // namespace quern::opencl
