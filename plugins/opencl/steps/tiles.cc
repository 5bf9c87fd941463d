#include "plugins/opencl/steps/tiles.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_cat.h"
#include "base/tensor.h"

namespace quern::opencl {
namespace {

// Compilers for CPUs are slow to unroll, and large tiles gain nothing there.
constexpr Tile kCpuTiles[] = {{32, 32, 4, 8, 8, 2}, {8, 16, 4, 8, 4, 2}};

constexpr Tile kScalarTiles[] = {
    {128, 128, 8, 8, 4, 2},
    {128, 128, 8, 8, 2, 2, false, 128},
    {128, 128, 8, 8, 4, 3, true, 128},
    {128, 128, 8, 16, 4, 2},
    {128, 128, 8, 16, 4, 3, true},
    {128, 64, 8, 8, 4, 2},
    {128, 64, 8, 8, 4, 3, true},
    {128, 32, 8, 4, 4, 2},
    {64, 64, 8, 4, 4, 2},
    {64, 64, 8, 4, 4, 4, true},
    {64, 64, 4, 4, 8, 2},
    {64, 32, 4, 4, 8, 2},
    {32, 32, 2, 4, 8, 2},
    {32, 32, 2, 4, 8, 4, true},
    {16, 32, 4, 8, 2, 2},
};

constexpr Tile kMatrixTiles[] = {
    {128, 128, 8, 16, 4, 3, true},        {128, 128, 8, 8, 4, 3, true, 128},
    {256, 64, 8, 16, 4, 2, true},         {128, 96, 4, 24, 4, 3, true},
    {128, 64, 8, 8, 4, 3, true},          {128, 64, 8, 8, 4, 3, true, 0, true},
    {128, 64, 8, 8, 8, 2, true},          {64, 128, 8, 8, 4, 4, true},
    {128, 32, 4, 8, 4, 3, true},          {128, 32, 4, 8, 4, 3, true, 0, true},
    {256, 32, 8, 8, 4, 2, true, 0, true}, {64, 64, 4, 8, 8, 3, true},
    {64, 64, 4, 8, 4, 3, true},           {64, 32, 2, 8, 8, 3, true},
    {32, 64, 2, 8, 8, 4, true},           {32, 32, 2, 8, 16, 3, true},
};

double Microseconds(const ProductSize& size, const Tile& tile, int splits, int units) {
  const double groups = size.batches * DivideUp(size.m, tile.m) * DivideUp(size.n, tile.n) * splits;
  const double steps = DivideUp(DivideUp(size.chunks, tile.depth), splits);
  const double area = tile.m * tile.n, edge = tile.m + tile.n;
  const double sharing = 1.0 / tile.item_m + 1.0 / tile.item_n;
  const double step =
      tile.depth * (size.matrix ? area / 160 + edge / 4 : area / 32 * (1 + 2 * sharing));
  const double share = std::max(1.0, groups / units + 0.5);
  const double cycles = std::max(share * (steps * step + area / 8), steps * 500);
  return 3 + cycles / 1700 + (splits > 1 ? 2 + groups * area * 8 / 3e6 : 0);
}

}  // namespace

std::string Tiling::Name() const {
  return absl::StrCat(tile.m, "x", tile.n, "/", tile.item_m, "x", tile.item_n, "/", tile.depth, "x",
                      tile.stages, tile.async ? "a" : "", tile.registers ? "r" : "",
                      tile.l1 ? "l" : "",
                      splits == 1 ? "" : absl::StrCat(last_adds ? "/join" : "/split", splits));
}

std::vector<Tiling> Tilings(const ProductSize& size, const Capabilities& device) {
  std::span<const Tile> tiles = kScalarTiles;
  if (!device.gpu) tiles = kCpuTiles;
  if (size.matrix) tiles = kMatrixTiles;

  std::vector<Tiling> tilings;
  for (const Tile& tile : tiles) {
    if (tile.items() > static_cast<int64_t>(device.max_work_group_size) ||
        tile.local_bytes() > static_cast<int64_t>(device.local_memory_bytes) ||
        tile.item_n < size.least_width || (tile.async && !device.matrix_instructions) ||
        (tile.l1 && !size.window)) {
      continue;
    }
    if (device.gpu && (tile.n >= 2 * RoundUp(size.n, 32) || tile.items() < 32) && !tilings.empty())
      continue;
    const int64_t groups = size.batches * DivideUp(size.m, tile.m) * DivideUp(size.n, tile.n);
    const int64_t steps = DivideUp(size.chunks, tile.depth);
    for (const int splits : {1, 2, 3, 4, 6, 8, 16, 32}) {
      if (splits > 1 && (groups * splits > device.compute_units * 6 || steps < 2 * splits)) break;
      const double time = Microseconds(size, tile, splits, device.compute_units);
      tilings.push_back({tile, splits, false, time});
      if (splits > 1 && splits <= 8 && tile.async)
        tilings.push_back({tile, splits, true, time + 0.1});
    }
  }
  std::ranges::stable_sort(tilings, {}, &Tiling::microseconds);
  return tilings;
}

}  // namespace quern::opencl
