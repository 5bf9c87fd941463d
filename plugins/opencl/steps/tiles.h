// The ways of cutting a matrix product into work-groups, and a guess at how long each takes.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_TILES_H_
#define QUERN_PLUGINS_OPENCL_STEPS_TILES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "base/ir/extent.h"
#include "plugins/opencl/driver/capabilities.h"

namespace quern::opencl {

// The build options of kernels/gemm.cl.
struct Tile {
  int items() const { return m / item_m * (n / item_n); }
  int a_rows() const { return m - missing_rows; }
  size_t local_bytes() const { return size_t{16} * stages * (a_rows() + taps * n) * depth; }

  int m, n;
  int item_m, item_n;
  int depth = 1;
  int stages = 0;  // With none, it is for kernels/gemm_direct.cl.
  bool async = false;
  int taps = 1;             // Along the width, that one step takes.
  int missing_rows = 0;     // Of A, to leave the driver a little local memory.
  bool warpgroups = false;  // Whether it multiplies by wgmma.
  int lag = 0;              // How many stages wgmma may still be reading when the next one begins.
};

struct ProductSize {
  // Whether it stays in a compute unit's own cache, of which it may have 32 KB.
  bool HasSmallB() const { return n.hint() * chunks.hint() <= 2048; }

  Extent batches, m, n;
  Extent chunks;  // Along the summed axis.
  int element_bits;
  bool matrix;       // Whether it runs on matrix instructions.
  bool sums_rows;    // Whether it needs the sum of each row of A too, which wgmma does not make.
  int least_width;   // Of a work-item's runs of columns.
  bool in_parts;     // See three_parts.h.
  bool groups_meet;  // Those that share rows, as in kernels/gemm_normalize.cl.

  // If a pixel's taps along the width are the first ones of the pixels that follow: how many they
  // are, and `m` with the rows that only lend them.
  int64_t taps = 1;
  Extent m_with_lenders = 0;
};

// How many tiles cover a product, and how many steps each takes.
struct Cut {
  Extent down, across, steps;
};
Cut CutOf(const ProductSize& size, const Tile& tile);

// How many work-groups of a tile with wgmma share one of Hopper's compute units.
int ResidentGroups(const Tile& tile);

// Whether the device's default tiles share what they load, through local memory.
bool SharesLoads(const Capabilities& device);

struct Tiling {
  std::string Name() const;

  Tile tile;
  int splits;
  bool last_adds;  // Whether splits are added up without a second launch.
  double microseconds;
  int persistent_groups = 0;  // If not 0, so many groups take all tiles in turn.
};

// Those that fit the device and are worth timing, the default first. They go by the hints.
std::vector<Tiling> Tilings(ProductSize size, const Capabilities& device);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_TILES_H_
