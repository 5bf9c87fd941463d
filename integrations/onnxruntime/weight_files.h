// Finds a model's weights in its files.
//
// quern packs weights into a form of its own, but needs the originals again whenever it makes a
// plan for new shapes. Those that it can read from a file then need no second copy in memory. ONNX
// Runtime says where external data lies, but not where in the model's own file a tensor came from,
// nor whether an optimiser has rewritten it. So that file is searched for the very bytes.

#ifndef QUERN_INTEGRATIONS_ONNXRUNTIME_WEIGHT_FILES_H_
#define QUERN_INTEGRATIONS_ONNXRUNTIME_WEIGHT_FILES_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/os/file.h"
#include "integrations/onnxruntime/ort.h"

namespace quern::ort {

// quern keeps smaller constants in memory, wherever they come from.
inline constexpr size_t kLeastWeightBytes = (16 << 10) + 1;

struct FileRange {
  std::string location;  // From WeightFiles::root, and without links.
  uint64_t offset;
};

class WeightFiles {
 public:
  // The path is empty for a model in memory.
  explicit WeightFiles(const std::filesystem::path& model);

  // The top of the model's drive. Files on other drives are not found.
  const std::string& root() const { return root_; }

  // `bytes` are the initializer's, and at least kLeastWeightBytes.
  std::optional<FileRange> Find(const Ort::ConstValueInfo& initializer, std::string_view bytes);

  // Throws if the model's file has been written to since it was searched. Once quern has loaded
  // what was found, it notices changes itself.
  void CheckUnchanged() const;

 private:
  enum class Message { kModel, kGraph, kNode, kAttribute, kTensor };

  static std::optional<Message> NestedIn(Message message, uint64_t field);

  // Notes the runs of elements in that part of the file. As they are only candidates, a file of
  // another format does no harm.
  void Index(Message message, uint64_t at, uint64_t end, int depth);
  uint64_t ReadVarint(uint64_t& at);
  bool Holds(uint64_t offset, std::string_view bytes);

  // Valid until the next call. Fewer bytes only if the file has no more.
  std::string_view Read(uint64_t offset, size_t size);

  const std::string model_;
  std::string root_;
  std::optional<os::InputFile> file_;
  os::FileStamp stamp_;
  std::string block_;
  uint64_t block_offset_ = 0;
  std::multimap<std::pair<uint64_t, std::string>, uint64_t> offsets_;  // By size and first bytes.
};

}  // namespace quern::ort

#endif  // QUERN_INTEGRATIONS_ONNXRUNTIME_WEIGHT_FILES_H_
