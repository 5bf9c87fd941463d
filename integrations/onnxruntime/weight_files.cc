#include "integrations/onnxruntime/weight_files.h"

#include <algorithm>
#include <protozero/types.hpp>

#include "base/onnx_fields.h"
#include "base/os/file_system.h"
#include "base/os/path.h"

namespace quern::ort {
namespace {

constexpr size_t kKeyBytes = 64;
constexpr size_t kMostVarintBytes = 10;
constexpr size_t kLeastReadBytes = 4 << 10, kBlockBytes = 64 << 10;
constexpr int kMostDepth = 100;  // As in Protocol Buffers' own parser.

// ONNX Runtime's paths are UTF-16 on Windows.
std::string Utf8(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

}  // namespace

WeightFiles::WeightFiles(const std::filesystem::path& model)
    : model_(Utf8(model)), root_(os::RootOf(os::RealPath(model_).value_or(""))) {
  if (!os::IsFile(model_)) return;  // There is no such file, or it is a pipe.
  StatusOr<os::InputFile> file = os::InputFile::Open(model_);
  if (!file.ok()) return;
  stamp_ = file->Stamp().value_or(os::FileStamp());
  file_.emplace(*std::move(file));
  Index(Message::kModel, 0, stamp_.size, 0);
}

std::optional<FileRange> WeightFiles::Find(const Ort::ConstValueInfo& initializer,
                                           std::string_view bytes) {
  const auto range = [&](const std::string& path, uint64_t offset) -> std::optional<FileRange> {
    const StatusOr<std::string> real = os::RealPath(path);
    if (!real.ok() || os::RootOf(*real) != root_) return std::nullopt;
    return FileRange{real->substr(root_.size()), offset};
  };
  Ort::ExternalInitializerInfo external(nullptr);
  Ort::ThrowOnError(initializer.GetExternalInitializerInfo(external));
  if (external != nullptr && !model_.empty()) {
    return range(os::JoinPath(os::FolderOf(model_), Utf8(external.GetFilePath())),
                 external.GetFileOffset());
  }
  const auto [first, last] =
      offsets_.equal_range({bytes.size(), std::string(bytes.substr(0, kKeyBytes))});
  for (auto candidate = first; candidate != last; ++candidate) {
    if (Holds(candidate->second, bytes)) return range(model_, candidate->second);
  }
  return std::nullopt;
}

void WeightFiles::CheckUnchanged() const {
  if (offsets_.empty()) return;
  const std::optional<os::FileFacts> now = os::FactsOf(model_);
  if (now && now->modified_ns == stamp_.modified_ns) return;
  throw Error(QUERN_FAILED_PRECONDITION, "\"" + model_ + "\" changed while it was loaded");
}

std::optional<WeightFiles::Message> WeightFiles::NestedIn(Message message, uint64_t field) {
  using enum Message;
  if (message == kModel && field == onnx::ModelField::kGraph) return kGraph;
  if (message == kGraph && field == onnx::GraphField::kNode) return kNode;
  if (message == kGraph && field == onnx::GraphField::kInitializer) return kTensor;
  if (message == kNode && field == onnx::NodeField::kAttribute) return kAttribute;
  if (message == kAttribute && field == onnx::AttributeField::kTensor) return kTensor;
  if (message == kAttribute && field == onnx::AttributeField::kGraph) return kGraph;
  return std::nullopt;
}

// protozero reads only from memory, and the file may be gigabytes long.
void WeightFiles::Index(Message message, uint64_t at, uint64_t end, int depth) {
  using enum protozero::pbf_wire_type;
  while (at < end) {
    const uint64_t key = ReadVarint(at), field = key >> 3;
    const auto wire_type = static_cast<protozero::pbf_wire_type>(key & 7);
    if (field == 0) return;
    if (wire_type == fixed32 || wire_type == fixed64) {
      at += wire_type == fixed32 ? 4 : 8;
      continue;
    }
    const uint64_t number = ReadVarint(at), start = at;
    if (wire_type == varint) continue;
    if (wire_type != length_delimited || start > end || number > end - start) return;
    at += number;
    if (number < kLeastWeightBytes) continue;
    if (const auto nested = NestedIn(message, field); nested && depth < kMostDepth) {
      Index(*nested, start, at, depth + 1);
    } else if (message == Message::kTensor &&
               (field == onnx::TensorField::kRawData || field == onnx::TensorField::kFloatData)) {
      offsets_.emplace(std::pair(number, std::string(Read(start, kKeyBytes))), start);
    }
  }
}

// 0 at the end of the file.
uint64_t WeightFiles::ReadVarint(uint64_t& at) {
  uint64_t number = 0;
  for (int shift = 0; const uint8_t byte : Read(at, kMostVarintBytes)) {
    ++at;
    number |= static_cast<uint64_t>(byte & 0x7F) << shift;
    if (byte < 0x80) break;
    shift += 7;
  }
  return number;
}

bool WeightFiles::Holds(uint64_t offset, std::string_view bytes) {
  for (size_t done = 0; done < bytes.size(); done += kBlockBytes) {
    const std::string_view expected = bytes.substr(done, kBlockBytes);
    if (Read(offset + done, expected.size()) != expected) return false;
  }
  return true;
}

std::string_view WeightFiles::Read(uint64_t offset, size_t size) {
  if (offset < block_offset_ || offset + size > block_offset_ + block_.size()) {
    block_offset_ = offset;
    block_.resize(std::max(size, kLeastReadBytes));
    block_.resize(file_->ReadAt(offset, block_.size(), block_.data()).value_or(0));
  }
  return std::string_view(block_).substr(offset - block_offset_, size);
}

}  // namespace quern::ort
