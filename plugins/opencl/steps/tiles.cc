#include "plugins/opencl/steps/tiles.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/strings/str_cat.h"
#include "base/ir/tensor.h"
#include "plugins/opencl/steps/hopper.h"

namespace quern::opencl {
namespace {

// Defaults come from few tiles, and keep to the first that suits unless another saves a good deal.
// Other layers and image sizes then find their programs built.
enum Use {
  kDefault,
  kTuned,
  kWide,  // One or the other, as UseOf says.
};
constexpr double kMicrosecondsWorthAProgram = 3, kMicrosecondsWorthAWarpgroupProgram = 1;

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

// The next four follow their makers' guides, and have never been timed.

// Groups are four wavefronts of 64. With two stages of 24 KB at most, two or more share a compute
// unit's 64 KB; and 32 sums leave registers for their waves.
constexpr TileOption kAmdTiles[] = {
    {kDefault, { 64,  64, 4, 4, 4, 2}},
    {kDefault, {128,  64, 8, 4, 4, 2}},
    {kDefault, {128,  32, 4, 4, 4, 2}},
    {kTuned,   {128, 128, 8, 8, 4, 2}},
    {kTuned,   { 32,  32, 2, 4, 8, 2}},
};

// A thread has 4 KB of registers, and so 64 words for each of 16 work-items. More than 16 sums make
// the compiler halve that width, or spill.
constexpr TileOption kIntelTiles[] = {
    {kDefault, { 64, 32, 4, 4, 4, 2}},
    {kDefault, { 64, 64, 4, 4, 4, 2}},
    {kTuned,   {128, 64, 8, 4, 4, 2}},
    {kTuned,   { 32, 32, 2, 4, 8, 2}},
};

// Mali's local memory is only the cache, and a work-item has 64 registers at most.
constexpr TileOption kArmTiles[] = {
    {kDefault, {32, 32, 4, 4}},
    {kTuned,   {16, 32, 2, 4}},
    {kTuned,   {32, 32, 4, 8}},
};

// Adreno's barriers are dear, and its waves have 64 or 128 work-items.
constexpr TileOption kQualcommTiles[] = {
    {kDefault, {128, 32, 8, 4}},
    {kDefault, { 64, 32, 4, 4}},
    {kTuned,   { 64, 64, 8, 4, 4, 2}},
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

// A warpgroup takes all of a tile's columns, and `slices` times 64 of its rows.
constexpr Tile Wgmma(int m, int n, int slices, int depth, int stages, int lag, int taps = 1) {
  return {m, n, 2 * slices, n / 4, depth, stages, true, taps, 0, true, lag};
}

constexpr TileOption kWarpgroupTiles[] = {
    {kDefault, Wgmma( 64,  64, 1, 8, 6, 0)},
    {kDefault, Wgmma(128,  64, 2, 8, 3, 0)},
    {kWide,    Wgmma(128,  96, 1, 8, 4, 1)},
    {kWide,    Wgmma(192, 192, 1, 8, 4, 1)},
    {kDefault, Wgmma(256,  64, 2, 4, 4, 1, 3)},
    {kTuned,   Wgmma(128, 128, 1, 8, 3, 0)},
    {kTuned,   Wgmma( 64, 128, 1, 8, 3, 0)},
    {kTuned,   Wgmma( 64,  32, 1, 8, 9, 1)},
    {kTuned,   Wgmma(128,  64, 1, 8, 4, 1)},
    {kTuned,   Wgmma(192, 128, 1, 8, 5, 1)},
    {kTuned,   Wgmma(256, 128, 1, 8, 4, 1)},
    {kTuned,   Wgmma(128, 256, 1, 8, 4, 1)},
    {kTuned,   Wgmma(128,  64, 1, 4, 5, 1, 3)},
    {kTuned,   Wgmma(128, 128, 1, 8, 3, 0, 3)},
    {kTuned,   {128, 64, 8, 8, 4, 3, true}},  // Also for a driver that refuses the others.
};

// Sums of bytes have half as many steps, and their epilogues are longer. Small groups, several to a
// compute unit, hide those best.
constexpr TileOption kByteWarpgroupTiles[] = {
    {kDefault, Wgmma( 64, 128, 1, 8, 3, 0)},
    {kDefault, Wgmma( 64,  64, 1, 8, 6, 0)},
    {kDefault, Wgmma(128,  64, 1, 4, 5, 1, 3)},
    {kTuned,   Wgmma(256,  64, 2, 4, 4, 1, 3)},
    {kTuned,   Wgmma(128,  64, 2, 8, 3, 0)},
    {kTuned,   Wgmma(128, 128, 1, 8, 3, 0)},
    {kTuned,   Wgmma(192, 192, 1, 8, 4, 1)},
    {kTuned,   {128, 64, 4, 16, 4, 2, true}},  // Also for a driver that refuses the others.
};
// clang-format on

std::span<const TileOption> GpuOptions(Maker maker) {
  switch (maker) {
    case Maker::kAmd:
      return kAmdTiles;
    case Maker::kArm:
      return kArmTiles;
    case Maker::kIntel:
      return kIntelTiles;
    case Maker::kQualcomm:
      return kQualcommTiles;
    case Maker::kOther:
      break;
  }
  return kPortableTiles;
}

std::span<const TileOption> OrdinaryOptions(const Capabilities& device) {
  if (device.matrix_instructions) return kAsyncTiles;
  if (device.gpu) return GpuOptions(device.maker);
  if (device.dedicated_local_memory) return kEmulatedTiles;
  return kDirectTiles;
}

std::span<const TileOption> OptionsFor(const ProductSize& size, const Capabilities& device) {
  // Narrow and short products wait for memory, which many small groups hide best.
  const bool large = size.n > 32 && !size.HasSmallB();
  if (device.warpgroup_instructions && large && !size.sums_rows) {
    if (size.element_bits == 16) return kWarpgroupTiles;
    if (size.element_bits == 8) return kByteWarpgroupTiles;
  }
  if (size.matrix) return kMatrixTiles;
  return OrdinaryOptions(device);
}

// Wide tiles are defaults where they cover the columns exactly. A product in three parts loads so
// much that it needs them, and with a narrow one is slower than in ordinary arithmetic.
Use UseOf(const TileOption& option, const ProductSize& size) {
  if (option.use != kWide) return size.in_parts ? kTuned : option.use;
  return size.in_parts || size.n % option.tile.n == 0 ? kDefault : kTuned;
}

// Where a tile needs a small change to suit the product or the device.
Tile Adapted(Tile tile, const ProductSize& size, const Capabilities& device) {
  if (tile.item_n < size.least_width && !size.matrix) {
    tile.item_m /= 2;
    tile.item_n *= 2;
  }
  // NVIDIA's driver takes a byte, and then the alignment of 128.
  if (tile.async && !tile.warpgroups && tile.local_bytes() == device.local_memory_bytes) {
    tile.missing_rows = static_cast<int>(DivideUp(8, tile.depth));
  }
  return tile;
}

bool Suits(const Tile& tile, const ProductSize& size, const Capabilities& device) {
  const bool fits = tile.items() <= static_cast<int64_t>(device.max_work_group_size) &&
                    (tile.warpgroups || tile.local_bytes() <= device.local_memory_bytes);
  const bool too_wide = tile.n > 32 && tile.n >= 2 * size.n,
             too_narrow = tile.n < 32 && tile.n < size.n;
  return fits && !too_wide && !too_narrow && tile.item_n >= size.least_width &&
         (tile.taps == 1 || tile.taps == size.taps);
}

// In nanoseconds on one compute unit, fitted to the tuner's times on an H100 and an H200.
struct Costs {
  double product;  // Of two chunks.
  double operand;  // A work-item's read of a chunk from local memory.
  double copy;     // Of a chunk to there.
  double result;
  double latency;  // Of a load, which the stages share.
  double partial;  // A result of one split, written and read again.
  double fill;     // Of the ring, before a group can begin.
};
constexpr Costs kScalarCosts = {0.018, 0.018, 0, 0.1, 1100, 0.29, 0};
constexpr Costs kMatrixCosts = {0.001, 0.014, 0.014, 0.1, 570, 0.54, 0};
constexpr Costs kWarpgroupCosts = {0.00175, 0, 0.086, 0.053, 330, 0.33, 1100};

double Microseconds(const ProductSize& size, const Tiling& tiling, int units) {
  constexpr double kLaunch = 6000, kJoin = 1200;
  constexpr size_t kUnitsLocalBytes = 160 << 10;
  const Tile& tile = tiling.tile;
  const Costs& cost = tile.warpgroups ? kWarpgroupCosts : size.matrix ? kMatrixCosts : kScalarCosts;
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
  const double waves = std::ceil(tile.warpgroups ? turns / ResidentGroups(tile)
                                                 : turns * static_cast<double>(tile.local_bytes()) /
                                                       kUnitsLocalBytes);
  const double waiting = waves * steps * cost.latency / std::max(tile.stages - 1 - tile.lag, 1);
  const double adding = tiling.splits == 1 ? 0 : tiling.last_adds ? kJoin : kLaunch;
  return (kLaunch + std::hypot(work, waiting) + waves * cost.fill + adding) / 1000;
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
    if (size.groups_meet && splits > kMostJoined) break;
    Tiling tiling = {tile, static_cast<int>(splits),
                     splits > 1 && splits <= kMostJoined && tile.async, 0};
    tiling.microseconds = Microseconds(size, tiling, device.compute_units);
    // Where several groups share a compute unit, one's loads overlap another's stores anyway.
    // Sums in parts are so long that there is nothing to gain.
    if (tile.warpgroups && splits == 1 && ResidentGroups(tile) == 1 && !size.groups_meet &&
        !size.in_parts) {
      tiling.persistent_groups = device.compute_units;
    }
    tilings.push_back(tiling);
  }
  return tilings;
}

}  // namespace

Cut CutOf(const ProductSize& size, const Tile& tile) {
  const Extent rows = tile.taps > 1 ? size.m_with_lenders : size.m;
  return {.down = DivideUp(rows, tile.a_rows() - (tile.taps - 1)),
          .across = DivideUp(size.n, tile.n),
          .steps = DivideUp(size.chunks / tile.taps, tile.depth)};
}

bool SharesLoads(const Capabilities& device) { return OrdinaryOptions(device)[0].tile.stages > 0; }

int ResidentGroups(const Tile& tile) {
  constexpr size_t kReservedBytes = 1 << 10;  // By the driver, for each group.
  constexpr int kOtherRegisters = 56;         // Than sums: addresses, and the epilogue's operands.
  const int registers = tile.item_m * tile.item_n + kOtherRegisters;
  return std::min(static_cast<int>(hopper::kUnitLocalBytes / (tile.local_bytes() + kReservedBytes)),
                  hopper::kUnitRegisters / (registers * tile.items()));
}

std::string Tiling::Name() const {
  std::string name = absl::StrCat(tile.m, "x", tile.n, "/", tile.item_m, "x", tile.item_n);
  if (tile.stages == 0) return name;
  absl::StrAppend(&name, "/", tile.depth, "x", tile.stages, tile.async ? "a" : "",
                  tile.taps > 1 ? "t" : "", tile.warpgroups ? "w" : "");
  if (splits > 1) absl::StrAppend(&name, last_adds ? "/join" : "/split", splits);
  return name;
}

std::vector<Tiling> Tilings(ProductSize size, const Capabilities& device) {
  for (Extent* extent : {&size.batches, &size.m, &size.n, &size.chunks, &size.m_with_lenders})
    *extent = extent->hint();
  std::vector<Tiling> tilings[2];  // By use.
  for (const TileOption& option : OptionsFor(size, device)) {
    const Tile tile = Adapted(option.tile, size, device);
    if (!Suits(tile, size, device)) continue;
    const Use use = UseOf(option, size);
    const double worth =
        tile.warpgroups ? kMicrosecondsWorthAWarpgroupProgram : kMicrosecondsWorthAProgram;
    const double build_cost = tilings[use].empty() ? 0 : worth;
    for (Tiling tiling : SplitsOf(tile, size, device)) {
      tiling.microseconds += build_cost;
      tilings[use].push_back(tiling);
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
