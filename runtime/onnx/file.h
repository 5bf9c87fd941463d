// The files that hold a model and its weights.

#ifndef QUERN_RUNTIME_ONNX_FILE_H_
#define QUERN_RUNTIME_ONNX_FILE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "base/os/file.h"

namespace quern::onnx {

// A longer run of elements stays in the file until it is needed. Shapes, biases and the like, which
// the compiler looks at, are shorter.
inline constexpr size_t kMaxResidentBytes = 16 << 10;

// A file that a model was loaded from, and whose weights it reads later.
//
// By then the file may have been touched, renamed or deleted, which is harmless, or rewritten in
// place, which must not give a mixture of old and new weights. No time stamp tells a touch from a
// rewrite that restores the size and the time. So each block of weights is hashed as the model
// loads, and checked whenever it is read.
class File {
 public:
  static StatusOr<std::shared_ptr<File>> Open(const std::string& path);

  File(std::string path, os::InputFile file, os::FileStamp stamp)
      : path_(std::move(path)), stamp_(stamp), open_(std::move(file)) {}

  size_t size() const { return stamp_.size; }

  // These two are for the load. They fail as UNAVAILABLE if anything about the file has changed
  // since it was opened.
  Status ReadWhileLoading(size_t offset, size_t size, void* destination) const;
  Status HashBlocks(size_t offset, size_t size);

  // Reads bytes as HashBlocks saw them, or fails. Safe to call from several threads at once.
  Status Read(size_t offset, size_t size, void* destination) const;

  // Gives the descriptor back. Each read then opens the path again; a pin serves once the path no
  // longer leads to this file.
  void Close(bool pin);

 private:
  class Reader;

  const std::string path_;
  const os::FileStamp stamp_;
  std::optional<os::InputFile> open_;
  std::optional<os::PinnedFile> pinned_;
  std::unordered_map<size_t, uint64_t> hashes_;  // By the block's offset.
};

// Opens the files of external weights, which must lie in the model's folder.
class WeightFolder {
 public:
  static WeightFolder Beside(const std::string& model_path);

  // Without a folder, every file is refused.
  explicit WeightFolder(const std::optional<std::string>& folder);

  StatusOr<std::shared_ptr<File>> Open(std::string_view location);

 private:
  std::optional<std::string> folder_;
  std::vector<std::string> roots_;  // Real paths, each ending in a slash.
  std::map<std::string, std::shared_ptr<File>> files_;
  size_t pins_ = 0;
};

bool IsLfsPointer(std::string_view start);

// What a file is, such as "a Git LFS pointer...", going by its first bytes; empty if unknown.
std::string_view RecogniseForeignFile(std::string_view start);

}  // namespace quern::onnx

#endif  // QUERN_RUNTIME_ONNX_FILE_H_
