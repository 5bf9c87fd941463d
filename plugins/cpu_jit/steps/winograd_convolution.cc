// 3x3 convolution with Winograd's algorithm, which needs 4 (or 2.25) times fewer multiplications
// and 4 (or 1.8) times as many weights. A block of tiles is transformed; then, panel by panel,
// there is one matrix product for each position, whose results are transformed back while still in
// cache. In three dimensions, the planes that a window covers are further channels of a patch.

#include <algorithm>
#include <optional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "plugins/common/winograd.h"
#include "plugins/cpu_jit/steps/bands.h"
#include "plugins/cpu_jit/steps/division.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/gemm.h"
#include "plugins/cpu_jit/steps/product_cost.h"
#include "plugins/cpu_jit/steps/steps.h"
#include "plugins/cpu_jit/steps/winograd_outliers.h"
#include "plugins/cpu_jit/steps/winograd_products.h"
#include "plugins/cpu_jit/steps/winograd_tiles.h"

namespace quern::cpu_jit {
namespace {

int64_t TileCount(const Window& window, int64_t size) {
  return window.batch * window.depth.output * DivideUp(window.height.output, size) *
         DivideUp(window.width.output, size);
}

// An estimate in cycles, for a tile size of 1 (direct), 2 or 4.
double Cost(const Window& window, int64_t size, std::optional<Splitting> splitting, int lanes) {
  if (size == 1) return CostOfFloats(window, splitting, lanes);
  const int64_t tiles = TileCount(window, size);
  const Window position = {.depth = {},
                           .height = {},
                           .width = {tiles, tiles},
                           .input_channels = PatchChannels(window),
                           .output_channels = window.output_channels};
  const double vectors =
      DivideUp(PatchChannels(window), lanes) + DivideUp(window.output_channels, lanes);
  return WinogradPositions(size) *
         (CostOfFloats(position, splitting, lanes) + tiles * vectors * size);
}

class WinogradConvolution : public StepOf<WinogradConvolution> {
 public:
  WinogradConvolution(Planner& planner, const Group& group, const VaryingWindow& window,
                      int64_t size, bool on_amx)
      : window_(window),
        size_(size),
        positions_(WinogradPositions(size)),
        input_(planner.Refer(group.inputs[0])),
        input_strides_(group.inputs[0].strides),
        epilogue_(planner, group, AsMatrix(group.shape)),
        products_(planner, group, window_, size, on_amx),
        panels_(products_.panels()),
        weights_stay_(products_.bytes() <= planner.machine().l2_bytes / 3),
        patch_stride_(products_.patch_stride()),
        product_stride_(PaddedStride(panels_[0].width)),
        rows_(EvenRows(2 * kMostWantedTiles, positions_ * patch_stride_)),
        transforms_(planner, window_,
                    {size, input_strides_.extents[input_strides_.size() - 2], patch_stride_,
                     product_stride_},
                    panels_, epilogue_.spec()),
        direct_(planner, window_, size, panels_, epilogue_.spec()) {
    Sizing example = planner.Example();
    WinogradConvolution::Resize(example);
    products_.Generate(planner, {DivideUp(tiles_, blocks_), tiles_ / blocks_, example.varies()},
                       !weights_stay_, positions_ * product_stride_);
  }

  void Resize(Sizing& sizing) override {
    sizing.Resize(window_, input_strides_, epilogue_);
    strides_ = PixelStridesOf(input_strides_);
    transforms_.Resize(window_, strides_, epilogue_);
    tiles_ = TileCount(window_, size_);
    DivideWork(sizing);

    const int64_t cache = sizing.machine.l2_bytes;
    const int64_t input_pixels =
        window_.batch * window_.depth.input * window_.height.input * window_.width.input;
    prefetch_input_ = 4 * input_pixels * window_.input_channels > cache / 2;
    prefetch_output_ = 4 * window_.output_pixels() * window_.output_channels > cache / 2;

    const int64_t max_tiles = DivideUp(tiles_, blocks_);
    patches_at_ = sizing.workspace.BookPerThread(4 * max_tiles * positions_ * patch_stride_);
    products_at_ = sizing.workspace.BookPerThread(4 * max_tiles * positions_ * product_stride_);
    energies_at_ =
        sizing.workspace.BookPerThread(max_tiles * window_.depth.kernel * sizeof(Energies));
    outliers_at_ = sizing.workspace.BookPerThread(max_tiles * sizeof(bool));
  }

  Status Run(RunContext& context) const override {
    context.Parallel(division_.slices() * blocks_, [&](int64_t task, std::byte* workspace) {
      RunBlock(context, task % blocks_, task / blocks_, workspace);
    });
    return OkStatus();
  }

 private:
  using Energies = WinogradInputSpec::Energies;

  // In a block. Rounding the number of blocks adds up to half.
  static constexpr int64_t kMostWantedTiles = 48;

  // Weights that do not stay in cache are read once for each block, so then blocks are as large as
  // the cache allows.
  void DivideWork(const Sizing& sizing) {
    division_ = Division(sizing, {.rows = tiles_,
                                  .panels = std::ssize(panels_),
                                  .multiply_adds = products_.bytes() / 4,
                                  .row_bytes = 4 * positions_ * patch_stride_,
                                  .weight_bytes = products_.bytes(),
                                  .prepares_rows = true});
    const int64_t tile_bytes = 4 * positions_ * (patch_stride_ + product_stride_);
    const int64_t fitting = sizing.machine.l2_bytes * 3 / 5 / tile_bytes;
    const int64_t wanted = weights_stay_ ? 18 : std::clamp<int64_t>(fitting, 24, kMostWantedTiles);
    blocks_ = std::max<int64_t>((tiles_ + wanted / 2) / wanted, 1);
    blocks_ = std::min(tiles_, RoundUp(blocks_, division_.row_parts()));
  }

  void RunBlock(const RunContext& context, int64_t block, int64_t slice,
                std::byte* workspace) const {
    auto* patches = reinterpret_cast<float*>(workspace + patches_at_);
    auto* products = reinterpret_cast<float*>(workspace + products_at_);
    const std::span outliers(reinterpret_cast<bool*>(workspace + outliers_at_),
                             FirstTile(block + 1) - FirstTile(block));
    const auto [begin, end] = division_.PanelsOf(slice);
    TransformInput(context, block, patches, outliers, workspace);
    const int64_t direct_count = std::ranges::count(outliers, true);

    Prefetcher next_input;
    if (prefetch_input_ && block + 1 < blocks_) AddInputPrefetches(context, block + 1, next_input);
    for (int64_t i = begin; i < end; ++i) {
      const Panel& panel = panels_[i];
      const EpiloguePointers pointers = epilogue_.At(context, 0, 0, panel.first);
      Prefetcher output;
      if (prefetch_output_) AddOutputPrefetches(pointers, panel, block, output);
      const int64_t positions = direct_count < std::ssize(outliers) ? positions_ : 0;
      for (int64_t position = 0; position < positions; ++position) {
        output.Issue(positions_ - position);
        next_input.Issue((end - i) * positions_ - position);
        products_.Run(panel, position,
                      {patches + position * patch_stride_, rows_.data(), std::ssize(outliers)},
                      products + position * product_stride_);
      }

      if (direct_count > 0)
        direct_.RecoverTaps(panel, products_.WeightsOf(panel, workspace), workspace);
      ForEachTile(block, [&](const Tile& tile, int64_t index) {
        const int64_t first = FirstPixelOf(tile);
        if (!outliers[index]) {
          return transforms_.ToPixels(tile, panel, products + index * positions_ * product_stride_,
                                      epilogue_, pointers, first);
        }
        for (int64_t row = 0; row < transforms_.down()[tile.y].outputs; ++row) {
          direct_.Run(panel, patches + index * positions_ * patch_stride_, row,
                      transforms_.across()[tile.x].outputs, workspace,
                      epilogue_.Offset(pointers, first + row * window_.width.output, 0));
        }
      });
    }
  }

  int64_t FirstTile(int64_t block) const { return tiles_ * block / blocks_; }

  // Calls visit(first tile, count) for each part of a block that lies in one row of tiles.
  template <typename Visit>
  void ForEachRun(int64_t block, Visit visit) const {
    const int64_t width = transforms_.across().count();
    const int64_t height = transforms_.down().count();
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

  // The first pixel that is no padding in one plane of a tile's patch. Null if all are.
  const float* PatchOf(const RunContext& context, const Tile& tile, int64_t plane) const {
    const WindowAxis& depth = window_.depth;
    const int64_t image = depth.output == 1 ? tile.image : tile.image / depth.output;
    const int64_t z = depth.Source(tile.image - image * depth.output, plane);
    if (!depth.Inside(z)) return nullptr;
    const int64_t y = std::max<int64_t>(window_.height.Source(tile.y * size_, 0), 0);
    const int64_t x = std::max<int64_t>(window_.width.Source(tile.x * size_, 0), 0);
    return context.At<float>(input_) + image * strides_[0] + z * strides_[1] + y * strides_[2] +
           x * strides_[3];
  }

  int64_t FirstPixelOf(const Tile& tile) const {
    return (tile.image * window_.height.output + tile.y * size_) * window_.width.output +
           tile.x * size_;
  }

  // A patch that has an outlier is left as pixels. Those are looked for afterwards: reading what a
  // kernel has only just measured would wait for all of its stores.
  void TransformInput(const RunContext& context, int64_t block, float* patches,
                      std::span<bool> outliers, std::byte* workspace) const {
    const size_t planes = window_.depth.kernel;
    auto* energies = reinterpret_cast<Energies*>(workspace + energies_at_);
    ForEachTile(block, [&](const Tile& tile, int64_t index) {
      products_.WritePatch(patches + index * positions_ * patch_stride_, workspace,
                           [&](float* positions) {
                             TransformPatch(context, tile, positions, energies + index * planes);
                           });
    });
    for (size_t index = 0; index < outliers.size(); ++index) {
      outliers[index] = HasOutlier(size_, {energies + index * planes, planes});
    }
    if (std::ranges::count(outliers, true) == 0) return;
    ForEachTile(block, [&](const Tile& tile, int64_t index) {
      if (outliers[index]) CopyPatch(context, tile, patches + index * positions_ * patch_stride_);
    });
  }

  // Planes go in order, since the last vector of each may reach into the next.
  void TransformPatch(const RunContext& context, const Tile& tile, float* positions,
                      Energies* energies) const {
    const int64_t channels = window_.input_channels;
    for (int64_t plane = 0; plane < window_.depth.kernel; ++plane, positions += channels) {
      if (const float* pixels = PatchOf(context, tile, plane)) {
        transforms_.ToPositions(tile, pixels, positions, &energies[plane]);
        continue;
      }
      energies[plane] = {};
      for (int64_t i = 0; i < positions_; ++i) {
        std::fill_n(positions + i * patch_stride_, channels, 0);
      }
    }
  }

  void CopyPatch(const RunContext& context, const Tile& tile, float* patch) const {
    direct_.ClearPatch(patch);
    for (int64_t plane = 0; plane < window_.depth.kernel; ++plane) {
      const float* pixels = PatchOf(context, tile, plane);
      if (pixels == nullptr) continue;
      direct_.CopyPlane(pixels, strides_, transforms_.down()[tile.y], transforms_.across()[tile.x],
                        patch + plane * window_.input_channels);
    }
  }

  void AddInputPrefetches(const RunContext& context, int64_t block, Prefetcher& prefetcher) const {
    ForEachRun(block, [&](const Tile& tile, int64_t count) {
      const TileBounds& rows = transforms_.down()[tile.y];
      const float* pixels = PatchOf(context, tile, window_.depth.kernel - 1);
      for (int64_t row = 0; pixels != nullptr && row < rows.end - rows.first; ++row) {
        prefetcher.Add(pixels + row * strides_[2], count * size_ + 2, strides_[3],
                       window_.input_channels);
      }
    });
  }

  void AddOutputPrefetches(const EpiloguePointers& pointers, const Panel& panel, int64_t block,
                           Prefetcher& prefetcher) const {
    ForEachRun(block, [&](const Tile& tile, int64_t count) {
      for (int64_t row = 0; row < transforms_.down()[tile.y].outputs; ++row) {
        const int64_t pixel = FirstPixelOf(tile) + row * window_.width.output;
        epilogue_.AddPrefetches(epilogue_.Offset(pointers, pixel, 0), count * size_, panel.columns,
                                prefetcher);
      }
    });
  }

  SizedWindow window_;
  int64_t size_, positions_;
  Ref input_;
  SizedShape input_strides_;
  Epilogue epilogue_;
  PositionProducts products_;
  std::vector<Panel> panels_;
  bool weights_stay_;  // In cache.
  int64_t patch_stride_, product_stride_;
  std::vector<int64_t> rows_;
  TileTransforms transforms_;
  DirectTiles direct_;

  PixelStrides strides_ = {};
  bool prefetch_input_ = false, prefetch_output_ = false;  // They are too large to be in cache.
  int64_t tiles_ = 0, blocks_ = 1;                         // Of the tiles.
  Division division_;

  // A thread's workspace has patches and products, each as [tile][position][channel], and
  // what has been measured and found of each tile.
  int64_t patches_at_ = 0, products_at_ = 0, energies_at_ = 0, outliers_at_ = 0;
};

// The tile size for the example. Large tiles waste little on small pictures, which take no time
// anyway. But where a smaller size would be slow on larger ones, the plan holds only below those.
int64_t ChooseSize(const VaryingWindow& window, std::optional<Splitting> direct,
                   std::optional<Splitting> positions, int lanes) {
  constexpr int64_t kLarger = 8;
  constexpr double kSlow = 1.25;
  Window example = HintOf(window);
  const auto cost = [&](int64_t size) {
    return std::min(Cost(example, size, std::nullopt, lanes),
                    Cost(example, size, size == 1 ? direct : positions, lanes));
  };
  const int64_t size = std::ranges::min({1, 2, 4}, {}, cost);
  const Extent pixels = window.output_pixels();
  if (!pixels.varies()) return size;

  example.batch *= kLarger;
  const bool would_be_slow = cost(size) > kSlow * std::min(cost(2), cost(4));
  if (would_be_slow) std::ignore = pixels < kLarger * pixels.hint();  // Records the guard.
  return size;
}

// Transforms reach the pixels of a row at distances that are in their code.
bool HasKnownPixelStrides(const Group& group) {
  const auto is_known = [&](const Operand& operand) {
    return !operand.StridesAs(AsMatrix(group.shape))->front().varies();
  };
  return is_known(group.destination) && std::ranges::all_of(group.expression.operands, is_known);
}

}  // namespace

StepPtr MakeWinogradConvolution(Planner& planner, const Group& group, const VaryingWindow& window) {
  // Outliers are told by comparison with a pixel of each window, so none may be all padding.
  const auto fits = [](const VaryingWindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1 && axis.input != 0 &&
           axis.pad_begin < 3 && axis.Source(axis.output - 1, 0) < axis.input;
  };
  if (!planner.winograd() || !fits(window.height) || !fits(window.width) || window.groups != 1 ||
      group.inputs[0].strides.back() != 1 || !planner.graph.constant(group.inputs[1].value) ||
      group.anchor->attributes.Int("exact") != 0 || !HasKnownPixelStrides(group)) {
    return nullptr;
  }
  const Window example = HintOf(window);
  const std::optional<Splitting> direct = SplittingFor(planner, group, example);
  const std::optional<Splitting> positions = PositionProducts::SplittingBeside(planner, direct);
  const int64_t size = ChooseSize(window, direct, positions, planner.lanes());
  if (size == 1) return nullptr;
  const auto cost = [&](auto way) { return Cost(example, size, way, planner.lanes()); };
  const bool on_amx = positions && planner.Pays(cost(positions), cost(std::nullopt));
  planner.requirements.implementation = absl::StrCat(on_amx ? "amx_" : "", "winograd", size);
  return std::make_unique<WinogradConvolution>(planner, group, window, size, on_amx);
}

}  // namespace quern::cpu_jit
