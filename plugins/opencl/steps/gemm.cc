#include "plugins/opencl/steps/gemm.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "plugins/opencl/steps/kernel.h"
#include "plugins/opencl/steps/lower.h"
#include "plugins/opencl/steps/movement.h"
#include "plugins/opencl/steps/tiles.h"

namespace quern::opencl {
namespace {

// As in kernels/gemm.cl.
struct Problem {
  Divisor tiles_across, tiles_down, splits, tap_size;
  int32_t pixel_pitch, k, split_size, m, n, row_pitch, batch_pitch, last_adds;
};

struct WindowAxes {
  Axis depth, height, width;
};

ProductSize SizeOf(const Target& target, const Gemm& gemm) {
  const Tensor& b = gemm.b;
  const int64_t n = b.shape[b.shape.size() - 2];
  const bool rounds = target.precision != Precision::kF32;
  return {.batches = b.rows() / n,
          .m = gemm.window ? gemm.window->output_pixels() : gemm.a.shape[gemm.a.shape.size() - 2],
          .n = n,
          .chunks = b.columns() / ChunkLength(b.type),
          .element_bits = gemm.bits ? 1 : static_cast<int>(8 * ElementSize(b.type)),
          .matrix = target.capabilities.matrix_instructions && (rounds || gemm.bits),
          .least_width = gemm.epilogue.output.type == Type::kBits ? 8 : 4,
          .window = gemm.window.has_value()};
}

void DefineTile(Kernel& kernel, const Tile& tile) {
  kernel.Define("TILE_M", tile.m);
  kernel.Define("TILE_N", tile.n);
  kernel.Define("ITEM_M", tile.item_m);
  kernel.Define("ITEM_N", tile.item_n);
  kernel.Define("DEPTH", tile.depth);
  kernel.Define("STAGES", tile.stages);
  kernel.Define("ASYNC", tile.async);
  kernel.Define("WINDOW_L1", tile.l1);
}

Kernel MakeKernel(const Target& target, const Gemm& gemm, const ProductSize& size, const Tile& tile,
                  int width) {
  const Capabilities& device = target.capabilities;
  Kernel kernel(target, "gemm.cl", width);
  DefineTile(kernel, tile);
  kernel.Define("GPU", device.gpu);
  kernel.Define("MATRIX", size.matrix);
  kernel.Define("ELEMENT_BITS", size.element_bits);
  kernel.options().AddIf(tile.registers > 0 && device.ptx_architecture > 0,
                         absl::StrCat("-cl-nv-maxrregcount=", tile.registers));

  const int64_t chunk = ChunkLength(gemm.a.type);
  if (gemm.window) {
    const WindowAxis& depth = gemm.window->depth;
    const bool flat =
        depth.input == 1 && depth.output == 1 && depth.kernel == 1 && !depth.pad_begin;
    kernel.Define("WINDOW", flat ? 2 : 3);
    kernel.RowStarts("a_row", gemm.a.Slice(1, 0, 1), chunk);
  } else {
    kernel.Define("WINDOW", 0);
    kernel.RowStarts("a_row", gemm.a, chunk);
  }
  kernel.RowStarts("b_row", gemm.b, chunk);
  if (gemm.bits) kernel.Input("border", gemm.bits->border);
  kernel.Output(gemm.epilogue);
  return kernel;
}

Launches GemmLaunches(const Target& target, const Gemm& gemm, const Tiling& tiling) {
  const ProductSize size = SizeOf(target, gemm);
  const Tile& tile = tiling.tile;
  const bool prefers_eight = WidthFor(gemm.epilogue.output) == 8 || !target.capabilities.gpu;
  const int width = prefers_eight && tile.item_n % 8 == 0 ? 8 : 4;
  const Kernel kernel = MakeKernel(target, gemm, size, tile, width);

  const auto narrow = [](int64_t number) { return static_cast<int32_t>(number); };
  const int64_t chunk = ChunkLength(gemm.a.type);
  const Problem problem = {
      .tiles_across = Divisor(DivideUp(size.n, tile.n)),
      .tiles_down = Divisor(DivideUp(size.m, tile.m)),
      .splits = Divisor(tiling.splits),
      .tap_size = Divisor(gemm.a.columns() / chunk),
      .pixel_pitch = narrow(gemm.window ? gemm.a.strides[1] / chunk : 0),
      .k = narrow(size.chunks),
      .split_size = narrow(RoundUp(DivideUp(size.chunks, tiling.splits), tile.depth)),
      .m = narrow(size.m),
      .n = narrow(size.n),
      .row_pitch = narrow(gemm.batches_interleave ? size.batches : 1),
      .batch_pitch = narrow(gemm.batches_interleave ? 1 : size.m),
      .last_adds = tiling.last_adds};
  const Window window = gemm.window.value_or(Window());
  const int64_t tiles = size.batches * problem.tiles_down.value * problem.tiles_across.value;
  const int64_t partials = tiling.splits > 1 ? tiles * tiling.splits * tile.m * tile.n : 0;

  std::vector<Argument> arguments = {
      Bytes(problem),
      Bytes(WindowAxes{Axis(window.depth), Axis(window.height), Axis(window.width)}),
      Reads{gemm.a.storage}, Reads{gemm.b.storage},
      Writes{TemporaryStorage(partials * sizeof(float))}};
  if (tile.async) {
    arguments.emplace_back(
        Writes{tiling.last_adds ? CounterStorage(tiles * sizeof(int32_t)) : TemporaryStorage(0)});
  }
  if (gemm.bits) {
    arguments.emplace_back(Float(gemm.bits->weight));
    arguments.emplace_back(Bytes(gemm.bits->clear));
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
  const auto shared = std::make_shared<const Gemm>(gemm);
  std::vector<Variant> variants;
  for (const Tiling& tiling : Tilings(SizeOf(target, gemm), target.capabilities)) {
    variants.push_back({tiling.Name(),
                        [&target, shared, tiling] { return GemmLaunches(target, *shared, tiling); },
                        tiling.microseconds});
  }
  return variants;
}

Type OperandType(const Target& target) {
  return target.precision == Precision::kF16 ? Type::kFloat16 : Type::kFloat32;
}

int64_t ChunkLength(Type type) { return 16 / static_cast<int64_t>(ElementSize(type)); }

Tensor InChunks(const Target& target, const Tensor& tensor, Type type, Launches& launches) {
  if (tensor.type == type && tensor.IsAligned(ChunkLength(type))) return tensor;
  Shape shape = tensor.shape;
  shape.back() = RoundUp(shape.back(), ChunkLength(type));
  Tensor copy = Tensor::Temporary(type, shape);
  launches.push_back(shape == tensor.shape ? Copy(target, tensor, copy)
                                           : Unfold(target, tensor, WindowAxis(), copy));
  return copy;
}

KernelSpec MatrixProbe() {
  const Target target = {.capabilities = {.ptx_architecture = 80, .matrix_instructions = true}};
  Kernel kernel(target, "probe.cl", 4);
  DefineTile(kernel, {16, 16, 2, 4, 2, 2, true});
  kernel.Define("ELEMENT_BITS", 16);
  return kernel.Finish("probe_matrix_instructions", {}, 0).kernel;
}

}  // namespace quern::opencl
