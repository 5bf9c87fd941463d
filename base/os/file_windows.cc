#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/os/file.h"
#include "base/os/windows_api.h"

namespace quern::os {

StatusOr<InputFile> InputFile::Open(const std::string& path) {
  const auto not_a_file = [&](const char* kind) {
    return Error(QUERN_BAD_FILE, "\"", path, "\" is ", kind, ", not a file");
  };
  if (IsDevice(path)) return not_a_file("a pipe or a device");
  FileHandle handle = OpenShared(path, GENERIC_READ);
  if (!handle.is_open()) return FileError("open", path);
  if (GetFileType(Native(handle)) != FILE_TYPE_DISK) return not_a_file("a pipe or a device");
  BY_HANDLE_FILE_INFORMATION info;
  if (!GetFileInformationByHandle(Native(handle), &info)) return FileError("open", path);
  if (info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) return not_a_file("a folder");
  return InputFile(path, std::move(handle));
}

StatusOr<FileStamp> InputFile::Stamp() const {
  BY_HANDLE_FILE_INFORMATION info;
  FILE_BASIC_INFO times;
  if (!GetFileInformationByHandle(Native(handle_), &info) ||
      !GetFileInformationByHandleEx(Native(handle_), FileBasicInfo, &times, sizeof(times))) {
    return FileError("read", path_);
  }
  return FileStamp{
      info.dwVolumeSerialNumber, uint64_t{info.nFileIndexHigh} << 32 | info.nFileIndexLow,
      uint64_t{info.nFileSizeHigh} << 32 | info.nFileSizeLow,
      Nanoseconds(times.LastWriteTime.QuadPart), Nanoseconds(times.ChangeTime.QuadPart)};
}

StatusOr<size_t> InputFile::ReadAt(uint64_t offset, size_t size, void* destination) const {
  size_t done = 0;
  while (done < size) {
    OVERLAPPED position = {};
    position.Offset = static_cast<DWORD>(offset + done);
    position.OffsetHigh = static_cast<DWORD>((offset + done) >> 32);
    DWORD count = 0;
    if (!::ReadFile(Native(handle_), static_cast<char*>(destination) + done,
                    std::min(size - done, kMostBytesAtOnce), &count, &position) &&
        GetLastError() != ERROR_HANDLE_EOF) {
      return FileError("read", path_);
    }
    if (count == 0) break;
    done += count;
  }
  return done;
}

// A process may have millions of handles, whereas a mapping would keep others from changing the
// file.
struct PinnedFile::State {
  InputFile file;
};

StatusOr<PinnedFile> InputFile::Pin(size_t /*size*/) const {
  HANDLE copy = nullptr;
  if (!DuplicateHandle(GetCurrentProcess(), Native(handle_), GetCurrentProcess(), &copy, 0, FALSE,
                       DUPLICATE_SAME_ACCESS)) {
    return FileError("keep", path_);
  }
  FileHandle handle(reinterpret_cast<intptr_t>(copy));
  return PinnedFile(std::make_shared<PinnedFile::State>(InputFile(path_, std::move(handle))));
}

StatusOr<size_t> PinnedFile::ReadAt(uint64_t offset, size_t size, void* destination) const {
  return state_->file.ReadAt(offset, size, destination);
}

// Without the right to write elsewhere, each write goes to the end.
StatusOr<AppendFile> AppendFile::Open(const std::string& path, std::string_view action) {
  FileHandle handle = IsDevice(path) ? OpenShared(path, GENERIC_WRITE)
                                     : OpenShared(path, FILE_APPEND_DATA, OPEN_ALWAYS);
  if (!handle.is_open()) return FileError(action, path);
  return AppendFile(std::move(handle));
}

// Windows cannot gather pieces, so they are joined here. Only a line longer than the buffer may be
// mixed with another's.
void AppendFile::AppendLine(std::string_view prefix, std::string_view text) const {
  std::array<char, 4096> buffer;
  size_t used = 0;
  const auto flush = [&] {
    DWORD written = 0;
    ::WriteFile(Native(handle_), buffer.data(), std::exchange(used, 0), &written, nullptr);
  };
  for (const std::string_view piece : {prefix, text, std::string_view("\n")}) {
    for (const char byte : piece) {
      if (used == buffer.size()) flush();
      buffer[used++] = byte;
    }
  }
  flush();
}

}  // namespace quern::os
