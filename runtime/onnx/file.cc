#include "runtime/onnx/file.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/os/path.h"

namespace quern::onnx {
namespace {

// Some models have a file for each tensor, and a process has few descriptors.
constexpr size_t kMaxOpenFiles = 32;

}  // namespace

StatusOr<std::shared_ptr<File>> File::Open(const std::string& path) {
  QUERN_ASSIGN(os::InputFile file, os::InputFile::Open(path));
  QUERN_ASSIGN(const os::FileStamp stamp, file.Stamp());
  return std::make_shared<File>(path, std::move(file), stamp);
}

Status File::Read(size_t offset, size_t size, void* destination) const {
  std::shared_ptr<File> reopened;
  if (!file_) {
    QUERN_ASSIGN(reopened, Open(path_));
  }
  const os::InputFile& file = file_ ? *file_ : *reopened->file_;
  QUERN_ASSIGN(const size_t done, file.ReadAt(offset, size, destination));
  QUERN_ASSIGN(const os::FileStamp now, file.Stamp());
  if (done == size && now == stamp_) return OkStatus();
  return Error(QUERN_FAILED_PRECONDITION, "\"", path_,
               "\" has changed since the model was loaded; load it again");
}

WeightFolder::WeightFolder(const std::optional<std::string>& folder) : folder_(folder) {
  if (!folder_) return;
  if (folder_->empty()) folder_->push_back('.');
  if (const auto real = os::RealPath(*folder_); real.ok())
    roots_.push_back(os::JoinPath(*real, ""));
}

WeightFolder WeightFolder::Beside(const std::string& model_path) {
  // In Hugging Face's cache, the model and its weights are links into one other folder.
  WeightFolder folder{std::string(os::FolderOf(model_path))};
  if (const auto real = os::RealPath(model_path); real.ok()) {
    folder.roots_.push_back(os::JoinPath(os::FolderOf(*real), ""));
  }
  return folder;
}

StatusOr<std::shared_ptr<const File>> WeightFolder::Open(std::string_view location) {
  if (!folder_) {
    return Error(QUERN_FAILED_PRECONDITION, "its data is in the external file \"", location,
                 "\", but the model was loaded from memory without a folder");
  }
  const auto outside = [&] {
    return Error(QUERN_BAD_FILE, "its external data \"", location,
                 "\" lies outside the model's folder");
  };
  if (os::IsAbsolute(location) || absl::StrContains(location, '\0')) return outside();
  for (const std::string_view part : absl::StrSplit(location, '/')) {
    if (part == "..") return outside();
  }

  const std::string path = os::JoinPath(*folder_, location);
  std::shared_ptr<const File>& known = files_[path];
  if (known != nullptr) return known;
  QUERN_ASSIGN(const std::string real, os::RealPath(path, "find its external data"));
  if (std::ranges::none_of(roots_, [&](const auto& root) { return real.starts_with(root); })) {
    return outside();
  }
  QUERN_ASSIGN(const std::shared_ptr<File> file, File::Open(real));
  if (files_.size() > kMaxOpenFiles) file->Close();
  return known = file;
}

bool IsLfsPointer(std::string_view start) {
  return start.starts_with("version ") && absl::StrContains(start.substr(0, 1024), "oid sha256:");
}

std::string_view RecogniseForeignFile(std::string_view start) {
  struct Signature {
    size_t offset;
    std::string_view bytes, description;
  };
  static constexpr Signature kSignatures[] = {
      {0, "PK\3\4", "a zip archive, such as a PyTorch checkpoint; export the model to ONNX"},
      {0, "\x80\2", "a Python pickle, such as a PyTorch checkpoint; export the model to ONNX"},
      {0, "\x80\3", "a Python pickle; export the model to ONNX"},
      {0, "\x80\4", "a Python pickle; export the model to ONNX"},
      {0, "\x80\5", "a Python pickle; export the model to ONNX"},
      {0, "\x1f\x8b", "a gzip archive; unpack it"},
      {0, "\x89HDF", "an HDF5 file, such as a Keras model; export the model to ONNX"},
      {0, "\x93NUMPY", "a NumPy array"},
      {0, "\x89PNG", "an image"},
      {0, "\xff\xd8\xff", "an image"},
      {0, "GGUF", "a GGUF file"},
      {4, "TFL3", "a TensorFlow Lite model; convert it to ONNX"},
      {4, "ORTM", "in ONNX Runtime's own format; use the .onnx file that it was made from"},
      {8, "{\"", "a safetensors file, which holds only weights; export the model to ONNX"},
  };
  for (const auto& [offset, bytes, description] : kSignatures) {
    if (start.size() > offset && start.substr(offset).starts_with(bytes)) return description;
  }
  const std::string_view text =
      absl::StripLeadingAsciiWhitespace(absl::StripPrefix(start.substr(0, 1024), "\xef\xbb\xbf"));
  if (IsLfsPointer(text)) return "a Git LFS pointer; fetch the real file with `git lfs pull`";
  if (text.starts_with("<?xml") && !absl::StrContains(text, "html")) return "an XML document";
  if (text.starts_with('<')) return "a saved web page (HTML); download the raw file";
  if (text.starts_with('{')) return "JSON text";
  return "";
}

}  // namespace quern::onnx
