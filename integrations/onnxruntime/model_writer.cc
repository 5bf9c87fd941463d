#include "integrations/onnxruntime/model_writer.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>
#include <string_view>
#include <unordered_set>

#include "base/onnx_fields.h"

namespace quern::ort {
namespace {

// Each writer of a nested message must end before its parent is written to again.
using protozero::pbf_writer;

constexpr int64_t kIrVersion = 10;

std::string NameOf(const Ort::ConstValueInfo& value) {
  return value != nullptr ? value.GetName() : "";
}

std::string_view BytesOf(const Ort::ConstValue& tensor) {
  if (tensor.GetTensorTypeAndShapeInfo().GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
    throw Error(QUERN_UNSUPPORTED, "the type string is not supported");
  }
  return {static_cast<const char*>(tensor.GetTensorRawData()), tensor.GetTensorSizeInBytes()};
}

// quern takes integers of under 8 bits as a list of their packed bytes.
Tensor Describe(const Ort::ConstValue& tensor) {
  const Ort::TensorTypeAndShapeInfo info = tensor.GetTensorTypeAndShapeInfo();
  const std::string_view bytes = BytesOf(tensor);
  switch (info.GetElementType()) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4:
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2:
      return {QUERN_UINT8, {std::ssize(bytes)}, bytes.data()};
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4:
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2:
      return {QUERN_INT8, {std::ssize(bytes)}, bytes.data()};
    default:
      return {info.GetElementType(), info.GetShape(), bytes.data()};
  }
}

void WriteTypeAndShape(pbf_writer& out, const Ort::ConstValue& tensor) {
  const Ort::TensorTypeAndShapeInfo info = tensor.GetTensorTypeAndShapeInfo();
  for (const int64_t extent : info.GetShape()) out.add_int64(onnx::TensorField::kDims, extent);
  out.add_int32(onnx::TensorField::kDataType, info.GetElementType());
}

void WriteElements(pbf_writer& out, std::string_view bytes) {
  if (!bytes.empty()) out.add_bytes(onnx::TensorField::kRawData, bytes.data(), bytes.size());
}

void WriteLocation(pbf_writer& out, const FileRange& range) {
  const auto entry = [&](const char* key, const std::string& value) {
    pbf_writer pair(out, onnx::TensorField::kExternalData);
    pair.add_string(onnx::EntryField::kKey, key);
    pair.add_string(onnx::EntryField::kValue, value);
  };
  entry("location", range.location);
  entry("offset", std::to_string(range.offset));
  out.add_int64(onnx::TensorField::kDataLocation, onnx::kExternalLocation);
}

void WriteName(pbf_writer& graph, uint32_t field, const std::string& name) {
  pbf_writer(graph, field).add_string(onnx::ValueField::kName, name);
}

template <typename T>
T ValueOf(const Ort::ConstOpAttr& attribute) {
  T value = {};
  Ort::ThrowOnError(attribute.GetValue(value));
  return value;
}

template <typename T>
std::vector<T> ListOf(const Ort::ConstOpAttr& attribute) {
  std::vector<T> list;
  Ort::ThrowOnError(attribute.GetValueArray(list));
  return list;
}

// Returns the field that holds it.
uint32_t WriteAttributeValue(pbf_writer& out, const Ort::ConstOpAttr& attribute) {
  using F = onnx::AttributeField;
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_FLOAT:
      out.add_float(F::kFloat, ValueOf<float>(attribute));
      return F::kFloat;
    case ORT_OP_ATTR_INT:
      out.add_int64(F::kInt, ValueOf<int64_t>(attribute));
      return F::kInt;
    case ORT_OP_ATTR_STRING:
      out.add_string(F::kString, ValueOf<std::string>(attribute));
      return F::kString;
    case ORT_OP_ATTR_FLOATS:
      for (const float each : ListOf<float>(attribute)) out.add_float(F::kFloats, each);
      return F::kFloats;
    case ORT_OP_ATTR_INTS:
      for (const int64_t each : ListOf<int64_t>(attribute)) out.add_int64(F::kInts, each);
      return F::kInts;
    case ORT_OP_ATTR_STRINGS:
      for (const auto& each : ListOf<std::string>(attribute)) out.add_string(F::kStrings, each);
      return F::kStrings;
    case ORT_OP_ATTR_TENSOR: {
      Ort::Value value;
      Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(value));
      pbf_writer tensor(out, F::kTensor);
      WriteTypeAndShape(tensor, value.GetConst());
      WriteElements(tensor, BytesOf(value.GetConst()));
      return F::kTensor;
    }
    default:
      throw Error(QUERN_UNSUPPORTED,
                  "its attribute \"" + attribute.GetName() + "\" cannot be read");
  }
}

class ModelWriter {
 public:
  explicit ModelWriter(const WriteOptions& options) : options_(options) {}

  WrittenModel Write(const Subgraph& subgraph) && {
    pbf_writer model(model_.bytes);
    model.add_int64(onnx::ModelField::kIrVersion, kIrVersion);
    pbf_writer(model, onnx::ModelField::kOpsetImport)
        .add_int64(onnx::OpsetField::kVersion, subgraph.opset);
    WriteMainGraph({model, onnx::ModelField::kGraph}, subgraph);
    return std::move(model_);
  }

 private:
  void WriteMainGraph(pbf_writer out, const Subgraph& subgraph) {
    std::unordered_set<std::string> defined;
    for (const Ort::ConstNode& node : subgraph.nodes) {
      for (const Ort::ConstValueInfo& value : ReadBy(node)) {
        if (!defined.insert(value.GetName()).second) continue;
        if (IsInput(value)) {
          WriteInput({out, onnx::GraphField::kInput}, value);
        } else {
          WriteInitializer({out, onnx::GraphField::kInitializer}, value, /*may_lend=*/true);
        }
      }
      WriteNode({out, onnx::GraphField::kNode}, node);
      for (const Ort::ConstValueInfo& value : WrittenBy(node)) defined.insert(value.GetName());
    }
    for (const std::string& name : subgraph.outputs)
      WriteName(out, onnx::GraphField::kOutput, name);
  }

  // quern infers the types of a body's inputs and outputs.
  void WriteBody(pbf_writer out, const Ort::ConstGraph& body) {
    for (const auto& value : body.GetInputs())
      WriteName(out, onnx::GraphField::kInput, value.GetName());
    for (const Ort::ConstValueInfo& value : body.GetInitializers()) {
      WriteInitializer({out, onnx::GraphField::kInitializer}, value, /*may_lend=*/false);
    }
    for (const Ort::ConstNode& node : body.GetNodes())
      WriteNode({out, onnx::GraphField::kNode}, node);
    for (const auto& value : body.GetOutputs())
      WriteName(out, onnx::GraphField::kOutput, value.GetName());
  }

  bool IsInput(const Ort::ConstValueInfo& value) const {
    if (!value.IsConstantInitializer()) return true;
    return options_.trial_shape && BytesOf(InitializerOf(value)).size() >= kLeastWeightBytes;
  }

  void WriteInput(pbf_writer out, const Ort::ConstValueInfo& value) {
    model_.inputs.push_back(value);
    out.add_string(onnx::ValueField::kName, value.GetName());
    pbf_writer type(out, onnx::ValueField::kType), tensor(type, onnx::TypeField::kTensor);
    tensor.add_int32(onnx::TensorTypeField::kElementType, ElementTypeOf(value));
    if (!options_.trial_shape) return;

    // A nested writer would drop a scalar's shape, which is an empty message.
    std::string dims;
    pbf_writer shape(dims);
    for (const int64_t extent : options_.trial_shape(value)) {
      pbf_writer(shape, onnx::ShapeField::kDim).add_int64(onnx::DimField::kValue, extent);
    }
    tensor.add_message(onnx::TensorTypeField::kShape, dims);
  }

  void WriteInitializer(pbf_writer out, const Ort::ConstValueInfo& value, bool may_lend) {
    const Ort::ConstValue tensor = InitializerOf(value);
    const std::string_view bytes = BytesOf(tensor);
    model_.constant_bytes += bytes.size();
    out.add_string(onnx::TensorField::kName, value.GetName());
    WriteTypeAndShape(out, tensor);
    if (bytes.size() < kLeastWeightBytes) return WriteElements(out, bytes);
    if (options_.files != nullptr) {
      model_.folder = options_.files->root();
      if (const auto range = options_.files->Find(value, bytes)) return WriteLocation(out, *range);
    }
    if (!may_lend) return WriteElements(out, bytes);
    model_.lent.push_back({value.GetName(), Describe(tensor)});
  }

  void WriteNode(pbf_writer out, const Ort::ConstNode& node) {
    for (const auto& value : node.GetInputs())
      out.add_string(onnx::NodeField::kInput, NameOf(value));
    for (const auto& value : node.GetOutputs())
      out.add_string(onnx::NodeField::kOutput, NameOf(value));
    out.add_string(onnx::NodeField::kName, node.GetName());
    out.add_string(onnx::NodeField::kOpType, node.GetOperatorType());
    out.add_string(onnx::NodeField::kDomain, node.GetDomain());

    const std::vector<Ort::AttrNameSubgraph> bodies = node.GetSubgraphs();
    for (const Ort::ConstOpAttr& attribute : node.GetAttributes()) {
      const std::string name = attribute.GetName();
      pbf_writer message(out, onnx::NodeField::kAttribute);
      message.add_string(onnx::AttributeField::kName, name);
      const auto body = std::ranges::find(bodies, name, &Ort::AttrNameSubgraph::attr_name);
      uint32_t field = onnx::AttributeField::kGraph;
      if (body != bodies.end()) {
        WriteBody({message, field}, body->sub_graph);
      } else {
        field = WriteAttributeValue(message, attribute);
      }
      message.add_uint32(onnx::AttributeField::kType, field - 1);
    }
  }

  const WriteOptions& options_;
  WrittenModel model_;
};

}  // namespace

Graph WrittenModel::Load() const {
  std::vector<const char*> names;
  std::vector<quern_tensor> tensors;
  std::vector<const quern_tensor*> values;
  tensors.reserve(lent.size());
  for (const auto& [name, tensor] : lent) {
    names.push_back(name.c_str());
    values.push_back(&tensors.emplace_back(tensor.get()));
  }
  quern_load_args args = {};
  args.struct_size = sizeof(args);
  args.folder = folder.c_str();
  args.initializer_count = lent.size();
  args.initializer_names = names.data();
  args.initializer_values = values.data();
  return Graph(std::as_bytes(std::span(bytes)), &args);
}

WrittenModel WriteModel(const Subgraph& subgraph, const WriteOptions& options) {
  return ModelWriter(options).Write(subgraph);
}

}  // namespace quern::ort
