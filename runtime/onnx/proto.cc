#include "runtime/onnx/proto.h"

#include <algorithm>
#include <cstring>
#include <protozero/pbf_reader.hpp>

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
    if (field.number() == 1) property.first = field.View();
    if (field.number() == 2) property.second = field.View();
  }
  return property;
}

// 0 for an import of another domain than the standard one.
int64_t ParseStandardOpset(Bytes bytes) {
  std::string_view domain;
  int64_t version = 0;
  for (Fields field(bytes); field.Next();) {
    if (field.number() == 1) domain = DomainName(field.View());
    if (field.number() == 2) version = field.Int();
  }
  return domain.empty() ? version : 0;
}

void ParseDimension(Bytes bytes, Port& port) {
  int64_t& extent = port.shape->emplace_back(-1);
  std::string& name = port.dim_names.emplace_back();
  for (Fields field(bytes); field.Next();) {
    if (field.number() == 1) extent = std::max<int64_t>(field.Int(), -1);
    if (field.number() == 2) name = field.View();
  }
}

void ParseTensorType(Bytes bytes, Port& port) {
  for (Fields field(bytes); field.Next();) {
    if (field.number() == 1) port.type = static_cast<Type>(field.Int());
    if (field.number() != 2) continue;
    port.shape.emplace();
    port.dim_names.clear();
    for (Fields dimension(field.View()); dimension.Next();) {
      if (dimension.number() == 1) ParseDimension(dimension.View(), port);
    }
  }
}

}  // namespace

std::string_view TensorName(Bytes tensor) {
  std::string_view name;
  for (Fields field(tensor); field.Next();) {
    if (field.number() == 8) name = field.View();
  }
  return name;
}

// clang-format off

TensorProto::TensorProto(Bytes bytes) {
  for (Fields field(bytes); field.Next();) {
    switch (field.number()) {
      case 1: field.AppendInts(dims); break;
      case 2: data_type = field.Int(); break;
      case 4: runs.push_back(field.Run(sizeof(float))); break;
      case 5: case 7: case 11: field.AppendInts(integers); break;
      case 8: name = field.View(); break;
      case 9: runs.push_back(field.View()); break;
      case 10: runs.push_back(field.Run(sizeof(double))); break;
      case 13: external_data.push_back(ParseProperty(field.View())); break;
      case 14: external = field.Int() == 1; break;
      default: break;
    }
  }
}

SparseTensorProto::SparseTensorProto(Bytes bytes) {
  for (Fields field(bytes); field.Next();) {
    switch (field.number()) {
      case 1: values = field.View(); break;
      case 2: indices = field.View(); break;
      case 3: field.AppendInts(dims); break;
      default: break;
    }
  }
}

AttributeProto::AttributeProto(Bytes bytes) {
  using enum AttributeKind;
  AttributeKind found = kUndefined;  // Early exporters did not state the kind.
  for (Fields field(bytes); field.Next();) {
    switch (field.number()) {
      case 1: name = field.View(); break;
      case 2: found = kFloat; real = field.Float(); break;
      case 3: found = kInt; integer = field.Int(); break;
      case 4: found = kText; payload = field.View(); break;
      case 5: found = kTensor; payload = field.View(); break;
      case 6: found = kGraph; payload = field.View(); break;
      case 7:
        found = kFloats;
        for (Bytes run = field.Run(sizeof(float)); !run.empty(); run.remove_prefix(sizeof(float))) {
          std::memcpy(&reals.emplace_back(), run.data(), sizeof(float));
        }
        break;
      case 8: found = kInts; field.AppendInts(integers); break;
      case 9: found = kTexts; texts.push_back(field.View()); break;
      case 20: kind = static_cast<AttributeKind>(field.Int()); break;
      case 21: reference = field.View(); break;
      case 22: found = kSparseTensor; payload = field.View(); break;
      default: break;
    }
  }
  if (found != kUndefined) kind = found;
}

NodeProto::NodeProto(Bytes bytes) {
  for (Fields field(bytes); field.Next();) {
    switch (field.number()) {
      case 1: inputs.push_back(field.View()); break;
      case 2: outputs.push_back(field.View()); break;
      case 3: name = field.View(); break;
      case 4: op = field.View(); break;
      case 5: attributes.emplace_back(field.View()); break;
      case 7: domain = DomainName(field.View()); break;
      case 8: overload = field.View(); break;
      default: break;
    }
  }
}

ValueInfoProto::ValueInfoProto(Bytes bytes) {
  for (Fields field(bytes); field.Next();) {
    if (field.number() == 1) port.name = field.View();
    if (field.number() != 2) continue;
    for (Fields type(field.View()); type.Next();) {
      switch (type.number()) {
        case 1: ParseTensorType(type.View(), port); break;
        case 4: other_kind = "a sequence"; break;
        case 5: other_kind = "a map"; break;
        case 8: other_kind = "a sparse tensor"; break;
        case 9: other_kind = "an optional"; break;
        default: break;
      }
    }
  }
}

GraphProto::GraphProto(Bytes bytes) {
  for (Fields field(bytes); field.Next();) {
    switch (field.number()) {
      case 1: nodes.emplace_back(field.View()); break;
      case 2: name = field.View(); break;
      case 5: initializers.push_back(field.View()); break;
      case 10: doc_string = field.View(); break;
      case 11: inputs.emplace_back(field.View()); break;
      case 12: outputs.emplace_back(field.View()); break;
      case 15: sparse_initializers.push_back(field.View()); break;
      default: break;
    }
  }
}

FunctionProto::FunctionProto(Bytes bytes) {
  for (Fields field(bytes); field.Next();) {
    switch (field.number()) {
      case 1: name = field.View(); break;
      case 4: inputs.push_back(field.View()); break;
      case 5: outputs.push_back(field.View()); break;
      case 7: nodes.emplace_back(field.View()); break;
      case 9: opset = std::max(opset, ParseStandardOpset(field.View())); break;
      case 10: domain = DomainName(field.View()); break;
      case 11: defaults.emplace_back(field.View()); break;
      case 13: overload = field.View(); break;
      default: break;
    }
  }
}

ModelProto::ModelProto(Bytes bytes) {
  for (Fields field(bytes); field.Next();) {
    switch (field.number()) {
      case 1: ir_version = field.Int(); break;
      case 2: producer_name = field.View(); break;
      case 4: domain = field.View(); break;
      case 5: model_version = field.Int(); break;
      case 6: doc_string = field.View(); break;
      case 7: graph = field.View(); break;
      case 8: opset = std::max(opset, ParseStandardOpset(field.View())); break;
      case 14: metadata.push_back(ParseProperty(field.View())); break;
      case 25: functions.push_back(field.View()); break;
      default: break;
    }
  }
}

// clang-format on

}  // namespace quern::onnx
