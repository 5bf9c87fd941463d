// The messages of onnx.proto, as far as inference needs them. They point into the file's bytes.
//
// Parsing throws protozero::exception. A nested graph or tensor stays unparsed, so that the
// importer decides how deep to go.

#ifndef QUERN_RUNTIME_ONNX_PROTO_H_
#define QUERN_RUNTIME_ONNX_PROTO_H_

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/onnx/model.h"

namespace quern::onnx {

using Bytes = std::string_view;
using Properties = std::vector<std::pair<std::string_view, std::string_view>>;

struct TensorProto {
  explicit TensorProto(Bytes bytes);

  std::string_view name;
  int64_t data_type = 0;
  Shape dims;
  std::vector<Bytes> runs;        // Of little-endian elements: raw, float and double data.
  std::vector<int64_t> integers;  // From the fields of varints.
  bool external = false;
  Properties external_data;
};

// Without parsing the rest.
std::string_view TensorName(Bytes tensor);

struct SparseTensorProto {
  explicit SparseTensorProto(Bytes bytes);

  Bytes values, indices;
  Shape dims;
};

enum class AttributeKind : int64_t {
  kUndefined = 0,
  kFloat = 1,
  kInt = 2,
  kText = 3,
  kTensor = 4,
  kGraph = 5,
  kFloats = 6,
  kInts = 7,
  kTexts = 8,
  kSparseTensor = 11,
};

struct AttributeProto {
  explicit AttributeProto(Bytes bytes);

  std::string_view name;
  std::string_view reference;  // To an attribute of the enclosing function.
  AttributeKind kind = AttributeKind::kUndefined;
  float real = 0;
  int64_t integer = 0;
  Bytes payload;  // A text, tensor or graph.
  std::vector<float> reals;
  std::vector<int64_t> integers;
  std::vector<std::string_view> texts;
};

struct NodeProto {
  explicit NodeProto(Bytes bytes);

  std::string_view name, domain, op, overload;  // The standard domain is empty.
  std::vector<std::string_view> inputs, outputs;
  std::vector<AttributeProto> attributes;
};

struct ValueInfoProto {
  explicit ValueInfoProto(Bytes bytes);

  Port port;                    // Its type may be a number that Type does not name.
  std::string_view other_kind;  // Such as "a sequence"; empty for a tensor.
};

struct GraphProto {
  explicit GraphProto(Bytes bytes);

  std::string_view name, doc_string;
  std::vector<NodeProto> nodes;
  std::vector<Bytes> initializers, sparse_initializers;
  std::vector<ValueInfoProto> inputs, outputs;
};

struct FunctionProto {
  explicit FunctionProto(Bytes bytes);

  std::string_view domain, name, overload;
  int64_t opset = 0;  // Of the standard domain; 0 if that is not imported.
  std::vector<std::string_view> inputs, outputs;
  std::vector<AttributeProto> defaults;
  std::vector<NodeProto> nodes;
};

struct ModelProto {
  explicit ModelProto(Bytes bytes);

  int64_t ir_version = 0, model_version = 0;
  int64_t opset = 0;  // Of the standard domain; 0 if that is not imported.
  std::string_view producer_name, domain, doc_string;
  Bytes graph;
  std::vector<Bytes> functions;
  Properties metadata;
};

}  // namespace quern::onnx

#endif  // QUERN_RUNTIME_ONNX_PROTO_H_
