#include "runtime/onnx/outline.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "base/onnx_fields.h"

namespace quern::onnx {
namespace {

enum class Content { kModel, kFunction, kGraph, kNode, kAttribute, kSparse, kTensor, kElements };
using enum Content;

// The fields of onnx.proto that lead to a tensor's elements.
constexpr struct {
  Content message;
  uint32_t number;
  Content content;
} kFields[] = {
    {kModel, ModelField::kGraph, kGraph},
    {kModel, ModelField::kFunction, kFunction},
    {kFunction, FunctionField::kNode, kNode},
    {kGraph, GraphField::kNode, kNode},
    {kGraph, GraphField::kInitializer, kTensor},
    {kGraph, GraphField::kSparseInitializer, kSparse},
    {kNode, NodeField::kAttribute, kAttribute},
    {kFunction, FunctionField::kDefaultAttribute, kAttribute},
    {kAttribute, AttributeField::kTensor, kTensor},
    {kAttribute, AttributeField::kGraph, kGraph},
    {kAttribute, AttributeField::kSparseTensor, kSparse},
    {kSparse, SparseTensorField::kValues, kTensor},
    {kSparse, SparseTensorField::kIndices, kTensor},
    {kTensor, TensorField::kFloatData, kElements},
    {kTensor, TensorField::kRawData, kElements},
    {kTensor, TensorField::kDoubleData, kElements},
};

constexpr size_t kMaxFieldHead = 20;  // Two varints: the tag, and the value or its length.
constexpr size_t kReadAhead = 4096;   // A page, which reading one byte would cost anyway.
constexpr int kMaxDepth = 256;        // Deeper than the importer goes, at three levels to a graph.

class OutlineReader {
 public:
  OutlineReader(const File& file, char* bytes) : file_(file), bytes_(bytes) {}

  Status ReadMessage(Content message, size_t begin, size_t end, int depth) {
    if (end - begin <= kMaxResidentBytes || depth > kMaxDepth) return Fetch(begin, end);
    if (message == kElements) return OkStatus();
    try {
      return ReadFields(message, begin, end, depth);
    } catch (const protozero::exception&) {
      return OkStatus();  // The parser stops at the same bytes.
    }
  }

 private:
  Status ReadFields(Content message, size_t begin, size_t end, int depth) {
    for (protozero::pbf_reader field(bytes_ + begin, end - begin); field;) {
      const size_t head = end - field.length();
      QUERN_TRY(Fetch(head, std::min(head + kMaxFieldHead, end)));
      field.next();
      if (field.wire_type() != protozero::pbf_wire_type::length_delimited) {
        field.skip();
        continue;
      }
      const auto* known = std::ranges::find_if(kFields, [&](const auto& each) {
        return each.message == message && each.number == field.tag();
      });
      const size_t first = field.get_view().data() - bytes_, last = end - field.length();
      QUERN_TRY(known != std::end(kFields) ? ReadMessage(known->content, first, last, depth + 1)
                                           : Fetch(first, last));
    }
    return OkStatus();
  }

  // `begin` never goes back.
  Status Fetch(size_t begin, size_t end) {
    if (end <= fetched_) return OkStatus();
    begin = std::max(begin, fetched_);
    fetched_ = std::min((end + kReadAhead - 1) / kReadAhead * kReadAhead, file_.size());
    return file_.ReadWhileLoading(begin, fetched_ - begin, bytes_ + begin);
  }

  const File& file_;
  char* const bytes_;
  size_t fetched_ = 0;
};

}  // namespace

StatusOr<os::Pages> ReadOutline(const File& file) {
  QUERN_ASSIGN(os::Pages pages, os::MapSparse(std::max<size_t>(file.size(), 1)));
  OutlineReader reader(file, static_cast<char*>(pages.get()));
  QUERN_TRY(reader.ReadMessage(kModel, 0, file.size(), 0));
  return pages;
}

}  // namespace quern::onnx
