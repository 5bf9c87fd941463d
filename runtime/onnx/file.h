// The files that hold a model and its weights.

#ifndef QUERN_RUNTIME_ONNX_FILE_H_
#define QUERN_RUNTIME_ONNX_FILE_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/os/file.h"

namespace quern::onnx {

// An open file. It may be renamed or deleted; a change to its contents makes reads fail.
class File {
 public:
  static StatusOr<std::shared_ptr<File>> Open(const std::string& path);

  File(std::string path, os::InputFile file, os::FileStamp stamp)
      : path_(std::move(path)), file_(std::move(file)), stamp_(stamp) {}

  size_t size() const { return stamp_.size; }

  // Safe to call from several threads at once.
  Status Read(size_t offset, size_t size, void* destination) const;

  // All of a file that is not empty, for as long as the result lives.
  StatusOr<os::Pages> Map() const { return file_->Map(size()); }

  // Gives the descriptor back. Each read then opens the file's path again.
  void Close() { file_.reset(); }

 private:
  std::string path_;
  std::optional<os::InputFile> file_;
  os::FileStamp stamp_;
};

// Opens the files of external weights, which must lie in the model's folder.
class WeightFolder {
 public:
  static WeightFolder Beside(const std::string& model_path);

  // Without a folder, every file is refused.
  explicit WeightFolder(const std::optional<std::string>& folder);

  StatusOr<std::shared_ptr<const File>> Open(std::string_view location);

 private:
  std::optional<std::string> folder_;
  std::vector<std::string> roots_;  // Real paths, each ending in a slash.
  std::map<std::string, std::shared_ptr<const File>> files_;
};

bool IsLfsPointer(std::string_view start);

// What a file is, such as "a Git LFS pointer...", going by its first bytes; empty if unknown.
std::string_view RecogniseForeignFile(std::string_view start);

}  // namespace quern::onnx

#endif  // QUERN_RUNTIME_ONNX_FILE_H_
