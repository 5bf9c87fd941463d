#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <random>

#include "base/error.h"
#include "base/os/file.h"
#include "base/os/file_system.h"
#include "base/os/path.h"
#include "base/os/windows_api.h"

namespace quern::os {
namespace {

// Readers and virus scanners hold a file for moments, in which Windows may refuse to replace it.
constexpr ULONGLONG kPatienceMs = 2000;

bool MayBeInUse(DWORD code) {
  return code == ERROR_ACCESS_DENIED || code == ERROR_SHARING_VIOLATION;
}

// Calls `attempt`, which returns an error code, until the file is free or patience ends.
template <typename Attempt>
DWORD Patiently(Attempt attempt) {
  for (const ULONGLONG deadline = GetTickCount64() + kPatienceMs;; Sleep(1)) {
    const DWORD code = attempt();
    if (!MayBeInUse(code) || GetTickCount64() >= deadline) return code;
  }
}

DWORD CodeOf(BOOL succeeded) { return succeeded ? ERROR_SUCCESS : GetLastError(); }

// By way of a handle, since a path's own attributes would be a link's.
std::optional<BY_HANDLE_FILE_INFORMATION> InformationOf(const std::string& path) {
  if (IsDevice(path)) return std::nullopt;
  const FileHandle file = OpenShared(path, FILE_READ_ATTRIBUTES);
  BY_HANDLE_FILE_INFORMATION info;
  if (!file.is_open() || !GetFileInformationByHandle(Native(file), &info)) return std::nullopt;
  return info;
}

// What goes wrong shows when the folder is used.
void MakeFolders(std::string_view folder) {
  if (folder == RootOf(folder) || IsFolder(std::string(folder))) return;
  MakeFolders(FolderOf(folder));
  CreateDirectoryW(SystemPath(folder).c_str(), nullptr);
}

DWORD WriteDraft(const std::string& path, std::string_view contents, Durability durability) {
  const FileHandle file = OpenShared(path, GENERIC_WRITE, CREATE_NEW);
  if (!file.is_open()) return GetLastError();
  for (DWORD count = 0; !contents.empty(); contents.remove_prefix(count)) {
    if (!::WriteFile(Native(file), contents.data(), std::min(contents.size(), kMostBytesAtOnce),
                     &count, nullptr)) {
      return GetLastError();
    }
  }
  return CodeOf(durability == Durability::kUnsynced || FlushFileBuffers(Native(file)));
}

// With POSIX's semantics, those who have the old file open go on reading it. Where the file system
// lacks them, as FAT and many shares do, the old file can only be replaced while nobody has it
// open.
DWORD Rename(const std::string& from, const std::string& to) {
  constexpr auto kFileRenameInfoEx = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);  // Since 2016.
  constexpr DWORD kReplaceIfExists = 1, kPosixSemantics = 2;
  const FileHandle file = OpenShared(from, DELETE);
  if (!file.is_open()) return GetLastError();

  const std::wstring name = SystemPath(to);
  std::vector<std::byte> bytes(sizeof(FILE_RENAME_INFO) + name.size() * sizeof(wchar_t));
  auto* const info = reinterpret_cast<FILE_RENAME_INFO*>(bytes.data());
  info->FileNameLength = name.size() * sizeof(wchar_t);
  std::memcpy(bytes.data() + offsetof(FILE_RENAME_INFO, FileName), name.data(),
              info->FileNameLength);
  const auto rename = [&](FILE_INFO_BY_HANDLE_CLASS kind, DWORD flags) {
    info->Flags = flags;
    return SetFileInformationByHandle(Native(file), kind, info, bytes.size());
  };
  return CodeOf(rename(kFileRenameInfoEx, kReplaceIfExists | kPosixSemantics) ||
                rename(FileRenameInfo, kReplaceIfExists));
}

}  // namespace

bool Exists(const std::string& path) { return IsDevice(path) || InformationOf(path); }

bool IsFile(const std::string& path) { return FactsOf(path).has_value(); }

bool IsFolder(const std::string& path) {
  const auto info = InformationOf(path);
  return info && (info->dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY);
}

std::optional<FileFacts> FactsOf(const std::string& path) {
  const auto info = InformationOf(path);
  if (!info || (info->dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY)) return std::nullopt;
  const FILETIME& time = info->ftLastWriteTime;
  return FileFacts{uint64_t{info->nFileSizeHigh} << 32 | info->nFileSizeLow,
                   Nanoseconds(uint64_t{time.dwHighDateTime} << 32 | time.dwLowDateTime)};
}

StatusOr<std::vector<std::string>> ListFolder(const std::string& folder) {
  WIN32_FIND_DATAW entry;
  HANDLE search = FindFirstFileW(SystemPath(JoinPath(folder, "*")).c_str(), &entry);
  if (search == INVALID_HANDLE_VALUE) {
    // The top of a drive has not even "." in it.
    if (GetLastError() == ERROR_FILE_NOT_FOUND) return std::vector<std::string>();
    return FileError("read the folder", folder);
  }
  const std::unique_ptr<void, decltype(&FindClose)> closer(search, FindClose);
  std::vector<std::string> names;
  do {
    const std::wstring_view name = entry.cFileName;
    if (name != L"." && name != L"..") names.push_back(Utf8(name));
  } while (FindNextFileW(search, &entry));
  std::ranges::sort(names);
  return names;
}

StatusOr<std::string> ReadFile(const std::string& path) {
  QUERN_ASSIGN(const InputFile file, InputFile::Open(path));
  QUERN_ASSIGN(const FileStamp stamp, file.Stamp());
  std::string contents(stamp.size, '\0');
  QUERN_ASSIGN(const size_t count, file.ReadAt(0, contents.size(), contents.data()));
  contents.resize(count);
  return contents;
}

Status WriteFile(const std::string& path, std::string_view contents, Durability durability) {
  if (IsDevice(path) || IsFolder(path)) {
    return Error(QUERN_BAD_FILE, "\"", path, "\" is not a regular file");
  }
  const std::string target = RealPath(path).value_or(AbsolutePath(path));  // Links stay.
  MakeFolders(FolderOf(target));
  const std::string draft = absl::StrCat(target, ".", std::random_device()(), ".tmp");
  DWORD code = WriteDraft(draft, contents, durability);
  if (code == ERROR_SUCCESS) code = Patiently([&] { return Rename(draft, target); });
  if (code == ERROR_SUCCESS) return OkStatus();
  RemoveFile(draft);
  return FileError("write", path, code);
}

void TouchFile(const std::string& path) {
  const FileHandle file = OpenShared(path, FILE_WRITE_ATTRIBUTES);
  FILETIME now;
  GetSystemTimePreciseAsFileTime(&now);
  if (file.is_open()) SetFileTime(Native(file), nullptr, &now, &now);
}

void RemoveFile(const std::string& path) { DeleteFileW(SystemPath(path).c_str()); }

// A folder cannot be locked. The lock is a file in it that only one can have open, and that goes
// when it is closed, even by a process that dies. While it is going, access to it is denied.
FolderLock::FolderLock(const std::string& folder) {
  MakeFolders(AbsolutePath(folder));
  const std::wstring path = SystemPath(JoinPath(folder, ".quern-lock"));
  HANDLE file = INVALID_HANDLE_VALUE;
  const auto open = [&] {
    file = CreateFileW(path.c_str(), GENERIC_WRITE, 0, nullptr, OPEN_ALWAYS,
                       FILE_FLAG_DELETE_ON_CLOSE, nullptr);
    return CodeOf(file != INVALID_HANDLE_VALUE);
  };
  while (Patiently(open) == ERROR_SHARING_VIOLATION) {
  }
  handle_ = reinterpret_cast<intptr_t>(file);
}

FolderLock::~FolderLock() { const FileHandle closed(handle_); }

}  // namespace quern::os
