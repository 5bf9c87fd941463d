// 3x3 convolution with Winograd's algorithm, which needs 4 (or 2.25) times fewer multiplications
// and 4 (or 1.8) times as many weights. A block of tiles is transformed; then, panel by panel,
// there is one matrix product for each position, whose results are transformed back while still in
// cache.

#include <algorithm>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "plugins/cpu_jit/steps/bands.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/gemm.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

int64_t PositionsFor(int64_t size) { return (size + 2) * (size + 2); }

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
  const double weight_vectors = PositionsFor(size) * window.input_channels * outputs;
  const double arithmetic = tiles * weight_vectors / 2;
  const double memory = weight_vectors * 4 * lanes / kBytesPerCycle;
  const double transforms = size == 1 ? 0 : tiles * (inputs + outputs) * PositionsFor(size) * size;
  return std::max(arithmetic, memory) + std::min(arithmetic, memory) / 4 + transforms;
}

// Takes three weights to the positions of a line: each is their polynomial at its point, over the
// product of its distances from the other points.
std::vector<std::array<float, 3>> WeightTransform(std::span<const float> magnitudes) {
  std::vector<double> points = {0};
  for (const float magnitude : magnitudes) points.insert(points.end(), {magnitude, -magnitude});
  std::vector<std::array<float, 3>> rows;
  for (const double point : points) {
    double scale = 1;
    for (const double other : points) scale /= other == point ? 1 : point - other;
    rows.push_back({static_cast<float>(scale), static_cast<float>(scale * point),
                    static_cast<float>(scale * point * point)});
  }
  rows.push_back({0, 0, 1});
  return rows;
}

void Combine(const std::array<float, 3>& factors, const float* __restrict from, int64_t stride,
             int64_t count, float* __restrict to) {
  const auto [a, b, c] = factors;
  for (int64_t i = 0; i < count / 4 * 4; ++i) {
    to[i] = a * from[i] + b * from[stride + i] + c * from[2 * stride + i];
  }
}

// From [column][channel][3][3] to [panel][position][channel][column].
void PackWeights(const float* weights, int64_t size, int64_t channels,
                 std::span<const Panel> panels, float* packed) {
  const auto transform =
      size == 2 ? WeightTransform(kWinograd2Points) : WeightTransform(kWinograd4Points);
  constexpr int64_t kChannelsAtOnce = 8;
  for (const Panel& panel : panels) {
    const int64_t width = panel.width;
    std::vector<float> taps(kChannelsAtOnce * 9 * width);
    std::vector<float> line(3 * width);
    for (int64_t channel = 0; channel < channels; ++channel) {
      if (channel % kChannelsAtOnce == 0) {
        PackPanel(panel, weights + 9 * channel, {1, 9 * channels},
                  9 * std::min(kChannelsAtOnce, channels - channel), taps.data());
      }
      float* to = packed + PositionsFor(size) * panel.first * channels + channel * width;
      for (const auto& row : transform) {
        Combine(row, &taps[channel % kChannelsAtOnce * 9 * width], 3 * width, 3 * width,
                line.data());
        for (const auto& column : transform) {
          Combine(column, line.data(), width, width, to);
          to += channels * width;
        }
      }
    }
  }
}

// Tiles along the height or the width. Those at the ends have padding, or fewer outputs, and need
// kernels of their own.
struct TileAxis {
  struct Kind {
    int64_t first, end;  // Of the patch's pixels that lie in the image.
    int64_t outputs;
    bool operator==(const Kind&) const = default;
  };

  TileAxis(const WindowAxis& axis, int64_t size) {
    for (int64_t start = 0; start < axis.output; start += size) {
      const int64_t source = axis.Source(start, 0);
      const int64_t first = std::clamp<int64_t>(-source, 0, size + 2);
      const Kind kind = {first, std::clamp(axis.input - source, first, size + 2),
                         std::min(size, axis.output - start)};
      if (kinds.empty() || kinds.back() != kind) kinds.push_back(kind);
      kind_of.push_back(static_cast<int>(kinds.size()) - 1);
    }
  }

  std::vector<Kind> kinds;
  std::vector<int> kind_of;
};

class WinogradConvolution : public Step {
 public:
  WinogradConvolution(Planner& planner, const Group& group, const Window& window, int64_t size)
      : window_(window),
        size_(size),
        positions_(PositionsFor(size)),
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
      RunBlock(context, task % blocks_, task / blocks_, reinterpret_cast<float*>(workspace),
               reinterpret_cast<float*>(workspace + products_at_));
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
    for (const TileAxis::Kind& down : down_.kinds) {
      for (const TileAxis::Kind& across : across_.kinds) {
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

  void RunBlock(const RunContext& context, int64_t block, int64_t slice, float* patches,
                float* products) const {
    const int64_t channels = window_.input_channels;
    const Gemm& gemm = gemms_[FirstTile(block + 1) - FirstTile(block) != std::ssize(rows_)];
    const int64_t end = std::ssize(panels_) * (slice + 1) / slices_;
    TransformInput(context, block, patches);

    Prefetcher next_input;
    if (prefetch_input_ && block + 1 < blocks_) AddInputPrefetches(context, block + 1, next_input);
    for (int64_t i = std::ssize(panels_) * slice / slices_; i < end; ++i) {
      const Panel& panel = panels_[i];
      const EpiloguePointers pointers = epilogue_.At(context, 0, 0, panel.first);
      Prefetcher output;
      if (prefetch_output_) AddOutputPrefetches(pointers, panel, block, output);
      for (int64_t position = 0; position < positions_; ++position) {
        output.Issue(positions_ - position);
        next_input.Issue((end - i) * positions_ - position);
        gemm.Run(panel, patches + position * patch_stride_, rows_.data(),
                 weights_ + (positions_ * panel.first + position * panel.width) * channels,
                 {products + position * product_stride_, {}});
      }
      TransformOutput(pointers, panel, block, products);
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

  void TransformInput(const RunContext& context, int64_t block, float* patches) const {
    ForEachRun(block, [&](Tile tile, int64_t count) {
      for (; count > 0; --count, ++tile.x, patches += positions_ * patch_stride_) {
        input_kernels_[KindOf(tile)]({PatchOf(context, tile), 4 * strides_[2], patches});
      }
    });
  }

  void TransformOutput(const EpiloguePointers& pointers, const Panel& panel, int64_t block,
                       const float* products) const {
    const auto& kernels = output_kernels_.at(panel.columns);
    ForEachRun(block, [&](Tile tile, int64_t count) {
      for (; count > 0; --count, ++tile.x, products += positions_ * product_stride_) {
        kernels[KindOf(tile)]({epilogue_.Offset(pointers, FirstPixelOf(tile), 0), products});
      }
    });
  }

  void AddInputPrefetches(const RunContext& context, int64_t block, Prefetcher& prefetcher) const {
    ForEachRun(block, [&](const Tile& tile, int64_t count) {
      const TileAxis::Kind& rows = down_.kinds[down_.kind_of[tile.y]];
      for (int64_t row = 0; row < rows.end - rows.first; ++row) {
        prefetcher.Add(PatchOf(context, tile) + row * strides_[2], count * size_ + 2, strides_[3],
                       window_.input_channels);
      }
    });
  }

  void AddOutputPrefetches(const EpiloguePointers& pointers, const Panel& panel, int64_t block,
                           Prefetcher& prefetcher) const {
    ForEachRun(block, [&](const Tile& tile, int64_t count) {
      for (int64_t row = 0; row < down_.kinds[down_.kind_of[tile.y]].outputs; ++row) {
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

  // A thread's workspace has patches and products, each as [tile][position][channel].
  int64_t patch_stride_, product_stride_, products_at_ = 0;
  int64_t blocks_ = 1, slices_ = 1;  // Of the tiles, and of the panels.
  std::vector<int64_t> rows_;
  std::vector<Gemm> gemms_;  // For the larger blocks, and the smaller.

  // By kind of tile, the second for each width of panel.
  std::vector<Kernel<WinogradInputSpec>> input_kernels_;
  std::map<int64_t, std::vector<Kernel<WinogradOutputSpec>>> output_kernels_;
};

}  // namespace

StepPtr MakeWinogradConvolution(Planner& planner, const Group& group, const Window& window) {
  const auto fits = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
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
