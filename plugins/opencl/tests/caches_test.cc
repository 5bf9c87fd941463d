#include <filesystem>

#include "plugins/opencl/tests/fixture.h"

namespace quern::testing {
namespace {

namespace fs = std::filesystem;

class Caches : public PlatformTest {
 protected:
  // Whether a new engine compiles anything to run the network.
  bool Compiles(OptionValues values = {}) {
    values.try_emplace("disk_cache", "true");
    Log();
    EXPECT_TRUE(IsRight(RunNetwork(Open(values))));
    log_ = Log();
    return log_.find("from source") != std::string::npos;
  }
  std::vector<std::string> Entries() const { return FilesIn(folder_ + "/cache/programs"); }

  std::string log_;
};
QUERN_TEST_ON_BOTH_PLATFORMS(Caches);

class MockCaches : public Caches {
  void SetUp() override {}
};

TEST_P(Caches, AWarmStartBuildsNothingFromSource) {
  EXPECT_TRUE(Compiles());
  mock_.ForgetCalls();
  EXPECT_FALSE(Compiles());
  EXPECT_EQ(SourceBuilds(), 0);
  EXPECT_TRUE(Compiles({{"disk_cache", "false"}}));
}

TEST_P(Caches, SavedBinariesSpareTheCompiler) {
  const std::string file = folder_ + "/shipped.bin";
  const Engine first = Open();
  RunNetwork(first);
  Check(quern_opencl_save_binaries(OpenClOf(first), file.c_str()));
  Log();

  const Engine second = Open();
  size_t usable = 0;
  Check(quern_opencl_load_binaries(OpenClOf(second), file.c_str(), &usable));
  EXPECT_EQ(usable, quern_opencl_program_count(OpenClOf(first)));
  EXPECT_TRUE(IsRight(RunNetwork(second)));
  EXPECT_THAT(Log(), Not(HasSubstr("from source")));
}

TEST_F(MockCaches, ANewImageSizeBuildsNothingAndUploadsNoWeights) {
  Instance instance(Program(Open(), Network()));
  RunOn(instance, 20);
  mock_.ForgetCalls();
  EXPECT_TRUE(IsRight(RunOn(instance, 19), 19));
  EXPECT_THAT(mock_.Calls("clBuildProgram"), IsEmpty());
  for (const MockCall& call : mock_.Calls("clCreateBuffer")) {
    EXPECT_EQ(call.flags & CL_MEM_COPY_HOST_PTR, 0) << call.bytes;
  }
}

TEST_F(MockCaches, EntriesAreKeyedByDriverPlatformAndOptions) {
  EXPECT_TRUE(Compiles());
  EXPECT_TRUE(Compiles({{"compiler_options", "-DOTHER"}}));
  mock_.Reset({{.driver_version = "2.0"}});
  EXPECT_TRUE(Compiles());
  mock_.Reset({{.name = "clvk"}});
  EXPECT_TRUE(Compiles({{"target", "clvk"}}));
  EXPECT_FALSE(Compiles({{"target", "clvk"}}));
}

TEST_F(MockCaches, EntriesDoNotPassBetweenBuildsOfClvk) {
  mock_.Reset({MockClvk()});
  EXPECT_TRUE(Compiles({{"target", "clvk"}}));
  WriteText(folder_ + "/clspv", "another compiler");
  setenv("CLVK_CLSPV_PATH", (folder_ + "/clspv").c_str(), 1);
  EXPECT_TRUE(Compiles({{"target", "clvk"}}));
  unsetenv("CLVK_CLSPV_PATH");
}

TEST_F(MockCaches, DamagedEntriesNeverReachTheDriver) {
  Compiles();
  ASSERT_THAT(Entries(), Not(IsEmpty()));
  for (const std::string& path : Entries()) {
    std::string bytes = ReadText(path);
    bytes[bytes.size() / 2] ^= 1;
    WriteText(path, bytes);
  }
  mock_.ForgetCalls();
  EXPECT_TRUE(Compiles());
  EXPECT_THAT(mock_.Calls("clCreateProgramWithBinary"), IsEmpty());
  EXPECT_THAT(log_, HasSubstr("damaged"));
  EXPECT_FALSE(Compiles());
}

TEST_F(MockCaches, AnEntryThatTheDriverRefusesIsRebuilt) {
  Compiles();
  mock_.Reset({{.failures = {{"clCreateProgramWithBinary", CL_INVALID_BINARY}}}});
  EXPECT_TRUE(Compiles());
}

TEST_F(MockCaches, AFolderThatCannotBeWrittenIsNoError) {
  WriteText(folder_ + "/file", "");  // Permissions would not stop root.
  EXPECT_TRUE(Compiles({{"cache_dir", folder_ + "/file/cache"}}));
  EXPECT_THAT(log_, HasSubstr("not cached on disk"));
}

TEST_F(MockCaches, NothingIsWrittenWhenOffOrPastTheLimit) {
  Compiles({{"disk_cache", "false"}});
  EXPECT_FALSE(fs::exists(folder_ + "/cache"));
  Compiles({{"disk_cache_limit", "100"}});
  EXPECT_THAT(Entries(), IsEmpty());
}

TEST_F(MockCaches, OneFileOfBinariesServesSeveralDevices) {
  const std::string file = folder_ + "/shipped.bin";
  const auto load = [&](const Engine& engine) {
    size_t usable = 0;
    Check(quern_opencl_load_binaries(OpenClOf(engine), file.c_str(), &usable));
    return usable;
  };
  mock_.Reset({{.device_name = "first"}, {.device_name = "second"}});
  const Engine first = Open({{"device", "first"}}), second = Open({{"device", "second"}});
  RunNetwork(first);
  Check(quern_opencl_save_binaries(OpenClOf(first), file.c_str()));
  EXPECT_EQ(load(second), 0);
  RunNetwork(second);
  Check(quern_opencl_save_binaries(OpenClOf(second), file.c_str()));
  EXPECT_GT(load(first), 0);
  EXPECT_GT(load(second), 0);

  WriteText(file, ReadText(file).substr(0, 1000));
  EXPECT_THAT(Failure(QUERN_BAD_FILE, [&] { load(first); }),
              AllOf(HasSubstr(file), HasSubstr("cut short")));
}

}  // namespace
}  // namespace quern::testing
