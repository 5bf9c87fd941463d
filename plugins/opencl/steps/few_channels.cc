// Launches of kernels/few_channels.cl.

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/ir/window.h"
#include "plugins/opencl/steps/gemm.h"
#include "plugins/opencl/steps/integer_weights.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"
#include "plugins/opencl/steps/weights.h"

namespace quern::opencl {
namespace {

constexpr int kItems = 128, kWarp = 32, kTileWidth = 16;
constexpr int kRegistersForFourGroups = 128;  // Left to itself, the compiler takes a few more.
constexpr int64_t kPixelChannels = 4;
constexpr int64_t kPairBytes = 8, kStepPairs = 4;

// The kernel's loops are unrolled, and a patch passes through registers.
constexpr int64_t kMostTaps = 128, kMostPatchPixels = 2560;

// As in the kernel.
struct Problem {
  Divisor column_tiles, tiles_across, tiles_down;
  Int input_height, input_width, top, left, height, width, columns;
  Float padding;
};

struct PatchTile {
  int item_sums() const { return lines * kTileWidth * columns / kItems; }

  int lines, columns;
};

bool IsOnMatrixUnits(const Layer& layer) {
  return RunsOnMatrixUnits(layer.target, IsByte(layer.inputs[1].type));
}

// Of the patch and the packed weights.
Type ElementType(const Layer& layer) {
  if (IsByte(layer.inputs[1].type)) return Type::kInt8;
  return IsOnMatrixUnits(layer) ? layer.target.OperandType() : Type::kFloat32;
}

int64_t PatchExtent(const VaryingWindowAxis& axis, int outputs) {
  return (outputs - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
}

// From [column][tap][4 channels] to [column tile][step][16 columns][lane][2][pair of words], where
// columns are in the order of column_held_in, in kernels/gemm_warps.cl.
Tensor InLaneOrder(const Tensor& packed, int64_t tile_columns, int64_t width) {
  const int64_t columns = packed.shape[0];
  const int64_t row_bytes = int64_t{packed.storage->bytes} / columns;
  const int64_t steps = DivideUp(row_bytes, kStepPairs * kPairBytes);
  const int64_t padded = RoundUp(columns, tile_columns);
  const auto fill = [=, source = packed.storage](std::span<std::byte> to) {
    std::vector<std::byte> rows(columns * row_bytes);
    QUERN_TRY(source->fill(rows));
    for (int64_t row = 0; row < padded; ++row) {
      const int64_t within = row % (4 * width), in_tile = row % tile_columns;
      const int64_t column = row - within + within % 8 / 2 * width + within / 8 * 2 + within % 2;
      for (int64_t pair = 0; column < columns && pair * kPairBytes < row_bytes; ++pair) {
        const int64_t step = row / tile_columns * steps + pair / kStepPairs;
        const int64_t fragment = (step * tile_columns + in_tile) / 16;
        const int64_t lane = row % 8 * kStepPairs + pair % kStepPairs;
        std::memcpy(&to[((fragment * kWarp + lane) * 2 + row / 8 % 2) * kPairBytes],
                    &rows[column * row_bytes + pair * kPairBytes],
                    std::min(kPairBytes, row_bytes - pair * kPairBytes));
      }
    }
    return OkStatus();
  };
  Tensor result = packed;
  result.storage =
      ConstantStorage(absl::StrCat(packed.storage->key, " for lanes ", tile_columns, " ", width),
                      padded * steps * kStepPairs * kPairBytes, fill);
  return result;
}

// From [column][channel][tap] to [column tile][channel][tap][column].
Tensor InColumnTiles(const Tensor& weights, int64_t tile_columns) {
  const int64_t columns = weights.shape[0], terms = int64_t{Product(weights.shape)} / columns;
  const auto fill = [=](const std::byte* source, std::byte* result) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t term = 0; term < terms; ++term) {
        const int64_t row = column / tile_columns * terms + term;
        reinterpret_cast<float*>(result)[row * tile_columns + column % tile_columns] =
            reinterpret_cast<const float*>(source)[column * terms + term];
      }
    }
  };
  return DerivedConstant(weights, "column tiles", Type::kFloat32,
                         {DivideUp(columns, tile_columns), terms, tile_columns}, fill);
}

Tensor TileWeights(const Layer& layer, const VaryingWindow& window, PatchTile tile, int width) {
  Tensor weights = layer.inputs[1];
  if (!IsOnMatrixUnits(layer)) return InColumnTiles(weights, tile.columns);
  weights.shape = {window.output_channels, window.taps(), 1, window.input_channels};
  weights.strides = {window.input_channels * window.taps(), 1, 1, window.taps()};
  return InLaneOrder(PackWeights(weights, kPixelChannels, ElementType(layer)), tile.columns, width);
}

Launch PatchLaunch(const Layer& layer, const VaryingWindow& window, PatchTile tile) {
  const bool bytes = IsByte(layer.inputs[1].type), matrix = IsOnMatrixUnits(layer);
  const int64_t channels = window.input_channels, columns = window.output_channels;
  const int width = WidthFor(layer.epilogue.output) == 8 && tile.columns >= 32 ? 8 : 4;
  const int item_columns = matrix ? tile.columns / 4 : tile.item_sums() > 32 ? 8 : width;

  KernelBuilder kernel(layer.target, "few_channels.cl", width);
  kernel.DefineElements(ElementType(layer));
  if (tile.lines == 8) kernel.LimitRegisters(kRegistersForFourGroups);
  kernel.Define("MATRIX", matrix);
  kernel.Define("DEPTH", 1);
  kernel.Define("TILE_M", tile.lines * kTileWidth);
  kernel.Define("TILE_N", tile.columns);
  kernel.Define("ITEM_M", tile.item_sums() / item_columns);
  kernel.Define("ITEM_N", item_columns);
  kernel.Define("CHANNELS", channels);
  for (const auto& [name, axis] : {std::pair("_DOWN", window.height), {"_ACROSS", window.width}}) {
    kernel.Define(absl::StrCat("TAPS", name), axis.kernel);
    kernel.Define(absl::StrCat("STRIDE", name), axis.stride);
    kernel.Define(absl::StrCat("DILATION", name), axis.dilation);
  }
  kernel.ScalarInput("x", layer.inputs[0]);
  kernel.Output(layer.epilogue);

  const Problem problem = {.column_tiles = Divisor(DivideUp(columns, tile.columns)),
                           .tiles_across = Divisor(DivideUp(window.width.output, kTileWidth)),
                           .tiles_down = Divisor(DivideUp(window.height.output, tile.lines)),
                           .input_height = window.height.input,
                           .input_width = window.width.input,
                           .top = window.height.pad_begin,
                           .left = window.width.pad_begin,
                           .height = window.height.output,
                           .width = window.width.output,
                           .columns = columns,
                           .padding = bytes ? *ConstantZeroPoint(layer) : 0.0f};
  std::vector<Argument> arguments = {Bytes(problem),
                                     Reads{TileWeights(layer, window, tile, width).storage}};
  if (bytes) {
    arguments.emplace_back(Reads{ZeroPointsOf(layer, window, Padding::kZeroPoint).entries.storage});
  }
  const Extent tiles = window.batch * problem.tiles_down.value * problem.tiles_across.value *
                       problem.column_tiles.value;
  return kernel.Finish("convolve_patches", arguments, tiles * kItems, kItems);
}

bool HasInnerProduct(const Layer& layer, const VaryingWindow& window) {
  if (IsByte(layer.inputs[1].type)) {
    return IsOnMatrixUnits(layer) && ConstantZeroPoint(layer) && !HasWeightZeroPoints(layer) &&
           layer.epilogue.output.type != Type::kInt32;
  }
  return IsOnMatrixUnits(layer) || (layer.target.capabilities.gpu &&
                                    window.taps() * window.input_channels <= kLongestSerialSum);
}

bool Suits(const Layer& layer, const VaryingWindow& window) {
  return layer.inputs[1].constant && layer.inputs[0].shape.size() == 4 && window.groups == 1 &&
         window.input_channels <= kPixelChannels && window.taps() <= kMostTaps &&
         HasInnerProduct(layer, window) &&
         std::min(window.height.output.hint(), window.width.output.hint()) >= kTileWidth / 2;
}

// The default comes first.
std::vector<PatchTile> TilesFor(const Layer& layer, const VaryingWindow& window) {
  const int least_columns = layer.epilogue.output.type == Type::kBits ? 32 : 16;
  const int columns = window.output_channels > 32   ? 64
                      : window.output_channels > 16 ? 32
                                                    : least_columns;
  if (IsOnMatrixUnits(layer)) return {{8, columns}, {16, columns}};
  const auto with_sums = [&](int item_sums) {
    return PatchTile{item_sums * kItems / (kTileWidth * columns), columns};
  };
  // Only NVIDIA's work-items are known to have registers for more than 16 sums.
  if (!layer.target.capabilities.matrix_instructions) return {with_sums(16), with_sums(32)};
  return {with_sums(32), with_sums(64), with_sums(16)};
}

bool PatchFits(const Layer& layer, const VaryingWindow& window, PatchTile tile) {
  const int64_t pixels =
      PatchExtent(window.height, tile.lines) * PatchExtent(window.width, kTileWidth);
  const int64_t channels = IsOnMatrixUnits(layer) ? kPixelChannels : window.input_channels;
  return pixels <= kMostPatchPixels && pixels * channels * ElementSize(ElementType(layer)) <
                                           layer.target.capabilities.local_memory_bytes;
}

}  // namespace

std::vector<Variant> FewChannelVariants(const Layer& layer) {
  const VaryingWindow window = WindowOf(layer.graph, *layer.anchor);
  if (!Suits(layer, window)) return {};
  const auto shared = std::make_shared<const Layer>(layer);
  std::vector<Variant> variants;
  for (const PatchTile tile : TilesFor(layer, window)) {
    if (!PatchFits(layer, window, tile)) continue;
    variants.push_back({absl::StrCat("patches/", tile.lines, "x", kTileWidth, "x", tile.columns),
                        [=] { return Launches{PatchLaunch(*shared, window, tile)}; }});
  }
  return variants;
}

}  // namespace quern::opencl
