// 3x3 convolution with Winograd's algorithm, which needs 4 (or 2.25) times fewer multiplications
// and 4 (or 1.8) times as many weights. A block of tiles is transformed; then, panel by panel,
// there is one matrix product for each position, whose results are transformed back while still in
// cache.

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "plugins/common/winograd.h"
#include "plugins/cpu_jit/steps/bands.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/gemm.h"
#include "plugins/cpu_jit/steps/steps.h"
#include "plugins/cpu_jit/steps/winograd_outliers.h"

namespace quern::cpu_jit {
namespace {

int64_t TileCount(const Window& window, int64_t size) {
  return window.batch * DivideUp(window.height.output, size) * DivideUp(window.width.output, size);
}

// An estimate in cycles, for a tile size of 1 (direct), 2 or 4. Weights come from main memory, in
// part behind the arithmetic.
double Cost(const Window& window, int64_t size, int lanes) {
  constexpr double kBytesPerCycle = 6;
  const double tiles = TileCount(window, size);
  const double inputs = DivideUp(window.input_channels, lanes);
  const double outputs = DivideUp(window.output_channels, lanes);
  const double weight_vectors = WinogradPositions(size) * window.input_channels * outputs;
  const double arithmetic = tiles * weight_vectors / 2;
  const double memory = weight_vectors * 4 * lanes / kBytesPerCycle;
  const double transforms =
      size == 1 ? 0 : tiles * (inputs + outputs) * WinogradPositions(size) * size;
  return std::max(arithmetic, memory) + std::min(arithmetic, memory) / 4 + transforms;
}

// From [column][channel][3][3] to [panel][position][channel][column].
void PackWeights(const float* weights, int64_t size, int64_t channels,
                 std::span<const Panel> panels, float* packed) {
  const WinogradWeights transform(size);
  constexpr int64_t kChannelsAtOnce = 8;  // Their taps fill a few cache lines of each column.
  for (const Panel& panel : panels) {
    const int64_t width = panel.width;
    std::vector<float> taps(kChannelsAtOnce * 9 * width);
    for (int64_t channel = 0; channel < channels; ++channel) {
      if (channel % kChannelsAtOnce == 0) {
        PackPanel(panel, weights + 9 * channel, {1, 9 * channels},
                  9 * std::min(kChannelsAtOnce, channels - channel), taps.data());
      }
      transform.ToPositions(
          &taps[channel % kChannelsAtOnce * 9 * width], width,
          packed + WinogradPositions(size) * panel.first * channels + channel * width,
          channels * width);
    }
  }
}

// Tiles along the height or the width. Those at the ends have padding, or fewer outputs, and need
// kernels of their own.
struct TileAxis {
  TileAxis(const WindowAxis& axis, int64_t size) {
    for (int64_t start = 0; start < axis.output; start += size) {
      const int64_t source = axis.Source(start, 0);
      const int64_t first = std::clamp<int64_t>(-source, 0, size + 2);
      const TileBounds kind = {first, std::clamp(axis.input - source, first, size + 2),
                               std::min(size, axis.output - start)};
      if (kinds.empty() || kinds.back() != kind) kinds.push_back(kind);
      kind_of.push_back(static_cast<int>(kinds.size()) - 1);
    }
  }

  const TileBounds& operator[](int64_t tile) const { return kinds[kind_of[tile]]; }

  std::vector<TileBounds> kinds;
  std::vector<int> kind_of;
};

class WinogradConvolution : public Step {
 public:
  WinogradConvolution(Planner& planner, const Group& group, const Window& window, int64_t size)
      : window_(window),
        size_(size),
        positions_(WinogradPositions(size)),
        tiles_(TileCount(window, size)),
        down_(window.height, size),
        across_(window.width, size),
        input_(planner.Refer(group.inputs[0])),
        strides_(PixelStridesOf(group.inputs[0].strides)),
        epilogue_(planner, group, AsMatrix(group.shape)),
        panels_(SplitIntoPanels(planner.machine().isa, window.output_channels, planner.lanes())),
        patch_stride_(PaddedStride(window.input_channels)),
        product_stride_(PaddedStride(panels_[0].width)) {
    const int64_t channels = window.input_channels;
    const int64_t weight_count =
        positions_ * channels * RoundUp(window.output_channels, planner.lanes());
    weights_ =
        planner.Packed<float>(group.inputs[1].value, absl::StrCat("winograd ", size, " ", channels),
                              weight_count, [&](const void* plain, void* packed) {
                                PackWeights(static_cast<const float*>(plain), size, channels,
                                            panels_, static_cast<float*>(packed));
                              });

    const int64_t cache = planner.machine().l2_bytes;
    prefetch_input_ = 4 * Product(group.inputs[0].shape) > cache / 2;
    prefetch_output_ = 4 * Product(group.shape) > cache / 2;
    const bool weights_stay = 4 * weight_count <= cache / 3;
    DivideWork(planner, weight_count, weights_stay);
    const int64_t max_tiles = DivideUp(tiles_, blocks_);
    rows_ = EvenRows(max_tiles, positions_ * patch_stride_);
    planner.BookPerThread(4 * max_tiles * positions_ * patch_stride_);
    products_at_ = planner.BookPerThread(4 * max_tiles * positions_ * product_stride_);
    outliers_at_ = planner.BookPerThread(max_tiles * sizeof(bool));
    direct_.emplace(planner, window, size, epilogue_);
    for (const int64_t tiles : {max_tiles, tiles_ / blocks_}) {
      gemms_.emplace_back(planner,
                          Gemm::Problem{.rows = tiles,
                                        .columns = window.output_channels,
                                        .depth = channels,
                                        .prefetch_b = !weights_stay},
                          EpilogueSpec{.output_stride = positions_ * product_stride_});
    }
    GenerateTransforms(planner);
  }

  Status Run(RunContext& context) const override {
    context.Parallel(slices_ * blocks_, [&](int64_t task, std::byte* workspace) {
      RunBlock(context, task % blocks_, task / blocks_, workspace);
    });
    return OkStatus();
  }

 private:
  struct Tile {
    int64_t image, y, x;  // Counting tiles.
  };

  // Weights that do not stay in cache are read once for each block, so then blocks are as large as
  // the cache allows; and if they outweigh the patches, threads share them out.
  void DivideWork(const Planner& planner, int64_t weight_count, bool weights_stay) {
    const int64_t threads = planner.ThreadsFor(tiles_ * weight_count);
    const int64_t tile_bytes = 4 * positions_ * (patch_stride_ + product_stride_);
    const int64_t fitting = planner.machine().l2_bytes * 3 / 5 / tile_bytes;
    const int64_t wanted = weights_stay ? 18 : std::clamp<int64_t>(fitting, 24, 48);
    blocks_ = std::max<int64_t>((tiles_ + wanted / 2) / wanted, 1);
    if (blocks_ % threads != 0 && blocks_ < 2 * threads && !weights_stay) {
      slices_ = std::min(threads, std::ssize(panels_));
    }
    blocks_ = std::min(tiles_, RoundUp(blocks_, DivideUp(threads, slices_)));
  }

  void GenerateTransforms(Planner& planner) {
    for (const TileBounds& down : down_.kinds) {
      for (const TileBounds& across : across_.kinds) {
        input_kernels_.push_back(planner.KernelFor(
            WinogradInputSpec{size_, window_.input_channels, strides_[3], patch_stride_, down.first,
                              down.end, across.first, across.end}));
        for (const Panel& panel : panels_) {
          auto& kernels = output_kernels_[panel.columns];
          if (kernels.size() == input_kernels_.size()) continue;
          kernels.push_back(planner.KernelFor(
              WinogradOutputSpec{size_, panel.columns, product_stride_, down.outputs,
                                 across.outputs, window_.width.output},
              epilogue_.spec()));
        }
      }
    }
  }

  void RunBlock(const RunContext& context, int64_t block, int64_t slice,
                std::byte* workspace) const {
    auto* patches = reinterpret_cast<float*>(workspace);
    auto* products = reinterpret_cast<float*>(workspace + products_at_);
    const std::span outliers(reinterpret_cast<bool*>(workspace + outliers_at_),
                             FirstTile(block + 1) - FirstTile(block));
    const int64_t channels = window_.input_channels;
    const Gemm& gemm = gemms_[outliers.size() != rows_.size()];
    const int64_t end = std::ssize(panels_) * (slice + 1) / slices_;
    TransformInput(context, block, patches, outliers);
    const int64_t direct_count = std::ranges::count(outliers, true);

    Prefetcher next_input;
    if (prefetch_input_ && block + 1 < blocks_) AddInputPrefetches(context, block + 1, next_input);
    for (int64_t i = std::ssize(panels_) * slice / slices_; i < end; ++i) {
      const Panel& panel = panels_[i];
      const float* weights = weights_ + positions_ * panel.first * channels;
      const EpiloguePointers pointers = epilogue_.At(context, 0, 0, panel.first);
      Prefetcher output;
      if (prefetch_output_) AddOutputPrefetches(pointers, panel, block, output);
      const int64_t positions = direct_count < std::ssize(outliers) ? positions_ : 0;
      for (int64_t position = 0; position < positions; ++position) {
        output.Issue(positions_ - position);
        next_input.Issue((end - i) * positions_ - position);
        gemm.Run(panel, patches + position * patch_stride_, rows_.data(),
                 weights + position * panel.width * channels,
                 {products + position * product_stride_, {}});
      }

      if (direct_count > 0) direct_->RecoverTaps(panel, weights, workspace);
      const auto& kernels = output_kernels_.at(panel.columns);
      ForEachTile(block, [&](const Tile& tile, int64_t index) {
        const EpiloguePointers first = epilogue_.Offset(pointers, FirstPixelOf(tile), 0);
        if (outliers[index]) {
          direct_->Run(panel, patches + index * positions_ * patch_stride_, down_[tile.y],
                       across_[tile.x], workspace, first);
        } else {
          kernels[KindOf(tile)]({first, products + index * positions_ * product_stride_});
        }
      });
    }
  }

  int64_t FirstTile(int64_t block) const { return tiles_ * block / blocks_; }

  // Calls visit(first tile, count) for each part of a block that lies in one row of tiles.
  template <typename Visit>
  void ForEachRun(int64_t block, Visit visit) const {
    const int64_t width = std::ssize(across_.kind_of);
    const int64_t height = std::ssize(down_.kind_of);
    for (int64_t tile = FirstTile(block), end = FirstTile(block + 1); tile < end;) {
      const int64_t count = std::min(end - tile, width - tile % width);
      visit(Tile{tile / width / height, tile / width % height, tile % width}, count);
      tile += count;
    }
  }

  // Calls visit(tile, its place in the block).
  template <typename Visit>
  void ForEachTile(int64_t block, Visit visit) const {
    int64_t index = 0;
    ForEachRun(block, [&](Tile tile, int64_t count) {
      for (; count > 0; --count, ++tile.x) visit(tile, index++);
    });
  }

  size_t KindOf(const Tile& tile) const {
    return down_.kind_of[tile.y] * across_.kinds.size() + across_.kind_of[tile.x];
  }

  // The first pixel of a tile's patch that is no padding.
  const float* PatchOf(const RunContext& context, const Tile& tile) const {
    const int64_t y = std::max<int64_t>(window_.height.Source(tile.y * size_, 0), 0);
    const int64_t x = std::max<int64_t>(window_.width.Source(tile.x * size_, 0), 0);
    return context.At<float>(input_) + tile.image * strides_[0] + y * strides_[2] + x * strides_[3];
  }

  int64_t FirstPixelOf(const Tile& tile) const {
    return (tile.image * window_.height.output + tile.y * size_) * window_.width.output +
           tile.x * size_;
  }

  // A patch that has an outlier is left as pixels.
  void TransformInput(const RunContext& context, int64_t block, float* patches,
                      std::span<bool> outliers) const {
    ForEachTile(block, [&](const Tile& tile, int64_t index) {
      const float* pixels = PatchOf(context, tile);
      float* patch = patches + index * positions_ * patch_stride_;
      WinogradInputSpec::Arguments arguments = {pixels, 4 * strides_[2], patch};
      input_kernels_[KindOf(tile)](arguments);
      outliers[index] = HasOutlier(size_, arguments);
      if (outliers[index]) {
        direct_->CopyPatch(pixels, strides_, down_[tile.y], across_[tile.x], patch);
      }
    });
  }

  void AddInputPrefetches(const RunContext& context, int64_t block, Prefetcher& prefetcher) const {
    ForEachRun(block, [&](const Tile& tile, int64_t count) {
      const TileBounds& rows = down_[tile.y];
      for (int64_t row = 0; row < rows.end - rows.first; ++row) {
        prefetcher.Add(PatchOf(context, tile) + row * strides_[2], count * size_ + 2, strides_[3],
                       window_.input_channels);
      }
    });
  }

  void AddOutputPrefetches(const EpiloguePointers& pointers, const Panel& panel, int64_t block,
                           Prefetcher& prefetcher) const {
    ForEachRun(block, [&](const Tile& tile, int64_t count) {
      for (int64_t row = 0; row < down_[tile.y].outputs; ++row) {
        const int64_t pixel = FirstPixelOf(tile) + row * window_.width.output;
        epilogue_.AddPrefetches(epilogue_.Offset(pointers, pixel, 0), count * size_, panel.columns,
                                prefetcher);
      }
    });
  }

  Window window_;
  int64_t size_, positions_, tiles_;
  TileAxis down_, across_;
  Ref input_;
  PixelStrides strides_;
  Epilogue epilogue_;
  std::vector<Panel> panels_;
  const float* weights_ = nullptr;
  bool prefetch_input_ = false, prefetch_output_ = false;  // They are too large to be in cache.

  // A thread's workspace has patches and products, each as [tile][position][channel], and
  // whether each tile has an outlier.
  int64_t patch_stride_, product_stride_, products_at_ = 0, outliers_at_ = 0;
  int64_t blocks_ = 1, slices_ = 1;  // Of the tiles, and of the panels.
  std::vector<int64_t> rows_;
  std::vector<Gemm> gemms_;  // For the larger blocks, and the smaller.
  std::optional<DirectTiles> direct_;

  // By kind of tile, the second for each width of panel.
  std::vector<Kernel<WinogradInputSpec>> input_kernels_;
  std::map<int64_t, std::vector<Kernel<WinogradOutputSpec>>> output_kernels_;
};

}  // namespace

StepPtr MakeWinogradConvolution(Planner& planner, const Group& group, const Window& window) {
  // Outliers are told by comparison with a pixel of each window, so none may be all padding.
  const auto fits = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1 && axis.input > 0 &&
           axis.pad_begin < 3 && axis.Source(axis.output - 1, 0) < axis.input;
  };
  if (!planner.winograd() || !fits(window.height) || !fits(window.width) || window.groups != 1 ||
      group.shape.size() != 4 || group.inputs[0].strides.back() != 1 ||
      !planner.graph.constant(group.inputs[1].value) ||
      group.anchor->attributes.Int("exact") != 0) {
    return nullptr;
  }
  const auto cost = [&](int64_t size) { return Cost(window, size, planner.lanes()); };
  const int64_t size = std::ranges::min({1, 2, 4}, {}, cost);
  if (size == 1) return nullptr;
  planner.requirements.implementation = absl::StrCat("winograd", size);
  return std::make_unique<WinogradConvolution>(planner, group, window, size);
}

}  // namespace quern::cpu_jit
