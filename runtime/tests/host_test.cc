// Life in someone else's process.

#include <dirent.h>
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <locale>
#include <optional>
#include <set>
#include <sstream>
#include <thread>
#include <tuple>

#include "absl/debugging/leak_check.h"
#include "runtime/tests/harness.h"
#include "runtime/tests/meter.h"
#include "runtime/tests/models.h"

namespace quern::test {
namespace {

using Names = std::set<std::string>;

const Ints kShape = {1, 3, 64, 64};

Names Listing(const char* folder) {
  Names names;
  DIR* listing = opendir(folder);
  while (const dirent* entry = readdir(listing)) names.insert(entry->d_name);
  closedir(listing);
  return names;
}

Names ThreadsSince(const Names& before) {
  Names threads = Listing("/proc/self/task");
  std::erase_if(threads, [&](const std::string& thread) { return before.contains(thread); });
  return threads;
}

// A line of a thread's status, without its label.
std::string StatusOf(const std::string& thread, const std::string& label) {
  const std::string status = ReadFile("/proc/self/task/" + thread + "/status");
  const size_t start = status.find("\n" + label + ":\t") + label.size() + 3;
  return status.substr(start, status.find('\n', start) - start);
}

// What malloc has given out, and the pages of generated code.
size_t BytesHeld() {
  size_t bytes = mallinfo().uordblks + mallinfo().hblkhd;
  std::istringstream maps(ReadFile("/proc/self/maps"));
  for (std::string line; std::getline(maps, line);) {
    size_t begin = 0, end = 0;
    char dash = 0;
    std::istringstream(line) >> std::hex >> begin >> dash >> end;
    if (line.find("r-xp 00000000 00:00 0") != std::string::npos) bytes += end - begin;
  }
  return bytes;
}

// Uses the engine's threads and the instance's own.
Floats RunOnAllThreads(Instance& instance) {
  const Floats x = Random(kShape);
  instance.SetInput("x", {x, kShape});
  instance.RunAsync([](void*, const quern_error*) {}, nullptr);
  instance.Wait();
  return FloatsOf(instance.Output());
}

Instance Start(const char* threads = "3") {
  return Instance(Program(Engine(Options{{"threads", threads}}), Network()));
}

TEST(Host, MayOpenAndCloseTheLibraryAThousandTimes) {
  const std::string model = BranchModel();
  const Floats x = {1, 2};
  const Tensor input(x, {2});
  const quern_tensor described = input.get();
  const auto visit = [&] {
    // A second copy, beside the one that this program is linked with.
    void* library = dlopen("runtime/libquern.so", RTLD_NOW | RTLD_LOCAL);
    ASSERT_NE(library, nullptr);
#define FOUND(name) reinterpret_cast<decltype(&quern_##name)>(dlsym(library, "quern_" #name))
    ASSERT_NE(FOUND(version), &quern_version);
    quern_engine* engine = nullptr;
    quern_graph* graph = nullptr;
    quern_program* program = nullptr;
    quern_instance* instance = nullptr;
    const quern_tensor* y = nullptr;
    Check(FOUND(engine_create)(nullptr, &engine));
    Check(FOUND(graph_load_memory)(model.data(), model.size(), nullptr, &graph));
    Check(FOUND(program_compile)(engine, graph, nullptr, &program));
    Check(FOUND(instance_create)(program, &instance));
    Check(FOUND(instance_set_input)(instance, "x", &described));
    Check(FOUND(instance_run)(instance));
    Check(FOUND(instance_get_output)(instance, "y", &y));
    EXPECT_EQ(FloatsOf(Tensor(*y)), (Floats{2, 4}));
    FOUND(instance_release)(instance);
    FOUND(program_release)(program);
    FOUND(graph_release)(graph);
    FOUND(engine_release)(engine);
#undef FOUND
    ASSERT_EQ(dlclose(library), 0);
  };
  visit();
  const Names files = Listing("/proc/self/fd"), threads = Listing("/proc/self/task");
  const int64_t blocks = LiveBlocks();
  for (int time = 1; time < (kSanitized ? 50 : 1000) && !HasFailure(); ++time) visit();
  EXPECT_EQ(LiveBlocks(), blocks);
  EXPECT_EQ(Listing("/proc/self/fd"), files);
  while (!ThreadsSince(threads).empty())
    usleep(1000);  // A joined thread is listed a little longer.
}

TEST(Host, MayExitWhileEnginesWork) {
  const auto leave = [] {
    // Registered first, so it runs after any destructor of the libraries' statics.
    static std::atomic<int> rounds = 0;
    std::atexit([] {
      for (const int so_far = rounds; rounds < so_far + 2;) usleep(1000);
    });
    static Instance* const kIdle = new Instance(Start());
    RunOnAllThreads(*kIdle);
    std::thread([] {
      const Floats x = Random({3, 8, 8});
      const auto work = [&] {
        Instance network = Start(), branch(Program(Engine(), Load(BranchModel())));
        return std::tuple{Apply(network, x, {1, 3, 8, 8}), network.steps().size(),
                          Apply(branch, x, {3, 64})};
      };
      for (const auto first = work(); work() == first;) ++rounds;
      _exit(1);
    }).detach();
    while (rounds == 0) usleep(1000);
    std::exit(7);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(leave(), testing::ExitedWithCode(7), "^$");
}

TEST(Host, MayForkAndGoOnInBothProcesses) {
  std::optional<Instance> instance = Start();
  const Floats expected = RunOnAllThreads(*instance);
  const auto child = [&] {
    const bool inherited_works = RunOnAllThreads(*instance) == expected;
    instance = Start();
    _exit(inherited_works && RunOnAllThreads(*instance) == expected ? 0 : 1);
  };
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
  EXPECT_EXIT((instance.reset(), _exit(0)), testing::ExitedWithCode(0), "");
  EXPECT_EQ(RunOnAllThreads(*instance), expected);
}

TEST(Host, MayHaveADecimalComma) {
  setenv("LOCPATH", "runtime/tests", 1);
  const std::locale usual = [] {
    const absl::LeakCheckDisabler ignored;  // glibc leaks its copy of LOCPATH.
    return std::locale::global(std::locale("comma"));
  }();
  ASSERT_STREQ(std::localeconv()->decimal_point, ",");
  Builder b;
  b.Output("y", b.Op("LeakyRelu", {b.Input("x", QUERN_FLOAT32, {2000})}, "alpha=0.25"));
  Instance instance(Engine(Options{{"memory_limit", "1000000"}}), b);
  EXPECT_EQ(Apply(instance, Floats(2000, -2), {2000}), Floats(2000, -0.5));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "float32 2000", Apply(instance, {1}, {1}));
  std::locale::global(usual);
}

TEST(Host, KeepsItsSignals) {
  const std::string self = std::to_string(syscall(SYS_gettid));
  const auto dispositions = [&] {
    // The C library takes two signals of its own, above these, with a process's first thread.
    return StatusOf(self, "SigCgt").substr(8) + StatusOf(self, "SigIgn") + StatusOf(self, "SigBlk");
  };
  const std::string before = dispositions();
  const Names threads = Listing("/proc/self/task");
  Instance instance = Start();
  RunOnAllThreads(instance);
  EXPECT_EQ(dispositions(), before);
  ASSERT_EQ(ThreadsSince(threads).size(), 3);
  for (const std::string& thread : ThreadsSince(threads)) {
    const uint64_t blocked = std::stoull(StatusOf(thread, "SigBlk"), nullptr, 16);
    for (const int signal : {SIGINT, SIGTERM, SIGALRM, SIGCHLD}) {
      EXPECT_TRUE(blocked >> (signal - 1) & 1) << signal;
    }
  }
}

TEST(Host, LosesNoTimeToIdleThreads) {
  const Names before = Listing("/proc/self/task");
  Instance instance = Start();
  RunOnAllThreads(instance);
  const Names threads = ThreadsSince(before);
  ASSERT_EQ(threads.size(), 3);
  const auto activity = [&] {
    std::string states;
    for (const std::string& thread : threads) {
      states += StatusOf(thread, "State") + StatusOf(thread, "voluntary_ctxt_switches");
    }
    return states;
  };
  // However long they take to settle, a time must come in which none runs or wakes.
  bool asleep = false;
  for (int tries = 0; tries < 200 && !asleep; ++tries) {
    const std::string earlier = activity();
    usleep(200'000);
    asleep = activity() == earlier && earlier.find("running") == std::string::npos;
  }
  EXPECT_TRUE(asleep);
}

TEST(Host, GetsNoThreadsOnOneProcessor) {
  cpu_set_t all, one;
  ASSERT_EQ(sched_getaffinity(0, sizeof(all), &all), 0);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
  const Names before = Listing("/proc/self/task");
  Instance instance = Start("0");
  Apply(instance, Random(kShape), kShape);
  EXPECT_EQ(ThreadsSince(before), Names());
  ASSERT_EQ(sched_setaffinity(0, sizeof(all), &all), 0);
}

// From now on, in this process, that system call fails if its third argument has any of those bits.
void Forbid(uint32_t call, uint32_t bits, int error) {
  sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, bits, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog program = {std::size(rules), rules};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

TEST(Host, MayForbidExecutableMemory) {
  const auto child = [] {
    Forbid(SYS_mprotect, PROT_EXEC, EACCES);
    const Floats x = Random(kShape);
    Instance instance = Start();
    EXPECT_FAILS(QUERN_UNAVAILABLE, "run code that it made", Apply(instance, x, kShape));
    EXPECT_EQ(Expected(Network(), x, kShape).size(), 4 * 32 * 32);
    _exit(testing::Test::HasFailure());
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

TEST(Host, NeverHasPagesThatAreWritableAndExecutable) {
  Instance instance = Start();
  RunOnAllThreads(instance);
  const std::string maps = ReadFile("/proc/self/maps");
  EXPECT_TRUE(Holds(maps, "r-xp 00000000 00:00 0"));
  EXPECT_FALSE(Holds(maps, " rwx"));
}

TEST(Memory, IsFlatOverAHundredThousandRuns) {
  Instance instance(Program(Engine(), Load(BranchModel())));
  const Floats x = {1, -1};
  const auto run = [&](int times) {
    for (int time = 0; time < times; ++time) {
      instance.SetInput("x", {QUERN_FLOAT32, {1}, &x[time % 2]});
      instance.Run();
    }
  };
  run(2);
  EXPECT_EQ(AllocationsDuring([&] { run(100'000); }), 0);
}

TEST(Memory, IsFlatOverAThousandShapes) {
  if (kSanitized) GTEST_SKIP() << "a sanitizer has its own malloc";
  const Floats x = Random(kShape);
  Instance instance = Start("1");
  size_t early = 0;
  for (int64_t index = 0; index < 1000; ++index) {
    if (index == 200) early = BytesHeld();
    const int64_t shape = index * 387 % 1000;  // Each once, the large among the small.
    instance.SetInput("x", {QUERN_FLOAT32, {1, 3, 64 - shape / 40, 64 - shape % 40}, x.data()});
    instance.Run();
  }
  const size_t late = BytesHeld();
  RecordProperty("bytes_after_200", early);
  RecordProperty("bytes_after_1000", late);
  EXPECT_LT(late, early + early / 10);
}

}  // namespace
}  // namespace quern::test
