#include "runtime/onnx/narrow_integers.h"

#include <algorithm>
#include <string_view>
#include <vector>

namespace quern::onnx {
namespace {

// Their outputs hold nothing but elements of their first input.
constexpr std::string_view kMovements[] = {"Expand",    "Flatten",  "Gather", "Identity",
                                           "Reshape",   "Slice",    "Split",  "Squeeze",
                                           "Transpose", "Unsqueeze"};

constexpr size_t kZeroPoint = 2;  // Its place among QuantizeLinear's inputs.

bool Is(const Node& node, std::string_view op) {
  return node.op == op || node.op == absl::StrCat("com.microsoft::", op);
}

Status Refusal(const Value& value, std::string_view reader) {
  return Error(QUERN_UNSUPPORTED, "tensor \"", value.name, "\" is read by ", reader,
               ", but int4, uint4, int2 and uint2 can only be moved and dequantised");
}

}  // namespace

Status ResolveNarrowIntegers(const TensorReader& tensors, Graph& graph) {
  std::vector<const NarrowType*> types;  // By value; null for all other types.
  types.reserve(graph.values.size());
  for (const Value& value : graph.values) types.push_back(tensors.NarrowTypeOf(value.constant));
  const auto type_of = [&](ValueId value) { return value != kNoValue ? types[value] : nullptr; };

  for (Node& node : graph.nodes) {
    if (Is(node, "DequantizeLinear") || Is(node, "GatherBlockQuantized")) {
      const NarrowType* type = type_of(node.input(0));
      if (type != nullptr) node.attributes.Set("quern.bits", int64_t{type->bits});
      continue;
    }
    const bool quantises = Is(node, "QuantizeLinear");
    const NarrowType* result = nullptr;
    if (quantises && node.input(kZeroPoint) == kNoValue) {
      result = FindNarrowType(node.attributes.Int("output_dtype"));
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (type_of(node.inputs[i]) == nullptr) continue;
      if (quantises ? i != kZeroPoint : i != 0 || std::ranges::count(kMovements, node.op) == 0) {
        return Refusal(graph.values[node.inputs[i]], node.op);
      }
      result = type_of(node.inputs[i]);
    }
    if (result == nullptr) continue;
    if (quantises) {
      node.attributes.Set("output_dtype", static_cast<int64_t>(result->wide));
      node.attributes.Set("quern.bits", int64_t{result->bits});
    }
    for (const ValueId output : node.outputs) {
      if (output != kNoValue) types[output] = result;
    }
  }
  for (const ValueId output : graph.outputs) {
    if (type_of(output) != nullptr) return Refusal(graph.values[output], "the caller");
  }
  return OkStatus();
}

}  // namespace quern::onnx
