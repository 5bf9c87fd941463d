#include "plugins/cpu_jit/steps/division.h"

#include <gtest/gtest.h>

namespace quern::cpu_jit {
namespace {

Division Divide(int threads, int64_t rows, int64_t depth, int64_t columns) {
  return {Sizing({{Width::k512}, 32 << 10, 1 << 20}, threads),
          {.rows = rows,
           .panels = DivideUp(columns, 64),
           .multiply_adds = depth * columns,
           .row_bytes = 4 * depth,
           .weight_bytes = 4 * depth * columns,
           .prepares_rows = true,
           .most_sum_parts = depth / 128}};
}

TEST(Division, SharesOutWhicheverOperandIsLarger) {
  EXPECT_EQ(Divide(2, 3136, 256, 128).row_parts(), 2);
  EXPECT_EQ(Divide(2, 49, 512, 2048).slices(), 2);
}

TEST(Division, SharesOutBothAmongManyThreads) {
  const Division division = Divide(16, 196, 1024, 256);
  EXPECT_EQ(division.row_parts(), 4);
  EXPECT_EQ(division.slices(), 4);
  EXPECT_EQ(division.sum_parts(), 1);
}

TEST(Division, DividesTheSumsOfOneRowThatHasFewPanels) {
  const Division division = Divide(24, 1, 8192, 384);
  EXPECT_EQ(division.row_parts(), 1);
  EXPECT_EQ(division.slices(), 6);
  EXPECT_EQ(division.sum_parts(), 4);
}

TEST(Division, LeavesSmallProductsWhole) {
  const Division division = Divide(64, 4, 128, 128);
  EXPECT_EQ(division.row_parts() * division.slices() * division.sum_parts(), 1);
}

TEST(Division, GivesEachPanelToOneSlice) {
  for (const int threads : {1, 3, 7, 64}) {
    const Division division = Divide(threads, 20, 4096, 1000);
    int64_t next = 0;
    for (int64_t slice = 0; slice < division.slices(); ++slice) {
      EXPECT_EQ(division.PanelsOf(slice).first, next);
      next = division.PanelsOf(slice).second;
    }
    EXPECT_EQ(next, 16);
  }
}

}  // namespace
}  // namespace quern::cpu_jit
