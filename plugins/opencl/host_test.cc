// The parts of the host side that need no driver.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <functional>

#include "base/os/file_system.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "plugins/opencl/cache/binary_archive.h"
#include "plugins/opencl/cache/disk_cache.h"
#include "plugins/opencl/kernels/sources.h"
#include "plugins/opencl/plan/schedule.h"
#include "plugins/opencl/tuning/tuning_file.h"

namespace quern::opencl {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;
using ::testing::SizeIs;

TEST(BuildOptions, AreAnOrderedSet) {
  BuildOptions options = {"-DB", ""};
  options.Add("-DA").Add("-DB").AddIf(false, "-DX").AddIf(true, "-DC").Define("N", 4);
  options.AddEither(true, "-DD", "-DX").AddEither(false, "-DX", "-DE");
  options.AddMany({"-DG", "-DF"}).AddManyIf(false, {"-DX"}).AddManyIf(true, {"-DH"});
  EXPECT_EQ(options.ToString(), "-DA -DB -DC -DD -DE -DF -DG -DH -DN=4");
  EXPECT_THAT(options.options(), SizeIs(9));
}

TEST(Waves, OrderOnlyWhatConflicts) {
  const StorageRef x = InputStorage(0, 4), a = TemporaryStorage(4), b = TemporaryStorage(4),
                   y = OutputStorage(0, 4);
  const std::vector<Launch> launches = {
      {.arguments = {Reads{x}, Writes{a}}}, {.arguments = {Reads{x}, Writes{b}, Int(1)}},
      {.arguments = {Reads{a}, Writes{y}}},  // After the write of a.
      {.arguments = {Reads{x}, Writes{a}}},  // After the read of a.
      {.arguments = {Reads{x}, Writes{b}}},  // After the write of b.
  };
  std::vector<const Launch*> pointers;
  pointers.reserve(launches.size());
  for (const Launch& launch : launches) pointers.push_back(&launch);
  EXPECT_THAT(AssignWaves(pointers), ElementsAre(0, 0, 1, 2, 1));
}

TEST(Identifiers, AreMadeOfAnyText) {
  EXPECT_EQ(SafeIdentifier("/layer1/layer1.0/Conv"), "layer1_layer1_0_Conv");
  EXPECT_EQ(SafeIdentifier("../\"*/\n-D x"), "D_x");
  EXPECT_EQ(SafeIdentifier("42"), "n42");
  EXPECT_EQ(SafeIdentifier("\xE5\xB1\x82"), "n");
  EXPECT_LT(SafeIdentifier(std::string(5000, 'a')).size(), 100);
}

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

TEST(StoredFormats, Version1StaysReadable) {
  EXPECT_THAT(*ParseArchive(*os::ReadFile("plugins/opencl/testdata/binaries_v1.bin")),
              ElementsAre(Pair("key", "binary")));
  EXPECT_THAT(*ReadWinners("plugins/opencl/testdata/tuning_v1.json", "platform | device | 1.0"),
              ElementsAre(Pair("layer", "variant")));
}

class Folder : public ::testing::Test {
 protected:
  Folder() { EXPECT_NE(mkdtemp(folder_.data()), nullptr); }

  std::string Write(const std::string& name, std::string_view text) {
    EXPECT_TRUE(os::WriteFile(folder_ + "/" + name, text).ok());
    return folder_ + "/" + name;
  }
  size_t FileCount() const { return std::distance(fs::directory_iterator(folder_), {}); }

  static pid_t Spawn(const std::function<bool()>& body) {
    const pid_t child = fork();
    if (child == 0) _exit(body() ? 0 : 1);
    return child;
  }
  static bool Succeeded(pid_t child) {
    int status = 0;
    return waitpid(child, &status, 0) == child && status == 0;
  }

  std::string folder_ = ::testing::TempDir() + "/test_XXXXXX";
};

TEST_F(Folder, IncludesAreResolvedAsACompilerWould) {
  Write("parts/once.h", "\xEF\xBB\xBF#pragma once\r\n#include \"near.h\" /* a\r\nb */\r\nonce\r\n");
  Write("parts/near.h", "#include \"once.h\"\n# include <top.h>\nnear");
  Write("top.h", "top\n");
  const std::string main =
      Write("main.cl", "/*\n#include \"top.h\"\n*/\n#include \"parts/once.h\"\nend");
  const std::string source = *ComposeSource({.file = main}, folder_);
  EXPECT_THAT(source,
              AllOf(HasSubstr("/*\n#include \"top.h\"\n*/"), HasSubstr("#line 1 \"top.h\"\ntop\n"),
                    HasSubstr("near\n#line 2 \"once.h\"\n /* a\r\nb */"), HasSubstr("#ifndef"),
                    HasSubstr("#line 4 \"main.cl\"\n\nend"), Not(HasSubstr("\xEF"))));
  EXPECT_FALSE(HasIncludes(source));
  EXPECT_TRUE(HasIncludes(*ComposeSource({.splice = "#include \"elsewhere.h\""}, folder_)));
}

TEST_F(Folder, AKernelIsFoundByItsDefinition) {
  Write("a.cl", "// kernel void blur(\nvoid blur(int x) {}\nkernel void other() { blur(1); }");
  const std::string path = Write(
      "b.cl", "__kernel __attribute__((reqd_work_group_size(1, 1, 1)))\nvoid blur (int x) {}");
  EXPECT_EQ(*FindKernelFile("blur", folder_), path);
  EXPECT_THAT(FindKernelFile("blu", folder_).status().message(), HasSubstr(folder_));
}

TEST_F(Folder, TheDiskCacheDropsWhatWasUsedLeastRecently) {
  const DiskCache cache(folder_, 2500);
  const std::string other = Write("notes.txt", std::string(5000, 'x'));
  for (const char* key : {"a", "b"}) {
    ASSERT_TRUE(cache.Store(key, std::string(1000, *key)).ok());
    fs::last_write_time(folder_ + "/" + key + ".clbin",
                        fs::file_time_type::clock::now() - std::chrono::hours(1));
  }
  EXPECT_TRUE(cache.Load("a").ok());
  ASSERT_TRUE(cache.Store("c", std::string(1000, 'c')).ok());
  EXPECT_EQ(*cache.Load("a"), std::string(1000, 'a'));
  EXPECT_TRUE(absl::IsNotFound(cache.Load("b").status()));
  EXPECT_TRUE(fs::exists(other));
}

TEST_F(Folder, EightProcessesShareBothCaches) {
  std::vector<pid_t> children;
  children.reserve(8);
  for (int process = 0; process < 8; ++process) {
    children.push_back(Spawn([&] {
      const DiskCache cache(folder_, 50000);  // Too small, so that they also evict.
      for (int i = 0; i < 20; ++i) {
        const std::string key(1, 'a' + (i + process) % 8), binary(10000, key[0]);
        cache.Store(key, binary).IgnoreError();
        const StatusOr<std::string> loaded = cache.Load(key);
        if (loaded.ok() ? *loaded != binary : !absl::IsNotFound(loaded.status())) return false;
        if (!AddWinners(folder_ + "/t.json", "d", {{absl::StrCat(process, "/", i), "v"}}).ok())
          return false;
      }
      return true;
    }));
  }
  for (const pid_t child : children) EXPECT_TRUE(Succeeded(child));
  EXPECT_THAT(*ReadWinners(folder_ + "/t.json", "d"), SizeIs(8 * 20));
}

// Past a limit on the size of files, a write fails as on a full disk, or else kills the process.
TEST_F(Folder, AWriteThatIsCutShortLeavesTheOldEntry) {
  const DiskCache cache(folder_, 1 << 20);
  ASSERT_TRUE(cache.Store("key", "old").ok());
  for (const bool killed : {false, true}) {
    const pid_t child = Spawn([&] {
      const rlimit size = {4096, 4096}, no_core = {0, 0};
      setrlimit(RLIMIT_FSIZE, &size);
      setrlimit(RLIMIT_CORE, &no_core);
      signal(SIGXFSZ, killed ? SIG_DFL : SIG_IGN);
      return !cache.Store("key", std::string(100000, 'x')).ok();
    });
    EXPECT_EQ(Succeeded(child), !killed);
    EXPECT_EQ(*cache.Load("key"), "old");
    EXPECT_EQ(FileCount(), killed ? 2 : 1);
  }
  ASSERT_TRUE(DiskCache(folder_, 1000).Store("key", "new").ok());
  EXPECT_EQ(FileCount(), 1);
}

TEST_F(Folder, ATuningFileThatIsNotUnderstoodIsNeverOverwritten) {
  for (const std::string& text :
       {std::string("{"), std::string("[]"), std::string(R"({"version": 2, "devices": {}})"),
        std::string(R"({"version": 1, "devices": {"d": {"k": 3}}})"), std::string(100000, '[')}) {
    const std::string path = Write("t.json", text);
    EXPECT_THAT(AddWinners(path, "d", {{"k", "v"}}).message(), HasSubstr(path));
    EXPECT_EQ(*os::ReadFile(path), text);
  }
}

TEST_F(Folder, ATuningFileKeepsItsLinkAndWhatOthersPutInIt) {
  const std::string path =
      Write("t.json", "\xEF\xBB\xBF{\"version\": 1, \"note\": \"mine\",\r\n\"devices\": {}}");
  fs::create_symlink(path, folder_ + "/link.json");
  ASSERT_TRUE(AddWinners(folder_ + "/link.json", "caf\xE9", {{"k", "v"}}).ok());
  EXPECT_THAT(*ReadWinners(path, "caf\xE9"), ElementsAre(Pair("k", "v")));
  EXPECT_THAT(*os::ReadFile(path), HasSubstr("mine"));
}

}  // namespace
}  // namespace quern::opencl
