#include "plugins/cpu_jit/tests/tile_unit.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace quern::cpu_jit {
namespace {

Status Fault(const char* reason) { return Error(QUERN_INVALID_ARGUMENT, reason); }

// Denormals count as 0, in operands and in results.
float Flushed(uint32_t bits) {
  return std::bit_cast<float>((bits & 0x7F80'0000) == 0 ? bits & 0x8000'0000 : bits);
}
float Rounded(double exact) { return Flushed(std::bit_cast<uint32_t>(static_cast<float>(exact))); }

// A double holds these products exactly, and rounds their sums so finely that rounding again to
// float gives what one rounding would.
double Half(uint32_t word, int half) { return Flushed(word >> 16 * half << 16); }

}  // namespace

Status TileUnit::Configure(const uint8_t* config) {
  if (config[0] == 0) return Release(), OkStatus();
  if (config[0] != 1) return Fault("there is no such palette");
  if (config[1] != 0) return Fault("only an interrupted instruction starts at a later row");
  for (int byte = 2; byte < 64; ++byte) {
    const bool is_used =
        (byte >= 16 && byte < 16 + 2 * kTiles) || (byte >= 48 && byte < 48 + kTiles);
    if (!is_used && config[byte] != 0) return Fault("a reserved byte is not 0");
  }
  std::array<Tile, kTiles> tiles;
  for (int i = 0; i < kTiles; ++i) {
    const int rows = config[48 + i], row_bytes = config[16 + 2 * i] | config[17 + 2 * i] << 8;
    if (rows > kMostRows || row_bytes > 4 * kMostWords) return Fault("a tile is too large");
    if ((rows == 0) != (row_bytes == 0)) return Fault("a tile has rows or columns, but not both");
    tiles[i] = {rows, row_bytes};
  }
  tiles_ = tiles;
  return OkStatus();
}

bool TileUnit::is_released() const {
  return std::ranges::all_of(tiles_, [](const Tile& tile) { return tile.rows == 0; });
}

Status TileUnit::Check(int tile) const {
  if (tile >= kTiles || tiles_[tile].rows == 0) return Fault("the tile is not configured");
  if (tiles_[tile].row_bytes % 4 != 0) return Fault("the tile's rows are not whole words");
  return OkStatus();
}

Status TileUnit::CheckProduct(int sums, int a, int b) const {
  for (const int tile : {sums, a, b}) QUERN_TRY(Check(tile));
  if (sums == a || sums == b || a == b) return Fault("a tile is named twice");
  if (tiles_[sums].rows != tiles_[a].rows || tiles_[sums].row_bytes != tiles_[b].row_bytes ||
      tiles_[a].row_bytes != 4 * tiles_[b].rows) {
    return Fault("the tiles' shapes do not make a product");
  }
  return OkStatus();
}

Status TileUnit::Zero(int tile) {
  QUERN_TRY(Check(tile));
  tiles_[tile].words = {};
  return OkStatus();
}

Status TileUnit::Load(int tile, const uint8_t* from, int64_t stride) {
  QUERN_TRY(Check(tile));
  auto& [rows, row_bytes, words] = tiles_[tile];
  for (int row = 0; row < rows; ++row) std::memcpy(&words[row], from + row * stride, row_bytes);
  return OkStatus();
}

Status TileUnit::Store(int tile, uint8_t* to, int64_t stride) const {
  QUERN_TRY(Check(tile));
  const auto& [rows, row_bytes, words] = tiles_[tile];
  for (int row = 0; row < rows; ++row) std::memcpy(to + row * stride, &words[row], row_bytes);
  return OkStatus();
}

Status TileUnit::MultiplyBytes(int sums, int a, int b) {
  QUERN_TRY(CheckProduct(sums, a, b));
  for (int m = 0; m < tiles_[sums].rows; ++m) {
    std::array<uint32_t, kMostWords> row = tiles_[sums].words[m];
    for (int k = 0; k < tiles_[b].rows; ++k) {
      for (const int shift : {0, 8, 16, 24}) {
        const auto x = static_cast<uint8_t>(tiles_[a].words[m][k] >> shift);
        for (int n = 0; n < kMostWords; ++n) {
          row[n] += x * static_cast<int8_t>(tiles_[b].words[k][n] >> shift);
        }
      }
    }
    tiles_[sums].words[m] = row;
  }
  return OkStatus();
}

// The low halves' products and the high halves' are summed apart, each from 0. Then those two sums
// are added, and that to the tile.
Status TileUnit::MultiplyBfloat16(int sums, int a, int b) {
  QUERN_TRY(CheckProduct(sums, a, b));
  for (int m = 0; m < tiles_[sums].rows; ++m) {
    std::array<std::array<float, kMostWords>, 2> partial = {};
    for (int k = 0; k < tiles_[b].rows; ++k) {
      for (const int half : {0, 1}) {
        const double x = Half(tiles_[a].words[m][k], half);
        for (int n = 0; n < kMostWords; ++n) {
          partial[half][n] = Rounded(partial[half][n] + x * Half(tiles_[b].words[k][n], half));
        }
      }
    }
    for (int n = 0; n < tiles_[sums].row_bytes / 4; ++n) {
      uint32_t& sum = tiles_[sums].words[m][n];
      const double both = Rounded(double{partial[0][n]} + partial[1][n]);
      sum = std::bit_cast<uint32_t>(Rounded(Flushed(sum) + both));
    }
  }
  return OkStatus();
}

}  // namespace quern::cpu_jit
