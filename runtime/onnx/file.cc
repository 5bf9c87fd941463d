#include "runtime/onnx/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace quern::onnx {
namespace {

// Some models have a file for each tensor, and a process has few descriptors.
constexpr size_t kMaxOpenFiles = 32;

Status SystemError(std::string_view action, std::string_view path) {
  const int number = errno;
  return Error(number == ENOENT ? QUERN_NOT_FOUND : QUERN_BAD_FILE, "cannot ", action, " \"", path,
               "\": ", std::generic_category().message(number));
}

// Empty, with errno set, if there is no such file.
std::string RealPath(const std::string& path) {
  char real[PATH_MAX];
  return realpath(path.c_str(), real) != nullptr ? real : "";
}

// With its last slash.
std::string FolderOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

}  // namespace

StatusOr<std::shared_ptr<File>> File::Open(const std::string& path) {
  // O_NONBLOCK, or opening a pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return SystemError("open", path);
  struct stat identity = {};
  const bool regular = fstat(descriptor, &identity) == 0 && S_ISREG(identity.st_mode);
  auto file = std::make_shared<File>(path, descriptor, identity);
  if (regular) return file;
  return Error(QUERN_BAD_FILE, "\"", path, "\" is ",
               S_ISDIR(identity.st_mode) ? "a folder" : "a pipe or a device", ", not a file");
}

void File::Close() {
  if (descriptor_ >= 0) close(descriptor_);
  descriptor_ = -1;
}

bool File::SameAs(const struct stat& other) const {
  return other.st_ino == identity_.st_ino && other.st_size == identity_.st_size &&
         other.st_mtim.tv_sec == identity_.st_mtim.tv_sec &&
         other.st_mtim.tv_nsec == identity_.st_mtim.tv_nsec;
}

Status File::Read(size_t offset, size_t size, void* destination) const {
  std::shared_ptr<File> reopened;
  if (descriptor_ < 0) {
    QUERN_ASSIGN(reopened, Open(path_));
  }
  const int descriptor = reopened != nullptr ? reopened->descriptor_ : descriptor_;
  size_t done = 0;
  while (done < size) {
    const ssize_t count = pread(descriptor, static_cast<char*>(destination) + done, size - done,
                                static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return SystemError("read", path_);
    done += std::max<ssize_t>(count, 0);
  }
  struct stat now = {};
  if (done == size && fstat(descriptor, &now) == 0 && SameAs(now)) return OkStatus();
  return Error(QUERN_FAILED_PRECONDITION, "\"", path_,
               "\" has changed since the model was loaded; load it again");
}

StatusOr<std::shared_ptr<const char>> File::Map() const {
  void* address = mmap(nullptr, size(), PROT_READ, MAP_PRIVATE, descriptor_, 0);
  if (address == MAP_FAILED) return SystemError("map", path_);
  return std::shared_ptr<const char>(static_cast<char*>(address),
                                     [size = size()](char* mapped) { munmap(mapped, size); });
}

WeightFolder::WeightFolder(const std::optional<std::string>& folder) : folder_(folder) {
  if (!folder_) return;
  if (folder_->empty()) folder_->push_back('.');
  if (!folder_->ends_with('/')) *folder_ += '/';
  const std::string real = RealPath(*folder_);
  if (!real.empty()) roots_.push_back(real == "/" ? real : real + '/');
}

WeightFolder WeightFolder::Beside(const std::string& model_path) {
  // In Hugging Face's cache, the model and its weights are links into one other folder.
  WeightFolder folder(FolderOf(model_path));
  const std::string real = RealPath(model_path);
  if (!real.empty()) folder.roots_.push_back(FolderOf(real));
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
  if (location.starts_with('/') || absl::StrContains(location, '\0')) return outside();
  for (const std::string_view part : absl::StrSplit(location, '/')) {
    if (part == "..") return outside();
  }

  const std::string path = absl::StrCat(*folder_, location);
  std::shared_ptr<const File>& known = files_[path];
  if (known != nullptr) return known;
  const std::string real = RealPath(path);
  if (real.empty()) return SystemError("find its external data", path);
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
