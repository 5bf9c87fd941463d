#include "tools/command/labels.h"

#include <algorithm>
#include <locale>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tools/arrays/fail.h"
#include "tools/arrays/files.h"

namespace quern::tools {
namespace {

// Windows writes UTF-16 with a byte-order mark. Any other encoding could only be guessed.
std::string Decode(const std::string& path, const std::string& source) {
  const auto& converter =
      std::use_facet<std::codecvt<char16_t, char8_t, std::mbstate_t>>(std::locale::classic());
  std::mbstate_t state = {};
  std::u16string units(source.size(), u'\0');
  char16_t* units_end = units.data();
  bool is_whole = false;
  if (const bool big_endian = source.starts_with("\xfe\xff");
      big_endian || source.starts_with("\xff\xfe")) {
    for (size_t i = 2; i + 1 < source.size(); i += 2) {
      const uint8_t first = source[i], second = source[i + 1];
      *units_end++ = big_endian ? first << 8 | second : second << 8 | first;
    }
    is_whole = source.size() % 2 == 0;
  } else {
    const auto* unread = reinterpret_cast<const char8_t*>(source.data());
    const char8_t* const end = unread + source.size();
    converter.in(state, unread, end, unread, units.data(), units.data() + units.size(), units_end);
    is_whole = unread == end;
  }

  std::u8string utf8(3 * units.size(), u8'\0');
  const char16_t* unread = nullptr;
  char8_t* utf8_end = nullptr;
  converter.out(state, units.data(), units_end, unread, utf8.data(), utf8.data() + utf8.size(),
                utf8_end);
  is_whole &= unread == units_end;
  std::string text(utf8.data(), utf8_end);
  if (const size_t null = text.find('\0'); !is_whole || null != std::string::npos) {
    Fail("line ", std::ranges::count(text.substr(0, null), '\n') + 1, " of \"", path,
         "\" is not UTF-8 text; save the file as UTF-8");
  }
  return text;
}

}  // namespace

std::vector<std::string> ReadLabels(const std::string& path) {
  std::string text = Decode(path, ReadFile(path));
  text =
      absl::StrReplaceAll(absl::StripPrefix(text, "\xef\xbb\xbf"), {{"\r\n", "\n"}, {"\r", "\n"}});
  absl::StripTrailingAsciiWhitespace(&text);
  if (text.empty()) Fail("\"", path, "\" is empty, and should name a class on each line");

  std::vector<std::string> labels;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    labels.emplace_back(absl::StripAsciiWhitespace(line));
  }
  return labels;
}

}  // namespace quern::tools
