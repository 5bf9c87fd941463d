#include "integrations/onnxruntime/settings.h"

#include <algorithm>
#include <unordered_map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/os/process.h"
#include "integrations/onnxruntime/hidden_settings.h"

namespace quern::ort {
namespace {

std::unordered_map<std::string, std::string> EntriesOf(const OrtSessionOptions& session) {
  OrtKeyValuePairs* entries = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(&session, &entries));
  return Ort::KeyValuePairs(entries).GetKeyValuePairs();
}

// Such as their affinities, or how they wait.
bool ConfiguresThreads(const std::string& key, const std::string& value) {
  if (key == "session.intra_op.allow_spinning") return value == "0";
  return key.starts_with("session.intra_op") || key == "session.force_spinning_stop";
}

// Python and C# spell their values "True" and "False".
bool IsBoolOption(const std::string& name) {
  return std::ranges::any_of(Options::All(), [&](const quern_option_info* option) {
    return option->name == name && option->type == QUERN_OPTION_BOOL;
  });
}

}  // namespace

Settings::Settings(const OrtSessionOptions& session) {
  const std::optional<int> count = IntraOpThreads(session);
  engine.Set("threads", absl::StrCat(count.value_or(0)));
  if (!count || (count == 0 && !os::Environment("ORT_INTRA_OP_NUM_THREADS").empty())) {
    threads = Threads::kSessionsOnly;
  }

  // ONNX Runtime files a provider's options among the session's, under its name.
  const std::string prefix = absl::StrCat("ep.", absl::AsciiStrToLower(kProviderName), ".");
  const std::unordered_map<std::string, std::string> entries = EntriesOf(session);
  for (const auto& [key, value] : entries) {
    if (ConfiguresThreads(key, value)) threads = Threads::kSessionsOnly;
    if (!key.starts_with(prefix)) continue;
    const std::string name = key.substr(prefix.size());
    if (name == "exclude_ops") {
      excluded_ops = absl::StrSplit(value, absl::ByAnyChar(", "), absl::SkipEmpty());
    } else {
      engine.Set(name, IsBoolOption(name) ? absl::AsciiStrToLower(value) : value);
    }
  }
  if (entries.contains(prefix + "threads")) threads = Threads::kOwn;
}

}  // namespace quern::ort
