#include "runtime/onnx/proto.h"

#include <algorithm>
#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "base/onnx_fields.h"

namespace quern::onnx {
namespace {

using protozero::pbf_wire_type;

// Walks a message's fields. protozero only asserts wire types; this checks them.
class Fields {
 public:
  explicit Fields(Bytes message) : reader_(message.data(), message.size()) {}

  // Passes over the current field, if it has not been read.
  bool Next() {
    if (unread_) reader_.skip();
    unread_ = reader_.next();
    return unread_;
  }

  uint32_t number() const { return reader_.tag(); }

  int64_t Int() { return Take(pbf_wire_type::varint).get_int64(); }
  float Float() { return Take(pbf_wire_type::fixed32).get_float(); }

  Bytes View() {
    const protozero::data_view view = Take(pbf_wire_type::length_delimited).get_view();
    return {view.data(), view.size()};
  }

  // One run of a repeated field, packed or not.
  void AppendInts(std::vector<int64_t>& list) {
    if (reader_.wire_type() == pbf_wire_type::varint) return list.push_back(Int());
    for (const int64_t value : Take(pbf_wire_type::length_delimited).get_packed_int64()) {
      list.push_back(value);
    }
  }

  // The same for numbers of `size` bytes, which are left where they are.
  Bytes Run(size_t size) {
    if (reader_.wire_type() == pbf_wire_type::length_delimited) {
      const Bytes run = View();
      if (run.size() % size != 0) throw protozero::invalid_length_exception();
      return run;
    }
    const Bytes run(reader_.data().data(), size);
    Take(size == 4 ? pbf_wire_type::fixed32 : pbf_wire_type::fixed64).skip();
    return run;
  }

 private:
  protozero::pbf_reader& Take(pbf_wire_type type) {
    if (reader_.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
    unread_ = false;
    return reader_;
  }

  protozero::pbf_reader reader_;
  bool unread_ = false;
};

std::string_view DomainName(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

Properties::value_type ParseProperty(Bytes bytes) {
  Properties::value_type property;
  for (Fields field(bytes); field.Next();) {
    if (field.number() == EntryField::kKey) property.first = field.View();
    if (field.number() == EntryField::kValue) property.second = field.View();
  }
  return property;
}

// 0 for an import of another domain than the standard one.
int64_t ParseStandardOpset(Bytes bytes) {
  std::string_view domain;
  int64_t version = 0;
  for (Fields field(bytes); field.Next();) {
    if (field.number() == OpsetField::kDomain) domain = DomainName(field.View());
    if (field.number() == OpsetField::kVersion) version = field.Int();
  }
  return domain.empty() ? version : 0;
}

void ParseDimension(Bytes bytes, Port& port) {
  int64_t& extent = port.shape->emplace_back(-1);
  std::string& name = port.dim_names.emplace_back();
  for (Fields field(bytes); field.Next();) {
    if (field.number() == DimField::kValue) extent = std::max<int64_t>(field.Int(), -1);
    if (field.number() == DimField::kName) name = field.View();
  }
}

void ParseTensorType(Bytes bytes, Port& port) {
  for (Fields field(bytes); field.Next();) {
    if (field.number() == TensorTypeField::kElementType) port.type = static_cast<Type>(field.Int());
    if (field.number() != TensorTypeField::kShape) continue;
    port.shape.emplace();
    port.dim_names.clear();
    for (Fields dimension(field.View()); dimension.Next();) {
      if (dimension.number() == ShapeField::kDim) ParseDimension(dimension.View(), port);
    }
  }
}

}  // namespace

std::string_view TensorName(Bytes tensor) {
  std::string_view name;
  for (Fields field(tensor); field.Next();) {
    if (field.number() == TensorField::kName) name = field.View();
  }
  return name;
}

// clang-format off

TensorProto::TensorProto(Bytes bytes) {
  for (Fields field(bytes); field.Next();) {
    switch (field.number()) {
      case TensorField::kDims: field.AppendInts(dims); break;
      case TensorField::kDataType: data_type = field.Int(); break;
      case TensorField::kFloatData: runs.push_back(field.Run(sizeof(float))); break;
      case TensorField::kInt32Data:
      case TensorField::kInt64Data:
      case TensorField::kUint64Data: field.AppendInts(integers); break;
      case TensorField::kName: name = field.View(); break;
      case TensorField::kRawData: runs.push_back(field.View()); break;
      case TensorField::kDoubleData: runs.push_back(field.Run(sizeof(double))); break;
      case TensorField::kExternalData: external_data.push_back(ParseProperty(field.View())); break;
      case TensorField::kDataLocation: external = field.Int() == kExternalLocation; break;
      default: break;
    }
  }
}

SparseTensorProto::SparseTensorProto(Bytes bytes) {
  for (Fields field(bytes); field.Next();) {
    switch (field.number()) {
      case SparseTensorField::kValues: values = field.View(); break;
      case SparseTensorField::kIndices: indices = field.View(); break;
      case SparseTensorField::kDims: field.AppendInts(dims); break;
      default: break;
    }
  }
}

AttributeProto::AttributeProto(Bytes bytes) {
  using enum AttributeKind;
  AttributeKind found = kUndefined;  // Early exporters did not state the kind.
  for (Fields field(bytes); field.Next();) {
    switch (field.number()) {
      case AttributeField::kName: name = field.View(); break;
      case AttributeField::kFloat: found = kFloat; real = field.Float(); break;
      case AttributeField::kInt: found = kInt; integer = field.Int(); break;
      case AttributeField::kString: found = kText; payload = field.View(); break;
      case AttributeField::kTensor: found = kTensor; payload = field.View(); break;
      case AttributeField::kGraph: found = kGraph; payload = field.View(); break;
      case AttributeField::kFloats:
        found = kFloats;
        for (Bytes run = field.Run(sizeof(float)); !run.empty(); run.remove_prefix(sizeof(float))) {
          std::memcpy(&reals.emplace_back(), run.data(), sizeof(float));
        }
        break;
      case AttributeField::kInts: found = kInts; field.AppendInts(integers); break;
      case AttributeField::kStrings: found = kTexts; texts.push_back(field.View()); break;
      case AttributeField::kType: kind = static_cast<AttributeKind>(field.Int()); break;
      case AttributeField::kReference: reference = field.View(); break;
      case AttributeField::kSparseTensor: found = kSparseTensor; payload = field.View(); break;
      default: break;
    }
  }
  if (found != kUndefined) kind = found;
}

NodeProto::NodeProto(Bytes bytes) {
  for (Fields field(bytes); field.Next();) {
    switch (field.number()) {
      case NodeField::kInput: inputs.push_back(field.View()); break;
      case NodeField::kOutput: outputs.push_back(field.View()); break;
      case NodeField::kName: name = field.View(); break;
      case NodeField::kOpType: op = field.View(); break;
      case NodeField::kAttribute: attributes.emplace_back(field.View()); break;
      case NodeField::kDomain: domain = DomainName(field.View()); break;
      case NodeField::kOverload: overload = field.View(); break;
      default: break;
    }
  }
}

ValueInfoProto::ValueInfoProto(Bytes bytes) {
  for (Fields field(bytes); field.Next();) {
    if (field.number() == ValueField::kName) port.name = field.View();
    if (field.number() != ValueField::kType) continue;
    for (Fields type(field.View()); type.Next();) {
      switch (type.number()) {
        case TypeField::kTensor: ParseTensorType(type.View(), port); break;
        case TypeField::kSequence: other_kind = "a sequence"; break;
        case TypeField::kMap: other_kind = "a map"; break;
        case TypeField::kSparseTensor: other_kind = "a sparse tensor"; break;
        case TypeField::kOptional: other_kind = "an optional"; break;
        default: break;
      }
    }
  }
}

GraphProto::GraphProto(Bytes bytes) {
  for (Fields field(bytes); field.Next();) {
    switch (field.number()) {
      case GraphField::kNode: nodes.emplace_back(field.View()); break;
      case GraphField::kName: name = field.View(); break;
      case GraphField::kInitializer: initializers.push_back(field.View()); break;
      case GraphField::kDocString: doc_string = field.View(); break;
      case GraphField::kInput: inputs.emplace_back(field.View()); break;
      case GraphField::kOutput: outputs.emplace_back(field.View()); break;
      case GraphField::kSparseInitializer: sparse_initializers.push_back(field.View()); break;
      default: break;
    }
  }
}

FunctionProto::FunctionProto(Bytes bytes) {
  for (Fields field(bytes); field.Next();) {
    switch (field.number()) {
      case FunctionField::kName: name = field.View(); break;
      case FunctionField::kInput: inputs.push_back(field.View()); break;
      case FunctionField::kOutput: outputs.push_back(field.View()); break;
      case FunctionField::kNode: nodes.emplace_back(field.View()); break;
      case FunctionField::kOpsetImport:
        opset = std::max(opset, ParseStandardOpset(field.View()));
        break;
      case FunctionField::kDomain: domain = DomainName(field.View()); break;
      case FunctionField::kDefaultAttribute: defaults.emplace_back(field.View()); break;
      case FunctionField::kOverload: overload = field.View(); break;
      default: break;
    }
  }
}

ModelProto::ModelProto(Bytes bytes) {
  for (Fields field(bytes); field.Next();) {
    switch (field.number()) {
      case ModelField::kIrVersion: ir_version = field.Int(); break;
      case ModelField::kProducerName: producer_name = field.View(); break;
      case ModelField::kDomain: domain = field.View(); break;
      case ModelField::kModelVersion: model_version = field.Int(); break;
      case ModelField::kDocString: doc_string = field.View(); break;
      case ModelField::kGraph: graph = field.View(); break;
      case ModelField::kOpsetImport:
        opset = std::max(opset, ParseStandardOpset(field.View()));
        break;
      case ModelField::kMetadata: metadata.push_back(ParseProperty(field.View())); break;
      case ModelField::kFunction: functions.push_back(field.View()); break;
      default: break;
    }
  }
}

// clang-format on

}  // namespace quern::onnx
