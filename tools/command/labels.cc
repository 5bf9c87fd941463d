#include "tools/command/labels.h"

#include <iconv.h>

#include <algorithm>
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
std::string Decode(const std::string& path, std::string source) {
  const bool wide = source.starts_with("\xff\xfe") || source.starts_with("\xfe\xff");
  std::string text(2 * source.size(), '\0');
  char* from = source.data();
  char* to = text.data();
  size_t unread = source.size();
  size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", wide ? "UTF-16" : "UTF-8");
  if (converter != reinterpret_cast<iconv_t>(-1)) {
    iconv(converter, &from, &unread, &to, &room);
    iconv_close(converter);
  }
  text.resize(text.size() - room);
  if (const size_t null = text.find('\0'); unread > 0 || null != std::string::npos) {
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
