// What only Windows has: drives, devices, code pages, groups of processors, jobs and a loader lock.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <thread>

#include "base/os/file.h"
#include "base/os/file_system.h"
#include "base/os/job_limits.h"
#include "base/os/library.h"
#include "base/os/memory.h"
#include "base/os/path.h"
#include "base/os/process.h"
#include "base/os/resources.h"
#include "base/os/thread.h"
#include "base/os/windows_api.h"

namespace quern::os {
namespace {

using testing::HasSubstr;

constexpr char kLibrary[] = "base/os/unloading.dll";

TEST(Paths, HaveRootsOfManyKinds) {
  for (const std::string root : {R"(C:\)", "c:/", "C:", R"(\)", R"(\\server\share\)",
                                 "//server/share/", R"(\\?\C:\)", R"(\\?\UNC\server\share\)"}) {
    EXPECT_EQ(RootOf(root + "a/b"), root);
    EXPECT_EQ(FolderOf(root + "a"), root);
    EXPECT_EQ(FolderOf(root + R"(a/b\c)"), root + "a/b");
    EXPECT_EQ(NameOf(root + "a"), "a");
    EXPECT_EQ(JoinPath(root, "a"), root + "a");
    EXPECT_EQ(JoinPath("folder", root + "a"), root + "a");
  }
  EXPECT_EQ(JoinPath(R"(\\server\share)", "a"), R"(\\server\share\a)");
  EXPECT_FALSE(IsAbsolute(R"(a\b)"));
}

TEST(Paths, AreMadeVerbatimOnlyIfLong) {
  const std::string name(250, 'n');
  EXPECT_EQ(SystemPath("C:/a/../é"), LR"(C:\é)");
  EXPECT_EQ(Utf8(SystemPath("C:/a/../" + name)), R"(\\?\C:\)" + name);
  EXPECT_EQ(Utf8(SystemPath("//server/share/" + name)), R"(\\?\UNC\server\share\)" + name);
  EXPECT_EQ(AbsolutePath("//server/share/" + name), R"(\\server\share\)" + name);
}

// As when a model at such a path names its file of weights.
TEST(Paths, MayBeJoinedToAVerbatimOne) {
  EXPECT_EQ(SystemPath(JoinPath(R"(\\?\C:\a)", "./b/c")), LR"(\\?\C:\a\b\c)");
}

TEST(Paths, InAnotherCodePageAreRefused) {
  EXPECT_THAT(WriteFile(testing::TempDir() + "caf\xe9", "").message(), HasSubstr("not UTF-8"));
}

TEST(Devices, AreNoFiles) {
  EXPECT_TRUE(Exists("NUL") && !IsFile("NUL"));
  EXPECT_THAT(InputFile::Open("NUL").status().message(), HasSubstr("a device"));
  EXPECT_THAT(WriteFile("NUL", "").message(), HasSubstr("not a regular file"));
  EXPECT_EQ(AppendFile::Open("NUL", "write").status(), OkStatus());
}

TEST(WriteFile, WaitsForAReaderWhoForbidsItAndElseLeavesTheOldFile) {
  const std::string path = JoinPath(testing::TempDir(), "held/file");
  ASSERT_EQ(WriteFile(path, "old"), OkStatus());
  HANDLE held = CreateFileW(SystemPath(path).c_str(), GENERIC_READ, FILE_SHARE_READ, nullptr,
                            OPEN_EXISTING, 0, nullptr);
  EXPECT_THAT(WriteFile(path, "new").message(), HasSubstr("cannot write"));
  EXPECT_EQ(ReadFile(path).value(), "old");
  EXPECT_EQ(ListFolder(std::string(FolderOf(path)))->size(), 1U);

  const std::jthread reader([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    CloseHandle(held);
  });
  EXPECT_EQ(WriteFile(path, "new"), OkStatus());
  EXPECT_EQ(ReadFile(path).value(), "new");
}

TEST(Environment, IsUtf8AndHasTheCacheFolder) {
  const std::string folder = R"(C:\Users\模型)" + std::string(400, 'n');
  SetEnvironmentVariableW(L"LOCALAPPDATA", Wide(folder).c_str());
  EXPECT_EQ(UserCacheFolder(), folder);
  SetEnvironmentVariableW(L"LOCALAPPDATA", nullptr);
  EXPECT_EQ(UserCacheFolder(), "");
}

TEST(Library, IsNotTakenFromTheCurrentFolder) {
  const std::string before = AbsolutePath("."), folder = JoinPath(testing::TempDir(), "模型");
  const std::string whole = ReadFile(kLibrary).value(), path = JoinPath(folder, "planted.dll");
  ASSERT_EQ(WriteFile(path, whole), OkStatus());
  ASSERT_TRUE(SetCurrentDirectoryW(Wide(folder).c_str()));
  EXPECT_FALSE(Library::Open("planted.dll").ok());
  EXPECT_EQ(Library::Open(path).status(), OkStatus());
  SetCurrentDirectoryW(Wide(before).c_str());
}

TEST(Library, ThatIsCutShortIsRefused) {
  const std::string path = JoinPath(testing::TempDir(), "cut.dll");
  ASSERT_EQ(WriteFile(path, ReadFile(kLibrary)->substr(0, 5000)), OkStatus());
  EXPECT_THAT(Library::Open(path).status().message(), HasSubstr("cut.dll"));
}

// As if a static object of an application's DLL had an engine. A plain join would never return.
TEST(Thread, IsJoinedUnderTheLoaderLock) {
  enum Phase : uint32_t { kStarting, kRunning, kStopping, kEnded };
  static std::atomic<uint32_t> phase = kStarting;
  static Thread running([] {
    phase = kRunning;
    while (phase == kRunning) Sleep(1);
    phase = kEnded;
  });
  while (phase != kRunning) Sleep(1);

  HMODULE library = LoadLibraryW(SystemPath(kLibrary).c_str());
  ASSERT_NE(library, nullptr);
  void* const function = reinterpret_cast<void*>(GetProcAddress(library, "CallWhenUnloaded"));
  reinterpret_cast<void (*)(void (*)())>(function)([] {
    phase = kStopping;
    running.Join();
    Thread([] { ADD_FAILURE() << "it began after it was joined"; }).Join();
  });
  FreeLibrary(library);
  EXPECT_EQ(phase, kEnded);
}

TEST(Cores, CountWhereTheProcessMayRun) {
  const GROUP_AFFINITY cores[] = {{0b11, 0, {}}, {0b1100, 0, {}}, {0b11, 1, {}}};
  const auto count = [&](std::vector<GROUP_AFFINITY> some) { return CountCores(cores, some); };
  EXPECT_EQ(count({{0b1111, 0, {}}}), 2);
  EXPECT_EQ(count({{0b0010, 0, {}}}), 1);
  EXPECT_EQ(count({{0b1111, 1, {}}}), 1);
  EXPECT_EQ(count({{0b1111, 0, {}}, {0b1111, 1, {}}}), 3);

  DWORD_PTR mask = 0, system_mask = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &mask, &system_mask);
  ASSERT_TRUE(SetProcessAffinityMask(GetCurrentProcess(), mask & -mask));
  EXPECT_EQ(UsableCores(), 1);
  SetProcessAffinityMask(GetCurrentProcess(), mask);
}

TEST(Cores, OfOtherGroupsCountOnlyIfThreadsMayMoveThere) {
  const GROUP_AFFINITY cores[] = {{0b01, 0, {}}, {0b10, 0, {}}, {0b01, 1, {}}};
  const auto count = [&](const Affinity& process) {
    return CountCores(cores, AllowedProcessors(process));
  };
  EXPECT_EQ(count({.groups = {0, 1}, .mask = 0, .own_group = 1, .threads_span_groups = true}), 3);
  EXPECT_EQ(count({.groups = {0, 1}, .mask = 0, .own_group = 1, .threads_span_groups = false}), 1);
  EXPECT_EQ(count({.groups = {0, 1}, .mask = 0, .own_group = 0, .threads_span_groups = false}), 2);
  EXPECT_EQ(count({.groups = {0}, .mask = 0b10, .own_group = 0, .threads_span_groups = true}), 1);
}

TEST(Jobs, LimitProcessors) {
  const auto quota = [](DWORD flags, DWORD rate) { return CpuQuota({flags, {rate}}, 16); };
  constexpr DWORD kOn = 1, kByWeight = 2, kHardCap = 4, kMinMax = 16;
  EXPECT_EQ(quota(kOn | kHardCap, 2500), 4);
  EXPECT_EQ(quota(kOn | kHardCap, 1), 1);
  EXPECT_EQ(quota(kOn | kMinMax, 5000 << 16 | 100), 8);
  EXPECT_EQ(quota(kOn | kByWeight, 5), std::nullopt);
  EXPECT_EQ(quota(0, 0), std::nullopt);
}

TEST(Jobs, LimitMemory) {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION job = {};
  job.JobMemoryLimit = size_t{8} << 30;
  job.ProcessMemoryLimit = size_t{5} << 30;
  EXPECT_EQ(MemoryLimit(job), std::nullopt);
  job.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_JOB_MEMORY;
  EXPECT_EQ(MemoryLimit(job), int64_t{8} << 30);
  job.BasicLimitInformation.LimitFlags |= JOB_OBJECT_LIMIT_PROCESS_MEMORY;
  EXPECT_EQ(MemoryLimit(job), int64_t{5} << 30);
}

// The time of day would be decades from its epoch.
TEST(SteadyClock, CountsFromTheMachinesStart) {
  const auto before = std::chrono::steady_clock::now();
  Sleep(30);
  EXPECT_GE(std::chrono::steady_clock::now() - before, std::chrono::milliseconds(10));
  EXPECT_LT(before.time_since_epoch(), std::chrono::years(10));
}

TEST(Resources, AreKnown) {
  EXPECT_GE(UsableMemory(), 256 << 20);
  EXPECT_GE(GetCacheSizes().l1_data, 16 << 10);
  EXPECT_GT(GetCacheSizes().l2, GetCacheSizes().l1_data);
}

TEST(Memory, CodeCannotBeWritten) {
  const uint8_t code[] = {0xc3};
  const Pages pages = MapExecutable(code).value();
  MEMORY_BASIC_INFORMATION region = {};
  ASSERT_NE(VirtualQuery(pages.get(), &region, sizeof(region)), 0u);
  EXPECT_EQ(region.Protect, DWORD{PAGE_EXECUTE_READ});
}

}  // namespace
}  // namespace quern::os
