#include "runtime/engine/options.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/os/path.h"
#include "base/os/process.h"
#include "base/os/resources.h"

namespace quern {
namespace {

constexpr int64_t kMostThreads = 1024;

enum class Scope {
  kAnyTarget,  // The runtime's own, or one that a plugin with no use for it honours by doing
               // nothing.
  kPlugin,
};

struct Declaration {
  Scope scope;
  quern_option_info info;
};

constexpr Declaration Declare(Scope scope, const char* name, quern_option_type type,
                              const char* default_value, const char* help,
                              const char* choices = "") {
  return {scope, {sizeof(quern_option_info), name, type, default_value, choices, help}};
}

using enum Scope;
constexpr char kHints[] = "disabled|low|medium|high";

constexpr Declaration kDeclarations[] = {
    Declare(kAnyTarget, "target", QUERN_OPTION_TEXT, "cpu",
            "Where to run: cpu, opencl, clvk, auto, reference, or another plugin's target"),
    Declare(kAnyTarget, "device", QUERN_OPTION_TEXT, "",
            "Which of the target's devices, by index or by part of its name"),
    Declare(kAnyTarget, "threads", QUERN_OPTION_INTEGER, "0",
            "Threads on the CPU; 0 takes what affinity and the cgroup's quota allow"),
    Declare(kPlugin, "precision", QUERN_OPTION_CHOICE, "f32",
            "What products may be rounded to; sums stay in float32", "f32|tf32|f16"),
    Declare(kAnyTarget, "fallback", QUERN_OPTION_BOOL, "true",
            "Run on the CPU what the target declines; off by default in the caller's own context"),
    Declare(kAnyTarget, "profile", QUERN_OPTION_BOOL, "false", "Time each step of a run"),
    Declare(kAnyTarget, "log", QUERN_OPTION_PATH, "", "A file to append the engine's log to"),
    Declare(kAnyTarget, "memory_limit", QUERN_OPTION_INTEGER, "0",
            "The most bytes of any one tensor or scratchpad; 0 takes the memory of the machine or "
            "cgroup"),
    Declare(kAnyTarget, "plan_limit", QUERN_OPTION_INTEGER, "64",
            "How many plans, one for each set of shapes, a program or an instance keeps"),
    Declare(kAnyTarget, "plugin_path", QUERN_OPTION_PATH, "",
            "Plugins, or folders of them, that come first; separated by colons"),
    Declare(kPlugin, "memory_pool", QUERN_OPTION_BOOL, "true",
            "Let tensors whose lives do not overlap share memory"),
    Declare(kPlugin, "dump_sources", QUERN_OPTION_PATH, "",
            "A folder to write each built program, or the generated code, into"),
    Declare(kPlugin, "dump_custom_programs", QUERN_OPTION_PATH, "",
            "A folder to write the application's kernels into, as they were compiled"),
    Declare(kPlugin, "compiler_options", QUERN_OPTION_TEXT, "",
            "Options for every build of a kernel"),
    Declare(kPlugin, "priority", QUERN_OPTION_CHOICE, "disabled",
            "The queues' priority, through cl_khr_priority_hints", kHints),
    Declare(kPlugin, "throttle", QUERN_OPTION_CHOICE, "disabled",
            "The queues' share of power, through cl_khr_throttle_hints", kHints),
    Declare(kAnyTarget, "cache_dir", QUERN_OPTION_PATH, "",
            "Where built kernels are kept; by default quern in $XDG_CACHE_HOME or ~/.cache"),
    Declare(kAnyTarget, "tuning_cache", QUERN_OPTION_PATH, "",
            "The file of tuned kernel variants; by default cache.json in the cache folder"),
    Declare(kAnyTarget, "disk_cache", QUERN_OPTION_BOOL, "true",
            "Keep built kernels in the cache folder"),
    Declare(kAnyTarget, "disk_cache_limit", QUERN_OPTION_INTEGER, "268435456",
            "The most bytes of built kernels to keep"),
    Declare(kPlugin, "tune", QUERN_OPTION_BOOL, "false",
            "Time each layer's kernel variants while compiling, and record the winners"),
    Declare(kPlugin, "meaningful_kernel_names", QUERN_OPTION_BOOL, "false",
            "Name kernels after their layers, for a vendor's profiler"),
    Declare(kPlugin, "single_kernel", QUERN_OPTION_TEXT, "",
            "Run only the layer of this name, to time it; the outputs are then not valid"),
    Declare(kPlugin, "parallel_branches", QUERN_OPTION_BOOL, "false",
            "Let independent branches of a graph overlap"),
    Declare(kPlugin, "kernel_dir", QUERN_OPTION_PATH, "",
            "A folder of kernel sources, searched before the embedded ones"),
    Declare(kAnyTarget, "clvk_library", QUERN_OPTION_PATH, "",
            "CLVK's library; by default $QUERN_CLVK_LIBRARY, or what the ICD loader lists"),
    Declare(kAnyTarget, "winograd", QUERN_OPTION_BOOL, "true",
            "Allow Winograd convolution, which is faster and a little less exact"),
    Declare(kAnyTarget, "max_cpu_isa", QUERN_OPTION_CHOICE, "auto",
            "The newest instruction set to generate; auto obeys $QUERN_MAX_CPU_ISA",
            "auto|sse4.2|avx2|avx512"),
};

const Declaration* Declared(std::string_view name) {
  for (const Declaration& declaration : kDeclarations) {
    if (declaration.info.name == name) return &declaration;
  }
  return nullptr;
}

bool IsPluginsOwn(std::string_view name) { return absl::StrContains(name, '.'); }

Status UnknownOption(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Declaration& declaration : kDeclarations) names.emplace_back(declaration.info.name);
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
  return index < std::size(kDeclarations) ? &kDeclarations[index].info : nullptr;
}

Status Options::Set(std::string_view name, std::string_view value) {
  if (const Declaration* declaration = Declared(name)) {
    QUERN_TRY(CheckValue(declaration->info, value));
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
  const Declaration* declaration = Declared(name);
  return declaration != nullptr ? declaration->info.default_value : nullptr;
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
  if (Int("threads") == 0) values_["threads"] = absl::StrCat(os::UsableCpus());
  if (Int("memory_limit") == 0) values_["memory_limit"] = absl::StrCat(os::UsableMemory());
  if (Text("cache_dir").empty()) values_["cache_dir"] = DefaultCacheFolder();
  if (Text("tuning_cache").empty() && !Text("cache_dir").empty()) {
    values_["tuning_cache"] = absl::StrCat(Text("cache_dir"), "/cache.json");
  }
  // A run in the caller's queue must not block, and falling back would.
  if (HasPointers()) values_.try_emplace("fallback", "false");
}

std::vector<std::string> Options::Demands() const {
  std::vector<std::string> names;
  for (const auto& [name, value] : values_) {
    const Declaration* declaration = Declared(name);
    if (declaration == nullptr ||
        (declaration->scope == kPlugin && value != declaration->info.default_value)) {
      names.push_back(name);
    }
  }
  for (const auto& [name, pointer] : pointers_) names.push_back(name);
  return names;
}

}  // namespace quern
