#include "runtime/capi/attribute_text.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace quern {
namespace {

constexpr char kBlanks[] = " \t\r\n";

std::optional<AttributeValue> ParseNumbers(const std::vector<std::string>& words, bool is_list) {
  std::vector<int64_t> ints(words.size());
  std::vector<float> floats(words.size());
  bool whole = true;
  for (size_t i = 0; i < words.size(); ++i) {
    if (!absl::SimpleAtof(words[i], &floats[i])) return std::nullopt;
    whole &= absl::SimpleAtoi(words[i], &ints[i]);
  }
  if (is_list) return whole ? AttributeValue(ints) : AttributeValue(floats);
  return whole ? AttributeValue(ints[0]) : AttributeValue(floats[0]);
}

AttributeValue ParseValue(std::string_view text) {
  if (!text.starts_with('['))
    return ParseNumbers({std::string(text)}, false).value_or(std::string(text));
  const std::vector<std::string> words = absl::StrSplit(
      text.substr(1, text.size() - 2), absl::ByAnyChar(", \t\r\n"), absl::SkipEmpty());
  return ParseNumbers(words, true).value_or(words);
}

}  // namespace

StatusOr<Attributes> ParseAttributes(std::string_view text) {
  Attributes attributes;
  while (!(text = absl::StripLeadingAsciiWhitespace(text)).empty()) {
    const size_t equals = text.find('=');
    const std::string_view name = text.substr(0, equals);
    std::string_view value = equals != std::string_view::npos ? text.substr(equals + 1) : "";
    value = value.substr(
        0, value.starts_with('[') ? value.find(']') + 1 : value.find_first_of(kBlanks));
    const auto is_letter = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
    if (name.empty() || value.empty() || !std::ranges::all_of(name, is_letter)) {
      return Error(QUERN_INVALID_ARGUMENT, "cannot read the attributes from \"", text,
                   R"(" on; they look like "group=2 mode=linear strides=[2,2]")");
    }
    attributes.Set(name, name == "name" ? std::string(value) : ParseValue(value));
    text.remove_prefix(name.size() + 1 + value.size());
  }
  return attributes;
}

}  // namespace quern
