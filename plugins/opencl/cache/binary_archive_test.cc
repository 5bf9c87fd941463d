#include "plugins/opencl/cache/binary_archive.h"

#include "base/os/file_system.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace quern::opencl {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

TEST(Archive, NoticesEveryFlippedBitAndEveryCut) {
  const BinaryArchive archive = {{"a", std::string("\0\1", 2)}, {"b", ""}};
  const std::string bytes = SerializeArchive(archive);
  EXPECT_EQ(*ParseArchive(bytes), archive);
  for (size_t i = 0; i < bytes.size() * 8; ++i) {
    std::string flipped = bytes;
    flipped[i / 8] ^= 1 << (i % 8);
    EXPECT_FALSE(ParseArchive(flipped).ok()) << i;
    EXPECT_FALSE(ParseArchive(bytes.substr(0, i / 8)).ok()) << i;
  }
}

TEST(Archive, Version1StaysReadable) {
  EXPECT_THAT(*ParseArchive(*os::ReadFile("plugins/opencl/cache/testdata/binaries_v1.bin")),
              ElementsAre(Pair("key", "binary")));
}

}  // namespace
}  // namespace quern::opencl
