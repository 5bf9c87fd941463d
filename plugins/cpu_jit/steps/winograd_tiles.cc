#include "plugins/cpu_jit/steps/winograd_tiles.h"

namespace quern::cpu_jit {
namespace {

// The buffer for a tile: the largest, of the widest panel.
constexpr int64_t kBufferSide = 4, kBufferColumns = 64;

// Calls visit(kind down, kind across) for each pair.
void ForEachKind(auto visit) {
  for (int y = 0; y < TileAxis::kKinds; ++y) {
    for (int x = 0; x < TileAxis::kKinds; ++x) visit(y, x);
  }
}

}  // namespace

TileAxis::TileAxis(const WindowAxis& axis, int64_t size, int64_t stride)
    : count_(DivideUp(axis.output, size)) {
  const std::array<int64_t, kKinds> examples = {0, 1, count_ - 2, count_ - 1};
  for (int kind = 0; kind < kKinds; ++kind) {
    const int64_t start = std::clamp<int64_t>(examples[kind], 0, count_ - 1) * size;
    const int64_t source = axis.Source(start, 0);
    const int64_t first = std::max<int64_t>(-source, 0);
    const int64_t end = std::min(axis.input - source, size + 2);
    bounds[kind] = {first, end, std::min(size, axis.output - start)};
    for (int64_t i = 0; i < size + 2; ++i) {
      patches[kind].offsets[i] = 4 * (std::clamp(i, first, end - 1) - first) * stride;
      patches[kind].masks[i] = i >= first && i < end ? ~0U : 0;
    }
  }
}

TileTransforms::TileTransforms(Planner& planner, const SizedWindow& window, const Layout& layout,
                               std::span<const Panel> panels, const EpilogueSpec& epilogue)
    : size_(layout.size),
      varies_(
          std::ranges::any_of(std::array{window.extents.height, window.extents.width},
                              [](const VaryingWindowAxis& axis) {
                                return Extents{axis.input, axis.output, axis.pad_begin}.varies();
                              })),
      down_(window.height, size_, 0),
      across_(window.width, size_, 0) {
  const TileBounds whole = {0, size_ + 2, size_};
  const auto input = [&](const TileBounds& down, const TileBounds& across) {
    return planner.KernelFor(WinogradInputSpec{size_, window.input_channels, layout.pixel_stride,
                                               layout.patch_stride, down.first, down.end,
                                               across.first, across.end});
  };
  if (varies_) {
    whole_input_ = input(whole, whole);
    masked_input_ = input({kGiven, 0, 0}, {});
  } else {
    ForEachKind([&](int y, int x) { inputs_[y][x] = input(down_.bounds[y], across_.bounds[x]); });
  }

  for (const Panel& panel : panels) {
    if (std::ranges::count(outputs_, panel.columns, &OutputKernels::columns) > 0) continue;
    const auto output = [&](int64_t rows, int64_t columns, const EpilogueSpec& spec) {
      return planner.KernelFor(
          WinogradOutputSpec{size_, panel.columns, layout.product_stride, rows, columns}, spec);
    };
    OutputKernels kernels = {panel.columns};
    if (varies_) {
      kernels.whole = output(size_, size_, epilogue);
      kernels.to_buffer = output(size_, size_, {.output_stride = kBufferColumns});
      kernels.from_buffer =
          planner.KernelFor(ElementwiseSpec{panel.columns, kBufferColumns}, epilogue);
    } else {
      ForEachKind([&](int y, int x) {
        kernels.known[y][x] = output(down_.bounds[y].outputs, across_.bounds[x].outputs, epilogue);
      });
    }
    outputs_.push_back(kernels);
  }
}

void TileTransforms::Resize(const Window& window, const PixelStrides& strides,
                            const Epilogue& epilogue) {
  down_ = {window.height, size_, strides[2]};
  across_ = {window.width, size_, strides[3]};
  image_width_ = window.width.output;
  image_row_bytes_ = epilogue.row_bytes();
  for (int64_t& bytes : image_row_bytes_) bytes *= image_width_;
  if (!varies_) return;
  const auto is_whole = [&](const TileBounds& patch) {
    return patch.end - patch.first == size_ + 2;
  };
  ForEachKind([&](int y, int x) {
    inputs_[y][x] =
        is_whole(down_.bounds[y]) && is_whole(across_.bounds[x]) ? whole_input_ : masked_input_;
  });
}

void TileTransforms::ToPixels(const Tile& tile, const Panel& panel, const float* positions,
                              const Epilogue& epilogue, const EpiloguePointers& start,
                              int64_t pixel) const {
  const OutputKernels& kernels =
      *std::ranges::find(outputs_, panel.columns, &OutputKernels::columns);
  const int64_t y = down_.KindOf(tile.y), x = across_.KindOf(tile.x);
  WinogradOutputSpec::Arguments arguments = {epilogue.Offset(start, pixel, 0), positions};
  arguments.pointers.row_bytes = &image_row_bytes_;
  if (!varies_) return kernels.known[y][x](arguments);
  const int64_t rows = down_.bounds[y].outputs, columns = across_.bounds[x].outputs;
  if (rows == size_ && columns == size_) return kernels.whole(arguments);

  constexpr int64_t kRowFloats = kBufferSide * kBufferColumns;
  static constexpr RowBytes kRowBytes = {4 * kRowFloats};
  alignas(64) std::array<float, kBufferSide * kRowFloats> buffer;
  kernels.to_buffer({{buffer.data(), {}, &kRowBytes}, positions});
  for (int64_t row = 0; row < rows; ++row) {
    kernels.from_buffer({.pointers = epilogue.Offset(arguments.pointers, row * image_width_, 0),
                         .rows = columns,
                         .results = &buffer[row * kRowFloats]});
  }
}

}  // namespace quern::cpu_jit
