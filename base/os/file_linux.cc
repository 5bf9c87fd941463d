#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "base/os/file.h"
#include "base/os/memory.h"
#include "base/os/posix.h"

namespace quern::os {

StatusOr<InputFile> InputFile::Open(const std::string& path) {
  // O_NONBLOCK, or opening a pipe would wait for a writer.
  FileHandle handle(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info = {};
  if (!handle.is_open() || fstat(handle.get(), &info) != 0) return FileError("open", path);
  if (S_ISREG(info.st_mode)) return InputFile(path, std::move(handle));
  return Error(QUERN_BAD_FILE, "\"", path, "\" is ",
               S_ISDIR(info.st_mode) ? "a folder" : "a pipe or a device", ", not a file");
}

StatusOr<FileStamp> InputFile::Stamp() const {
  struct stat info = {};
  if (fstat(handle_.get(), &info) != 0) return FileError("read", path_);
  return FileStamp{info.st_dev, info.st_ino, static_cast<uint64_t>(info.st_size),
                   Nanoseconds(info.st_mtim), Nanoseconds(info.st_ctim)};
}

StatusOr<size_t> InputFile::ReadAt(uint64_t offset, size_t size, void* destination) const {
  size_t done = 0;
  while (done < size) {
    const ssize_t count = pread(handle_.get(), static_cast<char*>(destination) + done, size - done,
                                static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return FileError("read", path_);
    done += std::max<ssize_t>(count, 0);
  }
  return done;
}

struct PinnedFile::State {
  std::string path;
  Pages mapping;
};

StatusOr<PinnedFile> InputFile::Pin(size_t size) const {
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, handle_.get(), 0);
  if (address == MAP_FAILED) return FileError("map", path_);
  Pages mapping(address, {size});
  return PinnedFile(std::make_shared<PinnedFile::State>(path_, std::move(mapping)));
}

// Touching a page past the end of the file would raise SIGBUS. When the kernel touches it, the call
// fails instead, so the bytes go through a pipe.
StatusOr<size_t> PinnedFile::ReadAt(uint64_t offset, size_t size, void* destination) const {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) return FileError("read", state_->path);
  const FileHandle out(ends[0]), in(ends[1]);
  char* const mapping = static_cast<char*>(state_->mapping.get());
  size_t done = 0;
  while (done < size) {
    const ssize_t count = write(in.get(), mapping + offset + done, size - done);
    if (count < 0 && errno == EFAULT) break;
    if (count < 0 || read(out.get(), static_cast<char*>(destination) + done, count) != count) {
      return FileError("read", state_->path);
    }
    done += count;
  }
  madvise(mapping, state_->mapping.get_deleter().size,
          MADV_DONTNEED);  // Or the pages stay resident.
  return done;
}

StatusOr<AppendFile> AppendFile::Open(const std::string& path, std::string_view action) {
  FileHandle handle(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!handle.is_open()) return FileError(action, path);
  return AppendFile(std::move(handle));
}

void AppendFile::AppendLine(std::string_view prefix, std::string_view text) const {
  const auto piece = [](std::string_view bytes) {
    return iovec{const_cast<char*>(bytes.data()), bytes.size()};
  };
  const iovec pieces[] = {piece(prefix), piece(text), piece("\n")};
  [[maybe_unused]] const ssize_t written = writev(handle_.get(), pieces, std::size(pieces));
}

}  // namespace quern::os
