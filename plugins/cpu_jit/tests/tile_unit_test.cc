// The stand-in must refuse what AMX would, or kernels that pass on it could fault on the real one.

#include "plugins/cpu_jit/tests/tile_unit.h"

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <utility>

namespace quern::cpu_jit {
namespace {

// Tile 0 takes the product of tiles 1 and 2: one row and one column, with a depth of two words.
std::array<uint8_t, 64> Config() {
  std::array<uint8_t, 64> config = {1};
  config[16] = 4, config[18] = 8, config[20] = 4;
  config[48] = 1, config[49] = 1, config[50] = 2;
  return config;
}

template <typename Result, typename A, typename B>
Result Multiply(Status (TileUnit::*multiply)(int, int, int), const A& a, const B& b) {
  TileUnit unit;
  Result result = {};
  EXPECT_TRUE(unit.Configure(Config().data()).ok());
  EXPECT_TRUE(unit.Load(1, reinterpret_cast<const uint8_t*>(a.data()), 0).ok());
  EXPECT_TRUE(unit.Load(2, reinterpret_cast<const uint8_t*>(b.data()), 4).ok());
  EXPECT_TRUE((unit.*multiply)(0, 1, 2).ok());
  EXPECT_TRUE(unit.Store(0, reinterpret_cast<uint8_t*>(&result), 0).ok());
  return result;
}

TEST(TileUnit, MultipliesUnsignedBytesBySigned) {
  const std::array<uint8_t, 8> a = {255, 255, 0, 0, 0, 0, 0, 2};
  const std::array<int8_t, 8> b = {-128, -128, 0, 0, 0, 0, 0, 3};
  EXPECT_EQ(Multiply<int32_t>(&TileUnit::MultiplyBytes, a, b), 2 * 255 * -128 + 6);
}

TEST(TileUnit, SumsEachHalfApartAndFlushesDenormals) {
  using Row = std::array<uint16_t, 4>;
  constexpr uint16_t kOne = 0x3F80, kLarge = 0x7F00, kMinusLarge = 0xFF00, kDenormal = 0x0040;
  const auto multiply = [](const Row& a, const Row& b) {
    return Multiply<float>(&TileUnit::MultiplyBfloat16, a, b);
  };
  EXPECT_EQ(multiply({kLarge, kOne, kMinusLarge, kOne}, {kOne, kOne, kOne, kOne}), 2);
  EXPECT_EQ(multiply({kDenormal}, {kLarge}), 0);
}

TEST(TileUnit, RefusesBadConfigurations) {
  for (const auto& [byte, value] :
       {std::pair(0, 2), {2, 1}, {16, 68}, {17, 1}, {22, 4}, {32, 4}, {48, 17}, {51, 1}, {56, 1}}) {
    std::array<uint8_t, 64> config = Config();
    config[byte] = value;
    EXPECT_FALSE(TileUnit().Configure(config.data()).ok()) << "byte " << byte;
  }
}

TEST(TileUnit, RefusesTilesThatDoNotFit) {
  TileUnit unit;
  EXPECT_FALSE(unit.Zero(0).ok());
  ASSERT_TRUE(unit.Configure(Config().data()).ok());
  EXPECT_FALSE(unit.Zero(3).ok());
  EXPECT_FALSE(unit.MultiplyBytes(0, 0, 0).ok());
  for (const auto& [byte, value] : {std::pair(16, 8), {48, 2}, {50, 1}}) {
    std::array<uint8_t, 64> config = Config();
    config[byte] = value;
    ASSERT_TRUE(unit.Configure(config.data()).ok());
    EXPECT_FALSE(unit.MultiplyBfloat16(0, 1, 2).ok()) << "byte " << byte;
  }
}

}  // namespace
}  // namespace quern::cpu_jit
