// The tiles of a Winograd convolution, and the kernels that transform them.
//
// Tiles at an image's edges have padding, or fewer outputs. If its size is known, each kind of tile
// has kernels of its own. If it varies there would be too many kinds, so one kernel masks any
// padding, and a tile with fewer outputs is transformed whole, and then finished from a buffer.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_WINOGRAD_TILES_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_WINOGRAD_TILES_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/ir/window.h"
#include "plugins/cpu_jit/steps/bands.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/gemm.h"

namespace quern::cpu_jit {

// The part of a patch or a tile that lies in the image, along its height or its width.
struct TileBounds {
  int64_t first, end;  // Of the patch's pixels.
  int64_t outputs;
};

// Tiles along the height or the width. No output's window is all padding, so only the first and the
// last two differ from the rest.
class TileAxis {
 public:
  static constexpr int kKinds = 4;

  TileAxis() = default;
  TileAxis(const WindowAxis& axis, int64_t size, int64_t stride);

  int64_t count() const { return count_; }
  int64_t KindOf(int64_t tile) const {
    return tile == 0 ? 0 : std::max<int64_t>(tile - count_ + kKinds, 1);
  }
  const TileBounds& operator[](int64_t tile) const { return bounds[KindOf(tile)]; }

  // By kind.
  std::array<TileBounds, kKinds> bounds = {};
  std::array<WinogradInputSpec::Axis, kKinds> patches = {};

 private:
  int64_t count_ = 0;
};

struct Tile {
  int64_t image;  // In three dimensions, each plane of the output is one.
  int64_t y, x;   // Counting tiles.
};

inline int64_t PatchChannels(const Window& window) {
  return window.depth.kernel * window.input_channels;
}

class TileTransforms {
 public:
  struct Layout {
    int64_t size;
    int64_t pixel_stride;                  // Of the input.
    int64_t patch_stride, product_stride;  // From one position to the next.
  };

  TileTransforms(Planner& planner, const SizedWindow& window, const Layout& layout,
                 std::span<const Panel> panels, const EpilogueSpec& epilogue);

  void Resize(const Window& window, const PixelStrides& strides, const Epilogue& epilogue);

  const TileAxis& down() const { return down_; }
  const TileAxis& across() const { return across_; }

  // From the patch's first pixel that is no padding.
  void ToPositions(const Tile& tile, const float* pixels, float* positions,
                   WinogradInputSpec::Energies* energies) const {
    const int64_t y = down_.KindOf(tile.y), x = across_.KindOf(tile.x);
    inputs_[y][x]({pixels, &down_.patches[y], &across_.patches[x], positions, energies});
  }

  // The tile's first output is `pixel` rows below the pointers.
  void ToPixels(const Tile& tile, const Panel& panel, const float* positions,
                const Epilogue& epilogue, const EpiloguePointers& start, int64_t pixel) const;

 private:
  template <typename Spec>
  using ByKinds = std::array<std::array<Kernel<Spec>, TileAxis::kKinds>, TileAxis::kKinds>;

  // For one width of panel.
  struct OutputKernels {
    int64_t columns;
    ByKinds<WinogradOutputSpec> known = {};
    Kernel<WinogradOutputSpec> whole = {}, to_buffer = {};
    Kernel<ElementwiseSpec> from_buffer = {};
  };

  int64_t size_;
  bool varies_;
  TileAxis down_, across_;
  int64_t image_width_ = 0;
  RowBytes image_row_bytes_ = {};

  ByKinds<WinogradInputSpec> inputs_ = {};
  Kernel<WinogradInputSpec> whole_input_, masked_input_;
  std::vector<OutputKernels> outputs_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_WINOGRAD_TILES_H_
