#include "plugins/opencl/steps/gemm.h"

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "plugins/opencl/steps/half_sums.h"
#include "plugins/opencl/steps/hopper.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/lower.h"
#include "plugins/opencl/steps/movement.h"
#include "plugins/opencl/steps/teams.h"
#include "plugins/opencl/steps/tiles.h"
#include "plugins/opencl/steps/weights.h"

namespace quern::opencl {
namespace {

// As in kernels/gemm_problem.cl.
struct Problem {
  Divisor tiles_across, tiles_down, splits, tap_size;
  Int pixel_pitch, k, split_size, m, n, line_length, row_pitch, batch_pitch, last_adds, backwards,
      groups;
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
      .matrix = RunsOnMatrixUnits(target, gemm.bits || gemm.zero_points),
      .sums_rows = gemm.bits || (gemm.zero_points && gemm.zero_points->weights_have_one),
      .least_width = gemm.epilogue.output.type == Type::kBits ? 8 : 4,
      .in_parts = gemm.in_parts,
      .groups_meet = gemm.normalization.has_value()};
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

// Only the host scales weights, and a sum that overflowed is done again without a cascade.
bool TakesHalfSums(const Target& target, const Gemm& gemm) {
  const Tensor& b = gemm.b;
  return target.SumsInHalves() && b.packed && b.type == Type::kFloat16 && b.storage->bytes > 0 &&
         CascadeLevels(target, gemm) == 0;
}

KernelBuilder MakeKernel(const Target& target, const char* file, const Gemm& gemm,
                         const ProductSize& size, const Tiling& tiling, int width) {
  const Capabilities& device = target.capabilities;
  const Tile& tile = tiling.tile;
  const Type scalar = gemm.epilogue.output.type == Type::kInt32 ? Type::kInt32 : Type::kFloat32;
  KernelBuilder kernel(target, file, width, scalar);
  DefineTile(kernel, tile);
  kernel.Define("LONG_SUM", CascadeLevels(target, gemm));
  if (tile.warpgroups) {
    kernel.Define("SLICE_SUMS", tile.n / 2);
    kernel.UseWarpgroups(hopper::RegistersFor(ResidentGroups(tile) * tile.items()));
  }
  // Where it is seldom needed, the kernel that adds splits is not worth its time to build.
  kernel.Define("SECOND_LAUNCH", !tile.async || (tiling.splits > 1 && !tiling.last_adds));
  kernel.Define("PERSISTENT", tiling.persistent_groups > 0);
  kernel.Define("GPU", device.gpu);
  kernel.Define("B_BLOCKS", gemm.b_in_blocks);
  kernel.Define("MATRIX", size.matrix);
  kernel.DefineElements(gemm.b.type);
  // Ordinary arithmetic waits too little for its loads to be worth a second program.
  kernel.Define("SMALL_B", size.matrix && size.HasSmallB());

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
  if (gemm.column_scales) {
    kernel.Define("HALF_SUMS", 1);
    kernel.Input("column_scale", *gemm.column_scales);
  }
  if (gemm.zero_points) {
    kernel.Define("WEIGHT_ZEROS", gemm.zero_points->weights_have_one);
    kernel.Define("X_ZERO", gemm.zero_points->x_zero.has_value());
    if (gemm.zero_points->x_zero) kernel.ScalarInput("x_zero", *gemm.zero_points->x_zero);
  }
  const std::optional<Normalization>& normalization = gemm.normalization;
  if (normalization && !normalization->keeps_input) {
    kernel.Expression("finish", gemm.epilogue);
  } else {
    kernel.Output(gemm.epilogue);
  }
  if (normalization) {
    kernel.Define("NORMALIZES", 1);
    kernel.Define("CENTERED", normalization->centered);
    kernel.Define("KEEPS_INPUT", normalization->keeps_input);
    kernel.Output(normalization->epilogue, "normalized_");
  }
  return kernel;
}

// GEMM_PARAMETERS.
std::vector<Argument> ProblemArguments(const Target& target, const Gemm& gemm,
                                       const ProductSize& size, const Tiling& tiling) {
  const Tile& tile = tiling.tile;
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
                           .backwards = gemm.backwards,
                           .groups = size.batches * cut.down * cut.across * tiling.splits};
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
  return arguments;
}

Launches RowLaunches(const Target& target, const Gemm& gemm) {
  constexpr int kWidth = 4;
  const ProductSize size = SizeOf(target, gemm);
  const int items = ItemsForTeams(target);
  const KernelBuilder kernel = MakeKernel(target, "gemm_rows.cl", gemm, size,
                                          {{1, kWidth * items, 1, kWidth}, 1, false, 0}, kWidth);
  // Two chunks for each member keep many loads on their way, and the team's sum short.
  const auto pairs = static_cast<uint64_t>(DivideUp(size.chunks.hint(), 2));
  const auto team = static_cast<int>(
      target.capabilities.gpu ? std::min<uint64_t>(std::bit_ceil(pairs), items) : 1);
  std::vector<Argument> arguments =
      ProblemArguments(target, gemm, size, {{1, kWidth, 1, kWidth}, 1, false, 0});
  arguments.insert(arguments.end(), {Bytes(Teams{team}), Int(size.batches)});
  if (gemm.normalization) {
    arguments.insert(arguments.end(), {Float(gemm.normalization->epsilon),
                                       Writes{TemporaryStorage(size.n * sizeof(float))},
                                       Writes{CounterStorage(sizeof(int32_t))}});
  }
  return {kernel.Finish("multiply_rows", arguments,
                        size.batches * size.m * DivideUp(size.n, kWidth) * team, items)};
}

Launches TileLaunches(const Target& target, const Gemm& gemm, const Tiling& tiling) {
  const ProductSize size = SizeOf(target, gemm);
  const Tile& tile = tiling.tile;
  const Epilogue& last = gemm.normalization ? gemm.normalization->epilogue : gemm.epilogue;
  const bool prefers_eight =
      WidthFor(last.output) == 8 || !target.capabilities.gpu || tile.stages == 0;
  const int width = prefers_eight && tile.item_n % 8 == 0 ? 8 : 4;
  const KernelBuilder kernel =
      MakeKernel(target, tile.stages > 0 ? "gemm.cl" : "gemm_direct.cl", gemm, size, tiling, width);
  std::vector<Argument> arguments = ProblemArguments(target, gemm, size, tiling);
  const Cut cut = CutOf(size, tile);
  const Extent tiles = size.batches * cut.down * cut.across;
  if (tile.stages == 0) {
    return {kernel.Finish("multiply_directly", arguments, tiles * tile.items(), tile.items())};
  }

  // Each buffer lengthens a launch. Only the devices with asynchronous copies are sure to take
  // null.
  const Extent partials = tiling.splits > 1 ? tiles * tiling.splits * tile.m * tile.n : Extent(0);
  const Argument null = RawBytes(uintptr_t{0});
  arguments.push_back(
      partials == 0 && tile.async ? null : Writes{TemporaryStorage(partials * sizeof(float))});
  if (tile.async) {
    arguments.push_back(tiling.last_adds ? Writes{CounterStorage(tiles * sizeof(int32_t))} : null);
  }
  if (gemm.normalization) {
    const Extent tile_rows = size.batches * cut.down,
                 parts = cut.across * (tile.n / (4 * tile.item_n));
    arguments.insert(arguments.end(),
                     {Float(gemm.normalization->epsilon),
                      Writes{TemporaryStorage(tile_rows * tile.m * parts * 2 * sizeof(float))},
                      Writes{CounterStorage(tile_rows * sizeof(int32_t))}});
  }
  const Extent groups =
      tiling.persistent_groups > 0 ? Extent(tiling.persistent_groups) : tiles * tiling.splits;
  Launches launches = {
      kernel.Finish("multiply_tiles", arguments, groups * tile.items(), tile.items())};
  if (gemm.normalization && target.capabilities.ptx_architecture == 0) {
    launches.push_back(launches[0]);  // Stand-ins cannot wait for each other.
  }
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
  const bool by_rows = gemm.normalization ? IsOneRow(gemm.epilogue.output)
                                          : !gemm.window && size.least_width == 4 &&
                                                !gemm.in_parts && AreFewRows(size.m);
  if (by_rows) {
    variants.push_back({"rows", [&target, shared] { return RowLaunches(target, *shared); }});
    if (gemm.normalization || (gemm.narrow && target.capabilities.matrix_instructions))
      return variants;
  }
  const bool half_sums = !by_rows && TakesHalfSums(target, gemm);
  if (half_sums) {
    shared->b = ScaledHalves(gemm.b);
    shared->b_in_blocks = true;
    shared->column_scales = ScalesOfHalves(gemm.b);
  }
  for (const Tiling& tiling : Tilings(size, target.capabilities)) {
    variants.push_back({(half_sums ? "halves/" : "") + tiling.Name(),
                        [&target, shared, tiling] { return TileLaunches(target, *shared, tiling); },
                        tiling.microseconds});
  }
  return variants;
}

bool RunsOnMatrixUnits(const Target& target, bool integers) {
  return target.capabilities.matrix_instructions &&
         (integers || target.precision != Precision::kF32);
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

Launch DotProductProbe() {
  constexpr int kItems = 32;
  const Target target = {.capabilities = {.arm_dot_product = true}};
  KernelBuilder kernel(target, "dot_product_probe.cl", 4);
  DefineTile(kernel, {1, 4, 1, 4});
  kernel.DefineElements(Type::kInt8);
  return kernel.Finish("probe_dot_product", {}, kItems, kItems);
}

Launch HalfSumsProbe() {
  constexpr int kCases = 6;
  const Target target;
  KernelBuilder kernel(target, "half_sums_probe.cl", 4);
  DefineTile(kernel, {1, 4, 1, 4});
  kernel.DefineElements(Type::kFloat16);
  kernel.Define("HALF_SUMS", 1);
  kernel.Define("B_BLOCKS", 1);
  return kernel.Finish("probe_half_sums", {}, kCases, kCases);
}

}  // namespace quern::opencl
