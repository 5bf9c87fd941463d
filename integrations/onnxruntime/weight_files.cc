#include "integrations/onnxruntime/weight_files.h"

#include <protozero/types.hpp>
#include <system_error>

#include "integrations/onnxruntime/onnx_fields.h"

namespace quern::ort {
namespace {

namespace fs = std::filesystem;

constexpr size_t kKeyBytes = 64;
constexpr size_t kBlockBytes = 64 << 10;
constexpr int kMostDepth = 100;  // As in Protocol Buffers' own parser.

}  // namespace

WeightFiles::WeightFiles(fs::path model) : model_(std::move(model)) {
  std::error_code error;
  written_ = fs::last_write_time(model_, error);
  const uint64_t size = fs::file_size(model_, error);
  if (error) return;  // There is no such file, or it is a pipe.
  file_.open(model_, std::ios::binary);
  Index(Message::kModel, size, 0);
}

std::optional<FileRange> WeightFiles::Find(const Ort::ConstValueInfo& initializer,
                                           std::string_view bytes) {
  const auto range = [](const fs::path& path, uint64_t offset) -> std::optional<FileRange> {
    std::error_code error;
    fs::path real = fs::canonical(path, error);
    if (error) return std::nullopt;
    return FileRange{std::move(real), offset};
  };
  Ort::ExternalInitializerInfo external(nullptr);
  Ort::ThrowOnError(initializer.GetExternalInitializerInfo(external));
  if (external != nullptr && !model_.empty()) {
    return range(model_.parent_path() / external.GetFilePath(), external.GetFileOffset());
  }
  const auto [first, last] =
      offsets_.equal_range({bytes.size(), std::string(bytes.substr(0, kKeyBytes))});
  for (auto candidate = first; candidate != last; ++candidate) {
    if (Holds(candidate->second, bytes)) return range(model_, candidate->second);
  }
  return std::nullopt;
}

void WeightFiles::CheckUnchanged() const {
  std::error_code error;
  if (offsets_.empty() || fs::last_write_time(model_, error) == written_) return;
  throw Error(QUERN_FAILED_PRECONDITION, "\"" + model_.string() + "\" changed while it was loaded");
}

std::optional<WeightFiles::Message> WeightFiles::NestedIn(Message message, uint64_t field) {
  using enum Message;
  if (message == kModel && field == ModelField::kGraph) return kGraph;
  if (message == kGraph && field == GraphField::kNode) return kNode;
  if (message == kGraph && field == GraphField::kInitializer) return kTensor;
  if (message == kNode && field == NodeField::kAttribute) return kAttribute;
  if (message == kAttribute && field == AttributeField::kTensor) return kTensor;
  if (message == kAttribute && field == AttributeField::kGraph) return kGraph;
  return std::nullopt;
}

// protozero reads only from memory, and the file may be gigabytes long.
void WeightFiles::Index(Message message, uint64_t end, int depth) {
  using enum protozero::pbf_wire_type;
  while (file_ && static_cast<uint64_t>(file_.tellg()) < end) {
    const uint64_t key = ReadVarint(), field = key >> 3;
    const auto wire_type = static_cast<protozero::pbf_wire_type>(key & 7);
    if (wire_type == fixed32 || wire_type == fixed64) {
      file_.ignore(wire_type == fixed32 ? 4 : 8);
      continue;
    }
    const uint64_t number = ReadVarint(), start = file_.tellg();
    if (wire_type == varint) continue;
    if (wire_type != length_delimited || start > end || number > end - start) return;
    if (number < kLeastWeightBytes) {
      file_.ignore(number);
      continue;
    }
    if (const auto nested = NestedIn(message, field); nested && depth < kMostDepth) {
      Index(*nested, start + number, depth + 1);
    } else if (message == Message::kTensor &&
               (field == TensorField::kRawData || field == TensorField::kFloatData)) {
      std::string first(kKeyBytes, '\0');
      file_.read(first.data(), kKeyBytes);
      offsets_.emplace(std::pair(number, std::move(first)), start);
    }
    file_.seekg(start + number);
  }
}

uint64_t WeightFiles::ReadVarint() {
  uint64_t number = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const int byte = file_.get();
    number |= static_cast<uint64_t>(byte & 0x7F) << shift;
    if (byte < 0x80) break;  // Also at the end of the file.
  }
  return number;
}

bool WeightFiles::Holds(uint64_t offset, std::string_view bytes) {
  file_.clear();
  file_.seekg(offset);
  std::string block;
  for (size_t done = 0; done < bytes.size(); done += kBlockBytes) {
    const std::string_view expected = bytes.substr(done, kBlockBytes);
    block.resize(expected.size());
    if (!file_.read(block.data(), block.size()) || block != expected) return false;
  }
  return true;
}

}  // namespace quern::ort
