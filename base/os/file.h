// Files that are held open.

#ifndef QUERN_BASE_OS_FILE_H_
#define QUERN_BASE_OS_FILE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/os/file_handle.h"
#include "base/status.h"

namespace quern::os {

// What the system says of a file without reading it.
struct FileStamp {
  bool operator==(const FileStamp&) const = default;
  bool IsOfSameFile(const FileStamp& other) const {
    return volume == other.volume && id == other.id;
  }

  uint64_t volume = 0, id = 0;
  uint64_t size = 0;
  int64_t modified_ns = 0;  // Which a program can set.
  int64_t changed_ns = 0;   // Which it cannot. A new name or a new time counts as a change.
};

// Keeps a file readable, as an InputFile does, but takes nothing that a process has few of. On
// Linux it is a mapping, which is never touched, in place of a descriptor. Reading it may be
// slower.
class PinnedFile {
 public:
  // As InputFile's, within the size that was pinned. Of a file that has been cut short, it may give
  // zeros for the lost bytes.
  StatusOr<size_t> ReadAt(uint64_t offset, size_t size, void* destination) const;

 private:
  friend class InputFile;
  struct State;

  explicit PinnedFile(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

// A regular file, open for reading. It stays readable when it is renamed or deleted. Safe to use
// from several threads at once.
class InputFile {
 public:
  static StatusOr<InputFile> Open(const std::string& path);

  StatusOr<FileStamp> Stamp() const;

  // Returns the count of bytes, which is less than `size` only at the end of the file.
  StatusOr<size_t> ReadAt(uint64_t offset, size_t size, void* destination) const;

  // Its first `size` bytes, which are at least one.
  StatusOr<PinnedFile> Pin(size_t size) const;

 private:
  InputFile(std::string path, FileHandle handle)
      : path_(std::move(path)), handle_(std::move(handle)) {}

  std::string path_;
  FileHandle handle_;
};

// A file that any number of threads and processes add to, with no lock and no buffer.
class AppendFile {
 public:
  // Makes it if need be. An error reads "cannot `action` "PATH": REASON".
  static StatusOr<AppendFile> Open(const std::string& path, std::string_view action);

  // Writes the pieces together, and allocates nothing. What cannot be written is dropped.
  void AppendLine(std::string_view prefix, std::string_view text) const;

 private:
  explicit AppendFile(FileHandle handle) : handle_(std::move(handle)) {}

  FileHandle handle_;
};

}  // namespace quern::os

#endif  // QUERN_BASE_OS_FILE_H_
