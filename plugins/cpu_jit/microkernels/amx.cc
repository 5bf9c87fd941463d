#include "plugins/cpu_jit/microkernels/amx.h"

#include <algorithm>

namespace quern::cpu_jit {

AmxSpec::Config AmxSpec::ConfigFor(int64_t slots_in_tile) const {
  Config config;
  const auto shape = [&](int tile, int64_t rows, int64_t words) {
    config.rows[tile] = static_cast<uint8_t>(rows);
    config.row_bytes[tile] = static_cast<uint16_t>(4 * words);
  };
  for (int across = 0; across * kTileSide < width; ++across) {
    const int64_t words = std::min<int64_t>(width - across * kTileSide, kTileSide);
    shape(TileOfB(across), step_words, words);
    for (const int down : {0, 1}) shape(SumTile(down, across), slots_in_tile, words);
  }
  for (const int down : {0, 1}) shape(TileOfA(down), slots_in_tile, step_words);
  return config;
}

}  // namespace quern::cpu_jit
