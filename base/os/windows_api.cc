#include "base/os/windows_api.h"

#include "absl/strings/str_replace.h"
#include "base/error.h"

namespace quern::os {
namespace {

// A path that starts so is taken as it is, and may be longer than MAX_PATH.
constexpr std::wstring_view kVerbatim = LR"(\\?\)", kVerbatimShare = LR"(\\?\UNC\)";
constexpr std::wstring_view kDevices = LR"(\\.\)";

// The limit for a folder, which must leave room for a name of 8.3 letters.
constexpr size_t kLongPath = MAX_PATH - 12;

bool IsUtf8(std::string_view text) {
  return text.empty() ||
         MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text.data(), text.size(), nullptr, 0);
}

}  // namespace

std::wstring Wide(std::string_view utf8) {
  std::wstring wide(utf8.size(), L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, utf8.data(), utf8.size(), wide.data(), wide.size()));
  return wide;
}

std::string Utf8(std::wstring_view wide) {
  std::string utf8(3 * wide.size(), '\0');
  utf8.resize(WideCharToMultiByte(CP_UTF8, 0, wide.data(), wide.size(), utf8.data(), utf8.size(),
                                  nullptr, nullptr));
  return utf8;
}

// A verbatim path is normalised too: what has been joined to it may have "/" or "." in it.
std::wstring SystemPath(std::string_view path) {
  if (!IsUtf8(path)) return {};
  const std::wstring given = Wide(path);
  std::wstring full = TextFrom([&](wchar_t* text, DWORD size) {
    return GetFullPathNameW(given.c_str(), size, text, nullptr);
  });
  if (full.size() < kLongPath || full.starts_with(kVerbatim) || full.starts_with(kDevices)) {
    return full;
  }
  return full.starts_with(LR"(\\)") ? full.replace(0, 2, kVerbatimShare)
                                    : full.insert(0, kVerbatim);
}

std::string PlainPath(std::wstring_view path) {
  if (path.starts_with(kVerbatimShare)) return R"(\\)" + Utf8(path.substr(kVerbatimShare.size()));
  const bool has_drive = path.starts_with(kVerbatim) && path.find(L':') == kVerbatim.size() + 1;
  return Utf8(has_drive ? path.substr(kVerbatim.size()) : path);
}

bool IsDevice(std::string_view path) { return SystemPath(path).starts_with(kDevices); }

FileHandle OpenShared(std::string_view path, DWORD access, DWORD disposition) {
  HANDLE handle = CreateFileW(SystemPath(path).c_str(), access,
                              FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                              disposition, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  return FileHandle(reinterpret_cast<intptr_t>(handle));
}

std::string Reason(DWORD code) {
  wchar_t text[512];
  const DWORD length = FormatMessageW(
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK,
      nullptr, code, 0, text, std::size(text), nullptr);
  if (length == 0) return absl::StrCat("error ", code);
  const std::string reason = absl::StrReplaceAll(Utf8({text, length}), {{"%1", "it"}});
  return reason.substr(0, reason.find_last_not_of(". \r\n") + 1);
}

Status FileError(std::string_view action, std::string_view path, DWORD code) {
  const bool is_missing = code == ERROR_FILE_NOT_FOUND || code == ERROR_PATH_NOT_FOUND;
  return Error(is_missing ? QUERN_NOT_FOUND : QUERN_BAD_FILE, "cannot ", action, " \"", path,
               "\": ", IsUtf8(path) ? Reason(code) : "the path is not UTF-8");
}

}  // namespace quern::os
