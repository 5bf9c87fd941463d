#include "plugins/opencl/steps/sort.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

namespace quern::opencl {
namespace {

// As in kernels/sort.cl.
struct Sorting {
  Divisor padded, inner;
  Int lines, length, wanted, tile;
};

// An element is compared with all others of its tile, and searches all other runs of a merge. So
// larger ones save launches, and cost work.
constexpr int64_t kLargestTile = 64;
constexpr int64_t kRunsInMerge = 4;

// Short lines get small tiles, so that few work-items idle and all can be counted in an int.
int64_t TileFor(int64_t items, Extent lines, Extent length) {
  const int64_t largest = std::min(items, kLargestTile);
  if (length.varies() && lines * RoundUp(length, largest) <= INT32_MAX) return largest;
  return std::min<int64_t>(std::bit_ceil<uint64_t>(length), largest);
}

// The length for which the merges are counted. The last takes all runs that there are, so a line
// may be longer, but soon becomes slow.
int64_t PlannedLength(Extent length) {
  constexpr int64_t kLeast = 2048, kMostGrowth = 4;
  if (!length.varies()) return length;
  const int64_t planned = std::max(length.hint(), kLeast);
  static_cast<void>(length <= kMostGrowth * planned);
  return planned;
}

}  // namespace

void Order::Define(KernelBuilder& kernel) const {
  kernel.Define("KEY", ScalarName(key_type()));
  kernel.Define("FLOAT_KEYS", IsFloat(numbers));
  kernel.Define("DESCENDING", descending);
  kernel.Define("NAN_FIRST", IsFloat(numbers) && nan_first);
  kernel.Define("WHOLE_ROWS", rows.has_value());
}

std::vector<Argument> Order::WithRows(std::vector<Argument> arguments) const {
  if (rows) arguments.insert(arguments.begin() + 1, {Reads{rows->storage}, Int(rows->columns())});
  return arguments;
}

Sorted Sort(const Target& target, const StorageRef& x, const ExtentSplit& lines, const Order& order,
            Extent wanted, Launches& launches) {
  const int items = GroupSize(target);
  KernelBuilder kernel(target, "sort.cl", /*width=*/1);
  order.Define(kernel);
  kernel.Define("ITEMS", items);

  const Extent count = lines.outer * lines.inner;
  const int64_t tile = TileFor(items, count, lines.extent);
  const Extent padded = RoundUp(lines.extent, tile);
  const ByValue sorting =
      Bytes(Sorting{Divisor(padded), Divisor(lines.inner), count, lines.extent, wanted, tile});
  const auto new_lists = [&] {
    return Sorted{Tensor::Temporary(order.key_type(), {count, lines.extent}).storage,
                  Tensor::Temporary(Type::kInt32, {count, lines.extent}).storage};
  };
  Sorted sorted = new_lists();
  launches.push_back(kernel.Finish(
      "sort_tiles", order.WithRows({sorting, Reads{x}, Writes{sorted.keys}, Writes{sorted.places}}),
      count * padded, items));

  constexpr int64_t kWholeLine = 1 << 30;
  const int64_t planned = PlannedLength(lines.extent);
  for (int64_t run = tile; run < planned;) {
    const int64_t merged = 2 * kRunsInMerge * run < planned ? kRunsInMerge * run : kWholeLine;
    const Sorted runs = std::exchange(sorted, new_lists());
    launches.push_back(kernel.Finish(
        "merge_runs",
        order.WithRows({sorting, Int(run), Int(merged), Reads{runs.keys}, Reads{runs.places},
                        Writes{sorted.keys}, Writes{sorted.places}}),
        count * padded));
    run = merged;
  }
  return sorted;
}

Lowering LowerTopK(const Layer& layer) {
  const Tensor &x = layer.inputs[0], &values = layer.epilogue.output;
  const ExtentSplit lines = LinesOf(layer);
  const Extent k = layer.anchor->attributes.ExtentOf("k"), count = Product(values.shape);
  const bool largest = layer.anchor->attributes.Int("largest") != 0;
  const Order order = {.numbers = x.type, .descending = largest, .nan_first = largest};
  Launches launches;
  const Sorted sorted = Sort(layer.target, x.storage, lines, order, k, launches);
  launches.push_back(KernelBuilder(layer.target, "top.cl", /*width=*/1, order.key_type())
                         .Finish("take_top",
                                 {Int(count), Divisor(lines.inner), Divisor(k), Int(lines.extent),
                                  Reads{x.storage}, Reads{sorted.places}, Writes{values.storage},
                                  Writes{layer.other_outputs[0]}},
                                 count));
  return OneWay("top_k", std::move(launches));
}

}  // namespace quern::opencl
