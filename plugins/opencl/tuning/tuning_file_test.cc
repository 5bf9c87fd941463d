#include "plugins/opencl/tuning/tuning_file.h"

#include <filesystem>

#include "base/os/file_system.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "plugins/opencl/cache/test_folder.h"

namespace quern::opencl {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;
using ::testing::SizeIs;

using TuningFile = FolderTest;

TEST_F(TuningFile, Version1StaysReadable) {
  EXPECT_THAT(
      *ReadWinners("plugins/opencl/tuning/testdata/tuning_v1.json", "platform | device | 1.0"),
      ElementsAre(Pair("layer", "variant")));
}

TEST_F(TuningFile, ProcessesKeepEachOthersWinners) {
  ExpectInEachProcess([&](int process) {
    for (int i = 0; i < 20; ++i) {
      const Winners winners = {{absl::StrCat(process, "/", i), "v"}};
      if (!AddWinners(folder_ + "/t.json", "d", winners).ok()) return false;
    }
    return true;
  });
  EXPECT_THAT(*ReadWinners(folder_ + "/t.json", "d"), SizeIs(8 * 20));
}

TEST_F(TuningFile, OneThatIsNotUnderstoodIsNeverOverwritten) {
  for (const std::string& text :
       {std::string("{"), std::string("[]"), std::string(R"({"version": 2, "devices": {}})"),
        std::string(R"({"version": 1, "devices": {"d": {"k": 3}}})"), std::string(100000, '[')}) {
    const std::string path = Write("t.json", text);
    EXPECT_THAT(AddWinners(path, "d", {{"k", "v"}}).message(), HasSubstr(path));
    EXPECT_EQ(*os::ReadFile(path), text);
  }
}

TEST_F(TuningFile, KeepsItsLinkAndWhatOthersPutInIt) {
  const std::string path =
      Write("t.json", "\xEF\xBB\xBF{\"version\": 1, \"note\": \"mine\",\r\n\"devices\": {}}");
  std::filesystem::create_symlink(path, folder_ + "/link.json");
  ASSERT_TRUE(AddWinners(folder_ + "/link.json", "caf\xE9", {{"k", "v"}}).ok());
  EXPECT_THAT(*ReadWinners(path, "caf\xE9"), ElementsAre(Pair("k", "v")));
  EXPECT_THAT(*os::ReadFile(path), HasSubstr("mine"));
}

}  // namespace
}  // namespace quern::opencl
