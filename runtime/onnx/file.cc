#include "runtime/onnx/file.h"

#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/os/path.h"

namespace quern::onnx {
namespace {

// Some models have a file for each tensor. A process has 1,024 descriptors and 65,530 mappings by
// default, and may load many models.
constexpr size_t kMaxOpenFiles = 8, kMaxPinnedFiles = 32768;

// Still in the cache when it is hashed, and yet worth a system call.
constexpr size_t kBlockBytes = 64 << 10;

}  // namespace

StatusOr<std::shared_ptr<File>> File::Open(const std::string& path) {
  QUERN_ASSIGN(os::InputFile file, os::InputFile::Open(path));
  QUERN_ASSIGN(const os::FileStamp stamp, file.Stamp());
  return std::make_shared<File>(path, std::move(file), stamp);
}

// Reads a file in whichever way it can still be reached.
class File::Reader {
 public:
  explicit Reader(const File& file) : file_(file), reopened_(Reopen(file)) {}

  // Returns whether all the bytes were there.
  StatusOr<bool> Read(size_t offset, size_t size, void* destination) const {
    if (input() == nullptr && !file_.pinned_) return reopened_.status();
    QUERN_ASSIGN(const size_t count, input() != nullptr
                                         ? input()->ReadAt(offset, size, destination)
                                         : file_.pinned_->ReadAt(offset, size, destination));
    return count == size;
  }

  // To be called after reading, with whether all was there.
  Status CheckStamp(bool complete) const {
    if (complete && input() != nullptr &&
        input()->Stamp().value_or(os::FileStamp()) == file_.stamp_)
      return OkStatus();
    return Error(QUERN_UNAVAILABLE, "\"", file_.path_, "\" changed while it was being read");
  }

 private:
  static StatusOr<os::InputFile> Reopen(const File& file) {
    if (file.open_) return absl::UnknownError("");  // Without a message, it allocates nothing.
    QUERN_ASSIGN(os::InputFile input, os::InputFile::Open(file.path_));
    QUERN_ASSIGN(const os::FileStamp stamp, input.Stamp());
    // If the file is not held open or mapped, the hashes say whether the one at its path will do.
    if (stamp.IsOfSameFile(file.stamp_) || !file.pinned_) return input;
    return absl::NotFoundError("");
  }

  const os::InputFile* input() const {
    return file_.open_ ? &*file_.open_ : reopened_.ok() ? &*reopened_ : nullptr;
  }

  const File& file_;
  const StatusOr<os::InputFile> reopened_;
};

Status File::ReadWhileLoading(size_t offset, size_t size, void* destination) const {
  const Reader reader(*this);
  QUERN_ASSIGN(const bool complete, reader.Read(offset, size, destination));
  return reader.CheckStamp(complete);
}

Status File::HashBlocks(size_t offset, size_t size) {
  const Reader reader(*this);
  const auto block = std::make_unique_for_overwrite<char[]>(kBlockBytes);
  bool complete = true;
  for (size_t at = offset - offset % kBlockBytes; complete && at < offset + size;
       at += kBlockBytes) {
    if (hashes_.contains(at)) continue;
    const size_t length = std::min(kBlockBytes, this->size() - at);
    QUERN_ASSIGN(complete, reader.Read(at, length, block.get()));
    hashes_[at] = XXH3_64bits(block.get(), length);
  }
  return reader.CheckStamp(complete);
}

Status File::Read(size_t offset, size_t size, void* destination) const {
  const Reader reader(*this);
  const auto spare = std::make_unique_for_overwrite<char[]>(kBlockBytes);
  for (size_t at = offset - offset % kBlockBytes; at < offset + size; at += kBlockBytes) {
    const size_t length = std::min(kBlockBytes, this->size() - at);
    const size_t begin = std::max(at, offset), end = std::min(at + length, offset + size);
    char* const target = static_cast<char*>(destination) + (begin - offset);
    char* const block = end - begin == length ? target : spare.get();
    QUERN_ASSIGN(const bool complete, reader.Read(at, length, block));
    if (!complete || XXH3_64bits(block, length) != hashes_.at(at)) {
      return Error(QUERN_FAILED_PRECONDITION, "\"", path_,
                   "\" has changed since the model was loaded; load it again");
    }
    if (block != target) std::memcpy(target, block + (begin - at), end - begin);
  }
  return OkStatus();
}

void File::Close(bool pin) {
  if (pin) {
    StatusOr<os::PinnedFile> pinned = open_->Pin(size());
    if (!pinned.ok()) return;  // Some file systems cannot map, so it stays open.
    pinned_.emplace(*std::move(pinned));
  }
  open_.reset();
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

StatusOr<std::shared_ptr<File>> WeightFolder::Open(std::string_view location) {
  if (!folder_) {
    return Error(QUERN_FAILED_PRECONDITION, "its data is in the external file \"", location,
                 "\", but the model was loaded from memory without a folder");
  }
  const auto outside = [&] {
    return Error(QUERN_BAD_FILE, "its external data \"", location,
                 "\" lies outside the model's folder");
  };
  if (os::IsAbsolute(location) || absl::StrContains(location, '\0')) return outside();
  for (const std::string_view part :
       absl::StrSplit(location, absl::ByAnyChar(os::kNameSeparators))) {
    if (part == "..") return outside();
  }

  const std::string path = os::JoinPath(*folder_, location);
  std::shared_ptr<File>& known = files_[path];
  if (known != nullptr) return known;
  QUERN_ASSIGN(const std::string real, os::RealPath(path, "find its external data"));
  if (std::ranges::none_of(roots_, [&](const auto& root) { return real.starts_with(root); })) {
    return outside();
  }
  QUERN_ASSIGN(const std::shared_ptr<File> file, File::Open(real));
  if (files_.size() > kMaxOpenFiles) {
    // A small file is not read again after the load.
    file->Close(/*pin=*/file->size() > kMaxResidentBytes && ++pins_ <= kMaxPinnedFiles);
  }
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
