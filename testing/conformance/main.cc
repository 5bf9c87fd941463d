#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_split.h"
#include "base/os/library.h"
#include "base/os/path.h"
#include "base/os/process.h"
#include "base/os/program.h"
#include "quern/plugin.h"
#include "testing/conformance/suite.h"
#include "tools/arrays/fail.h"

namespace quern::conformance {
namespace {

using tools::Fail;

constexpr char kUsage[] = R"(usage: quern_conformance [PLUGIN] [--NAME=VALUE]...

Runs random graphs on a plugin and on quern's reference evaluator, and compares the results.
Checks too that the plugin declines operators, attributes and types that it cannot know.

  --scale=X               Multiplies the number of cases; each test keeps at least one
  --seed=N                Gives other cases
  --case=N                Runs only that case of each test
  --strict                Fails a test if the plugin declines one of its nodes,
  --may-decline=A,B       unless the test's name matches one of these, such as Conv.Three*
  --skip-without=NAME     Skips every test unless that environment variable is set
  --verbose               Lists each graph and its steps
  --gtest_filter=PATTERN  Selects tests; those with Large in their names take longest

Any other flag is an engine option, such as --target=opencl, --threads=3 or --no-winograd.
)";

const quern_plugin* UsePlugin(const std::string& path, Flags& flags) {
  const StatusOr<std::string> full = os::RealPath(path);
  if (!full.ok()) Fail("there is no file \"", path, "\"");
  const StatusOr<os::Library> library = os::Library::Open(*full);
  if (!library.ok()) Fail("\"", path, "\" is not a plugin: ", library.status().message());
  decltype(&quern_plugin_get) get = nullptr;
  if (!library->Find("quern_plugin_get", get)) {
    Fail("\"", path, "\" is not a plugin: it does not export quern_plugin_get");
  }
  const quern_plugin* const plugin = get(QUERN_ABI_MAJOR, QUERN_ABI_MINOR);
  if (plugin == nullptr || plugin->abi_major != QUERN_ABI_MAJOR) {
    Fail("\"", path, "\" has no table for version ", QUERN_ABI_MAJOR, " of the ABI");
  }
  flags.Set("plugin_path", *full);
  flags.Set("target", plugin->target);
  return plugin;
}

Settings ReadSettings(Flags flags) {
  const quern_plugin* plugin = nullptr;
  for (const std::string& path : flags.words()) plugin = UsePlugin(path, flags);
  const std::string variable = flags.TakeText("skip_without");
  const bool skips = !variable.empty() && os::Environment(variable.c_str()).empty();
  return {.seed = static_cast<uint32_t>(flags.TakeNumber("seed", 1)),
          .scale = flags.TakeNumber("scale", 1),
          .only_case = static_cast<int>(flags.TakeNumber("case", -1)),
          .strict = flags.TakeSwitch("strict"),
          .may_decline = absl::StrSplit(flags.TakeText("may_decline"), ','),
          .verbose = flags.TakeSwitch("verbose"),
          .skip_reason = skips ? variable + " is not set" : "",
          .plugin = plugin,
          .engine = flags};
}

}  // namespace
}  // namespace quern::conformance

int main(int argc, char** argv) {
  namespace conformance = quern::conformance;
  std::vector<std::string> arguments = quern::os::StartProgram(argc, argv);
  if (arguments.size() > 1 && arguments[1] == "--help") {
    std::cout << conformance::kUsage;
    return 0;
  }
  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) words.push_back(argument.data());
  int count = static_cast<int>(words.size());
  words.push_back(nullptr);
  testing::InitGoogleTest(&count, words.data());
  try {
    return conformance::RunSuite(conformance::ReadSettings({count, words.data()}));
  } catch (const quern::Error& error) {
    std::cerr << "quern_conformance: " << error.what() << '\n';
    return 1;
  }
}
