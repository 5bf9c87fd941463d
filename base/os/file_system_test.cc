#include "base/os/file_system.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <random>
#include <thread>
#include <vector>

#include "absl/strings/str_split.h"
#include "base/os/file.h"
#include "base/os/path.h"

namespace quern::os {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

void ThreeAtOnce(const auto& work) { const std::jthread first(work), second(work), third(work); }

class Files : public testing::Test {
 protected:
  std::string Path(std::string_view name) const { return JoinPath(folder_, name); }

  // No code page of Windows has all these letters.
  const std::string folder_ =
      JoinPath(testing::TempDir(), absl::StrCat("é 模型 שלום 😀 ", std::random_device()()));
};

TEST_F(Files, KeepTheirBytesAndNames) {
  const std::string bytes("\r\n\n\x1a\0\xff", 6);
  ASSERT_EQ(WriteFile(Path("веса.bin"), bytes), OkStatus());
  ASSERT_EQ(WriteFile(Path("a/b/empty"), ""), OkStatus());
  EXPECT_EQ(ReadFile(Path("веса.bin")).value(), bytes);
  EXPECT_EQ(ReadFile(Path("a/b/empty")).value(), "");
  EXPECT_THAT(ListFolder(folder_).value(), ElementsAre("a", "веса.bin"));
  EXPECT_EQ(RealPath(Path("a/../веса.bin")).value(), JoinPath(*RealPath(folder_), "веса.bin"));
  EXPECT_TRUE(IsFolder(Path("a")) && !IsFile(Path("a")) && Exists(Path("a")));

  RemoveFile(Path("веса.bin"));
  EXPECT_FALSE(Exists(Path("веса.bin")));
}

TEST_F(Files, MayHaveLongPaths) {
  const std::string name(150, 'n'), path = Path(absl::StrCat(name, "/", name, "/", name, "/file"));
  for (const char* contents : {"old", "new"}) {
    ASSERT_EQ(WriteFile(path, contents), OkStatus());
    EXPECT_EQ(ReadFile(RealPath(path).value()).value(), contents);
  }
  EXPECT_THAT(ListFolder(std::string(FolderOf(path))).value(), ElementsAre("file"));
}

TEST_F(Files, AreNamedInErrors) {
  ASSERT_EQ(WriteFile(Path("file"), "x"), OkStatus());
  for (const Status& status : {ReadFile(Path("no")).status(), ListFolder(Path("no")).status(),
                               RealPath(Path("no/no")).status()}) {
    EXPECT_EQ(status.code(), absl::StatusCode::kNotFound);
    EXPECT_THAT(status.message(), HasSubstr(Path("no")));
  }
  EXPECT_THAT(InputFile::Open(folder_).status().message(), HasSubstr("is a folder"));
  EXPECT_THAT(WriteFile(folder_, "").message(), HasSubstr("not a regular file"));
  EXPECT_THAT(WriteFile(Path("file/under"), "").message(), HasSubstr("cannot write"));
}

TEST_F(Files, TellWhenTheyWereTouched) {
  ASSERT_EQ(WriteFile(Path("file"), "abc"), OkStatus());
  const FileFacts before = FactsOf(Path("file")).value();
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  EXPECT_EQ(before.size, 3U);
  EXPECT_NEAR(before.modified_ns, now.count(), 3600e9);
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  TouchFile(Path("file"));
  EXPECT_GT(FactsOf(Path("file"))->modified_ns, before.modified_ns);
}

TEST_F(Files, AreWholeForAReaderWhileTheyAreReplaced) {
  const std::string path = Path("file"), texts[] = {std::string(99'999, 'a'), "b"};
  ASSERT_EQ(WriteFile(path, texts[0]), OkStatus());
  std::atomic<bool> done = false;
  std::thread reader([&] {
    for (; !done; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
      const StatusOr<std::string> text = ReadFile(path);
      ASSERT_TRUE(text.ok() && (*text == texts[0] || *text == texts[1])) << text.status();
    }
  });
  for (int i = 0; i < 100; ++i) {
    EXPECT_EQ(WriteFile(path, texts[i % 2], Durability::kUnsynced), OkStatus());
  }
  done = true;
  reader.join();
  EXPECT_THAT(ListFolder(folder_).value(), ElementsAre("file"));
}

TEST_F(Files, StayReadableOnceOpenOrPinned) {
  for (const char* name : {"open", "pinned"}) ASSERT_EQ(WriteFile(Path(name), "abcde"), OkStatus());
  const InputFile open = InputFile::Open(Path("open")).value();
  const FileStamp other = InputFile::Open(Path("pinned"))->Stamp().value();
  const PinnedFile pinned = InputFile::Open(Path("pinned"))->Pin(5).value();
  EXPECT_TRUE(open.Stamp()->IsOfSameFile(*InputFile::Open(Path("open"))->Stamp()));
  EXPECT_FALSE(open.Stamp()->IsOfSameFile(other));
  for (const char* name : {"open", "pinned"}) RemoveFile(Path(name));

  char bytes[9] = {};
  EXPECT_EQ(open.ReadAt(3, 8, bytes).value(), 2U);
  EXPECT_EQ(open.ReadAt(uint64_t{1} << 32, 8, bytes).value(), 0U);
  EXPECT_EQ(pinned.ReadAt(1, 2, bytes + 2).value(), 2U);
  EXPECT_STREQ(bytes, "debc");
}

TEST_F(Files, TakeWholeLinesFromManyWriters) {
  ASSERT_EQ(WriteFile(Path("log"), "a line\n"), OkStatus());
  const auto append = [&] {
    const AppendFile log = AppendFile::Open(Path("log"), "write").value();
    for (int i = 0; i < 100; ++i) log.AppendLine("a ", "line");
  };
  ThreeAtOnce(append);
  const std::vector<std::string> lines =
      absl::StrSplit(ReadFile(Path("log")).value(), '\n', absl::SkipEmpty());
  EXPECT_EQ(lines.size(), 301U);
  EXPECT_THAT(lines, Each("a line"));
}

TEST_F(Files, LoseNoUpdateUnderTheirFoldersLock) {
  const auto grow = [&] {
    for (int i = 0; i < 20; ++i) {
      const FolderLock lock(folder_);
      const std::string longer = ReadFile(Path("file")).value_or("") + "x";
      EXPECT_EQ(WriteFile(Path("file"), longer, Durability::kUnsynced), OkStatus());
    }
  };
  ThreeAtOnce(grow);
  EXPECT_EQ(ReadFile(Path("file"))->size(), 60U);
  EXPECT_THAT(ListFolder(folder_).value(), ElementsAre("file"));
}

}  // namespace
}  // namespace quern::os
