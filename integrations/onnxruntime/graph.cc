#include "integrations/onnxruntime/graph.h"

#include <algorithm>

namespace quern::ort {
namespace {

ValueKind KindOfElements(ONNXTensorElementDataType type) {
  switch (type) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4:
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4:
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2:
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2:
      return ValueKind::kInternal;
    default:
      return Tensor(type, {}).bytes() != 0 ? ValueKind::kPortable : ValueKind::kForeign;
  }
}

ValueKind KindOfType(const Ort::ConstTypeInfo& type) {
  if (type == nullptr) return ValueKind::kForeign;
  if (type.GetONNXType() == ONNX_TYPE_TENSOR) {
    return KindOfElements(type.GetTensorTypeAndShapeInfo().GetElementType());
  }
  if (type.GetONNXType() != ONNX_TYPE_SEQUENCE) return ValueKind::kForeign;
  const Ort::TypeInfo element = type.GetSequenceTypeInfo().GetSequenceElementType();
  return KindOfType(element.GetConst()) == ValueKind::kPortable ? ValueKind::kInternal
                                                                : ValueKind::kForeign;
}

std::vector<Ort::ConstValueInfo> Present(std::vector<Ort::ConstValueInfo> values) {
  std::erase_if(values, [](const OrtValueInfo* value) { return value == nullptr; });
  return values;
}

}  // namespace

ValueKind KindOf(const Ort::ConstValueInfo& value) {
  const OrtTypeInfo* type = nullptr;
  const Ort::Status status(Ort::GetApi().GetValueInfoTypeInfo(value, &type));
  return status.IsOK() ? KindOfType(Ort::ConstTypeInfo(type)) : ValueKind::kForeign;
}

int32_t ElementTypeOf(const Ort::ConstValueInfo& tensor) {
  return tensor.TypeInfo().GetTensorTypeAndShapeInfo().GetElementType();
}

std::optional<Shape> ShapeOf(const Ort::ConstValueInfo& tensor) {
  const Ort::ConstTensorTypeAndShapeInfo info = tensor.TypeInfo().GetTensorTypeAndShapeInfo();
  return info.HasShape() ? std::optional(info.GetShape()) : std::nullopt;
}

std::optional<Shape> StaticShapeOf(const Ort::ConstValueInfo& tensor) {
  std::optional<Shape> shape = ShapeOf(tensor);
  const auto is_unknown = [](int64_t extent) { return extent < 0; };
  if (shape && std::ranges::any_of(*shape, is_unknown)) shape.reset();
  return shape;
}

Ort::ConstValue InitializerOf(const Ort::ConstValueInfo& value) {
  Ort::ConstValue initializer;
  Ort::ThrowOnError(value.GetInitializer(initializer));
  if (initializer == nullptr) {
    throw Error(QUERN_INTERNAL, "ONNX Runtime has no value for \"" + value.GetName() + "\"");
  }
  return initializer;
}

std::vector<Ort::ConstValueInfo> ReadBy(const Ort::ConstNode& node) {
  std::vector<Ort::ConstValueInfo> values = node.GetInputs();
  for (const Ort::ConstValueInfo& outer : node.GetImplicitInputs()) values.push_back(outer);
  return Present(std::move(values));
}

std::vector<Ort::ConstValueInfo> WrittenBy(const Ort::ConstNode& node) {
  return Present(node.GetOutputs());
}

bool DrawsRandomNumbers(std::span<const Ort::ConstNode> nodes) {
  return std::ranges::any_of(nodes, [](const Ort::ConstNode& node) {
    const std::string op = node.GetOperatorType();
    return op.starts_with("Random") || op == "Bernoulli" || op == "Multinomial" ||
           std::ranges::any_of(node.GetSubgraphs(), [](const Ort::AttrNameSubgraph& body) {
             return DrawsRandomNumbers(body.sub_graph.GetNodes());
           });
  });
}

int64_t OpsetOf(const Ort::ConstGraph& graph) {
  for (const auto& [domain, version] : graph.GetOperatorSets()) {
    if (domain.empty()) return version;
  }
  return 0;
}

}  // namespace quern::ort
