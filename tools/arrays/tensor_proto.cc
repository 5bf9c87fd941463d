#include "tools/arrays/tensor_proto.h"

#include <protozero/pbf_reader.hpp>
#include <string>
#include <vector>

#include "base/onnx_fields.h"
#include "tools/arrays/fail.h"

namespace quern::tools {
namespace {

using onnx::TensorField;
using protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

// Repeated numbers come one by one or packed, and in any number of runs.
void ReadVarints(pbf_reader& reader, std::vector<int64_t>& values) {
  if (reader.wire_type() == Wire::varint) return values.push_back(reader.get_int64());
  if (reader.wire_type() != Wire::length_delimited) Fail("it is not an ONNX tensor");
  for (const int64_t value : reader.get_packed_int64()) values.push_back(value);
}

void ReadBytes(pbf_reader& reader, std::string& bytes) {
  const auto append = [&](auto word) {
    bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
  };
  if (reader.wire_type() == Wire::fixed32) return append(reader.get_fixed32());
  if (reader.wire_type() == Wire::fixed64) return append(reader.get_fixed64());
  if (reader.wire_type() != Wire::length_delimited) Fail("it is not an ONNX tensor");
  const protozero::data_view view = reader.get_view();
  bytes.append(view.data(), view.size());
}

Array Parse(pbf_reader reader) {
  Shape shape;
  std::vector<int64_t> types;
  std::vector<int64_t> integers;  // Or the bit patterns of 16-bit floats.
  std::string bytes;
  while (reader.next()) {
    switch (reader.tag()) {
      case TensorField::kDims:
        ReadVarints(reader, shape);
        break;
      case TensorField::kDataType:
        ReadVarints(reader, types);
        break;
      case TensorField::kInt32Data:
      case TensorField::kInt64Data:
      case TensorField::kUint64Data:
        ReadVarints(reader, integers);
        break;
      case TensorField::kFloatData:
      case TensorField::kDoubleData:
      case TensorField::kRawData:
        ReadBytes(reader, bytes);
        break;
      case TensorField::kExternalData:
        Fail("its elements are in another file, and must be in this one");
      default:
        reader.skip();
    }
  }
  if (types.size() != 1 || types[0] == QUERN_BITS) Fail("it is not an ONNX tensor");
  const auto type = static_cast<int32_t>(types[0]);
  const size_t element_size = ByteSize(type, {});
  for (const int64_t& integer : integers) {
    bytes.append(reinterpret_cast<const char*>(&integer), element_size);
  }
  Array array(type, shape, bytes);
  array.NormalizeBools();
  return array;
}

}  // namespace

Array ParseTensorProto(std::string_view file) {
  try {
    return Parse(pbf_reader(file.data(), file.size()));
  } catch (const protozero::exception&) {
    Fail("it is cut short, or is not an ONNX tensor");
  }
}

}  // namespace quern::tools
