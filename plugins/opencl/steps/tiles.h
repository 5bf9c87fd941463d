// The ways of cutting a matrix product into work-groups, and a guess at how long each takes.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_TILES_H_
#define QUERN_PLUGINS_OPENCL_STEPS_TILES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "plugins/opencl/capabilities.h"

namespace quern::opencl {

// The build options of kernels/gemm.cl.
struct Tile {
  int items() const { return m / item_m * (n / item_n); }
  int local_bytes() const { return stages * (m + n) * depth * 16; }

  int m, n;
  int item_m, item_n;
  int depth, stages;
  bool async = false;
  int registers = 0;  // A limit for each work-item, under NVIDIA's compiler.
  bool l1 = false;
};

struct ProductSize {
  int64_t batches, m, n;
  int64_t chunks;  // Along the summed axis.
  int element_bits;
  bool matrix;      // Whether it runs on matrix instructions.
  int least_width;  // Of a work-item's runs of columns.
  bool window;
};

struct Tiling {
  std::string Name() const;

  Tile tile;
  int splits;
  bool last_adds;  // Whether splits are added up without a second launch.
  double microseconds;
};

// Those that fit the device and are worth timing, the default first.
std::vector<Tiling> Tilings(const ProductSize& size, const Capabilities& device);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_TILES_H_
