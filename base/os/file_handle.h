// The system's handle of an open file, which no child program inherits.

#ifndef QUERN_BASE_OS_FILE_HANDLE_H_
#define QUERN_BASE_OS_FILE_HANDLE_H_

#include <cstdint>
#include <utility>

namespace quern::os {

class FileHandle {
 public:
  explicit FileHandle(intptr_t native) : native_(native) {}
  FileHandle(FileHandle&& other) noexcept : native_(std::exchange(other.native_, -1)) {}
  ~FileHandle();

  bool is_open() const { return native_ != -1; }
  intptr_t get() const { return native_; }

 private:
  intptr_t native_;
};

}  // namespace quern::os

#endif  // QUERN_BASE_OS_FILE_HANDLE_H_
