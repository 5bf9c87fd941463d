#include "base/scratchpad.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace quern {
namespace {

struct Life {
  size_t size;
  int first, last;
};

ScratchpadLayout Arrange(const std::vector<Life>& lives, const ScratchpadRules& rules = {}) {
  ScratchpadRegistry registry;
  for (const Life& life : lives) registry.Use(registry.Book("", life.size, life.last), life.first);
  return registry.Arrange(rules).value();
}

TEST(Scratchpad, PiecesThatLiveTogetherLieApart) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::vector<Life> lives(40);
    for (Life& life : lives) {
      life.size = random() % 1000;
      life.first = static_cast<int>(random() % 30);
      life.last = life.first + static_cast<int>(random() % 8);
    }
    const ScratchpadRules rules = {.alignment = size_t{64} << round % 3,
                                   .max_block_size = size_t{1024} << round % 5};
    const ScratchpadLayout layout = Arrange(lives, rules);

    for (size_t i = 0; i < lives.size(); ++i) {
      const ScratchpadLayout::Place& a = layout.places[i];
      ASSERT_EQ(a.offset % rules.alignment, 0U);
      ASSERT_LE(a.offset + lives[i].size, layout.blocks[a.block]);
      ASSERT_LE(layout.blocks[a.block], rules.max_block_size);
      for (size_t j = 0; j < i; ++j) {
        const ScratchpadLayout::Place& b = layout.places[j];
        const bool together = lives[i].first <= lives[j].last && lives[j].first <= lives[i].last;
        const bool apart = a.block != b.block || a.offset + lives[i].size <= b.offset ||
                           b.offset + lives[j].size <= a.offset;
        ASSERT_TRUE(apart || !together) << "round " << round << ", pieces " << j << " and " << i;
      }
    }
  }
}

TEST(Scratchpad, AChainOfAnyLengthNeedsTwoPieces) {
  std::vector<Life> chain(100);
  for (int step = 0; Life& life : chain) life = {640, step, step + 1}, ++step;
  EXPECT_EQ(Arrange(chain).blocks, std::vector<size_t>{1280});
  EXPECT_EQ(Arrange(chain, {.pool = false}).blocks, std::vector<size_t>(100, 640));
}

TEST(Scratchpad, NamesAPieceThatFitsInNoBlock) {
  ScratchpadRegistry registry;
  registry.Book("logits", 4096, 0);
  EXPECT_EQ(registry.Arrange({.max_block_size = 1024}).status().message(),
            "\"logits\" needs 4096 bytes, but the device's largest buffer has 1024");
}

}  // namespace
}  // namespace quern
