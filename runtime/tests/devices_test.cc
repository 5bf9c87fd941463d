// Finding plugins, choosing a device, and options.

#include <sys/stat.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "runtime/tests/harness.h"

namespace quern::test {
namespace {

Options Offering(const char* target, const char* devices, Settings settings = {}) {
  Options options = OptionsFor(target, settings);
  options.Set("remote.devices", devices);
  return options;
}

std::string Chosen(const Options& options) {
  const Engine engine(options);
  return engine.device().target == std::string("cpu") ? "cpu" : engine.device().name;
}

std::string NewFolder(const std::string& name) {
  std::string folder = testing::TempDir() + name + "XXXXXX";
  return mkdtemp(folder.data());
}

TEST(Plugins, BrokenOnesAreSkippedWithAReason) {
  const std::string folder = NewFolder("with space é");
  const std::string whole = ReadFile(kRemotePlugin);
  WriteFile(folder + "/libquern_empty.so", "");
  WriteFile(folder + "/libquern_text.so", std::string(200, 'x'));
  WriteFile(folder + "/libquern_cut.so", whole.substr(0, whole.size() / 3));
  WriteFile(folder + "/libquern_cpu_jit.so", "in front of the real one");
  mkfifo((folder + "/libquern_pipe.so").c_str(), 0600);
  const std::string path = folder + ":testing/plugins/faulty:/no/such/folder:" + kRemotePlugin;

  const Devices devices({{"plugin_path", path}, {"remote.devices", ""}});
  ASSERT_EQ(devices.usable().size(), 1);
  EXPECT_STREQ(devices.usable()[0]->target, "cpu");
  std::string reasons;
  for (const char* reason : devices.skipped()) reasons += reason;
  for (const char* reason : {
           R"(libquern_empty.so": )",
           R"(libquern_text.so: invalid ELF header)",
           R"(libquern_cut.so": it is cut short)",
           R"(libquern_pipe.so": it is not a regular file)",
           R"(libquern_incomplete.so": its table lacks a required entry)",
           R"(libquern_no_entry.so": it does not export quern_plugin_get)",
           R"(libquern_no_table.so": it has no table for ABI 1.)",
           R"(libquern_too_new.so": it was built for ABI 2.)",
           R"(libquern_unresolved.so: undefined symbol: DriverFunction)",
           R"(target "remote": no driver is installed)",
       }) {
    EXPECT_TRUE(Holds(reasons, reason));
  }
  EXPECT_EQ(Chosen({{"plugin_path", path}}), "cpu");
  EXPECT_EQ(Chosen({{"plugin_path", path}, {"target", "auto"}}), "Far away");
  EXPECT_FAILS(QUERN_NOT_FOUND, "ABI 2.", Engine({{"plugin_path", path}, {"target", "too_new"}}));
  EXPECT_FAILS(QUERN_UNAVAILABLE, "no driver", Engine(Offering("remote", "")));
}

TEST(Plugins, AreNeverTakenFromTheCurrentFolder) {
  const std::string folder = NewFolder("current");
  WriteFile(folder + "/libquern_planted.so", "");
  char before[PATH_MAX];
  ASSERT_TRUE(getcwd(before, sizeof(before)) != nullptr && chdir(folder.c_str()) == 0);
  EXPECT_EQ(Devices(Options{{"plugin_path", "::"}}).skipped().size(), 0);
  EXPECT_EQ(Devices(Options{{"plugin_path", "."}}).skipped().size(), 1);
  ASSERT_EQ(chdir(before), 0);
}

TEST(Selection, FollowsTheFactsThatPluginsReport) {
  const struct {
    const char *target, *devices, *wanted, *chosen;
  } cases[] = {
      {"auto", "emulated,layered,native", "", "native"},
      {"auto", "native,layered,emulated", "", "native"},
      {"auto", "emulated,layered", "", "layered"},
      {"auto", "emulated,emulated layered", "", "cpu"},
      {"auto", "", "", "cpu"},
      {"auto", "dead,layered", "", "layered"},
      {"auto", "dead,dead layered,emulated", "", "cpu"},
      {"auto", "native,emulated", "emulated", "emulated"},
      {"remote", "emulated,native", "", "native"},
      {"remote", "emulated", "", "emulated"},
      {"remote", "emulated,native", "0", "emulated"},
      {"remote", "RTX 3080,RTX 4090", "rtx 4", "RTX 4090"},
      {"remote", "RTX 3080,RTX 4090", "4090", "RTX 4090"},
  };
  for (const auto& [target, devices, wanted, chosen] : cases) {
    EXPECT_EQ(Chosen(Offering(target, devices, {{"device", wanted}})), chosen) << devices;
  }
}

TEST(Selection, WhatIsNotThereGetsAListOfWhatIs) {
  EXPECT_FAILS(QUERN_NOT_FOUND, R"(no target "cuda"; there are remote, cpu, auto and reference)",
               Engine(OptionsFor("cuda")));
  for (const char* wanted : {"2", "C"}) {
    EXPECT_FAILS(QUERN_NOT_FOUND, R"(it has 0 "A", 1 "B")",
                 Engine(Offering("remote", "A,B", {{"device", wanted}})));
  }
}

TEST(Selection, AutoLogsWhyItPassesEachDeviceOver) {
  Account account;
  EXPECT_EQ(Chosen(account.With(Offering("auto", "emulated,dead,A,layered"))), "A");
  for (const char* line : {R"("emulated": it is not a GPU)", R"("dead": the device does not)",
                           R"(chose remote device "A")", R"("layered": it ranks lower)"}) {
    EXPECT_TRUE(Holds(account.log, line));
  }
}

TEST(Selection, AutoMovesOnWhenADeviceFailsToBuild) {
  const Ints shape = {1, 3, 6, 6};
  const Floats x = Random(shape);
  for (const Graph& graph : {Network(shape), Network()}) {
    for (const std::string devices : {"clumsy,dead,layered", "clumsy,clumsy too"}) {
      const Engine engine(Offering("auto", devices.c_str()));
      const Program program(engine, graph);
      Instance first(program), second(program);
      EXPECT_TRUE(Near(Apply(first, x, shape), Expected(graph, x, shape)));
      EXPECT_EQ(Apply(second, x, shape), FloatsOf(first.Output()));
      EXPECT_STREQ(engine.device().name, "clumsy");
      EXPECT_STREQ(program.device().target, devices.ends_with("layered") ? "remote" : "cpu");
    }
  }
}

TEST(Selection, AutoStaysWhenTheModelIsAtFault) {
  const Program program(Engine(Offering("auto", "A,B")), Network());
  Instance instance(program);
  const Floats nothing;
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "but the model expects", Apply(instance, nothing, {0}));
  Builder b;
  b.Output("y", b.Op("Reshape", {b.Input("x", QUERN_FLOAT32, {-1}), b.Ints({2, 2})}, "name=fold"));
  const Program folding(Engine(Offering("auto", "A,B")), b.Finish());
  Instance folder(folding);
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "fold", Apply(folder, {1, 2, 3}, {3}));
  EXPECT_STREQ(folding.device().name, "A");
}

TEST(Selection, ANamedTargetNeverMovesOn) {
  EXPECT_FAILS(QUERN_UNAVAILABLE, R"(cannot start remote device "dead")",
               Engine(Offering("remote", "dead,A")));
  EXPECT_FAILS(QUERN_INTERNAL, R"(compiling for remote device "clumsy": the compiler crashed)",
               Program(Engine(Offering("remote", "clumsy,A")), Network({1, 3, 4, 4})));
}

TEST(Selection, HintsAreWishesOnlyForAuto) {
  EXPECT_EQ(Chosen(Offering("auto", "plain", {{"priority", "low"}})), "plain");
  EXPECT_EQ(Chosen(Offering("auto", "", {{"priority", "low"}})), "cpu");
  EXPECT_FAILS(QUERN_UNSUPPORTED, "no queue hints",
               Engine(Offering("remote", "plain", {{"priority", "low"}})));
  EXPECT_FAILS(QUERN_UNSUPPORTED, R"(target "cpu" cannot honour the option "priority")",
               Engine(Options{{"priority", "low"}}));
}

TEST(Selection, TheCallersContextIsNoWish) {
  int context = 0;
  Options options = Offering("auto", "emulated");
  options.SetPointer("remote.context", &context);
  EXPECT_EQ(Chosen(options), "emulated");
  EXPECT_FAILS(QUERN_UNSUPPORTED, "no fallback", Program(Engine(options), Network({1, 3, 4, 4})));
}

TEST(Selection, ALostDeviceHasItsOwnCode) {
  Instance instance(Program(Engine(Offering("auto", "fragile")), Network()));
  EXPECT_FAILS(QUERN_DEVICE_LOST, "gone", Apply(instance, Random({48}), {1, 3, 4, 4}));
  EXPECT_FAILS(QUERN_FAILED_PRECONDITION, "no outputs", instance.Output());
}

TEST(Fallback, IsReportedAndCanBeForbidden) {
  const Graph graph = Network({1, 3, 6, 6});
  Account account;
  Instance instance(Program(Engine(account.With(OptionsFor("split"))), graph));
  instance.Prepare();
  int crossings = 0;
  std::string last_target;
  for (const quern_step* step : instance.steps()) {
    crossings += std::exchange(last_target, step->target) != step->target;
    EXPECT_STREQ(step->fallback, last_target == "cpu" ? "it takes every other node" : "");
  }
  EXPECT_GE(crossings, 6);
  EXPECT_TRUE(Holds(account.log, R"(falling back to "cpu")"));
  EXPECT_FAILS(QUERN_UNSUPPORTED, R"("stem" (ChannelsLastConv): it takes every other node)",
               Program(Engine(OptionsFor("split", {{"fallback", "false"}})), graph));
}

TEST(Options, BadOnesAreRefusedByName) {
  const struct {
    const char *name, *value;
    int32_t code;
    const char* message;
  } cases[] = {
      {"thread", "1", QUERN_NOT_FOUND, R"(no option "thread"; there are target, device, threads)"},
      {"threads", "-1", QUERN_INVALID_ARGUMENT, R"("threads" is "-1", but must be a whole)"},
      {"threads", "1.5", QUERN_INVALID_ARGUMENT, "a whole number"},
      {"threads", "99999999999999999999", QUERN_INVALID_ARGUMENT, "a whole number"},
      {"threads", "1025", QUERN_INVALID_ARGUMENT, "at most 1024"},
      {"profile", "yes", QUERN_INVALID_ARGUMENT, "true or false"},
      {"precision", "f8", QUERN_INVALID_ARGUMENT, "one of f32, tf32, bf16, f16"},
      {"log", "/no/such/folder/log", QUERN_INVALID_ARGUMENT, "cannot write the log"},
      {"cpu.turbo", "1", QUERN_UNSUPPORTED, R"(cannot honour the option "cpu.turbo")"},
  };
  for (const auto& c : cases) EXPECT_FAILS(c.code, c.message, Engine(Options{{c.name, c.value}}));
}

TEST(Options, TheLogMayLieOnAFullDisk) {
  EXPECT_EQ(Chosen({{"log", "/dev/full"}}), "cpu");
  const std::string path = NewFolder("log") + "/log";
  Chosen({{"log", path}});
  EXPECT_TRUE(Holds(ReadFile(path), "info: chose cpu device"));
}

TEST(Options, TheManualListsThemAsTheyAreDeclared) {
  std::string table = "| Option | Values | Default | Meaning |\n|---|---|---|---|\n";
  for (const quern_option_info* option : Options::All()) {
    const char* const types[] = {"true, false", "integer", "text", "path", option->choices};
    std::string values = types[option->type - QUERN_OPTION_BOOL];
    for (size_t bar = 0; (bar = values.find('|')) != std::string::npos;)
      values.replace(bar, 1, ", ");
    table += std::string("| `") + option->name + "` | " + values + " | " + option->default_value +
             " | " + option->help + " |\n";
    EXPECT_NO_THROW(Options().Set(option->name, option->default_value));
  }
  EXPECT_TRUE(Holds(ReadFile("docs/options.md"), table + "\n")) << "It should hold:\n" << table;
}

}  // namespace
}  // namespace quern::test
