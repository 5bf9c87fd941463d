#include "plugins/opencl/steps/tiles.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/strings/str_cat.h"
#include "base/ir/tensor.h"

namespace quern::opencl {
namespace {

// Defaults come from few tiles, and keep to the first that suits unless another saves a good deal.
// Other layers and image sizes then find their programs built.
enum Use { kDefault, kTuned };
constexpr double kMicrosecondsWorthAProgram = 3;

struct TileOption {
  Use use;
  Tile tile;
};

// Any device can run this one.
constexpr Tile kLastResort = {8, 16, 4, 8};

constexpr TileOption kDirectTiles[] = {{kDefault, {32, 32, 4, 8}}};

// For drivers that run a GPU's kernels on a CPU, and are slow to compile large tiles.
constexpr TileOption kEmulatedTiles[] = {{kDefault, {32, 32, 4, 8, 2, 2}}};

// clang-format off
constexpr TileOption kPortableTiles[] = {
    {kDefault, { 64,  32, 4, 4, 8, 2}},
    {kDefault, { 64,  64, 8, 4, 4, 2}},
    {kTuned,   {128, 128, 8, 8, 4, 2}},
    {kTuned,   {128,  64, 8, 8, 4, 2}},
    {kTuned,   { 32,  32, 2, 4, 8, 2}},
    {kTuned,   { 32,  32, 4, 4, 4, 2}},  // For devices whose groups have 64 items at most.
};

constexpr TileOption kAsyncTiles[] = {
    {kDefault, { 64, 32, 4, 4, 8, 3, true}},
    {kDefault, {128, 64, 8, 8, 4, 3, true}},
    {kTuned,   { 64, 64, 8, 4, 4, 4, true}},
    {kTuned,   { 64, 64, 8, 4, 4, 2}},
    {kTuned,   { 32, 32, 2, 4, 8, 4, true}},
};

constexpr TileOption kMatrixTiles[] = {
    {kDefault, { 64,  64, 4,  8, 8, 3, true}},
    {kDefault, {128,  32, 4,  8, 4, 3, true}},
    {kDefault, {128,  64, 8,  8, 4, 3, true}},
    {kDefault, {256,  32, 8,  8, 4, 2, true, 3}},
    {kTuned,   {128, 128, 8, 16, 4, 3, true}},
    {kTuned,   {128,  64, 8,  8, 8, 2, true}},
    {kTuned,   { 32,  32, 2,  8, 8, 5, true}},
    {kTuned,   {256,  64, 8, 16, 2, 3, true, 3}},
    {kTuned,   {256,  16, 8,  4, 4, 2, true, 3}},
    {kTuned,   {128,  64, 8,  8, 4, 2, true, 3}},
};
// clang-format on

std::span<const TileOption> OptionsFor(const ProductSize& size, const Capabilities& device) {
  if (size.matrix) return kMatrixTiles;
  if (device.matrix_instructions) return kAsyncTiles;
  if (device.gpu) return kPortableTiles;
  if (device.dedicated_local_memory) return kEmulatedTiles;
  return kDirectTiles;
}

// Where a tile needs a small change to suit the product or the device.
Tile Adapted(Tile tile, const ProductSize& size, const Capabilities& device) {
  if (tile.item_n < size.least_width && !size.matrix) {
    tile.item_m /= 2;
    tile.item_n *= 2;
  }
  // NVIDIA's driver takes a byte, and then the alignment of 128.
  if (tile.async && tile.local_bytes() == device.local_memory_bytes) {
    tile.missing_rows = static_cast<int>(DivideUp(8, tile.depth));
  }
  return tile;
}

bool Suits(const Tile& tile, const ProductSize& size, const Capabilities& device) {
  const bool fits = tile.items() <= static_cast<int64_t>(device.max_work_group_size) &&
                    tile.local_bytes() <= device.local_memory_bytes;
  const bool too_wide = tile.n > 32 && tile.n >= 2 * size.n,
             too_narrow = tile.n < 32 && tile.n < size.n;
  return fits && !too_wide && !too_narrow && tile.item_n >= size.least_width &&
         (tile.taps == 1 || tile.taps == size.taps);
}

// In nanoseconds on one compute unit, fitted to the tuner's times on an H200.
struct Costs {
  double product;  // Of two chunks.
  double operand;  // A work-item's read of a chunk from local memory.
  double copy;     // Of a chunk to there.
  double result;
  double latency;  // Of a load, which the stages share.
  double partial;  // A result of one split, written and read again.
};
constexpr Costs kScalarCosts = {0.018, 0.018, 0, 0.1, 1100, 0.29};
constexpr Costs kMatrixCosts = {0.001, 0.014, 0.014, 0.1, 570, 0.54};

double Microseconds(const ProductSize& size, const Tiling& tiling, int units) {
  constexpr double kLaunch = 6000, kJoin = 1200;
  constexpr size_t kUnitsLocalBytes = 160 << 10;
  const Costs& cost = size.matrix ? kMatrixCosts : kScalarCosts;
  const Tile& tile = tiling.tile;
  const Cut cut = CutOf(size, tile);
  const int64_t groups = size.batches * cut.down * cut.across * tiling.splits;
  const auto turns = static_cast<double>(DivideUp(groups, units));
  const auto steps = static_cast<double>(DivideUp(cut.steps, tiling.splits));
  const double area = tile.m * tile.n;

  const double sharing = 1.0 / tile.item_m + 1.0 / tile.item_n;
  const double step = tile.depth * (tile.taps * area * (cost.product + sharing * cost.operand) +
                                    (tile.m + tile.taps * tile.n) * cost.copy);
  const double work =
      turns * (steps * step + area * (tiling.splits > 1 ? cost.partial : cost.result));
  const double waves =
      std::ceil(turns * static_cast<double>(tile.local_bytes()) / kUnitsLocalBytes);
  const double waiting = waves * steps * cost.latency / std::max(tile.stages - 1, 1);
  const double adding = tiling.splits == 1 ? 0 : tiling.last_adds ? kJoin : kLaunch;
  return (kLaunch + std::hypot(work, waiting) + adding) / 1000;
}

// Splits are for products that have too few tiles to fill the device.
std::vector<Tiling> SplitsOf(const Tile& tile, const ProductSize& size,
                             const Capabilities& device) {
  constexpr int kMostJoined = 8, kMostTurns = 6;
  const Cut cut = CutOf(size, tile);
  std::vector<Tiling> tilings;
  for (const int64_t splits : {1, 2, 3, 4, 6, 8, 16, 32}) {
    const int64_t groups = size.batches * cut.down * cut.across * splits;
    const bool wasted =
        groups > int64_t{device.compute_units} * kMostTurns || cut.steps < 2 * splits;
    if (splits > 1 && (wasted || tile.stages == 0)) break;
    Tiling tiling = {tile, static_cast<int>(splits),
                     splits > 1 && splits <= kMostJoined && tile.async, 0};
    tiling.microseconds = Microseconds(size, tiling, device.compute_units);
    tilings.push_back(tiling);
  }
  return tilings;
}

}  // namespace

Cut CutOf(const ProductSize& size, const Tile& tile) {
  const int64_t rows = tile.taps > 1 ? size.m_with_lenders : size.m;
  return {.down = DivideUp(rows, tile.a_rows() - (tile.taps - 1)),
          .across = DivideUp(size.n, tile.n),
          .steps = DivideUp(size.chunks / tile.taps, tile.depth)};
}

std::string Tiling::Name() const {
  std::string name = absl::StrCat(tile.m, "x", tile.n, "/", tile.item_m, "x", tile.item_n);
  if (tile.stages == 0) return name;
  absl::StrAppend(&name, "/", tile.depth, "x", tile.stages, tile.async ? "a" : "",
                  tile.taps > 1 ? "t" : "");
  if (splits > 1) absl::StrAppend(&name, last_adds ? "/join" : "/split", splits);
  return name;
}

std::vector<Tiling> Tilings(const ProductSize& size, const Capabilities& device) {
  std::vector<Tiling> tilings[2];  // By use.
  for (const TileOption& option : OptionsFor(size, device)) {
    const Tile tile = Adapted(option.tile, size, device);
    if (!Suits(tile, size, device)) continue;
    const double build_cost = tilings[option.use].empty() ? 0 : kMicrosecondsWorthAProgram;
    for (Tiling tiling : SplitsOf(tile, size, device)) {
      tiling.microseconds += build_cost;
      tilings[option.use].push_back(tiling);
    }
  }
  std::vector<Tiling> all;
  for (std::vector<Tiling>& some : tilings) {
    std::ranges::stable_sort(some, {}, &Tiling::microseconds);
    all.insert(all.end(), some.begin(), some.end());
  }
  if (!device.matrix_instructions) all.push_back(SplitsOf(kLastResort, size, device)[0]);
  return all;
}

}  // namespace quern::opencl
