#include "tools/command/labels.h"

#include <iconv.h>

#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tools/arrays/fail.h"
#include "tools/arrays/files.h"

namespace quern::tools {
namespace {

std::string FromUtf16(std::string source) {
  std::string text(2 * source.size(), '\0');
  char* from = source.data();
  char* to = text.data();
  size_t unread = source.size();
  size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (converter != reinterpret_cast<iconv_t>(-1)) {
    iconv(converter, &from, &unread, &to, &room);
    iconv_close(converter);
  }
  if (unread > 0) Fail("it cannot be read as UTF-16; save it as UTF-8");
  text.resize(text.size() - room);
  return text;
}

}  // namespace

std::vector<std::string> ReadLabels(const std::string& path) {
  std::string text = ReadFile(path);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    text = InContext(absl::StrCat("\"", path, "\""), [&] { return FromUtf16(text); });
  }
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
