#include "plugins/opencl/kernels/sources.h"

#include <algorithm>
#include <optional>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/os/file_system.h"
#include "base/os/path.h"

namespace quern::opencl {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr size_t kMaxSourceBytes = 16 << 20;
constexpr size_t kMaxIdentifierLength = 96;

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// `text` with spaces in place of its comments. Every line keeps its length.
std::string BlankComments(std::string_view text) {
  std::string code(text);
  for (size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    size_t length = 1;
    if (rest.starts_with("//") || rest.starts_with("/*")) {
      length = rest[1] == '/' ? std::min(rest.find('\n'), rest.size())
                              : std::min(rest.find("*/", 2), rest.size() - 2) + 2;
      std::replace_if(&code[at], &code[at] + length, [](char c) { return c != '\n'; }, ' ');
    } else if (rest[0] == '"') {
      while (length < rest.size() && rest[length] != '"' && rest[length] != '\n') {
        length += rest[length] == '\\' ? 2 : 1;
      }
      ++length;
    }
    at += length;
  }
  return code;
}

// What follows "#name" on a line, if it is that directive.
std::optional<std::string_view> Directive(std::string_view line, std::string_view name) {
  line = absl::StripAsciiWhitespace(line);
  if (!absl::ConsumePrefix(&line, "#")) return std::nullopt;
  line = absl::StripLeadingAsciiWhitespace(line);
  if (!absl::ConsumePrefix(&line, name)) return std::nullopt;
  return absl::StripLeadingAsciiWhitespace(line);
}

// Whether the code has "kernel", then "void entry(", within one declaration.
bool DefinesKernel(std::string_view text, std::string_view entry) {
  const std::string code = BlankComments(text);
  bool in_kernel = false;
  for (size_t at = 0; at < code.size();) {
    const auto end = std::find_if_not(code.begin() + at, code.end(), IsWordCharacter);
    const std::string_view word(code.begin() + at, end);
    const std::string_view after = absl::StripLeadingAsciiWhitespace({end, code.end()});
    if (word == "kernel" || word == "__kernel") in_kernel = true;
    if (in_kernel && word == entry && after.starts_with('(')) return true;
    if (code[at] == '{' || code[at] == ';') in_kernel = false;
    at = word.empty() && !absl::ascii_isspace(code[at]) ? at + 1 : code.size() - after.size();
  }
  return false;
}

class Composer {
 public:
  Composer(std::string_view splice, const std::string& folder) : splice_(splice), folder_(folder) {}

  StatusOr<std::string> Compose(const std::string& file) {
    if (file.empty()) {
      if (!HasIncludes(splice_)) return std::string(absl::StripPrefix(splice_, kByteOrderMark));
      QUERN_TRY(Expand({"source", std::string(splice_), false}));
      return source_;
    }
    const std::string_view folder = os::IsAbsolute(file) ? os::FolderOf(file) : "";
    QUERN_ASSIGN(const std::optional<File> root, Find(file, {folder}));
    if (!root) return Error(QUERN_NOT_FOUND, "there is no kernel file \"", file, "\"");
    QUERN_TRY(Expand(*root));
    return spliced_ || splice_.empty() ? source_ : absl::StrCat(splice_, "\n", source_);
  }

 private:
  struct File {
    std::string path;
    std::string text;
    bool embedded;
  };

  static StatusOr<std::optional<File>> Find(std::string_view name,
                                            std::initializer_list<std::string_view> folders) {
    for (const std::string_view folder : folders) {
      if (folder.empty() || !os::IsFile(os::JoinPath(folder, name))) continue;
      QUERN_ASSIGN(const std::string path, os::RealPath(os::JoinPath(folder, name)));
      QUERN_ASSIGN(std::string text, os::ReadFile(path));
      return File{path, std::move(text), false};
    }
    for (const SourceFile& file : EmbeddedSources()) {
      if (file.name == name) return File{std::string(name), std::string(file.text), true};
    }
    return std::nullopt;
  }

  // A file that is read once gets a guard and is still written out each time, because only the
  // driver knows which of its includes lie in a dead #if.
  Status Expand(const File& file) {
    if (absl::c_linear_search(open_, file.path)) return OkStatus();
    const std::string_view text = absl::StripPrefix(file.text, kByteOrderMark);
    const std::string code = BlankComments(text);
    const std::vector<std::string_view> lines = absl::StrSplit(code, '\n');
    const auto is_once = [](std::string_view line) { return Directive(line, "pragma") == "once"; };
    const bool once = (file.embedded && !open_.empty()) || absl::c_any_of(lines, is_once);
    if (once) {
      if (!absl::c_linear_search(guarded_, file.path)) guarded_.push_back(file.path);
      const auto guard = absl::c_find(guarded_, file.path) - guarded_.begin();
      absl::StrAppend(&source_, "#ifndef QUERN_ONCE_", guard, "\n#define QUERN_ONCE_", guard, "\n");
    }

    open_.push_back(file.path);
    MarkLine(file, 1);
    for (size_t i = 0; i < lines.size(); ++i) {
      std::string_view line = text.substr(lines[i].data() - code.data(), lines[i].size());
      QUERN_ASSIGN(const std::optional<File> included, Included(lines[i], file));
      if (included) {
        QUERN_TRY(Expand(*included));
        MarkLine(file, i + 1);
      }
      if (included || is_once(lines[i])) {  // What is left may open a comment.
        line.remove_prefix(absl::StripTrailingAsciiWhitespace(lines[i]).size());
      }
      absl::StrAppend(&source_, line, "\n");
    }
    open_.pop_back();
    if (once) source_ += "#endif\n";
    if (source_.size() <= kMaxSourceBytes) return OkStatus();
    return Error(QUERN_BAD_FILE, "with its includes, \"", file.path, "\" passes the limit of ",
                 kMaxSourceBytes, " bytes");
  }

  StatusOr<std::optional<File>> Included(std::string_view line, const File& includer) {
    const std::optional<std::string_view> quoted = Directive(line, "include");
    if (!quoted || quoted->size() < 3) return std::nullopt;
    const std::string_view name = quoted->substr(1, quoted->size() - 2);
    if (!includer.embedded) return Find(name, {os::FolderOf(includer.path), folder_});
    if (name != "splice") return Find(name, {});
    spliced_ = true;
    return File{"splice", std::string(splice_), false};
  }

  // Makes the driver's log name the file and line that the author sees.
  void MarkLine(const File& file, size_t line) {
    std::string name(os::NameOf(file.path));
    absl::c_replace_if(
        name, [](char c) { return !absl::ascii_isprint(c) || c == '"' || c == '\\'; }, '_');
    absl::StrAppend(&source_, "#line ", line, " \"", name, "\"\n");
  }

  std::string_view splice_;
  std::string_view folder_;
  std::string source_;
  std::vector<std::string> open_;
  std::vector<std::string> guarded_;
  bool spliced_ = false;
};

}  // namespace

StatusOr<std::string> ComposeSource(const KernelSpec& spec, const std::string& folder) {
  return Composer(spec.splice, folder).Compose(spec.file);
}

StatusOr<std::string> FindKernelFile(std::string_view entry, const std::string& folder) {
  if (!folder.empty()) {
    const StatusOr<std::vector<std::string>> names = os::ListFolder(folder);
    if (!names.ok()) return Error(QUERN_NOT_FOUND, "kernel_dir: ", names.status().message());
    for (const std::string& name : *names) {
      const std::string path = os::JoinPath(folder, name);
      if (!name.ends_with(".cl") || !os::IsFile(path)) continue;
      QUERN_ASSIGN(const std::string text, os::ReadFile(path));
      if (DefinesKernel(text, entry)) return os::AbsolutePath(path);
    }
  }
  for (const SourceFile& file : EmbeddedSources()) {
    if (DefinesKernel(file.text, entry)) return std::string(file.name);
  }
  return Error(QUERN_NOT_FOUND, "no kernel \"", entry, "\" is defined in the embedded sources",
               folder.empty() ? ", and no kernel folder is set"
                              : " or in the .cl files of \"" + folder + "\"");
}

bool HasIncludes(std::string_view source) {
  const std::vector<std::string> lines = absl::StrSplit(BlankComments(source), '\n');
  return absl::c_any_of(lines, [](const auto& line) { return Directive(line, "include"); });
}

std::string SafeIdentifier(std::string_view text) {
  std::string name;
  for (const char c : text) {
    if (absl::ascii_isalnum(c)) {
      name += c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  // Exporters put the path of modules first, so the end of a long name says the most.
  name.erase(0, name.size() - std::min(name.size(), kMaxIdentifierLength));
  return name.empty() || !absl::ascii_isalpha(name[0]) ? "n" + name : name;
}

}  // namespace quern::opencl
