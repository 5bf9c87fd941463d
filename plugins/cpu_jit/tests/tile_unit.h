// AMX's registers and instructions in plain C++, as Intel's manual has them for palette 1. Where
// the processor would fault, an instruction returns an error and does nothing.

#ifndef QUERN_PLUGINS_CPU_JIT_TESTS_TILE_UNIT_H_
#define QUERN_PLUGINS_CPU_JIT_TESTS_TILE_UNIT_H_

#include <array>
#include <cstdint>

#include "base/error.h"

namespace quern::cpu_jit {

class TileUnit {
 public:
  Status Configure(const uint8_t* config);                     // ldtilecfg
  void Release() { tiles_ = {}; }                              // tilerelease
  Status Zero(int tile);                                       // tilezero
  Status Load(int tile, const uint8_t* from, int64_t stride);  // tileloadd
  Status Store(int tile, uint8_t* to, int64_t stride) const;   // tilestored
  Status MultiplyBytes(int sums, int a, int b);                // tdpbusd
  Status MultiplyBfloat16(int sums, int a, int b);             // tdpbf16ps

  bool is_released() const;

 private:
  static constexpr int kTiles = 8, kMostRows = 16, kMostWords = 16;

  // Words outside of its shape are always 0.
  struct Tile {
    int rows = 0, row_bytes = 0;
    std::array<std::array<uint32_t, kMostWords>, kMostRows> words = {};
  };

  Status Check(int tile) const;
  Status CheckProduct(int sums, int a, int b) const;

  std::array<Tile, kTiles> tiles_ = {};
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_TESTS_TILE_UNIT_H_
