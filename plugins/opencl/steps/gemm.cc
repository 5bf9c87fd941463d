#include "plugins/opencl/steps/gemm.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "plugins/opencl/steps/hopper.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/lower.h"
#include "plugins/opencl/steps/movement.h"
#include "plugins/opencl/steps/tiles.h"
#include "plugins/opencl/steps/weights.h"

namespace quern::opencl {
namespace {

// As in kernels/gemm_problem.cl.
struct Problem {
  Divisor tiles_across, tiles_down, splits, tap_size;
  Int pixel_pitch, k, split_size, m, n, line_length, row_pitch, batch_pitch, last_adds, backwards;
};

// The width as a kernel sees it whose pixels lend each other their taps. One line's padding on the
// left serves the line before it on the right.
VaryingWindowAxis LendingTaps(const VaryingWindowAxis& width) {
  const Extent overhang = width.Span() - width.pad_begin - width.input;
  const Extent shared =
      std::clamp<Extent>(overhang, 0, std::min<Extent>(width.pad_begin, width.kernel - 1));
  return {.input = width.input, .output = width.Span() - shared, .pad_begin = width.pad_begin};
}

ProductSize SizeOf(const Target& target, const Gemm& gemm) {
  const Tensor& b = gemm.b;
  const Extent n = b.shape[b.shape.size() - 2];
  ProductSize size = {
      .batches = b.rows() / n,
      .m = gemm.window ? gemm.window->output_pixels() : gemm.a.shape[gemm.a.shape.size() - 2],
      .n = n,
      .chunks = b.columns() / ChunkLength(b.type),
      .element_bits = gemm.bits ? 1 : static_cast<int>(8 * ElementSize(b.type)),
      .matrix = !gemm.zero_points && RunsOnMatrixUnits(target, gemm.bits.has_value()),
      .least_width = gemm.epilogue.output.type == Type::kBits ? 8 : 4,
      .in_parts = gemm.in_parts};
  if (const auto& window = gemm.window;
      window && window->width.stride == 1 && window->width.dilation == 1) {
    size.taps = window->width.kernel;
    size.m_with_lenders = size.m / window->width.output * LendingTaps(window->width).output;
  }
  return size;
}

void DefineTile(KernelBuilder& kernel, const Tile& tile) {
  kernel.Define("TILE_M", tile.m);
  kernel.Define("TILE_N", tile.n);
  kernel.Define("ITEM_M", tile.item_m);
  kernel.Define("ITEM_N", tile.item_n);
  kernel.Define("DEPTH", tile.depth);
  kernel.Define("STAGES", tile.stages);
  kernel.Define("TAPS", tile.taps);
  kernel.Define("ASYNC", tile.async);
  kernel.Define("A_ROWS", tile.a_rows());
  kernel.Define("LAG", tile.lag);
}

// The levels of the cascade in kernels/gemm_problem.cl, or 0 for none. Sums of integers are exact.
// Operands of 11 bits are already off by as much as a sum that is 64 times as long. At full
// precision even a short sum gets a cascade, which it never uses, to share a program with long
// ones.
int CascadeLevels(const Target& target, const Gemm& gemm) {
  constexpr int64_t kMostInTwoLevels = kLongestSerialSum * (64 * 64 - 1);
  const Extent terms = gemm.b.columns();
  const bool rounded = target.precision != Precision::kF32 && !gemm.in_parts;
  if (gemm.bits || gemm.zero_points) return 0;
  if (rounded && !terms.varies() && terms <= 64 * kLongestSerialSum) return 0;
  return terms <= kMostInTwoLevels ? 2 : 4;
}

KernelBuilder MakeKernel(const Target& target, const Gemm& gemm, const ProductSize& size,
                         const Tiling& tiling, int width) {
  const Capabilities& device = target.capabilities;
  const Tile& tile = tiling.tile;
  const Type scalar = gemm.epilogue.output.type == Type::kInt32 ? Type::kInt32 : Type::kFloat32;
  KernelBuilder kernel(target, tile.stages > 0 ? "gemm.cl" : "gemm_direct.cl", width, scalar);
  DefineTile(kernel, tile);
  kernel.Define("LONG_SUM", CascadeLevels(target, gemm));
  if (tile.warpgroups) {
    kernel.Define("SLICE_SUMS", tile.n / 2);
    kernel.UseWarpgroups(hopper::RegistersFor(ResidentGroups(tile) * tile.items()));
  }
  // Where it is seldom needed, the kernel that adds splits is not worth its time to build.
  kernel.Define("SECOND_LAUNCH", !tile.async || (tiling.splits > 1 && !tiling.last_adds));
  kernel.Define("GPU", device.gpu);
  kernel.Define("B_BLOCKS", gemm.b_in_blocks);
  kernel.Define("MATRIX", size.matrix);
  kernel.DefineElements(gemm.b.type);
  kernel.Define("SMALL_B", tile.async && size.HasSmallB());

  const int64_t chunk = ChunkLength(gemm.a.type);
  if (gemm.window) {
    const VaryingWindowAxis& depth = gemm.window->depth;
    const bool flat =
        depth.input == 1 && depth.output == 1 && depth.kernel == 1 && depth.pad_begin == 0;
    kernel.Define("WINDOW", flat ? 2 : 3);
    kernel.RowStarts("a_row", gemm.a.Slice(1, 0, 1), chunk);
  } else {
    kernel.Define("WINDOW", 0);
    kernel.RowStarts("a_row", gemm.a, chunk);
  }
  kernel.RowStarts("b_row", gemm.b, chunk);
  if (gemm.bits) kernel.Input("border", gemm.bits->border);
  if (gemm.narrow) gemm.narrow->Define(kernel);
  if (gemm.zero_points) {
    kernel.Define("WEIGHT_ZEROS", gemm.zero_points->weights_have_one);
    kernel.ScalarInput("x_zero", gemm.zero_points->x_zero);
  }
  kernel.Output(gemm.epilogue);
  return kernel;
}

Launches GemmLaunches(const Target& target, const Gemm& gemm, const Tiling& tiling) {
  const ProductSize size = SizeOf(target, gemm);
  const Tile& tile = tiling.tile;
  const bool prefers_eight =
      WidthFor(gemm.epilogue.output) == 8 || !target.capabilities.gpu || tile.stages == 0;
  const int width = prefers_eight && tile.item_n % 8 == 0 ? 8 : 4;
  const KernelBuilder kernel = MakeKernel(target, gemm, size, tiling, width);

  const int64_t chunk = ChunkLength(gemm.a.type);
  VaryingWindow window = gemm.window.value_or(VaryingWindow());
  const Extent line_length = window.width.output;
  if (tile.taps > 1) window.width = LendingTaps(window.width);
  const Cut cut = CutOf(size, tile);
  const Problem problem = {.tiles_across = Divisor(cut.across),
                           .tiles_down = Divisor(cut.down),
                           .splits = Divisor(tiling.splits),
                           .tap_size = Divisor(gemm.a.columns() / chunk),
                           .pixel_pitch = gemm.window ? gemm.a.strides[1] / chunk : Extent(0),
                           .k = size.chunks / tile.taps,
                           .split_size = DivideUp(cut.steps, tiling.splits) * tile.depth,
                           .m = tile.taps > 1 ? size.m_with_lenders : size.m,
                           .n = size.n,
                           .line_length = line_length,
                           .row_pitch = gemm.batches_interleave ? size.batches : Extent(1),
                           .batch_pitch = gemm.batches_interleave ? Extent(1) : size.m,
                           .last_adds = tiling.last_adds,
                           .backwards = gemm.backwards};
  const Extent tiles = size.batches * problem.tiles_down.value * problem.tiles_across.value;
  const Extent partials = tiling.splits > 1 ? tiles * tiling.splits * tile.m * tile.n : Extent(0);

  ByValue fields = Bytes(problem);
  if (gemm.narrow) fields.Append(gemm.narrow->layout);
  std::vector<Argument> arguments = {fields, WindowArgument(target, window), Reads{gemm.a.storage},
                                     Reads{gemm.b.storage}};
  if (gemm.bits) {
    arguments.emplace_back(Float(gemm.bits->weight));
    arguments.emplace_back(Bytes(gemm.bits->interior));
  }
  if (gemm.zero_points) {
    arguments.emplace_back(Reads{gemm.zero_points->entries.storage});
    arguments.emplace_back(gemm.zero_points->table);
  }
  if (tile.stages == 0) {
    return {kernel.Finish("multiply_directly", arguments, tiles * tile.items(), tile.items())};
  }

  // Each buffer lengthens a launch. Only the devices with asynchronous copies are sure to take
  // null.
  const Argument null = RawBytes(uintptr_t{0});
  arguments.push_back(
      partials == 0 && tile.async ? null : Writes{TemporaryStorage(partials * sizeof(float))});
  if (tile.async) {
    arguments.push_back(tiling.last_adds ? Writes{CounterStorage(tiles * sizeof(int32_t))} : null);
  }
  Launches launches = {kernel.Finish("multiply_tiles", arguments,
                                     tiles * tiling.splits * tile.items(), tile.items())};
  if (tiling.splits > 1 && !tiling.last_adds) {
    launches.push_back(
        kernel.Finish("add_splits", arguments, tiles * tile.m * tile.n / width, tile.items()));
  }
  return launches;
}

}  // namespace

std::vector<Variant> GemmVariants(const Target& target, const Gemm& gemm) {
  const auto shared = std::make_shared<Gemm>(gemm);
  if (gemm.b.packed && PrefersBlocks(target, gemm.b)) {
    shared->b = WeightsInBlocks(gemm.b);
    shared->b_in_blocks = true;
  }
  const ProductSize size = SizeOf(target, gemm);
  target.GuardNearHint(size.batches * size.m * size.n, /*unit_work=*/64 * 64);
  std::vector<Variant> variants;
  for (const Tiling& tiling : Tilings(size, target.capabilities)) {
    variants.push_back({tiling.Name(),
                        [&target, shared, tiling] { return GemmLaunches(target, *shared, tiling); },
                        tiling.microseconds});
  }
  return variants;
}

bool RunsOnMatrixUnits(const Target& target, bool bits) {
  return target.capabilities.matrix_instructions && (bits || target.precision != Precision::kF32);
}

bool PrefersBlocks(const Target& target, const Tensor& b) {
  return b.type == Type::kFloat32 && !RunsOnMatrixUnits(target, false) && Divides(4, b.columns()) &&
         Divides(4, b.shape[b.shape.size() - 2]);
}

Tensor InBlocks(const Target& target, const Tensor& b, Launches& launches) {
  Extents blocks(b.shape.begin(), b.shape.end() - 1);
  blocks.back() /= 4;
  blocks.insert(blocks.end(), {4, b.columns() / 4, 4});
  const Tensor copy = Tensor::Temporary(b.type, blocks);
  launches.push_back(Copy(target, b.Reshaped(blocks)->Swapped(-1, -3), copy));
  return *copy.Reshaped(b.shape);
}

int64_t ChunkLength(Type type) { return 16 / static_cast<int64_t>(ElementSize(type)); }

Tensor InChunks(const Target& target, const Tensor& tensor, Type type, Launches& launches) {
  if (tensor.type == type && tensor.IsAligned(ChunkLength(type))) return tensor;
  Extents shape = tensor.shape;
  shape.back() = RoundUp(shape.back(), ChunkLength(type));
  Tensor copy = Tensor::Temporary(type, shape);
  launches.push_back(shape == tensor.shape ? Copy(target, tensor, copy)
                                           : Unfold(target, tensor, WindowAxis(), copy));
  return copy;
}

Tensor InShape(const Target& target, const Tensor& tensor, const Extents& shape, Type type,
               Launches& launches) {
  if (std::optional<Tensor> reshaped = tensor.Reshaped(shape)) return *std::move(reshaped);
  const Tensor copy = Tensor::Temporary(type, tensor.shape);
  launches.push_back(Copy(target, tensor, copy));
  return *copy.Reshaped(shape);
}

KernelSpec MatrixProbe() {
  const Target target = {.capabilities = {.ptx_architecture = 80, .matrix_instructions = true}};
  KernelBuilder kernel(target, "probe.cl", 4);
  DefineTile(kernel, {16, 16, 2, 4, 2, 2, true});
  kernel.DefineElements(Type::kFloat16);
  return kernel.Finish("probe_matrix_instructions", {}, 0).kernel;
}

Launch WarpgroupProbe() {
  constexpr Tile kTile = {64, 64, 2, 16, 8, 2, true};
  const Target target = {.capabilities = {.ptx_architecture = 90, .matrix_instructions = true}};
  KernelBuilder kernel(target, "warpgroup_probe.cl", 2);
  DefineTile(kernel, kTile);
  kernel.DefineElements(Type::kFloat16);
  kernel.Define("CHUNKS", (224 << 10) / 16);  // As much local memory as any tile has.
  kernel.UseWarpgroups(hopper::kItemRegisters);
  return kernel.Finish("probe_warpgroups", {}, kTile.items(), kTile.items());
}

}  // namespace quern::opencl
