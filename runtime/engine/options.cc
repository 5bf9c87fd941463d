#include "runtime/engine/options.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/option.h"
#include "base/os/path.h"
#include "base/os/process.h"
#include "base/os/resources.h"
#include "plugins/clvk/options.h"
#include "plugins/cpu_jit/options.h"
#include "plugins/opencl/options.h"

namespace quern {
namespace {

constexpr int64_t kMostThreads = 1024;

constexpr std::array kEngineOptions = {
    Option(Elsewhere::kIgnored, "target", QUERN_OPTION_TEXT, "cpu",
           "Where to run: cpu, opencl, clvk, auto, reference, or another plugin's target"),
    Option(Elsewhere::kIgnored, "device", QUERN_OPTION_TEXT, "",
           "Which of the target's devices, by index or by part of its name"),
    Option(
        Elsewhere::kIgnored, "threads", QUERN_OPTION_INTEGER, "0",
        "Threads on the CPU; 0 takes one for each fast core that affinity and the container allow"),
    Option(Elsewhere::kIgnored, "fallback", QUERN_OPTION_BOOL, "true",
           "Run on the CPU what the target declines; off by default in the caller's own context"),
    Option(Elsewhere::kIgnored, "log", QUERN_OPTION_PATH, "",
           "A file to append the engine's log to"),
    Option(Elsewhere::kIgnored, "memory_limit", QUERN_OPTION_INTEGER, "0",
           "The most bytes of any one tensor or scratchpad; 0 takes the memory of the machine or "
           "container"),
    Option(Elsewhere::kIgnored, "plan_limit", QUERN_OPTION_INTEGER, "64",
           "How many plans, each for one or many shapes, a program or an instance keeps"),
    Option(Elsewhere::kIgnored, "random_seed", QUERN_OPTION_TEXT, "",
           "Makes random operators draw the same numbers each time; without it, each instance "
           "differs"),
    Option(Elsewhere::kIgnored, "plugin_path", QUERN_OPTION_PATH, "",
           "Plugins, or folders of them, that come first; separated as in PATH"),
};

// Those of the plugins that come with quern have names without a target, and are listed and checked
// here.
constexpr std::array kOptions = JoinOptions(kEngineOptions, kSharedOptions, cpu_jit::kOwnOptions,
                                            opencl::kOwnOptions, clvk::kOwnOptions);

auto Listed() {
  return std::views::filter(
      kOptions, [](const Option& option) { return option.info.type != kPointerOption; });
}

const Option* Declared(std::string_view name) {
  for (const Option& option : Listed()) {
    if (option.info.name == name) return &option;
  }
  return nullptr;
}

bool IsPluginsOwn(std::string_view name) { return absl::StrContains(name, '.'); }

Status UnknownOption(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Option& option : Listed()) names.emplace_back(option.info.name);
  return Error(QUERN_NOT_FOUND, "there is no option \"", name, "\"; there are ",
               absl::StrJoin(names, ", "));
}

Status CheckValue(const quern_option_info& option, std::string_view value) {
  const auto refuse = [&](const auto&... needed) {
    return Error(QUERN_INVALID_ARGUMENT, "option \"", option.name, "\" is \"", value,
                 "\", but must be ", needed...);
  };
  if (option.type == QUERN_OPTION_BOOL && value != "true" && value != "false") {
    return refuse("true or false");
  }
  if (option.type == QUERN_OPTION_CHOICE) {
    const std::vector<std::string_view> choices = absl::StrSplit(option.choices, '|');
    if (std::ranges::count(choices, value) == 0) {
      return refuse("one of ", absl::StrJoin(choices, ", "));
    }
  }
  if (option.type == QUERN_OPTION_INTEGER) {
    int64_t number = 0;
    if (!absl::SimpleAtoi(value, &number) || number < 0) return refuse("a whole number, from 0");
    if (std::string_view(option.name) == "threads" && number > kMostThreads) {
      return refuse("at most ", kMostThreads);
    }
  }
  return OkStatus();
}

// Empty for a user without a home.
std::string DefaultCacheFolder() {
  const std::string caches = os::UserCacheFolder();
  return caches.empty() ? "" : os::JoinPath(caches, "quern");
}

}  // namespace

const quern_option_info* OptionAt(size_t index) {
  for (const Option& option : Listed()) {
    if (index-- == 0) return &option.info;
  }
  return nullptr;
}

Status Options::Set(std::string_view name, std::string_view value) {
  if (const Option* option = Declared(name)) {
    QUERN_TRY(CheckValue(option->info, value));
  } else if (!IsPluginsOwn(name)) {
    return UnknownOption(name);
  }
  values_[std::string(name)] = value;
  return OkStatus();
}

Status Options::SetPointer(std::string_view name, void* value) {
  if (!IsPluginsOwn(name)) {
    return Error(QUERN_NOT_FOUND, "there is no pointer option \"", name,
                 R"("; their names read "TARGET.NAME", as "opencl.context" does)");
  }
  Reset(name);
  if (value != nullptr) pointers_.emplace(name, value);
  return OkStatus();
}

void Options::Reset(std::string_view name) {
  values_.erase(std::string(name));
  pointers_.erase(std::string(name));
}

const char* Options::Find(std::string_view name) const {
  if (const auto value = values_.find(name); value != values_.end()) return value->second.c_str();
  const Option* option = Declared(name);
  return option != nullptr ? option->info.default_value : nullptr;
}

int64_t Options::Int(std::string_view name) const {
  int64_t number = 0;
  return absl::SimpleAtoi(Text(name), &number) ? number : 0;
}

void* Options::Pointer(std::string_view name) const {
  const auto pointer = pointers_.find(name);
  return pointer != pointers_.end() ? pointer->second : nullptr;
}

void Options::Resolve() {
  if (Int("threads") == 0) values_["threads"] = absl::StrCat(os::UsableCores());
  if (Int("memory_limit") == 0) values_["memory_limit"] = absl::StrCat(os::UsableMemory());
  if (Text("cache_dir").empty()) values_["cache_dir"] = DefaultCacheFolder();
  if (Text("tuning_cache").empty() && !Text("cache_dir").empty()) {
    values_["tuning_cache"] = absl::StrCat(Text("cache_dir"), "/cache.json");
  }
  // A run in the caller's queue must not block, and falling back would.
  if (HasPointers()) values_.try_emplace("fallback", "false");
}

std::vector<std::string> Options::NeedingSupport() const {
  std::vector<std::string> names;
  for (const auto& [name, value] : values_) {
    const Option* option = Declared(name);
    if (option == nullptr ||
        (option->elsewhere == Elsewhere::kRefused && value != option->info.default_value)) {
      names.push_back(name);
    }
  }
  for (const auto& [name, pointer] : pointers_) names.push_back(name);
  return names;
}

}  // namespace quern
