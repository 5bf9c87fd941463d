#include "testing/conformance/flags.h"

#include <span>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tools/arrays/fail.h"

namespace quern::conformance {

Flags::Flags(int argc, const char* const* argv) {
  for (std::string_view argument : std::span(argv, argc).subspan(1)) {
    if (!absl::ConsumePrefix(&argument, "--")) {
      words_.emplace_back(argument);
      continue;
    }
    std::pair<std::string, std::string> flag = absl::StrSplit(argument, absl::MaxSplits('=', 1));
    if (flag.first == argument) {
      flag.second = absl::ConsumePrefix(&argument, "no-") ? "false" : "true";
      flag.first = argument;
    }
    Set(absl::StrReplaceAll(flag.first, {{"-", "_"}}), flag.second);
  }
}

std::string Flags::TakeText(const std::string& name, const std::string& absent) {
  const auto flag = values_.extract(name);
  return flag ? flag.mapped() : absent;
}

double Flags::TakeNumber(const std::string& name, double absent) {
  if (!values_.contains(name)) return absent;
  const std::string text = TakeText(name);
  double number = 0;
  if (!absl::SimpleAtod(text, &number)) tools::Fail("--", name, " needs a number, not ", text);
  return number;
}

bool Flags::Is(const std::string& name, const std::string& value) const {
  const auto flag = values_.find(name);
  return flag != values_.end() && flag->second == value;
}

Options Flags::EngineOptions() const {
  Options options;
  for (const auto& [name, value] : values_) options.Set(name, value);
  return options;
}

}  // namespace quern::conformance
